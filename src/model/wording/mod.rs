//! How a verdict is put into words. The screen, the commands and the exports all say what this says, so none of them
//! can call something done that the others do not.

mod figures;
mod progress;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

pub use figures::{count, eta, format_time, or_unknown, relative, thousands, when};
pub use progress::Progress;

use super::{
    Activity, Attention, Cluster, Entry, Level, Machine, Match, Pool, Reason, Role, Schedule, Snapshot, Source, State,
    Text, Time, format_duration,
};

/// A word by which clusters are selected, and its test.
type Flag = (&'static str, fn(&Cluster) -> bool);

const FLAGS: [Flag; 6] = [
    ("stalled", |cluster| cluster.stalled),
    ("blocked", |cluster| cluster.blocked),
    ("unhealthy", |cluster| cluster.healthy == Some(false)),
    ("paused", |cluster| cluster.paused),
    ("stale", |cluster| cluster.stale_since.is_some()),
    ("warning", Cluster::has_warnings),
];

/// All that `--state` and the filter's `state:` take.
pub fn state_words() -> impl Iterator<Item = &'static str> {
    State::ALL.map(State::as_str).into_iter().chain(FLAGS.map(|(word, _)| word))
}

impl Cluster {
    /// The state as far as it can be vouched for: old data never says up-to-date.
    pub fn trusted_state(&self) -> Option<State> {
        Some(self.state).filter(|state| *state != State::UpToDate || self.stale_since.is_none())
    }

    /// Whether any of the [`state_words`] that `is_wanted` holds of it.
    pub fn matches_state(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.trusted_state().is_some_and(|state| is_wanted(state.as_str()))
            || FLAGS.iter().any(|(word, holds)| is_wanted(word) && holds(self))
    }

    /// The one word under which it is counted.
    pub fn category(&self) -> &'static str {
        if self.attention() == Attention::Stale { "stale" } else { self.last_known_category() }
    }

    fn last_known_category(&self) -> &'static str {
        match self.state {
            State::Failed => "failed",
            _ if self.stalled => "stalled",
            _ if self.blocked => "blocked",
            _ if self.outage => "unhealthy",
            State::UpToDate if self.healthy == Some(false) => "unhealthy",
            State::Upgrading | State::Pending if self.paused => "paused",
            state => state.as_str(),
        }
    }

    /// For a column. An aside loses its figure, which would make the columns beside it jump.
    pub fn short_status(&self) -> &str {
        match (self.category(), &self.routine_status) {
            ("unknown", Some(aside)) => aside.split(' ').next().unwrap_or(aside),
            (category, _) => category,
        }
    }

    /// The state with all that qualifies it, such as `stale, was failed, paused`.
    pub fn status(&self) -> String {
        let category = self.last_known_category();
        let stale = if self.stale_since.is_some() { "stale, was " } else { "" };
        let aside = self.routine_status.as_deref().filter(|_| category == "unknown");
        let paused = (self.paused && category != "paused").then_some("paused");
        let first = if category == "unhealthy" { self.state.as_str() } else { category };
        let unhealthy = (self.healthy == Some(false)).then_some("unhealthy");
        let words: Vec<_> = [Some(first), aside, paused, unhealthy].into_iter().flatten().collect();
        format!("{stale}{}", words.join(", "))
    }

    /// What a row adds to its [`Self::short_status`] while the data is old: `stale 3m, was upgrading`.
    pub fn staleness(&self, now: Time) -> Option<String> {
        let age = format_duration(now - self.stale_since?);
        Some(match self.attention() {
            Attention::Stale => format!("stale {age}, was {}", self.last_known_category()),
            _ => format!("stale {age}"),
        })
    }

    /// From the oldest version that still runs, to the target.
    pub fn versions(&self) -> VersionRange<'_> {
        let (from, to) = (self.oldest_version.as_ref().or(self.current_version.as_ref()), self.target_version.as_ref());
        // `1.33.2 → 1.33` would read as a step back.
        let has_arrived = from.zip(to).is_some_and(|(from, to)| Match::Exact.test(from, to) == Some(true));
        VersionRange::new(from, if has_arrived { from } else { to })
    }

    /// How long the running upgrade has not moved, less the time spent paused.
    pub fn idle(&self, now: Time) -> Option<String> {
        let is_running = matches!(self.state, State::Upgrading | State::Failed);
        let since = self.idle_since.or(self.last_progress);
        since.filter(|_| is_running && self.last_known_category() != "paused").map(|since| format_duration(now - since))
    }

    /// What is said of a pool that gives no reason.
    pub fn pool_status(&self, pool: &Pool) -> &'static str {
        match pool.complete {
            Some(true) if self.is_not_started() => "not begun",
            Some(true) if self.stale_since.is_some() => "was complete",
            Some(true) => "complete",
            Some(false) => "not complete",
            None => "cannot be seen",
        }
    }

    /// A machine that is done for the old target only waits for the new one.
    pub fn activity_of(&self, machine: &Machine) -> Activity {
        if machine.activity == Activity::Done && self.is_not_started() { Activity::Waiting } else { machine.activity }
    }
}

