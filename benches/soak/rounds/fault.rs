//! The faults of a round: which requests each one hits, from when on, and what happens to them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;

use super::command::{Command, Verb};
use super::pick;
use crate::support::{Reaction, RecordedRequest};

const KINDS: [(u32, &str); 7] = [
    (3, "clusters"),
    (3, "machines"),
    (3, "machinedeployments"),
    (3, "kubeadmcontrolplanes"),
    (1, "machinesets"),
    (1, "machinepools"),
    (1, "machinehealthchecks"),
];

#[derive(Debug)]
pub struct Fault {
    pub context: usize,
    pub part: Part,
    pub effect: Effect,
    pub from: Stage,
    /// It ends after this many requests.
    limit: usize,
    requests_met: AtomicUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Context,
    Discovery,
    Namespace(char),
    /// Lists over all namespaces, so that only the context's own is left.
    OtherNamespaces,
    Kind(&'static str),
    /// Every page of the kind but the first. The server is asked for small pages.
    Page(&'static str),
    /// The reads of a write's target, before and after it.
    Target,
    DryRun,
    Write,
    Etcd,
    Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Refused(u16),
    Cut,
    /// The body ends in the middle of a list.
    Truncated,
    Hung,
    SlowByMillis(u64),
    Throttled,
    /// The server acts, and the client gets this code or a broken connection.
    AnswerLost(Option<u16>),
    Frozen,
    /// The watch stays silent, and the upgrade begins only as the fresh read does.
    Behind,
}

/// How far a command has come with one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Start,
    FreshRead,
    Previewed,
}

impl Stage {
    pub fn draw(rng: &mut Rng, command: &Command) -> Self {
        let is_action = matches!(command.verb, Verb::Act(..));
        pick(rng, &[(3, Self::Start), (2, Self::FreshRead), (2 * u32::from(is_action), Self::Previewed)])
    }

    /// Follows one context's requests.
    pub fn tracker() -> impl FnMut(&RecordedRequest) -> Self {
        let (mut stage, mut was_listed) = (Self::Start, false);
        move |request| {
            was_listed |= is_list(request);
            let is_most_recent =
                is_list(request) && !["resourceVersion=", "continue="].iter().any(|it| request.query.contains(it));
            if request.method == "PATCH" {
                stage = Self::Previewed;
            } else if was_listed && request.path == "/apis" || is_most_recent {
                stage = stage.max(Self::FreshRead);
            }
            stage
        }
    }
}

impl Fault {
    pub fn lasting(context: usize, part: Part, effect: Effect, from: Stage) -> Self {
        Self { context, part, effect, from, limit: usize::MAX, requests_met: AtomicUsize::new(0) }
    }

    /// Draws a fault that hides something or fails a write, for a few requests or permanently.
    pub fn draw_harmful(rng: &mut Rng, command: &Command) -> Self {
        let part = Part::draw(rng, command);
        let effect = match part {
            Part::OtherNamespaces if rng.u8(..4) > 0 => Effect::Refused(403),
            Part::Page(_) if rng.u8(..4) == 0 => Effect::Refused(410),
            Part::Write if rng.u8(..3) > 0 => {
                Effect::AnswerLost(pick(rng, &[(2, None), (1, Some(500)), (1, Some(504))]))
            }
            Part::Write | Part::DryRun => Effect::Refused(pick(rng, &[(2, 409), (1, 403), (1, 500), (1, 504)])),
            _ => {
                let code = pick(rng, &[(4, 403), (2, 500), (2, 503), (1, 404), (1, 401)]);
                pick(rng, &[(40, Effect::Refused(code)), (8, Effect::Cut), (8, Effect::Truncated), (1, Effect::Hung)])
            }
        };
        let limit = pick(rng, &[(4, usize::MAX), (1, 1), (1, 3)]);
        Self { limit, ..Self::lasting(rng.usize(..command.contexts), part, effect, Stage::draw(rng, command)) }
    }

    /// Draws a fault that a command can survive: a delay, a 429, or one failure of a list that is retried.
    pub fn draw_brief(rng: &mut Rng, command: &Command) -> Self {
        let (context, part) = (rng.usize(..command.contexts), Part::draw(rng, command));
        if matches!(part, Part::Kind(_) | Part::Page(_) | Part::Namespace(_)) && rng.u8(..5) < 2 {
            let effect = pick(rng, &[(2, Effect::Refused(500)), (1, Effect::Cut), (1, Effect::Truncated)]);
            return Self { limit: 1, ..Self::lasting(context, part, effect, Stage::Start) };
        }
        let slow = Effect::SlowByMillis(rng.u64(20..500));
        let effect = pick(rng, &[(2, slow), (1, Effect::Throttled)]);
        let from = pick(rng, &[(3, Stage::Start), (2, Stage::FreshRead)]);
        Self { limit: rng.usize(1..3), ..Self::lasting(context, part, effect, from) }
    }

