//! Tests what is reported after a write, and when a bulk run starts the next cluster.

use serde_json::json;

use super::*;
use crate::action::run::Accepted;
use crate::model::Stage::{Failed, Finished, NotSent, PickedUp, Refused, Sent, Unknown};
use crate::model::State;

#[tokio::test]
async fn a_bulk_run_starts_no_more_after_one_that_did_not_finish() {
    let cases = [
        ("all goes well", vec![], 1, false, [Finished, Finished], 2),
        ("a refusal", vec![(false, answered(422))], 1, false, [Refused, NotSent], 1),
        ("an unknown outcome", vec![(false, lost())], 1, false, [Unknown, NotSent], 1),
        ("a refusal beside one in flight", vec![(false, answered(422))], 2, false, [Refused, Finished], 2),
        ("interrupted", vec![], 1, true, [NotSent, NotSent], 0),
    ];
    futures::future::join_all(cases.map(async |(case, faults, at_once, is_stopped, ends, writes)| {
        let (fixture, names) = (Fixture::new("eu", faults).await, ["billing", "legacy"]);
        let mut previews = Vec::new();
        for name in names {
            previews.push(fixture.preview(Verb::Pause, name, Some(&format!("{name}-general"))).await);
        }
        let ((reporter, mut reports), (_stop, stopped)) = (mpsc::unbounded_channel(), watch::channel(is_stopped));
        let options = RunOptions { at_once, ..RunOptions::default() };
        fixture.executor.run(previews, Vec::new(), options, reporter, stopped).await;

        let reports: Vec<_> = std::iter::from_fn(|| reports.try_recv().ok()).collect();
        let end = |name| reports.iter().rfind(|report| report.cluster.name == name).unwrap().stage;
        assert_eq!((names.map(end), fixture.server.writes.load(Ordering::SeqCst)), (ends, writes), "{case}");
        let sent_at_last =
            |note: &Change| ["finished", "refused", "outcome unknown"].contains(&note.entry.event.status());
        assert_eq!(fixture.notes.try_iter().filter(sent_at_last).count(), writes, "{case}");
    }))
    .await;
}

async fn stored(fixture: &Fixture, preview: &Preview) -> Value {
    fixture.server.get(&preview.plan.target.object).await.unwrap().unwrap()
}

async fn poll_stage(
    fixture: &Fixture,
    preview: &Preview,
    reply: &Value,
    watched: &Cluster,
    stage: Stage,
) -> Option<Stage> {
    fixture.run().poll_stage(preview, reply, watched, stage).await.map(|(stage, _)| stage)
}

#[tokio::test]
async fn a_roll_is_finished_only_by_a_fresh_and_complete_read() {
    let fixture = Fixture::new("eu", Vec::new()).await;
    let (preview, complete) =
        (fixture.preview(Verb::Maintain, "billing", Some("billing-general")).await, fixture.cluster("billing"));
    let reply = stored(&fixture, &preview).await;
    assert_eq!(poll_stage(&fixture, &preview, &reply, complete, PickedUp).await, Some(Finished));

    let stale = Cluster { stale_since: Some(Time::default()), ..complete.clone() };
    assert_eq!(poll_stage(&fixture, &preview, &reply, &stale, PickedUp).await, None);

    fixture.server.hides_machine_sets.store(true, Ordering::SeqCst);
    assert_eq!(poll_stage(&fixture, &preview, &reply, complete, PickedUp).await, Some(PickedUp), "a list is missing");
    fixture.server.hides_machine_sets.store(false, Ordering::SeqCst);

    assert_eq!(fixture.send(&preview).await, ("done", 1));
    let reply = stored(&fixture, &preview).await;
    assert_eq!(poll_stage(&fixture, &preview, &reply, complete, PickedUp).await, Some(PickedUp), "the watch lags");
}

#[tokio::test]
async fn a_shoots_run_is_not_finished_while_another_source_shows_pools_behind() {
    let fixture = Fixture::new("garden", Vec::new()).await;
    let preview = fixture.preview(Verb::Reconcile, "loyalty", None).await;
    let mut reply = stored(&fixture, &preview).await;
    reply["status"]["lastOperation"]["state"] = json!("Processing");
    for (state, want) in [(State::Upgrading, PickedUp), (State::UpToDate, Finished)] {
        let watched = Cluster { state, routine_status: None, ..fixture.cluster("loyalty").clone() };
        assert_eq!(poll_stage(&fixture, &preview, &reply, &watched, Sent).await, Some(want), "{state:?}");
    }
}

#[tokio::test]
async fn a_cluster_that_goes_has_failed_unless_it_was_being_deleted() {
    let fixture = Fixture::new("garden", Vec::new()).await;
    let preview = fixture.preview(Verb::Reconcile, "loyalty", None).await;
    fixture.publish(SourceState::Live, |cluster| cluster.id.source = "another context".into());
    let key = fixture.cluster("loyalty").key();
    assert_eq!(fixture.executor.snapshot().locate(&preview.cluster, key.as_ref()).unwrap().id.name, "loyalty");

    fixture.publish(SourceState::Live, |cluster| cluster.object.uid = "created again".into());
    let replies = [json!({}), json!({"metadata": {"deletionTimestamp": preview.at}})];
    let writes = replies.map(|reply| Accepted { reply, key: key.clone(), was_healthy: None, has_progressed: false });
    let run = fixture.run();
    let ends = futures::future::join_all(writes.iter().map(|write| run.follow(&preview, write))).await;
    assert_eq!([ends[0].0, ends[1].0], [Failed, Finished]);
}
