//! Tests what each action writes, when it is refused, and how it is followed.

use super::*;
use crate::model::{Patch, Plan, Preview, Refusal, Request, Stage, Verb};
use crate::platform::{Platform, SentWrite};

fn plan(fixture: &Fixture, verb: Verb, target: Option<&str>) -> Result<Plan, Refusal> {
    testing::plan(&fixture.store(), "harbor", &Request { verb, target: target.map(Into::into) }, now())
}

#[test]
fn maintain_moves_the_time_and_nothing_else() {
    for fixture in [
        Fixture::scheduled(),
        Fixture::scheduled().settings(""),
        Fixture::scheduled().settings("configManager: {source: local, localConfigName: managed-upgrade-config}"),
    ] {
        let plan = plan(&fixture, Verb::Maintain, None).unwrap();
        assert_eq!(plan.patch, Patch::Merge(json!({"spec": {"upgradeAt": "2026-03-02T10:00:00Z"}})));
        assert_eq!(plan.target.object.kind, "UpgradeConfig");
        assert!(plan.warnings[0].contains("cannot be undone") && fixture.cluster().actions.maintain.available);
    }
}

#[test]
fn only_the_patch_of_a_plan_holds_the_time() {
    let first = plan(&Fixture::scheduled(), Verb::Maintain, None).unwrap();
    let later = testing::plan(&Fixture::scheduled().store(), "harbor", &first.request, minutes_ago(-3)).unwrap();
    assert_eq!(Plan { patch: first.patch.clone(), ..later }, first);
}

#[test]
fn only_osd_is_warned_of_its_time_out() {
    let warnings = |fixture| plan(&fixture, Verb::Maintain, None).unwrap().warnings;
    assert!(warnings(Fixture::scheduled())[2].contains("timeOut"));
    assert_eq!(warnings(Fixture::scheduled().config("/spec/type", "ARO")).len(), 2);
}

#[test]
fn maintain_is_refused_with_the_first_obstacle() {
    let fixture = Fixture::scheduled;
    let requested = |fixture: Fixture| fixture.version("/spec/desiredUpdate/version", "4.17.11");
    for (fixture, want) in [
        (Fixture::settled(), "no UpgradeConfig"),
        (fixture().config("/metadata/name", "mine"), "no UpgradeConfig named"),
        (Fixture::started(5), "the cluster is upgrading"),
        (requested(fixture().config("/spec/desired/version", OLD)), "stale"),
        (fixture().config("/status", ()), "not yet taken note"),
        (requested(fixture().phase("Upgraded")), "not waiting"),
        (requested(fixture()), "asks for an update already"),
        (fixture().config("/spec/desired/channel", ""), "invalid"),
        (fixture().version("/status/availableUpdates", ()), "not offered"),
        (fixture().config("/spec/upgradeAt", now()), "has come already"),
        (fixture().without("ConfigMap"), "not visible"),
        (fixture().set("ConfigMap/managed-upgrade-operator-config", "/metadata/namespace", "other"), "not visible"),
        (fixture().settings("configManager: ["), "does not parse"),
        (fixture().settings("configManager: {source: ocm}").not_upgradeable(), "reschedule the upgrade there"),
        (fixture().settings("configManager: {source: LOCAL, localConfigName: other}"), "localConfigName"),
        (fixture().settings("configManager: {source: hub}"), "HUB"),
        (fixture().not_upgradeable(), "AdminAckRequired"),
    ] {
        let (refusal, shown) =
            (plan(&fixture, Verb::Maintain, None).unwrap_err().0, fixture.cluster().actions.maintain);
        assert!(refusal.contains(want), "{want}: {refusal}");
        assert_eq!((shown.available, shown.why), (false, refusal));
    }
}

