//! The fleet's rows: sorted, grouped, and with the healthy clusters folded away.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::{Row, Rows};
use crate::model::{Attention, Cluster, Snapshot, Text, Version};
use crate::ui::app::FleetLayout;
use crate::ui::filter::Filter;
use crate::ui::text::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    State,
    Source,
    Name,
    Platform,
    Version,
    Machines,
    Pool,
    Idle,
    Eta,
    Why,
}

impl Column {
    pub const ALL: [(&str, Self); 10] = [
        ("state", Self::State),
        ("source", Self::Source),
        ("name", Self::Name),
        ("platform", Self::Platform),
        ("version", Self::Version),
        ("machines", Self::Machines),
        ("pool", Self::Pool),
        ("idle", Self::Idle),
        ("eta", Self::Eta),
        ("why", Self::Why),
    ];
}

/// Written as a column's name, or as `label:KEY`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Sort {
    Column(Column),
    Label(Text),
}

impl Default for Sort {
    fn default() -> Self {
        Self::Column(Column::State)
    }
}

/// Written as its name, or as `label:KEY`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Group {
    #[default]
    None,
    Source,
    Namespace,
    Platform,
    Cause,
    Label(Text),
}

fn named<T: Clone>(what: &str, text: &str, all: &[(&str, T)]) -> Result<T, String> {
    let found = all.iter().find(|(name, _)| *name == text).map(|(_, value)| value.clone());
    found.ok_or_else(|| unknown(what, text, all.iter().map(|(name, _)| *name).chain(["label:KEY"])))
}

fn label(text: &str) -> Option<Text> {
    text.strip_prefix("label:").filter(|key| !key.is_empty()).map(Text::new)
}

impl TryFrom<String> for Sort {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        label(&text).map_or_else(|| named("column", &text, &Column::ALL).map(Self::Column), |key| Ok(Self::Label(key)))
    }
}

impl TryFrom<String> for Group {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        label(&text).map_or_else(|| named("grouping", &text, &Self::ALL), |key| Ok(Self::Label(key)))
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(column) => formatter.write_str(Column::ALL[*column as usize].0),
            Self::Label(key) => write!(formatter, "label:{key}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Value<'a> {
    Number(i64),
    Version((u64, u64, u64)),
    Words(&'a str, &'a str),
}

impl Sort {
    /// The lowest is the one that an operator wants first.
    fn value<'a>(&self, cluster: &'a Cluster) -> Option<Value<'a>> {
        let word = |text: &'a str| Value::Words(text, "");
        let column = match self {
            Self::Label(key) => return cluster.labels.get(key).map(|value| word(value)),
            Self::Column(column) => column,
        };
        Some(match column {
            Column::State => Value::Number(cluster.attention() as i64),
            Column::Source => word(&cluster.id.source),
            Column::Name => Value::Words(cluster.id.namespace.as_ref().unwrap_or(&cluster.id.name), &cluster.id.name),
            Column::Platform => word(cluster.id.platform.as_str()),
            Column::Version => Value::Version(
                Version::parse(cluster.oldest_version.as_ref().or(cluster.current_version.as_ref())?)?.core(),
            ),
            Column::Machines => Value::Number(cluster.progress().filled(1_000_000, 1)?.into()),
            Column::Pool => Value::Number(-i64::from(cluster.slowest_pool()?.left()?)),
            Column::Idle => {
                Value::Number(cluster.last_progress.filter(|_| cluster.attention() < Attention::Changing)?.timestamp())
            }
            Column::Eta => Value::Number(cluster.eta?.timestamp()),
            Column::Why => cluster.why().map(|why| Value::Words(&why.cause, &why.message))?,
        })
    }
}

impl Group {
    pub(in crate::ui) const ALL: [(&str, Self); 5] = [
        ("none", Self::None),
        ("source", Self::Source),
        ("namespace", Self::Namespace),
        ("platform", Self::Platform),
        ("cause", Self::Cause),
    ];

    fn of<'a>(&self, cluster: &'a Cluster) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Source => Some(&cluster.id.source),
            Self::Namespace => cluster.id.namespace.as_deref(),
            Self::Platform => Some(cluster.id.platform.as_str()),
            Self::Cause => cluster.why().map(|why| why.cause.as_str()),
            Self::Label(key) => cluster.labels.get(key).map(Text::as_str),
        }
    }
}

pub fn rows(snapshot: &Snapshot, filter: &Filter, layout: &FleetLayout) -> Rows {
    let FleetLayout { sort, reversed, group, unfolded, .. } = layout;
    let counts = &snapshot.totals().attention;
    let folds = !unfolded && filter.is_empty() && counts.keys().next().is_some_and(|worst| *worst < Attention::Quiet);
    let folded = counts.get(&Attention::Healthy).copied().filter(|_| folds);
    let shown = snapshot.clusters().len() - folded.unwrap_or(0);
    let fold = folded.map(Row::Folded);
    let is_sorted = *sort == Sort::default() && !reversed;
    if is_sorted && filter.is_empty() && *group == Group::None {
        return Rows { clusters: snapshot.clusters().clone(), leading: shown, built: fold.into_iter().collect() };
    }

    // The healthy clusters are a snapshot's last.
    let mut clusters = filter.select(snapshot);
    clusters.truncate(shown);
    if !is_sorted {
        let mut valued: Vec<_> = clusters.into_iter().map(|cluster| (sort.value(cluster), cluster)).collect();
        valued.sort_by(|(a, _), (b, _)| {
            a.is_none().cmp(&b.is_none()).then_with(|| if *reversed { b.cmp(a) } else { a.cmp(b) })
        });
        clusters = valued.into_iter().map(|(_, cluster)| cluster).collect();
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for cluster in clusters {
        let name = group.of(cluster);
        groups.entry((name.is_none(), name)).or_default().push(Row::Cluster(Arc::clone(cluster)));
    }
    let with_heading = |((_, name), rows): ((bool, Option<&str>), Vec<Row>)| {
        let heading = (*group != Group::None).then(|| Row::Group(name.unwrap_or("(none)").into(), rows.len()));
        heading.into_iter().chain(rows)
    };
    groups.into_iter().flat_map(with_heading).chain(fold).collect()
}
