//! Writes and reads a snapshot as JSON. `docs/snapshot.schema.json` describes the format.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, Serializer};

use crate::model::{Change, Cluster, SCHEMA_VERSION, Snapshot, Source, Time};

/// Caps the fleet-wide changes of a reopened snapshot. Each cluster still keeps its whole timeline.
const MAX_RECENT: usize = 10_000;

/// Everything in a snapshot except its clusters.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    schema_version: u32,
    taken_at: Time,
    #[serde(default)]
    sources: Arc<[Source]>,
    /// What happened to the sources themselves, such as a lost watch.
    #[serde(default)]
    source_changes: Vec<Change>,
}

impl Header {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            taken_at: snapshot.taken_at,
            sources: Arc::clone(&snapshot.sources),
            source_changes: snapshot.recent.iter().filter(|change| change.cluster.is_none()).cloned().collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Document<Clusters> {
    #[serde(flatten)]
    head: Header,
    clusters: Clusters,
}

struct Streamed<'a>(&'a Snapshot);

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clusters())
    }
}

pub(super) fn write(snapshot: &Snapshot, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Document { head: Header::of(snapshot), clusters: Streamed(snapshot) })?;
    writeln!(out)
}

/// Reads a saved snapshot. Writing it again gives the same clusters.
pub fn read(json: &[u8]) -> Result<Snapshot> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        schema_version: u64,
    }
    let Version { schema_version } =
        serde_json::from_slice(json).context("this is not a snapshot; save one with `fleetwatch snapshot`")?;
    ensure!(
        schema_version <= u64::from(SCHEMA_VERSION),
        "the snapshot has schemaVersion {schema_version} and this fleetwatch reads up to {SCHEMA_VERSION}; \
         upgrade fleetwatch to open it"
    );
    let Document::<Vec<Arc<Cluster>>> { head, clusters } =
        serde_json::from_slice(json).context("the snapshot is damaged")?;
    let mut snapshot = Snapshot::new(head.taken_at, head.sources, clusters);
    snapshot.recent = recent(&snapshot, head.source_changes);
    Ok(snapshot)
}

fn recent(snapshot: &Snapshot, of_sources: Vec<Change>) -> imbl::Vector<Change> {
    let of_clusters = snapshot.clusters().iter().flat_map(|cluster| {
        let own = cluster.timeline.reported.iter().filter(|entry| !entry.event.is_watch());
        own.map(move |entry| (&cluster.id, entry))
    });
    let mut latest: Vec<_> = of_clusters.collect();
    latest.sort_by_key(|(_, entry)| entry.at);
    let latest =
        latest.iter().skip(latest.len().saturating_sub(MAX_RECENT)).map(|&(id, entry)| Change::of(id, entry.clone()));
    let mut changes = of_sources;
    changes.extend(latest);
    changes.sort_by_key(|change| change.entry.at);
    changes.into()
}