#[test]
fn every_other_refusal_says_what_to_do() {
    let failed = || Fixture::scheduled().phase("Failed");
    for (fixture, verb, target, want) in [
        (failed(), Verb::Retry, None, "; delete the UpgradeConfig and create it again"),
        (failed().settings("configManager: {source: OCM}"), Verb::Retry, None, "a new upgrade in OCM"),
        (failed().without("ConfigMap"), Verb::Retry, None, "in OCM or, with a LOCAL source"),
        (Fixture::applying(), Verb::Retry, None, "anyway"),
        (Fixture::settled(), Verb::Reconcile, None, "by themselves"),
        (Fixture::scheduled(), Verb::Maintain, Some("worker"), "whole cluster"),
        (Fixture::settled(), Verb::Pause, None, "one pool: master, worker"),
        (Fixture::settled(), Verb::Resume, None, "no pool is paused"),
        (Fixture::settled(), Verb::Pause, Some("gpu"), "no pool gpu"),
        (Fixture::settled(), Verb::Pause, Some("master"), "block the upgrade"),
        (Fixture::settled().pause("worker"), Verb::Pause, Some("worker"), "paused already"),
        (Fixture::settled(), Verb::Resume, Some("worker"), "not paused"),
        (Fixture::settled().without("MachineConfigPool"), Verb::Resume, Some("worker"), "is visible"),
    ] {
        let refusal = plan(&fixture, verb, target).unwrap_err().0;
        assert!(refusal.contains(want), "{want}: {refusal}");
        assert!(!fixture.cluster().actions.retry.available);
    }
}

#[test]
fn workers_can_be_paused_and_any_paused_pool_resumed() {
    let fixture = Fixture::settled().pause("master");
    let offers = fixture.cluster().actions.offers;
    assert_eq!(
        offers.iter().map(|offer| offer.label.as_str()).collect::<Vec<_>>(),
        ["resume pool master", "pause pool worker"]
    );
    let [resume, pause] =
        [0, 1].map(|index| testing::plan(&fixture.store(), "harbor", &offers[index].request, now()).unwrap());
    assert_eq!(
        (pause.target.object.name.as_str(), pause.patch),
        ("worker", Patch::Merge(json!({"spec": {"paused": true}})))
    );
    assert_eq!(resume.patch, Patch::Merge(json!({"spec": {"paused": false}})));
    assert!(resume.warnings[0].contains("drain and reboot"));
}

#[test]
#[rustfmt::skip]
fn the_preview_says_what_the_operators_do_in_each_state() {
    let (fixture, worker) = (Fixture::scheduled, "MachineConfigPool/worker");
    let custom = || fixture().pause("worker").set(worker, "/metadata/name", "gpu");
    let deleting = Fixture::settled().pause("worker").set(worker, "/metadata/deletionTimestamp", now());
    let rows: [(_, _, _, _, &[&str]); 8] = [
        ("scheduled", fixture(), Verb::Maintain, None, &["warning: every node is drained", "never: paused"]),
        ("workers paused", fixture().pause("worker"), Verb::Maintain, None, &["effect: waits at WorkerNodesUpgraded", "never: every node"]),
        ("masters paused", fixture().pause("master"), Verb::Maintain, None, &["effect: cannot finish"]),
        ("another pool paused", custom(), Verb::Maintain, None, &["effect: ends without them", "never: waits"]),
        ("managed", fixture(), Verb::Pause, Some("worker"), &["effect: waits at WorkerNodesUpgraded"]),
        ("not managed", Fixture::settled(), Verb::Pause, Some("worker"), &["effect: no further node", "never: managed"]),
        ("paused", Fixture::on_workers().pause("worker"), Verb::Resume, Some("worker"), &["warning: drain and reboot"]),
        ("being deleted", deleting, Verb::Resume, Some("worker"), &["effect: updates no node", "never: reboot"]),
    ];
    for (case, fixture, verb, target, wants) in rows {
        let plan = plan(&fixture, verb, target);
        for want in wants { testing::assert_preview(case, &plan, want); }
    }
}

