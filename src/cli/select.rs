//! Which clusters a command is about, and where others that it could mean may be out of sight.

use std::collections::HashSet;
use std::sync::Arc;

use super::args::Selection;
use super::sources::describe_problem;
use super::{Exit, Invocation, Stop, print_stderr, report_sources};
use crate::model::{Cluster, ClusterId, FailedList, PlatformName, Snapshot, Source, SourceState};
use crate::platform;

/// What names or a selection stand for.
pub struct Resolved {
    /// The clusters that were found, with all sources.
    pub fleet: Snapshot,
    /// With any of these, `fleet` may lack a cluster that was meant, or hold a namesake in its place.
    pub gaps: Vec<Gap>,
}

/// A part of a source that was not seen, and may hold a cluster that was meant.
pub struct Gap {
    /// `None` where a selection was given in place of names.
    pub name: Option<String>,
    pub source: String,
    /// The cause and the remedy.
    pub why: String,
    /// Waiting will not close it.
    pub is_permanent: bool,
}

/// What is looked for.
#[derive(Clone, Copy, Default)]
struct Query<'a> {
    /// With none, it is every cluster that the selection admits.
    name: Option<&'a str>,
    /// The one cluster in view that has the name.
    found: Option<&'a ClusterId>,
}

impl Query<'_> {
    /// The namespace that was written before the name.
    fn namespace(&self) -> Option<&str> {
        Some(self.name?.split_once('/')?.0)
    }
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.selector.is_none() && self.platforms.is_empty() && self.states.is_empty()
    }

    fn admits(&self, cluster: &Cluster) -> bool {
        self.selector.as_ref().is_none_or(|selector| selector.matches(&cluster.labels))
            && self.admits_platform(cluster.id.platform)
            && (self.states.is_empty() || cluster.matches_state(|word| self.states.iter().any(|state| state == word)))
    }

    fn admits_platform(&self, platform: PlatformName) -> bool {
        self.platforms.is_empty() || self.platforms.contains(&platform)
    }
}

impl Invocation {
    /// The clusters in view that `-l`, `--platform` and `--state` admit. This is for showing them, beside their sources.
    pub fn admitted(&self, snapshot: &Snapshot) -> Snapshot {
        let selection = &self.options.selection;
        // The demo's sources send everything.
        let narrowed = self.options.offline.demo.then(|| self.narrow(snapshot, false));
        let snapshot = narrowed.as_ref().unwrap_or(snapshot);
        if selection.is_empty() { snapshot.clone() } else { snapshot.only(|cluster| selection.admits(cluster)) }
    }

    /// The admitted clusters; of those, the named ones, if any are named. A name that fits several is an error, and so
    /// is one that fits none although everything was seen.
    pub fn resolve(&self, snapshot: &Snapshot, names: &[String]) -> Result<Resolved, Stop> {
        let admitted = self.admitted(snapshot);
        if names.is_empty() {
            return Ok(Resolved { gaps: self.gaps(&admitted, Query::default()), fleet: admitted });
        }
        let (mut named, mut gaps) = (HashSet::new(), Vec::new());
        for name in names {
            let found = find(&admitted, name)?;
            let unseen = self.gaps(&admitted, Query { name: Some(name), found });
            if found.is_none() && unseen.is_empty() {
                return Err(missing(&admitted, name));
            }
            let lead = if found.is_some() {
                "may also mean a cluster that was not seen"
            } else {
                "is not in what could be read"
            };
            let explain =
                |gap: Gap| Gap { name: Some(name.clone()), why: format!("`{name}` {lead}: {}", gap.why), ..gap };
            gaps.extend(unseen.into_iter().map(explain));
            named.extend(found);
        }
        Ok(Resolved { fleet: admitted.only(|cluster| named.contains(&cluster.id)), gaps })
    }

    /// [`Self::resolve`] for a command that does not wait. If no name was found, it has nothing to go on with.
    pub fn select(&self, snapshot: &Snapshot, names: &[String]) -> Result<Resolved, Stop> {
        let resolved = self.resolve(snapshot, names)?;
        if !names.is_empty() && resolved.fleet.clusters().is_empty() {
            return Err(Stop(Exit::CannotTell, resolved.explain_gaps()));
        }
        Ok(resolved)
    }

    fn gaps(&self, fleet: &Snapshot, query: Query) -> Vec<Gap> {
        let gap = |source: &Source| {
            let unread = self.unread(source, query).map(|why| match fleet.sources.len() {
                2.. if source.state != SourceState::File => format!("{why}; name the context with --context"),
                _ => why,
            });
            let is_permanent = unread.is_none();
            let why = unread.or_else(|| self.other_namespaces(source, query))?;
            Some(Gap { name: None, source: source.name.to_string(), why, is_permanent })
        };
        fleet.sources.iter().filter_map(gap).collect()
    }

