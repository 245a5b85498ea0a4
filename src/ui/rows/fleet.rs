//! Builds the rows of the fleet tab: sorted, grouped, and with healthy clusters and repeated problems folded.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::column::{Sort, label_key};
use super::{Row, Rows};
use crate::model::wording::unknown;
use crate::model::{Attention, Cluster, Filter, Snapshot, Text, Time};

/// Clusters with the same problem are folded once there are this many, so that other problems stay on screen.
const MIN_ALIKE: usize = 8;
/// How many clusters with a folded problem keep their own row.
const EXAMPLES: usize = 2;

/// What the fleet is grouped by. Users write a variant's name or `label:KEY`.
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

impl TryFrom<String> for Group {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let named = Self::ALL.into_iter().find(|(name, _)| *name == text).map(|(_, group)| group);
        let valid = Self::ALL.map(|(name, _)| name).into_iter().chain(["label:KEY"]);
        label_key(&text).map(Self::Label).or(named).ok_or_else(|| unknown("grouping", &text, valid))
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

/// The layout choices that the user can change with keys.
#[derive(Default)]
pub struct FleetLayout {
    pub sort: Sort,
    pub reversed: bool,
    pub group: Group,
    pub columns: Vec<Text>,
    pub unfolded: bool,
    pub wide: bool,
}

pub fn rows(snapshot: &Snapshot, filter: &Filter, layout: &FleetLayout, now: Time) -> Rows {
    let FleetLayout { sort, reversed, group, unfolded, .. } = layout;
    let counts = &snapshot.totals().attention;
    let folds = !unfolded && filter.is_empty() && counts.keys().next().is_some_and(|worst| *worst < Attention::Quiet);
    let folded = counts.get(&Attention::Healthy).copied().filter(|_| folds);
    let shown = snapshot.clusters().len() - folded.unwrap_or(0);
    let fold = folded.map(Row::Folded);
    let is_sorted = *sort == Sort::default() && !reversed;
    if is_sorted && filter.is_empty() && *group == Group::None {
        if let Some(rows) = (!unfolded).then(|| fold_problems(snapshot, shown)).flatten() {
            return rows.into_iter().chain(fold).collect();
        }
        return Rows { clusters: snapshot.clusters().clone(), leading: shown, built: fold.into_iter().collect() };
    }

    // Healthy clusters sort last in a snapshot, so truncating removes exactly those.
    let mut clusters = filter.select_or_guess(snapshot, now);
    clusters.truncate(shown);
    if !is_sorted {
        let mut keyed: Vec<_> = clusters.into_iter().map(|cluster| (sort.key(cluster), cluster)).collect();
        keyed.sort_by(|(a, _), (b, _)| {
            a.is_none().cmp(&b.is_none()).then_with(|| if *reversed { b.cmp(a) } else { a.cmp(b) })
        });
        clusters = keyed.into_iter().map(|(_, cluster)| cluster).collect();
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

/// Returns the key by which clusters with the same problem are folded, or `None` if the cluster has no problem.
pub fn problem(cluster: &Cluster) -> Option<(Attention, &str)> {
    Some((cluster.attention(), cluster.why()?.problem())).filter(|(attention, _)| *attention <= Attention::Error)
}

/// Returns rows for the first `shown` clusters with repeated problems folded, or `None` if there is nothing to fold.
fn fold_problems(snapshot: &Snapshot, shown: usize) -> Option<Vec<Row>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for cluster in snapshot.clusters().iter().take_while(|cluster| cluster.attention() <= Attention::Error) {
        if let Some(problem) = problem(cluster) {
            alike.entry(problem).or_default().push(cluster);
        }
    }
    alike.retain(|_, clusters| clusters.len() >= MIN_ALIKE);
    if alike.is_empty() {
        return None;
    }
    let mut rows = Vec::new();
    for cluster in snapshot.clusters().iter().take(shown) {
        match problem(cluster).and_then(|problem| alike.get(&problem)) {
            None => rows.push(Row::Cluster(Arc::clone(cluster))),
            Some(all) if Arc::ptr_eq(all[0], cluster) => {
                let mut all = all.iter().copied().cloned();
                rows.extend(all.by_ref().take(EXAMPLES).map(Row::Cluster));
                rows.push(Row::SameCause(all.collect()));
            }
            Some(_) => {}
        }
    }
    Some(rows)
}
