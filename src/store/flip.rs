//! Changes of conditions between two versions of an object.

use super::Object;
use crate::model::{Entry, Text, Time};

/// A change of a condition, noted as it arrives so that a flip within one batch survives.
#[derive(Debug)]
pub struct Flip {
    pub uid: Text,
    pub key: Text,
    pub entry: Entry,
}

pub(super) fn flips<'a>(older: &'a Object, newer: &'a Object, now: Time) -> impl Iterator<Item = Flip> {
    newer.body.watched().iter().filter_map(move |condition| {
        let before = older.body.watched().iter().find(|before| before.kind == condition.kind);
        if before.is_some_and(|before| (&before.status, &before.reason) == (&condition.status, &condition.reason)) {
            return None;
        }
        let own_time = condition.since.filter(|since| before.is_none_or(|before| before.since != Some(*since)));
        let meta = newer.meta();
        Some(Flip {
            uid: meta.uid.clone(),
            key: format!("{}/{}/{}", meta.resource_version, meta.uid, condition.kind).into(),
            entry: condition.entry(own_time.unwrap_or(now), newer.title().into()),
        })
    })
}
