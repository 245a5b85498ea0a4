//! The guards of a write, against the demo behind a server that fails on cue.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::*;
use crate::model::{Cluster, ObjectRef, Outcome, PlatformName, Preview, Request, Verb};
use crate::source::{Fault, Reply, Sink, Span, demo};
use crate::store::{Event, Kind};

/// What happens to a write: whether it is applied, and the answer in place of the real one.
type Cue = (bool, Fault);

/// A named change.
type Edit<T> = (&'static str, fn(&mut T));

struct Faulty {
    real: Arc<dyn Server>,
    cues: Mutex<VecDeque<Cue>>,
    writes: AtomicUsize,
}

impl Server for Faulty {
    fn name(&self) -> Text {
        self.real.name()
    }

    fn address(&self) -> Text {
        self.real.address()
    }

    fn user(&self) -> Text {
        self.real.user()
    }

    fn feed(&self, sink: Sink, span: Span) -> BoxFuture<'_, ()> {
        self.real.feed(sink, span)
    }

    fn read<'a>(
        &'a self,
        kinds: &'a [&'static Kind],
        namespace: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<Event>, Fault>> {
        self.real.read(kinds, namespace)
    }

    fn get<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, Fault>> {
        self.real.get(object)
    }

    fn events<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Vec<Value>, Fault>> {
        self.real.events(object)
    }

    fn patch<'a>(
        &'a self,
        object: &'a ObjectRef,
        body: &'a Value,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<Reply, Fault>> {
        self.writes.fetch_add(usize::from(!dry_run), Ordering::SeqCst);
        let cue = (!dry_run).then(|| self.cues.lock().unwrap().pop_front()).flatten();
        let Some((is_applied, fault)) = cue else { return self.real.patch(object, body, dry_run) };
        Box::pin(async move { self.real.patch(object, body, !is_applied).await.and(Err(fault)) })
    }
}

/// A desk, and a Shoot that can be retried. Nothing feeds the demo, so it stands still.
struct Rig {
    desk: Desk,
    server: Arc<Faulty>,
    fleet: watch::Sender<Arc<Snapshot>>,
    shoot: Cluster,
}

const RETRY: Request = Request { verb: Verb::Retry, target: None };

fn answered(code: u16) -> Fault {
    Fault::Answered { code, message: "on cue".into() }
}

impl Rig {
    async fn new(cues: Vec<Cue>) -> Self {
        let now = Time::present();
        let real = demo::servers(now).into_iter().find(|server| server.name() == "garden").unwrap();
        let store = read_afresh(real.as_ref(), &ClusterId::default()).await.unwrap();
        let can_retry =
            |cluster: &Cluster| cluster.id.platform == PlatformName::Gardener && cluster.actions.retry.available;
        let shoot = platform::testing::assess(&store, now).into_iter().find(can_retry).unwrap();
        let server = Arc::new(Faulty { real, cues: Mutex::new(cues.into()), writes: AtomicUsize::new(0) });
        let (fleet, snapshots) = watch::channel(Arc::default());
        let desk = Desk::new(vec![server.clone()], HashSet::new(), snapshots, Audit::new(None, drop), drop);
        let rig = Self { desk, server, fleet, shoot };
        rig.show(SourceState::Live, None);
        rig
    }

    fn show(&self, state: SourceState, stale_since: Option<Time>) {
        let source = Source { name: self.server.name(), state, ..Source::default() };
        let shoot = Arc::new(Cluster { stale_since, ..self.shoot.clone() });
        self.fleet.send_replace(Arc::new(Snapshot::new(Time::present(), [source].into(), [shoot])));
    }

    async fn preview(&self) -> Preview {
        self.desk.preview(&self.shoot, &RETRY).await.unwrap()
    }

    /// The outcome in a word, and the number of writes so far.
    async fn send(&self, preview: &Preview) -> (&'static str, usize) {
        let word = match self.desk.send(preview).await {
            Outcome::Done(_) => "done",
            Outcome::Refused(_) => "refused",
            Outcome::Unknown(_) => "unknown",
        };
        (word, self.server.writes.load(Ordering::SeqCst))
    }
}