/// Returns the stage of a write to the object `title`, given the cluster right after the write and later.
fn follow(plan: Plan, title: &str, mut written: Fixture, later: &Fixture, stage: Stage) -> Stage {
    let cluster = later.cluster();
    let (server, user, cluster_uid) = Default::default();
    let preview =
        Preview { cluster: cluster.id.clone(), cluster_uid, server, user, at: now(), plan, notes: Vec::new() };
    let reply = written.get(title);
    let current =
        later.0.iter().find(|it| it["kind"] == reply["kind"] && it["metadata"]["name"] == reply["metadata"]["name"]);
    super::super::OpenShift.follow(&SentWrite { preview: &preview, reply, current, cluster: &cluster, stage }).0
}

#[test]
#[rustfmt::skip]
fn a_start_is_followed_to_its_end() {
    let fixture = Fixture::scheduled;
    let done = || Fixture::on_workers().arrive("worker-0", 2).arrive("worker-1", 1);
    let upgraded =
        |fixture: Fixture| fixture.and(samples::upgrade_config(OLD, NEW, minutes_ago(-120))).phase("Upgraded");
    for (case, later, stage, want) in [
        ("no pass yet", fixture(), Stage::Sent, Stage::Sent),
        ("upgrading", Fixture::started(0), Stage::Sent, Stage::PickedUp),
        ("a pool is behind", upgraded(Fixture::on_workers()), Stage::PickedUp, Stage::PickedUp),
        ("upgraded", upgraded(done()), Stage::PickedUp, Stage::Finished),
        ("no pool is in view", upgraded(done()).without("MachineConfigPool"), Stage::PickedUp, Stage::PickedUp),
        ("another update is asked for", done().version("/spec/desiredUpdate/version", "4.19.0"), Stage::PickedUp, Stage::PickedUp),
        ("deleted after the upgrade", done(), Stage::PickedUp, Stage::Finished),
        ("failed", fixture().phase("Failed"), Stage::PickedUp, Stage::Failed),
        ("the time was put back", fixture().config("/spec/upgradeAt", minutes_ago(-500)), Stage::Sent, Stage::Reverted),
        ("created again", fixture().config("/metadata/uid", "other"), Stage::Sent, Stage::Reverted),
        ("deleted", Fixture::settled(), Stage::Sent, Stage::Reverted),
        ("deleted in its first steps", Fixture::settled(), Stage::PickedUp, Stage::Reverted),
        ("deleted with a pool behind", Fixture::on_workers(), Stage::PickedUp, Stage::PickedUp),
        ("over before the first look", done(), Stage::Sent, Stage::Finished),
    ] {
        let plan = plan(&fixture(), Verb::Maintain, None).unwrap();
        assert_eq!(follow(plan, "UpgradeConfig/managed-upgrade-config", fixture(), &later, stage), want, "{case}");
    }
}

#[test]
fn an_upgrade_by_image_that_is_deleted_before_it_starts_is_not_finished() {
    let fixture =
        Fixture::scheduled().config("/spec/desired", json!({"image": "next"})).config("/status/history/0/version", ());
    let plan = plan(&fixture, Verb::Maintain, None).unwrap();
    assert_eq!(
        follow(plan, "UpgradeConfig/managed-upgrade-config", fixture, &Fixture::settled(), Stage::Sent),
        Stage::Reverted
    );
}

#[test]
fn a_pause_and_a_resume_are_acknowledged_by_the_generation() {
    let pool = "MachineConfigPool/worker";
    let (running, paused) = (Fixture::on_workers, || Fixture::on_workers().pause("worker"));
    let seen = |fixture: Fixture| fixture.set(pool, "/status/observedGeneration", 2);
    for (verb, before, later, want) in [
        (Verb::Pause, running(), paused(), Stage::Sent),
        (Verb::Pause, running(), seen(paused()), Stage::Finished),
        (Verb::Pause, running(), seen(running()), Stage::Reverted),
        (Verb::Resume, paused(), seen(running()), Stage::PickedUp),
        (Verb::Resume, paused(), seen(running()).arrive("worker-0", 2).arrive("worker-1", 1), Stage::Finished),
    ] {
        let plan = plan(&before, verb, Some("worker")).unwrap();
        assert_eq!(
            follow(plan, pool, before.set(pool, "/metadata/generation", 2), &later, Stage::Sent),
            want,
            "{verb:?}"
        );
    }
}