impl Pool {
    pub fn why(&self) -> Option<&Reason> {
        self.reasons.first()
    }

    pub fn is_blocked(&self) -> bool {
        self.reasons.iter().any(|reason| reason.level == Level::Blocker)
    }
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::Worker => "worker",
        }
    }
}

/// Written `1.32.9 → 1.33.5`, or as one version where there is nowhere to go.
#[derive(Clone, Copy, Debug)]
pub struct VersionRange<'a> {
    pub from: Option<&'a str>,
    pub to: &'a str,
}

impl<'a> VersionRange<'a> {
    pub fn new(from: Option<&'a Text>, to: Option<&'a Text>) -> Self {
        let start = from.map_or("?", Text::as_str);
        Self { from: to.filter(|_| from != to).map(|_| start), to: to.map_or(start, Text::as_str) }
    }
}

impl Display for VersionRange<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.from.map_or(Ok(()), |from| write!(formatter, "{from} → "))?;
        formatter.write_str(self.to)
    }
}

/// What is scheduled, without its time.
impl Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(formatter, "upgrade to {version}"),
            None => formatter.write_str("rollout"),
        }
    }
}

impl Source {
    /// Such as `live, partial`.
    pub fn status(&self) -> String {
        format!("{}{}", self.state.as_str(), self.caveats())
    }

    /// What follows the state, each part behind a comma.
    pub fn caveats(&self) -> String {
        let caveats = [(self.partial && !self.is_lost(), ", partial"), (self.login_needed, ", login needed")];
        caveats.iter().filter(|(applies, _)| *applies).map(|(_, caveat)| *caveat).collect()
    }

    /// Its message and then its warnings, each once: two platforms may read one resource and meet the same fault.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        let mut said = std::collections::HashSet::new();
        let warnings =
            self.warnings.iter().filter(|it| self.message.as_ref().is_none_or(|said| !said.contains(it.as_str())));
        self.message.iter().chain(warnings).map(Text::as_str).filter(move |note| said.insert(*note))
    }
}

impl Snapshot {
    /// How many clusters each [`Cluster::category`] has, worst first.
    pub fn categories(&self) -> Vec<(&'static str, usize)> {
        let mut counts = BTreeMap::new();
        for cluster in self.clusters() {
            // Errors, warnings and asides move a cluster in the fleet's order, but not out of its category.
            let rank = match cluster.category() {
                "up-to-date" => Attention::Healthy,
                "unknown" => Attention::Unknown,
                "hibernated" => Attention::Quiet,
                "unhealthy" => Attention::Unhealthy,
                "paused" => Attention::Paused,
                "upgrading" => Attention::Upgrading,
                "pending" => Attention::Pending,
                "creating" | "deleting" => Attention::Changing,
                _ => cluster.attention(),
            };
            *counts.entry((rank, cluster.category())).or_default() += 1;
        }
        counts.into_iter().map(|((_, category), count)| (category, count)).collect()
    }
}

