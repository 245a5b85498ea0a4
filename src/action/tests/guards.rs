//! Tests what is sent, how often, and what prevents a write.

use chrono::TimeDelta;
use serde_json::json;

use super::*;
use crate::model::{Patch, Plan};

/// A Shoot that can be retried.
const FAILED: &str = "lakehouse";

/// A named change.
type Edit<T> = (&'static str, fn(&mut T));

async fn retry(fixture: &Fixture) -> Preview {
    fixture.preview(Verb::Retry, FAILED, None).await
}

#[tokio::test]
async fn only_a_conflict_is_ever_sent_again() {
    let cases = [
        ("no fault", vec![], ("done", 1)),
        ("one conflict", vec![(false, answered(409))], ("done", 2)),
        ("conflicts without end", vec![(false, answered(409)); 9], ("refused", 4)),
        ("a webhook", vec![(false, answered(422))], ("refused", 1)),
        ("too many requests", vec![(false, answered(429))], ("refused", 1)),
        ("asked to wait", vec![(false, throttled(1))], ("done", 2)),
        ("asked to wait too long", vec![(false, throttled(31_000))], ("refused", 1)),
        ("never left", vec![(false, ApiError::NotSent("injected".into()))], ("refused", 1)),
        ("applied, then 500", vec![(true, answered(500))], ("done", 1)),
        ("applied, then silence", vec![(true, lost())], ("done", 1)),
        ("500, untouched", vec![(false, answered(500))], ("refused", 1)),
        ("504, untouched so far", vec![(false, answered(504))], ("unknown", 1)),
        ("408, untouched so far", vec![(false, answered(408))], ("unknown", 1)),
        ("silence, untouched so far", vec![(false, lost())], ("unknown", 1)),
    ];
    futures::future::join_all(cases.map(async |(case, faults, want)| {
        let fixture = Fixture::new("garden", faults).await;
        let preview = retry(&fixture).await;
        assert_eq!(fixture.send(&preview).await, want, "{case}");
        assert_eq!(fixture.send(&preview).await, ("refused", want.1), "{case}, confirmed twice");
    }))
    .await;
}

#[tokio::test]
async fn a_guard_that_closes_after_the_preview_stops_the_write() {
    let guards: [Edit<Fixture>; 4] = [
        ("read-only", |fixture| fixture.executor.read_only.extend([(fixture.server.name(), "read-only".into())])),
        ("stale source", |fixture| fixture.publish(SourceState::Stale, |_| {})),
        ("another source of the verdict is stale", |fixture| {
            fixture.publish(SourceState::Live, |cluster| cluster.stale_since = Some(Time::default()));
        }),
        ("no audit log", |fixture| fixture.executor.audit = AuditLog::new(Some("/dev/null/audit.jsonl".into()), drop)),
    ];
    for (case, close) in guards {
        let mut fixture = Fixture::new("garden", Vec::new()).await;
        let preview = retry(&fixture).await;
        close(&mut fixture);
        assert_eq!(fixture.send(&preview).await, ("refused", 0), "{case}");
    }
}

#[tokio::test]
async fn only_the_plan_that_was_shown_is_sent() {
    let differences: [Edit<Preview>; 5] = [
        ("another cluster", |preview| preview.cluster_uid = "other".into()),
        ("another target", |preview| preview.plan.target.object.uid = "other".into()),
        ("another generation", |preview| preview.plan.target.generation -= 1),
        ("other effects", |preview| preview.plan.effects.push("more".into())),
        ("another patch", |preview| preview.plan.patch = Patch::Merge(json!({"spec": null}))),
    ];
    for (case, differ) in differences {
        let fixture = Fixture::new("garden", Vec::new()).await;
        let mut preview = retry(&fixture).await;
        differ(&mut preview);
        assert_eq!(fixture.send(&preview).await, ("refused", 0), "{case}");
    }
}

#[tokio::test]
async fn a_row_of_a_cluster_that_was_created_again_gets_no_preview() {
    let fixture = Fixture::new("garden", Vec::new()).await;
    let mut row = fixture.cluster(FAILED).clone();
    row.object.uid = "earlier".into();
    let request = Request { verb: Verb::Retry, target: None };
    assert!(fixture.try_preview(row, &request).await.unwrap_err().to_string().contains("created again"));
}

#[tokio::test]
async fn a_torn_line_in_the_audit_log_swallows_no_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    std::fs::write(&path, "{\"version\":1,\"ev").unwrap();
    let mut fixture = Fixture::new("garden", Vec::new()).await;
    fixture.executor.audit = AuditLog::new(Some(path.clone()), drop);
    assert_eq!(fixture.send(&retry(&fixture).await).await, ("done", 1));
    let log = std::fs::read_to_string(path).unwrap();
    let records: Vec<Value> = log.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(records.iter().map(|record| &record["outcome"]).collect::<Vec<_>>(), [&Value::Null, &json!("done")]);
    assert_eq!([&records[0]["event"], &records[1]["event"]], ["intent", "outcome"]);
    assert_eq!(records[0]["id"], records[1]["id"]);
}

#[tokio::test]
async fn an_old_preview_is_sent_only_while_the_same_would_follow() {
    for (case, source, name, target, days, want) in [
        ("the forecast is the same", "garden", "training", None, 1, ("done", 1)),
        ("a version has expired since", "garden", "training", None, 4, ("refused", 0)),
        ("only the time in the patch has aged", "eu", "billing", Some("billing-general"), 4, ("done", 1)),
    ] {
        let fixture = Fixture::new(source, Vec::new()).await;
        let mut preview = fixture.preview(Verb::Maintain, name, target).await;
        let read = FreshRead::new(fixture.server.as_ref(), &Scope::all(), Arc::default()).await;
        preview.at = preview.at - TimeDelta::days(days);
        let earlier = read.plan(&preview.cluster, &preview.plan.request, preview.at).unwrap().1;
        preview.plan = Plan { target: preview.plan.target, ..earlier };
        assert_eq!(fixture.send(&preview).await, want, "{case}");
    }
}

#[tokio::test]
async fn the_fallback_is_shown_and_sent_only_where_the_server_drops_the_field() {
    for lacks_rollout_after in [false, true] {
        let fixture = Fixture::new("eu", Vec::new()).await;
        fixture.server.lacks_rollout_after.store(lacks_rollout_after, Ordering::SeqCst);
        let preview = fixture.preview(Verb::Maintain, "legacy", Some("legacy-general")).await;
        assert_eq!(fixture.send(&preview).await, ("done", 1));
        let stored = fixture.server.get(&preview.plan.target.object).await.unwrap().unwrap();
        assert_eq!(
            [preview.plan.patch.to_value(), stored].map(|it| it.to_string().contains("restartedAt")),
            [lacks_rollout_after; 2]
        );
    }
}

#[tokio::test]
async fn a_shared_read_is_outdated_once_the_watch_sees_the_cluster_allow_something_else() {
    let fixture = Fixture::new("garden", Vec::new()).await;
    let read = FreshRead::new(fixture.server.as_ref(), &Scope::all(), fixture.executor.snapshot()).await;
    let changes: [(Edit<Cluster>, bool); 2] = [
        (("progress", |cluster| cluster.last_progress = Some(Time::default())), false),
        (("a guard closes", |cluster| cluster.actions.offers.clear()), true),
    ];
    for ((case, change), want) in changes {
        fixture.publish(SourceState::Live, change);
        assert_eq!(read.is_outdated(&fixture.cluster(FAILED).id, &fixture.executor.snapshot()), want, "{case}");
    }
}
