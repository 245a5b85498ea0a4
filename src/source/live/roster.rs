//! The shelves of one source and their readers, kept in line with the plan.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::discovery::Catalog;
use super::health::{Phase, Standing};
use super::link::Link;
use super::plan::{Plan, Target};
use super::reader::{Line, Mode, News, Reader};
use crate::model::Text;
use crate::store::{Event, ListKey, Read};

pub struct Member {
    pub standing: Standing,
    /// The server said that it has no such resource.
    pub is_missing: bool,
    /// It has given an object that some rule reads.
    pub had_objects: bool,
    /// Its number, and the task, which ends when this is dropped.
    reader: Option<(u64, JoinSet<()>)>,
}

impl Member {
    pub fn enter(&mut self, phase: Phase) -> Option<Event> {
        let event = match (&self.standing.phase, &phase) {
            // Only a list that succeeds ends it.
            (Phase::Hidden { .. }, Phase::Behind(_)) => return None,
            (_, Phase::Hidden { why, .. }) => Some(Event::ListFailed(self.list_key().clone(), why.clone())),
            _ => None,
        };
        self.standing.phase = phase;
        event
    }

    fn list_key(&self) -> &ListKey {
        &self.standing.target.list_key
    }

    /// Discovery lacks CRDs for a moment after a server starts, so objects go only on the word of their own list.
    fn must_stay(&self, targets: &[Target]) -> bool {
        let is_replaced =
            targets.iter().any(|target| target.served.is_some() && is_same_resource(target, self.list_key()));
        self.standing.version.is_some() && !self.is_missing && !is_replaced
    }
}

pub struct Roster {
    link: Arc<Link>,
    mode: Mode,
    members: Vec<Member>,
    readers_made: u64,
}

impl Roster {
    pub fn new(link: Arc<Link>, mode: Mode) -> Self {
        Self { link, mode, members: Vec::new(), readers_made: 0 }
    }

    pub fn standings(&self) -> impl Iterator<Item = &Standing> {
        self.members.iter().map(|member| &member.standing)
    }

    pub fn member(&mut self, number: u64) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.reader.as_ref().is_some_and(|(own, _)| *own == number))
    }

    pub fn had_objects(&self) -> bool {
        self.members.iter().any(|member| member.had_objects)
    }

    pub fn had_objects_in(&self, namespace: &str) -> bool {
        self.members.iter().any(|member| member.had_objects && member.standing.target.list_key.namespace == namespace)
    }

    pub fn is_settled(&self) -> bool {
        !self.standings().any(|standing| standing.phase.is_pending())
    }

    pub fn stop(&mut self) {
        for member in &mut self.members {
            (member.reader, member.standing.phase) = (None, Phase::Listing);
        }
    }

    /// Starts and ends readers, and returns the events that announce it.
    pub fn arrange(&mut self, plan: &Plan, catalog: &Catalog, feed: &mpsc::Sender<(u64, News)>) -> Vec<Event> {
        let (targets, mut events) = (plan.targets(catalog), Vec::new());
        self.members.retain(|member| {
            let stays =
                targets.iter().any(|target| target.list_key == *member.list_key()) || member.must_stay(&targets);
            events.extend((!stays).then(|| Event::ListRemoved(member.list_key().clone())));
            stays
        });
        for target in targets {
            let is_read = self.members.iter().any(|member| is_same_resource(&target, member.list_key()));
            match self.members.iter_mut().find(|member| *member.list_key() == target.list_key) {
                // A group that is broken now is still read where it last was.
                _ if is_read && target.served.is_none() => {}
                Some(member) if member.standing.target == target => {}
                Some(member) => {
                    (member.standing.target, member.standing.phase, member.reader) = (target, Phase::Listing, None);
                }
                None => {
                    events.push(Event::ListStarted(target.list_key.clone()));
                    let is_narrowed =
                        plan.narrowed.contains(&ListKey { namespace: Text::default(), ..target.list_key.clone() });
                    let standing = Standing { target, phase: Phase::Listing, version: None, is_narrowed };
                    self.members.push(Member { standing, is_missing: false, had_objects: false, reader: None });
                }
            }
        }
        for member in self.members.iter_mut().filter(|member| member.reader.is_none()) {
            let Standing { target, version, .. } = member.standing.clone();
            if target.served.is_none() && !matches!(target.list_key.kind.read, Read::Polled(_)) {
                let why = format!("cannot list {}: the server says that its API is unavailable", target.title());
                events.extend(member.enter(Phase::Hidden { why: why.into(), is_forbidden: false }));
                continue;
            }
            self.readers_made += 1;
            let (line, mut task) = (Line { number: self.readers_made, feed: feed.clone() }, JoinSet::new());
            task.spawn(Reader::new(Arc::clone(&self.link), target, self.mode, line, version.unwrap_or_default()).run());
            member.reader = Some((self.readers_made, task));
        }
        if self.mode == Mode::Watch {
            self.link.set_watched(self.standings().filter_map(|standing| standing.target.served.clone()).collect());
        }
        events
    }
}

fn is_same_resource(target: &Target, list_key: &ListKey) -> bool {
    (target.list_key.kind, &target.list_key.resource) == (list_key.kind, &list_key.resource)
}
