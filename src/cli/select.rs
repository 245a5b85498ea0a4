//! Which clusters a command is about.

use std::sync::Arc;

use super::args::Selection;
use super::sources::trouble;
use super::{Exit, Invocation, Stop};
use crate::model::{Cluster, Snapshot};

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.selector.is_none() && self.platforms.is_empty() && self.states.is_empty()
    }

    pub fn admits(&self, cluster: &Cluster) -> bool {
        self.selector.as_ref().is_none_or(|selector| selector.matches(&cluster.labels))
            && (self.platforms.is_empty() || self.platforms.contains(&cluster.id.platform))
            && (self.states.is_empty() || cluster.answers_to(|word| self.states.iter().any(|state| state == word)))
    }
}

impl Invocation {
    /// The clusters that `-l`, `--platform` and `--state` admit; of those, the named ones, if any are named.
    pub fn select(&self, snapshot: &Snapshot, names: &[String]) -> anyhow::Result<Snapshot> {
        let selection = &self.options.selection;
        // The demo's sources send everything.
        let narrowed = self.options.offline.demo.then(|| self.narrow(snapshot, false));
        let snapshot = narrowed.as_ref().unwrap_or(snapshot);
        let admitted =
            if selection.is_empty() { snapshot.clone() } else { snapshot.only(|cluster| selection.admits(cluster)) };
        if names.is_empty() {
            return Ok(admitted);
        }
        let named = names.iter().map(|name| find(&admitted, name)).collect::<Result<Vec<_>, _>>()?;
        Ok(admitted.only(|cluster| named.iter().any(|named| named.id == cluster.id)))
    }
}

/// The one cluster that `[NAMESPACE/]NAME` stands for.
pub fn find<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Arc<Cluster>, Stop> {
    let fits =
        |cluster: &&Arc<Cluster>| cluster.id.name == name || name.contains('/') && cluster.id.to_string() == name;
    match snapshot.clusters().iter().filter(fits).collect::<Vec<_>>()[..] {
        [cluster] => Ok(cluster),
        [] => Err(missing(snapshot, name)),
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
    if let Some(source) = snapshot.sources.iter().find(|source| !source.is_whole()) {
        return Stop(Exit::CannotTell, format!("`{name}` is not in what could be read: {}", trouble(source)));
    }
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
