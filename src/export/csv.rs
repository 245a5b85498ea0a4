//! Writes CSV with one row per pool. An empty cell means that the value is unknown.

use std::fmt::Display;
use std::io::{self, Write};

use crate::model::{Cluster, Pool, Reason, Snapshot, Text};

type Column<T> = (&'static str, fn(&T) -> String);

const CLUSTER: &[Column<Cluster>] = &[
    ("source", |cluster| cluster.id.source.to_string()),
    ("namespace", |cluster| cell(cluster.id.namespace.as_ref())),
    ("cluster", |cluster| cluster.id.name.to_string()),
    ("platform", |cluster| cluster.id.platform.as_str().into()),
    ("state", |cluster| cluster.state.as_str().into()),
    ("stalled", |cluster| cluster.stalled.to_string()),
    ("paused", |cluster| cluster.paused.to_string()),
    ("stale_since", |cluster| cell(cluster.stale_since)),
    ("oldest_version", |cluster| cell(cluster.oldest_version.as_ref())),
    ("current_version", |cluster| cell(cluster.current_version.as_ref())),
    ("target_version", |cluster| cell(cluster.target_version.as_ref())),
    ("last_progress", |cluster| cell(cluster.last_progress)),
    ("eta", |cluster| cell(cluster.eta)),
    ("reasons", |cluster| joined(&cluster.reasons, |reason| &reason.code)),
    ("why", |cluster| cell(cluster.why().map(|reason| &reason.message))),
];

const POOL: &[Column<Pool>] = &[
    ("pool", |pool| pool.name.to_string()),
    ("role", |pool| pool.role.as_str().into()),
    ("pool_target_version", |pool| cell(pool.target_version.as_ref())),
    ("desired", |pool| cell(pool.desired)),
    ("total", |pool| cell(pool.total)),
    ("updated", |pool| cell(pool.updated)),
    ("complete", |pool| cell(pool.complete)),
    ("pool_reasons", |pool| joined(&pool.reasons, |reason| &reason.code)),
    ("pool_why", |pool| joined(&pool.reasons, |reason| &reason.message)),
];

/// These come after the pool's columns, so that every older column keeps its position.
const APPENDED: &[Column<Cluster>] = &[
    ("kubernetes_version", |cluster| cell(cluster.kubernetes_version.as_ref())),
    ("summary", |cluster| cell(cluster.why().map(|reason| &reason.summary))),
    ("object", |cluster| cell(cluster.why().and_then(|reason| reason.object.as_ref()))),
];

pub(super) fn write(snapshot: &Snapshot, out: &mut impl Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    let names = CLUSTER.iter().map(|column| column.0).chain(POOL.iter().map(|column| column.0));
    table.write_record(names.chain(APPENDED.iter().map(|column| column.0))).map_err(io_error)?;
    for cluster in snapshot.clusters() {
        let [shared, appended] = [CLUSTER, APPENDED]
            .map(|columns| columns.iter().map(|column| escape_formula(column.1(cluster))).collect::<Vec<_>>());
        // A cluster whose pools cannot be seen must not drop out of the table.
        for index in 0..cluster.pools.len().max(1) {
            let pool = cluster.pools.get(index);
            let own: Vec<_> =
                POOL.iter().map(|column| escape_formula(pool.map(column.1).unwrap_or_default())).collect();
            table.write_record(shared.iter().chain(&own).chain(&appended)).map_err(io_error)?;
        }
    }
    table.flush()
}

fn cell(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn joined(reasons: &[Reason], part: fn(&Reason) -> &Text) -> String {
    reasons.iter().map(|reason| part(reason).as_str()).collect::<Vec<_>>().join("; ")
}

/// Prefixes `'` to a cell that a spreadsheet would otherwise run as a formula.
fn escape_formula(cell: String) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell }
}

/// The csv crate's own conversion hides the error's kind, which is needed to detect a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