impl Entry {
    pub fn sentence(&self) -> String {
        let Self { object, kind, status, reason, message, .. } = self;
        match message.as_ref().and_then(Text::non_empty) {
            Some(message) if self.is_milestone() => message.to_string(),
            message => {
                let reason = reason.as_ref().and_then(Text::non_empty).map(|reason| format!(" ({reason})"));
                let message = message.map(|message| format!(": {message}"));
                format!("{object} {kind} {status}{}{}", reason.unwrap_or_default(), message.unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From words: a state, then any of `stalled`, `paused`, `stale`, `routine`, and `open` for a pool that is not complete.
    fn cluster(words: &str) -> Cluster {
        let has = |word: &str| words.split(' ').any(|other| other == word);
        Cluster {
            state: State::ALL.into_iter().find(|state| has(state.as_str())).unwrap(),
            stalled: has("stalled"),
            paused: has("paused"),
            stale_since: has("stale").then(Time::default),
            routine_status: has("routine").then(|| "reconciling 45%".into()),
            pools: vec![Pool { updated: Some(7), total: Some(7), complete: Some(!has("open")), ..Pool::default() }],
            ..Cluster::default()
        }
    }

    #[test]
    fn a_state_has_one_word_and_one_phrase() {
        for (words, short, long) in [
            ("up-to-date", "up-to-date", "up-to-date"),
            ("up-to-date paused", "up-to-date", "up-to-date, paused"),
            ("up-to-date stale", "stale", "stale, was up-to-date"),
            ("upgrading paused", "paused", "paused"),
            ("upgrading paused stale", "stale", "stale, was paused"),
            ("upgrading stalled stale", "stalled", "stale, was stalled"),
            ("failed stale", "failed", "stale, was failed"),
            ("unknown routine", "reconciling", "unknown, reconciling 45%"),
            ("upgrading routine", "upgrading", "upgrading"),
        ] {
            let cluster = cluster(words);
            assert_eq!((cluster.short_status(), cluster.status().as_str()), (short, long), "{words}");
        }
    }

    #[test]
    fn old_data_does_not_answer_to_up_to_date() {
        for (words, want) in [("up-to-date stale", "stale"), ("upgrading stalled stale", "upgrading stalled stale")] {
            let answers = state_words().filter(|word| cluster(words).matches_state(|other| other == *word));
            assert_eq!(answers.collect::<Vec<_>>().join(" "), want);
        }
    }

    #[test]
    fn a_bar_is_full_only_when_fresh_data_shows_the_work_complete() {
        for (words, text, filled) in [
            ("up-to-date", "7/7", 10),
            ("up-to-date stale", "7/7", 9),
            ("upgrading open", "7/7", 9),
            ("pending", "-/7", 0),
            ("pending open", "7/7", 9),
        ] {
            let cluster = cluster(words);
            for progress in [cluster.progress(), cluster.pool_progress(&cluster.pools[0])] {
                assert_eq!((progress.to_string().as_str(), progress.filled(10, 1)), (text, Some(filled)), "{words}");
            }
        }
        let stale = cluster("up-to-date stale");
        assert_eq!(stale.pool_status(&stale.pools[0]), "was complete");
        let filled = |done, total| Progress::Partial { done, total }.filled(10, 1);
        assert_eq!([filled(0, 0), filled(1, 900), filled(3, 6), filled(u32::MAX, 1)], [0, 1, 5, 9].map(Some));
    }

    #[test]
    fn a_journey_names_what_it_does_not_know() {
        let (old, new) = (&Text::from("1.32"), &Text::from("1.33"));
        for (from, to, want) in [
            (Some(old), Some(new), "1.32 → 1.33"),
            (Some(new), Some(new), "1.33"),
            (None, Some(new), "? → 1.33"),
            (Some(old), None, "1.32"),
            (None, None, "?"),
        ] {
            assert_eq!(VersionRange::new(from, to).to_string(), want);
        }
    }
}
