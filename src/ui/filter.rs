//! Parses and applies the filter: words that match names, and terms such as `state:failed` or `team=pay`.

use std::cmp::{Ordering, Reverse};
use std::str::FromStr;
use std::sync::Arc;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::text::unknown;
use crate::model::wording::state_words;
use crate::model::{Cluster, PlatformName, Selector, Snapshot, Text, Version};

type Comparison = fn(Ordering) -> bool;
type Test = fn(&Cluster, &str) -> bool;

/// States and platforms match by prefix, so that the list narrows as the user types.
const FIELDS: [(&str, Test); 8] = [
    ("state", |cluster, value| cluster.matches_state(|word| word.starts_with(value))),
    ("platform", |cluster, value| cluster.id.platform.as_str().starts_with(value)),
    ("reason", has_reason),
    ("source", |cluster, value| contains_part(&cluster.id.source, value)),
    ("namespace", in_namespace),
    ("ns", in_namespace),
    ("pool", |cluster, value| cluster.pools.iter().any(|pool| contains_part(&pool.name, value))),
    ("label", |cluster, value| cluster.labels.has(value)),
];

const COMPARISONS: [(&str, Comparison); 8] = [
    ("==", Ordering::is_eq),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("!=", Ordering::is_ne),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
    ("=", Ordering::is_eq),
    (":", Ordering::is_eq),
];

/// Ignores ASCII case.
fn contains_part(text: &str, part: &str) -> bool {
    part.is_empty() || text.as_bytes().windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

fn strip_name<'a>(word: &'a str, name: &str) -> Option<&'a str> {
    word.split_at_checked(name.len()).filter(|(head, _)| head.eq_ignore_ascii_case(name)).map(|(_, rest)| rest)
}

/// Splits at spaces, except around an operator, so `version < 1.33` is one term.
fn split_terms(text: &str) -> Vec<String> {
    const SIGNS: [char; 5] = ['<', '>', '=', ':', ','];
    let mut terms: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match terms.last_mut() {
            Some(last) if last.ends_with(SIGNS) || word.starts_with(SIGNS) || word.starts_with("!=") => *last += word,
            _ => terms.push(word.into()),
        }
    }
    terms
}

fn has_reason(cluster: &Cluster, value: &str) -> bool {
    let mut reasons = cluster.reasons.iter().chain(cluster.pools.iter().flat_map(|pool| &pool.reasons));
    reasons.any(|reason| contains_part(&reason.code, value) || contains_part(&reason.cause, value))
}

fn in_namespace(cluster: &Cluster, value: &str) -> bool {
    cluster.id.namespace.as_ref().is_some_and(|namespace| contains_part(namespace, value))
}

/// Returns every version that the control plane or a machine runs. Versions may repeat.
pub fn running_versions(cluster: &Cluster) -> impl Iterator<Item = &Text> {
    let machines = cluster.pools.iter().flat_map(|pool| pool.machines.chunk_by(|a, b| a.version == b.version));
    let machines = machines.filter_map(|alike| alike.first()?.version.as_ref());
    cluster.oldest_version.iter().chain(&cluster.current_version).chain(machines)
}

/// Compares as many numbers as `wanted` has, so that 1.33.5 is `=1.33` and not `>1.33`.
fn compare(running: &str, wanted: &str) -> Option<Ordering> {
    let Some((running, wanted)) = Version::parse(running).zip(Version::parse(wanted)) else {
        return (running == wanted).then_some(Ordering::Equal);
    };
    Some(match wanted.parts {
        1 => running.major.cmp(&wanted.major),
        2 => running.series().cmp(&wanted.series()),
        _ if wanted.pre.is_empty() => running.core().cmp(&wanted.core()),
        _ => running.cmp(&wanted),
    })
}

#[derive(Clone, Debug)]
enum Term {
    /// Matches if any of the values does.
    Field(Test, Vec<String>),
    Version(Comparison, String),
    Labels(Selector),
    Not(Box<Term>),
}