#[tokio::test]
async fn only_a_conflict_is_ever_sent_again() {
    let lost = || Fault::Lost("on cue".into());
    let cases = [
        ("no fault", vec![], ("done", 1)),
        ("one conflict", vec![(false, answered(409))], ("done", 2)),
        ("conflicts without end", vec![(false, answered(409)); 9], ("refused", 4)),
        ("a webhook", vec![(false, answered(422))], ("refused", 1)),
        ("too many requests", vec![(false, answered(429))], ("refused", 1)),
        ("never left", vec![(false, Fault::NotSent("on cue".into()))], ("refused", 1)),
        ("applied, then 500", vec![(true, answered(500))], ("done", 1)),
        ("applied, then silence", vec![(true, lost())], ("done", 1)),
        ("500, untouched", vec![(false, answered(500))], ("refused", 1)),
        ("504, untouched so far", vec![(false, answered(504))], ("unknown", 1)),
        ("408, untouched so far", vec![(false, answered(408))], ("unknown", 1)),
        ("silence, untouched so far", vec![(false, lost())], ("unknown", 1)),
    ];
    futures::future::join_all(cases.map(async |(case, cues, want)| {
        let rig = Rig::new(cues).await;
        let preview = rig.preview().await;
        assert_eq!(rig.send(&preview).await, want, "{case}");
        assert_eq!(rig.send(&preview).await, ("refused", want.1), "{case}, confirmed twice");
    }))
    .await;
}

#[tokio::test]
async fn a_guard_that_closes_after_the_preview_stops_the_write() {
    let guards: [Edit<Rig>; 4] = [
        ("read-only", |rig| rig.desk.read_only.extend([rig.server.name()])),
        ("stale source", |rig| rig.show(SourceState::Stale, None)),
        ("another source of the verdict is stale", |rig| rig.show(SourceState::Live, Some(Time::default()))),
        ("no audit log", |rig| rig.desk.audit = Audit::new(Some("/dev/null/audit.jsonl".into()), drop)),
    ];
    for (case, close) in guards {
        let mut rig = Rig::new(Vec::new()).await;
        let preview = rig.preview().await;
        close(&mut rig);
        assert_eq!(rig.send(&preview).await, ("refused", 0), "{case}");
    }
}

#[tokio::test]
async fn only_the_plan_that_was_shown_is_sent() {
    let differences: [Edit<Preview>; 5] = [
        ("another cluster", |preview| preview.cluster_uid = "other".into()),
        ("another target", |preview| preview.plan.target.object.uid = "other".into()),
        ("another generation", |preview| preview.plan.target.generation -= 1),
        ("other effects", |preview| preview.plan.effects.push("more".into())),
        ("another patch", |preview| preview.plan.patch = crate::model::Patch::Merge(json!({"spec": null}))),
    ];
    for (case, differ) in differences {
        let rig = Rig::new(Vec::new()).await;
        let mut preview = rig.preview().await;
        differ(&mut preview);
        assert_eq!(rig.send(&preview).await, ("refused", 0), "{case}");
    }
}

#[tokio::test]
async fn a_row_of_a_cluster_that_was_created_again_gets_no_preview() {
    let mut rig = Rig::new(Vec::new()).await;
    rig.shoot.object.uid = "earlier".into();
    assert!(rig.desk.preview(&rig.shoot, &RETRY).await.unwrap_err().0.contains("created again"));
}

#[tokio::test]
async fn a_torn_line_in_the_audit_log_swallows_no_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    std::fs::write(&path, "{\"version\":1,\"ev").unwrap();
    let mut rig = Rig::new(Vec::new()).await;
    rig.desk.audit = Audit::new(Some(path.clone()), drop);
    assert_eq!(rig.send(&rig.preview().await).await, ("done", 1));
    let log = std::fs::read_to_string(path).unwrap();
    let records: Vec<Value> = log.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records.iter().map(|record| &record["outcome"]).collect::<Vec<_>>(), [&Value::Null, &json!("done")]);
    assert_eq!(records[0]["id"], records[1]["id"]);
}
