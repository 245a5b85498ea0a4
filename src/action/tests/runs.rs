//! What is reported after a write, and when a bulk run starts the next.

use serde_json::json;

use super::*;
use crate::action::send::Accepted;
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
    futures::future::join_all(cases.map(async |(case, cues, at_once, is_stopped, ends, writes)| {
        let (rig, names) = (Rig::new("eu", cues).await, ["billing", "legacy"]);
        let mut previews = Vec::new();
        for name in names {
            previews.push(rig.preview(Verb::Pause, name, Some(&format!("{name}-general"))).await);
        }
        let ((reporter, mut reports), (_stop, stopped)) = (mpsc::unbounded_channel(), watch::channel(is_stopped));
        rig.executor
            .run(previews, Vec::new(), RunOptions { at_once, ..RunOptions::default() }, reporter, stopped)
            .await;

        let reports: Vec<_> = std::iter::from_fn(|| reports.try_recv().ok()).collect();
        let end = |name| reports.iter().rfind(|report| report.cluster.name == name).unwrap().stage;
        assert_eq!((names.map(end), rig.server.writes.load(Ordering::SeqCst)), (ends, writes), "{case}");
        let sent_at_last =
            |note: &Change| ["finished", "refused", "outcome unknown"].contains(&note.entry.event.status());
        assert_eq!(rig.notes.try_iter().filter(sent_at_last).count(), writes, "{case}");
    }))
    .await;
}

async fn stored(rig: &Rig, preview: &Preview) -> Value {
    rig.server.get(&preview.plan.target.object).await.unwrap().unwrap()
}

async fn look(rig: &Rig, preview: &Preview, reply: &Value, watched: &Cluster, stage: Stage) -> Option<Stage> {
    rig.run().look(preview, reply, watched, stage).await.map(|(stage, _)| stage)
}

#[tokio::test]
async fn a_roll_is_finished_only_by_a_fresh_and_whole_read() {
    let rig = Rig::new("eu", Vec::new()).await;
    let (preview, complete) =
        (rig.preview(Verb::Maintain, "billing", Some("billing-general")).await, rig.cluster("billing"));
    let reply = stored(&rig, &preview).await;
    assert_eq!(look(&rig, &preview, &reply, complete, PickedUp).await, Some(Finished));

    let stale = Cluster { stale_since: Some(Time::default()), ..complete.clone() };
    assert_eq!(look(&rig, &preview, &reply, &stale, PickedUp).await, None);

    rig.server.hides_machine_sets.store(true, Ordering::SeqCst);
    assert_eq!(look(&rig, &preview, &reply, complete, PickedUp).await, Some(PickedUp), "a list is missing");
    rig.server.hides_machine_sets.store(false, Ordering::SeqCst);

    assert_eq!(rig.send(&preview).await, ("done", 1));
    let reply = stored(&rig, &preview).await;
    assert_eq!(look(&rig, &preview, &reply, complete, PickedUp).await, Some(PickedUp), "the watch lags");
}

#[tokio::test]
async fn a_shoots_run_is_not_finished_while_another_source_shows_pools_behind() {
    let rig = Rig::new("garden", Vec::new()).await;
    let preview = rig.preview(Verb::Reconcile, "loyalty", None).await;
    let mut reply = stored(&rig, &preview).await;
    reply["status"]["lastOperation"]["state"] = json!("Processing");
    for (state, want) in [(State::Upgrading, PickedUp), (State::UpToDate, Finished)] {
        let watched = Cluster { state, routine_status: None, ..rig.cluster("loyalty").clone() };
        assert_eq!(look(&rig, &preview, &reply, &watched, Sent).await, Some(want), "{state:?}");
    }
}

#[tokio::test]
async fn a_cluster_that_goes_has_failed_unless_it_was_being_deleted() {
    let rig = Rig::new("garden", Vec::new()).await;
    let preview = rig.preview(Verb::Reconcile, "loyalty", None).await;
    rig.show(SourceState::Live, |cluster| cluster.id.source = "another context".into());
    let key = rig.cluster("loyalty").key();
    assert_eq!(rig.executor.snapshot().locate(&preview.cluster, key.as_ref()).unwrap().id.name, "loyalty");

    rig.show(SourceState::Live, |cluster| cluster.object.uid = "created again".into());
    let replies = [json!({}), json!({"metadata": {"deletionTimestamp": preview.at}})];
    let (run, writes) =
        (rig.run(), replies.map(|reply| Accepted { reply, key: key.clone(), was_healthy: None, has_moved: false }));
    let ends = futures::future::join_all(writes.iter().map(|write| run.follow(&preview, write))).await;
    assert_eq!([ends[0].0, ends[1].0], [Failed, Finished]);
}
