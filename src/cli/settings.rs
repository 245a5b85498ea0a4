//! What holds for this call: the options where they are given, else the config.

use std::cmp::Reverse;
use std::collections::HashSet;

use chrono::TimeDelta;
use wildmatch::WildMatch;

use super::args::non_empty;
use super::{Exit, Invocation, Stop};
use crate::model::{NOT_VISIBLE, Snapshot, Text};
use crate::source::{Server, live};

impl Invocation {
    pub fn stall_after(&self) -> TimeDelta {
        self.options.stall_after.unwrap_or(self.config.stall_after)
    }

    pub fn live_options(&self) -> live::Options {
        let (given, config) = (&self.options.contexts, &self.config);
        let namespaces =
            if given.namespaces.is_empty() && !given.all_namespaces { &config.namespaces } else { &given.namespaces };
        live::Options {
            kubeconfig: given.kubeconfig.clone(),
            contexts: self.without_groups(self.asked_contexts()).cloned().collect(),
            all_contexts: given.all,
            namespaces: namespaces.clone(),
            all_namespaces: given.all_namespaces,
            as_user: given.as_user.clone(),
            as_groups: given.as_groups.clone(),
            watch_period: config.watch_period,
            connect_timeout: config.connect_timeout,
        }
    }

    /// An empty entry in the config would read as no limit at all, like an empty argument.
    pub fn check_scope(&self) -> Result<(), Stop> {
        let is_empty_group = |name: &&String| self.config.groups.contains_key(*name) && self.members(name).is_empty();
        let live::Options { contexts, namespaces, .. } = self.live_options();
        let problem = match self.asked_contexts().iter().find(is_empty_group) {
            Some(group) => format!("the group `{group}` has no contexts; add some in the config"),
            None if contexts.iter().chain(&namespaces).any(|name| non_empty(name).is_err()) => {
                "the config lists an empty context or namespace; name it, or remove the entry".to_owned()
            }
            None => return Ok(()),
        };
        Err(Stop(Exit::Usage, problem))
    }

    /// The contexts, globs and groups that were asked for.
    fn asked_contexts(&self) -> &[String] {
        let given = &self.options.contexts;
        if given.names.is_empty() && !given.all { &self.config.contexts } else { &given.names }
    }

    /// The names, and all that the groups among them name, at any depth. Each comes once, so a cycle ends.
    pub fn expand<'a>(&'a self, names: &'a [String]) -> Vec<&'a String> {
        let (mut expanded, mut pending) = (Vec::new(), names.iter().rev().collect::<Vec<_>>());
        while let Some(name) = pending.pop() {
            if !expanded.contains(&name) {
                expanded.push(name);
                pending.extend(self.config.groups.get(name).into_iter().flatten().rev());
            }
        }
        expanded
    }

    /// The contexts and globs that a group stands for. A group that names itself means the context of that name.
    pub fn members<'a>(&'a self, group: &str) -> Vec<&'a String> {
        self.without_groups(self.config.groups.get(group).map_or(&[], Vec::as_slice)).collect()
    }

    /// Puts each group's contexts and globs in the place of its name.
    fn without_groups<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a String> {
        let is_context = |name: &&String| self.config.groups.get(*name).is_none_or(|members| members.contains(name));
        self.expand(names).into_iter().filter(is_context)
    }

    /// The part of the history that a live run with these options would show: its contexts, and each cluster once.
    /// Where none of those contexts was recorded, as in a history from another machine, it is all that `--context` admits.
    pub fn narrow_past(&self, past: &Snapshot) -> Snapshot {
        let own = self.context_names.get_or_init(|| {
            live::connect(&self.live_options()).unwrap_or_default().iter().map(|context| context.name()).collect()
        });
        let mut past = self.narrow(past, true);
        if self.options.contexts.names.is_empty()
            && !self.options.contexts.all
            && own.iter().any(|name| past.source(name).is_some())
        {
            past = past.only(|cluster| own.contains(&cluster.id.source));
            past.sources = past.sources.iter().filter(|source| own.contains(&source.name)).cloned().collect();
            past.recent.retain(|change| own.contains(&change.source));
        }
        let mut candidates: Vec<_> = past.clusters().iter().collect();
        candidates.sort_by_key(|cluster| {
            (cluster.stale_since.is_some(), Reverse(cluster.stale_since), cluster.has(&NOT_VISIBLE))
        });
        let mut seen = HashSet::new();
        let duplicates: HashSet<_> = candidates
            .iter()
            .filter(|cluster| cluster.key().is_some_and(|key| !seen.insert(key)))
            .map(|cluster| &cluster.id)
            .collect();
        past.only(|cluster| !duplicates.contains(&cluster.id))
    }

    /// Applies `-n`, and for saved data `--context`, to a fleet that was not read with them.
    pub fn narrow(&self, fleet: &Snapshot, by_context: bool) -> Snapshot {
        let given = &self.options.contexts;
        let is_source = |name: &str| {
            !by_context
                || given.names.is_empty()
                || self.without_groups(&given.names).any(|glob| WildMatch::new(glob).matches(name))
        };
        let is_namespace = |namespace: &Text| {
            given.namespaces.is_empty() || given.namespaces.iter().any(|name| namespace == name.as_str())
        };
        let mut part = fleet
            .only(|cluster| is_source(&cluster.id.source) && cluster.id.namespace.as_ref().is_none_or(is_namespace));
        part.sources = fleet.sources.iter().filter(|source| is_source(&source.name)).cloned().collect();
        part
    }
}