    /// It only costs time, so the command must succeed all the same.
    pub fn is_harmless(&self) -> bool {
        matches!(self.effect, Effect::SlowByMillis(_) | Effect::Throttled)
    }

    pub fn was_hit(&self) -> bool {
        self.requests_met.load(Ordering::Relaxed) > 0
    }

    /// Returns the reaction to the request, if this fault applies to it.
    pub fn intercept(&self, request: &RecordedRequest, stage: Stage) -> Option<Reaction> {
        if stage < self.from || !self.part.covers(request) || self.requests_met.load(Ordering::Relaxed) >= self.limit {
            return None;
        }
        self.requests_met.fetch_add(1, Ordering::Relaxed);
        Some(match self.effect {
            Effect::Refused(code) => Reaction::Refuse(code),
            Effect::Cut => Reaction::Cut,
            Effect::Truncated => Reaction::Body(r#"{"metadata":{"resourceVersion":"1"},"items":["#.to_owned()),
            Effect::Hung | Effect::Behind => Reaction::Delay(Duration::from_hours(1)),
            Effect::SlowByMillis(length) => Reaction::Delay(Duration::from_millis(length)),
            Effect::Throttled => Reaction::Throttle(Some(1)),
            Effect::AnswerLost(code) => code.map_or(Reaction::ForwardThenCut, Reaction::ForwardThen),
            Effect::Frozen => Reaction::Forward,
        })
    }

    /// Returns the row and the column of the report that it is counted in.
    pub fn kind(&self) -> (&'static str, &'static str) {
        let part = match self.part {
            Part::Context => "a context",
            Part::Discovery => "discovery",
            Part::Namespace(_) => "a namespace",
            Part::OtherNamespaces => "all but the context's namespace",
            Part::Kind(_) => "one kind",
            Part::Page(_) => "one page",
            Part::Target => "a write's target",
            Part::DryRun => "a dry run",
            Part::Write => "a write",
            Part::Etcd => "etcd, frozen",
            Part::Watch => "a watch, as an upgrade begins",
        };
        let effect = match self.effect {
            Effect::Refused(401 | 403) => "forbidden",
            Effect::Refused(_) | Effect::Cut | Effect::Truncated | Effect::AnswerLost(_) => "missing",
            Effect::Hung | Effect::Frozen | Effect::Behind => "silent",
            Effect::SlowByMillis(_) | Effect::Throttled => "slow",
        };
        (part, effect)
    }
}

impl Part {
    fn draw(rng: &mut Rng, command: &Command) -> Self {
        let (is_action, is_confirmed) = match command.verb {
            Verb::Wait { .. } => (0, 0),
            Verb::Act(_, confirmation) => (1, u32::from(confirmation.is_given())),
        };
        let namespace = rng.choice(command.namespaces).map_or(Self::OtherNamespaces, |it| Self::Namespace(*it));
        let (kind, paged) = (pick(rng, &KINDS), pick(rng, &KINDS[..4]));
        let parts = [
            (2, Self::Context),
            (1, Self::Discovery),
            (3, namespace),
            (6, Self::Kind(kind)),
            (3, Self::Page(paged)),
            (is_action, Self::DryRun),
            (is_confirmed, Self::Target),
            (is_confirmed * 6, Self::Write),
        ];
        pick(rng, &parts)
    }

    fn covers(self, request: &RecordedRequest) -> bool {
        let is_collection = request.method == "GET" && request.path.contains("x-k8s.io") && !request.query.is_empty();
        match self {
            Self::Context | Self::Etcd => true,
            Self::Discovery => request.path == "/apis",
            Self::Namespace(letter) => request.path.contains(&format!("/namespaces/{letter}")),
            Self::OtherNamespaces => is_collection && !request.path.contains("/namespaces/"),
            Self::Kind(plural) => request.is_for(plural),
            Self::Page(plural) => request.is_for(plural) && request.query.contains("continue="),
            Self::Target => request.method == "GET" && request.path.contains("x-k8s.io") && !is_collection,
            Self::DryRun => request.method == "PATCH" && !request.is_write(),
            Self::Write => request.is_write(),
            Self::Watch => request.is_watch(),
        }
    }
}

pub fn is_list(request: &RecordedRequest) -> bool {
    request.query.contains("limit=") && !request.is_probe()
}