impl Term {
    /// Returns `None` for a plain word, which matches names instead.
    fn parse(word: &str) -> Result<Option<Self>, String> {
        if let Some(rest) = word.strip_prefix('!').filter(|rest| !rest.is_empty() && !rest.starts_with('!')) {
            let by_name =
                || Self::Field(|cluster, word| contains_part(&cluster.id.to_string(), word), vec![rest.into()]);
            return Ok(Some(Self::Not(Box::new(Self::parse(rest)?.unwrap_or_else(by_name)))));
        }
        for (sign, accepts) in COMPARISONS {
            if let Some(wanted) = strip_name(word, "version").and_then(|rest| rest.strip_prefix(sign)) {
                let is_ordered = accepts(Ordering::Less) != accepts(Ordering::Greater);
                if wanted.is_empty() || (is_ordered && Version::parse(wanted).is_none()) {
                    return Err(format!("`{word}` needs a version, as in version{sign}1.33"));
                }
                return Ok(Some(Self::Version(accepts, wanted.into())));
            }
        }
        if word.contains('=') {
            return Ok(Some(Self::Labels(strip_name(word, "label:").unwrap_or(word).parse()?)));
        }
        word.split_once(':').map(|(field, values)| Self::field(&field.to_lowercase(), values)).transpose()
    }

    fn field(field: &str, values: &str) -> Result<Self, String> {
        let names = FIELDS.iter().map(|(name, _)| *name).chain(["version"]);
        let (_, test) = FIELDS.iter().find(|(name, _)| *name == field).ok_or_else(|| unknown("term", field, names))?;
        let valid: Vec<&str> = match field {
            "state" => state_words().collect(),
            "platform" => PlatformName::ALL.iter().map(|name| name.as_str()).collect(),
            _ => Vec::new(),
        };
        // Kubernetes labels are case-sensitive.
        let values = if field == "label" { values.into() } else { values.to_ascii_lowercase() };
        match values.split(',').find(|value| !valid.is_empty() && !valid.iter().any(|name| name.starts_with(value))) {
            Some(value) => Err(unknown(field, value, valid)),
            None => Ok(Self::Field(*test, values.split_terminator(',').map(String::from).collect())),
        }
    }

    fn accepts(&self, cluster: &Cluster) -> bool {
        match self {
            Self::Field(test, values) => values.is_empty() || values.iter().any(|value| test(cluster, value)),
            Self::Version(accepts, wanted) => {
                running_versions(cluster).any(|running| compare(running, wanted).is_some_and(accepts))
            }
            Self::Labels(selector) => selector.matches(&cluster.labels),
            Self::Not(term) => !term.accepts(cluster),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub text: String,
    terms: Vec<Term>,
    /// The plain words, in lower case.
    words: Vec<String>,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut filter = Self { text: text.trim().into(), ..Self::default() };
        for word in split_terms(text) {
            match Term::parse(&word)? {
                Some(term) => filter.terms.push(term),
                None => filter.words.push(word.to_lowercase()),
            }
        }
        Ok(filter)
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Returns the clusters whose names contain the words, with an exact match first. Fuzzy matching is only a
    /// fallback, because a user who types a cluster's name and then acts must get that cluster.
    pub fn select<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Cluster>> {
        let candidates =
            || snapshot.clusters().iter().filter(|cluster| self.terms.iter().all(|term| term.accepts(cluster)));
        if self.words.is_empty() {
            return candidates().collect();
        }
        let mut name = String::new();
        let ranked = |score: &mut dyn FnMut(&Cluster) -> Option<u32>| {
            let mut found: Vec<_> =
                candidates().filter_map(|cluster| Some((Reverse(score(cluster)?), cluster))).collect();
            found.sort_by_key(|(score, _)| *score);
            found.into_iter().map(|(_, cluster)| cluster).collect::<Vec<_>>()
        };
        let found = ranked(&mut |cluster| {
            write_name(cluster, &mut name);
            let is_exact = || self.words.iter().any(|word| *word == name || cluster.id.name == word.as_str());
            self.words.iter().all(|word| name.contains(word)).then(|| u32::from(is_exact()))
        });
        if !found.is_empty() {
            return found;
        }
        let pattern = Pattern::new(&self.words.join(" "), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut characters) = (Matcher::new(Config::DEFAULT), Vec::new());
        ranked(&mut |cluster| {
            write_name(cluster, &mut name);
            pattern.score(Utf32Str::new(&name, &mut characters), &mut matcher)
        })
    }
}

/// Reuses one buffer, because this runs for every cluster on every key.
fn write_name(cluster: &Cluster, name: &mut String) {
    name.clear();
    name.extend(cluster.id.namespace.iter().flat_map(|namespace| [namespace.as_str(), "/"]));
    name.push_str(&cluster.id.name);
    name.make_ascii_lowercase();
}