    /// Why the source may hold a sought cluster that it does not show. A missing list of machines hides none.
    fn unread(&self, source: &Source, query: Query) -> Option<String> {
        // Stored data does not say which part is missing, and a cluster's state rests on every part.
        let is_stored = source.state == SourceState::File || self.options.offline.at.is_some();
        // A name is called absent only from a source that was read whole.
        let is_unfound = query.name.is_some() && query.found.is_none();
        let needs_every_part = is_stored || is_unfound || !self.options.selection.states.is_empty();
        if !matches!(source.state, SourceState::Live | SourceState::File) || source.partial && needs_every_part {
            return Some(describe_problem(source));
        }
        let list = source.failed_lists.iter().find(|list| self.may_hide(source, list, query))?;
        Some(format!("{} is incomplete ({}); --platform or -n can leave that out", source.name, list.why))
    }

    fn may_hide(&self, source: &Source, list: &FailedList, query: Query) -> bool {
        let owners = platform::ALL.iter().filter(|platform| platform.kinds().iter().any(|kind| kind.id == list.kind));
        let mut owners =
            owners.map(|platform| platform.name()).filter(|name| self.options.selection.admits_platform(*name));
        if query.namespace().is_some_and(|namespace| list.namespace.non_empty().is_some_and(|own| own != namespace)) {
            return false;
        }
        let is_forbidden = list.why.starts_with("forbidden");
        match query.found {
            // The source is whole without this kind, since another one shows the same clusters.
            _ if is_forbidden && !source.partial => false,
            // Many users have rights on only one of a server's platforms, and cannot mean a cluster of another.
            Some(found) if is_forbidden && found.source == source.name => owners.any(|name| name == found.platform),
            _ => owners.any(|name| query.namespace().is_none() || has_namespaces(name)),
        }
    }

    /// The gap that a source leaves by falling back to its context's namespace.
    fn other_namespaces(&self, source: &Source, query: Query) -> Option<String> {
        let is_read = |namespace: &str| source.namespaces.iter().any(|read| read == namespace);
        let chosen = &self.options.contexts.namespaces;
        let is_covered = match (query.namespace(), query.found) {
            (Some(namespace), _) => is_read(namespace),
            // As in kubectl, a bare name means the context's own namespace.
            (None, Some(found)) => source.covers(found),
            (None, None) => !chosen.is_empty() && chosen.iter().all(|namespace| is_read(namespace)),
        };
        let may_match = |name: PlatformName| self.options.selection.admits_platform(name) && has_namespaces(name);
        (source.namespace_fallback && !is_covered && PlatformName::ALL.iter().copied().any(may_match)).then(|| {
            let read = source.namespaces.join(", ");
            format!("{} may list only its own namespace, {read}; choose the namespaces with -n", source.name)
        })
    }
}

impl Resolved {
    /// One line for each gap.
    pub fn explain_gaps(&self) -> String {
        self.gaps.iter().map(|gap| gap.why.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Warns on stderr, and gives the exit code of a command that printed what was found.
    pub fn report(&self) -> Exit {
        let mut exit = report_sources(&self.fleet);
        // A list says beside its sources what it covers, but one cluster under a name looks like the whole answer.
        for gap in self.gaps.iter().filter(|gap| gap.name.is_some()) {
            print_stderr(format_args!("warning: {}", gap.why));
            exit = Exit::CannotTell;
        }
        exit
    }
}

/// The one cluster in view that `[NAMESPACE/]NAME` fits.
fn find<'a>(snapshot: &'a Snapshot, name: &str) -> Result<Option<&'a ClusterId>, Stop> {
    let fits =
        |cluster: &&Arc<Cluster>| cluster.id.name == name || name.contains('/') && cluster.id.to_string() == name;
    match snapshot.clusters().iter().filter(fits).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [cluster] => Ok(Some(&cluster.id)),
        ref several => {
            let describe = |cluster: &&Arc<Cluster>| {
                format!("\n  {} in {} ({})", cluster.id, cluster.id.source, cluster.id.platform.as_str())
            };
            let candidates: String = several.iter().map(describe).collect();
            let remedy = "write NAMESPACE/NAME, or add --context or --platform";
            Err(Stop(Exit::Error, format!("`{name}` fits {} clusters; {remedy}:{candidates}", several.len())))
        }
    }
}

fn missing(snapshot: &Snapshot, name: &str) -> Stop {
    if std::path::Path::new(name).exists() {
        return Stop(Exit::Error, format!("no cluster is named `{name}`; to read that file, put --from before it"));
    }
    let bare = name.rsplit('/').next().unwrap_or(name);
    let distances =
        snapshot.clusters().iter().map(|cluster| (strsim::levenshtein(bare, &cluster.id.name), &cluster.id));
    let hint = match distances.min().filter(|(distance, _)| *distance <= 2) {
        Some((_, nearest)) => format!("did you mean {nearest}?"),
        None => "`fleetwatch status` lists those that are selected".to_owned(),
    };
    Stop(Exit::Error, format!("no cluster is named `{name}`; {hint}"))
}

fn has_namespaces(name: PlatformName) -> bool {
    platform::by_name(name).is_some_and(platform::Platform::has_namespaces)
}
