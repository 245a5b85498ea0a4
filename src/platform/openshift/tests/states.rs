//! Tests states, versions, steps and the counts of operators.

use super::*;
use crate::model::State;
use crate::platform::openshift::kinds;
use crate::store::{Event, ListKey, SourceId};

#[test]
#[rustfmt::skip]
fn the_first_matching_rule_gives_the_state_and_the_target() {
    let alone = |phase| Fixture::scheduled().phase(phase).without("ClusterVersion");
    let requested = |fixture: Fixture| fixture.version("/spec/desiredUpdate", json!({"version": "4.17.11"}));
    let joining = Fixture::settled().annotate("worker-0", &[("currentConfig", "")]);
    let installing = Fixture::settled().version("/status/history", [samples::update(OLD, now(), None)]);
    for (case, fixture, state, current, target) in [
        ("alone, failed", alone("Failed"), State::Failed, OLD, NEW),
        ("alone, upgrading", alone("Upgrading"), State::Upgrading, OLD, NEW),
        (
            "alone, upgraded",
            alone("Upgraded")
                .without("MachineConfigPool")
                .without("MachineConfig")
                .without("Node")
                .without("ClusterOperator"),
            State::UpToDate,
            NEW,
            NEW,
        ),
        ("alone, new", alone("New"), State::Pending, OLD, NEW),
        ("alone, unlisted phase", alone("Unknown"), State::Unknown, OLD, NEW),
        ("no history", Fixture::settled().version("/status/history", ()), State::Unknown, "-", OLD),
        ("installing", installing, State::Creating, "-", OLD),
        ("applying", Fixture::applying(), State::Upgrading, OLD, NEW),
        ("progressing", Fixture::settled().condition("ClusterVersion/version", "Progressing", true, 1), State::Upgrading, OLD, OLD),
        ("failing is no failure", Fixture::applying().condition("ClusterVersion/version", "Failing", true, 1), State::Upgrading, OLD, NEW),
        ("failed", requested(Fixture::scheduled().phase("Failed")), State::Failed, OLD, NEW),
        ("checks before the start", Fixture::started(5), State::Upgrading, OLD, NEW),
        ("only workers left", requested(Fixture::on_workers()), State::Upgrading, NEW, NEW),
        ("a scale-up", joining, State::UpToDate, OLD, OLD),
        ("requested", requested(Fixture::scheduled()), State::Pending, OLD, "4.17.11"),
        ("requested by image", Fixture::settled().version("/spec/desiredUpdate/image", "other"), State::Pending, OLD, "-"),
        ("nothing requested", Fixture::settled().version("/spec/desiredUpdate", json!({})), State::UpToDate, OLD, OLD),
        ("scheduled", Fixture::scheduled(), State::Pending, OLD, NEW),
        ("stale schedule", Fixture::scheduled().config("/spec/desired/version", "4.17.9-rc.1"), State::UpToDate, OLD, OLD),
        ("a version that does not parse", Fixture::scheduled().config("/spec/desired/version", "4.16"), State::Pending, OLD, "4.16"),
        ("done", Fixture::on_workers().arrive("worker-0", 9).arrive("worker-1", 3), State::UpToDate, NEW, NEW),
    ] {
        let cluster = fixture.cluster();
        let versions = (text(cluster.current_version.as_ref()), text(cluster.target_version.as_ref()));
        assert_eq!((cluster.state, versions), (state, (current, target)), "{case}");
    }
}

#[test]
fn without_a_cluster_version_the_history_gives_the_current_version() {
    let earlier = json!({"version": "4.17.2", "phase": "Upgraded"});
    let passed = json!([{"type": "ControlPlaneUpgraded", "status": "True"}]);
    for (history, want) in [
        (json!([earlier, {"version": NEW, "phase": "Upgrading", "precedingVersion": OLD, "conditions": passed}]), NEW),
        (json!([earlier, {"version": NEW, "phase": "Upgrading", "precedingVersion": OLD}]), OLD),
        (json!([{"version": "4.17.5", "phase": "Failed"}, earlier]), "4.17.2"),
        (json!(null), "-"),
    ] {
        let cluster = Fixture::scheduled().without("ClusterVersion").config("/status/history", &history).cluster();
        assert_eq!(text(cluster.current_version.as_ref()), want, "{history}");
    }
}

