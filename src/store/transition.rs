//! Changes of conditions between two versions of an object.

use super::Object;
use crate::model::{Entry, Text, Time};

/// A change of a condition's status or reason. It is recorded on arrival, so one that is reverted within a batch is not
/// lost.
#[derive(Debug)]
pub struct ConditionTransition {
    pub uid: Text,
    pub key: Text,
    pub entry: Entry,
}

pub(super) fn transitions<'a>(
    older: &'a Object,
    newer: &'a Object,
    now: Time,
) -> impl Iterator<Item = ConditionTransition> {
    newer.body.timeline_conditions().iter().filter_map(move |condition| {
        let before = older.body.timeline_conditions().iter().find(|before| before.kind == condition.kind);
        if before.is_some_and(|before| (&before.status, &before.reason) == (&condition.status, &condition.reason)) {
            return None;
        }
        let own_time = condition.since.filter(|since| before.is_none_or(|before| before.since != Some(*since)));
        let meta = newer.meta();
        Some(ConditionTransition {
            uid: meta.uid.clone(),
            key: format!("{}/{}/{}", meta.resource_version, meta.uid, condition.kind).into(),
            entry: condition.entry(own_time.unwrap_or(now), newer.title().into()),
        })
    })
}