#[test]
fn the_verdict_has_the_schedule_the_conditions_and_labels_to_select_by() {
    let cluster = Fixture::scheduled().cluster();
    assert_eq!((cluster.schedule.unwrap().at, cluster.labels.value("openshift/provider")), (minutes_ago(-120), "AWS"));
    assert!(cluster.conditions.is_true("Available"));
}

#[test]
fn only_a_paused_pool_with_nodes_pauses_the_cluster() {
    assert!(Fixture::settled().pause("worker").cluster().paused);
    assert!(!Fixture::settled().and(samples::pool("infra", OLD, 0, now())).pause("infra").cluster().paused);
}

#[test]
fn steps_are_all_listed_in_running_order() {
    let names = |fixture: Fixture| {
        fixture.cluster().steps.unwrap().into_iter().map(|it| format!("{}={}", it.kind, it.status)).collect::<Vec<_>>()
    };
    let osd = names(Fixture::started(5));
    assert_eq!(osd.len(), 16);
    assert_eq!(
        osd[..3],
        ["StartedNotificationSent=True", "IsClusterUpgradable=Unknown", "ClusterHealthyBeforeUpgrade=False"]
    );
    let renamed = json!([{"type": "Later", "status": "False"}, {"type": "Earlier", "status": "True"}]);
    let aro = names(Fixture::started(5).config("/spec/type", "ARO").config("/status/history/0/conditions", renamed));
    assert_eq!(aro[13..], ["CompletedNotificationSent=Unknown", "Earlier=True", "Later=False"]);
    assert_eq!(Fixture::settled().cluster().steps, None);
}

#[test]
fn operators_are_counted_against_the_desired_version() {
    let mut add_on = samples::operator("add-on", OLD, now());
    add_on["metadata"]["annotations"] = json!({});
    let fixture = Fixture::applying().and(add_on).set("ClusterOperator/etcd", "/status/versions/0/version", NEW);
    let fixture = fixture.condition("ClusterOperator/dns", "Progressing", true, 1).condition(
        "ClusterOperator/etcd",
        "Degraded",
        true,
        1,
    );
    let fixture = fixture.condition("ClusterOperator/dns", "Available", false, 1).condition(
        "ClusterOperator/dns",
        "Degraded",
        true,
        1,
    );
    let want = json!({"total": 3, "updated": 1, "updating": 1, "waiting": 1, "unavailable": 1, "degraded": 1});
    assert_eq!(json!(fixture.cluster().operators), want);
    assert_eq!(Fixture::migrating().cluster().operators.unwrap().updated, 2);
    assert_eq!(fixture.without("ClusterOperator").cluster().operators, None);
}

#[test]
fn only_pools_and_their_configs_are_needed_for_a_verdict() {
    for kind in kinds::ALL.iter().filter(|kind| kind.name != "ClusterVersion") {
        let mut store = Fixture::settled().store();
        store.apply(
            SourceId(0),
            Event::ListFailed(ListKey::new(kind, kind.group, kind.name), "forbidden".into()),
            now(),
        );
        let root = store.roots().next().unwrap();
        let objects = crate::store::Objects::new(&store, root);
        crate::platform::assess(&root.object, &objects, &crate::model::Now::new(now())).unwrap();
        assert_eq!(!objects.doubts().is_empty(), kind.name.starts_with("MachineConfig"), "{kind:?}");
    }
}

#[test]
fn a_machine_configs_body_is_not_kept() {
    let store = Fixture::settled().set("MachineConfig/rendered-worker-4-17-9", "/spec/config", "pull-secret").store();
    let all = format!("{store:?}");
    assert!(all.contains("rendered-worker-4-17-9") && !all.contains("pull-secret"));
}

#[test]
fn a_cluster_stays_one_cluster_as_its_roots_become_forbidden() {
    let mut store = Fixture::scheduled().store();
    for kind in [&kinds::CLUSTER_VERSIONS, &kinds::UPGRADE_CONFIGS] {
        store.apply(
            SourceId(0),
            Event::ListFailed(ListKey::new(kind, kind.group, kind.name), "forbidden".into()),
            now(),
        );
        assert_eq!(only(&store).id.name, "harbor", "{kind:?}");
    }
}
