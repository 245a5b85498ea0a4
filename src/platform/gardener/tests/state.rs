//! Tests states, versions, the stall clock and the times of an upgrade.

use super::*;
use crate::model::{Role, StallClock, State};

fn maintained(description: &str, minutes_before_attempts: i64) -> Value {
    json!({"status": {
        "retryCycleStartTime": minutes_ago(10),
        "lastMaintenance": {"description": description, "triggeredTime": minutes_ago(10 + minutes_before_attempts)},
    }})
}

#[test]
fn lifecycle_states_take_precedence_over_versions() {
    let seeds = json!({"spec": {"seedName": "new"}, "status": {"seedName": "old"}});
    for (case, patch, want) in [
        ("deletion asked for", deleted(), State::Deleting),
        ("a failed deletion", run("Delete", "Failed"), State::Deleting),
        ("a failed creation", run("Create", "Failed"), State::Failed),
        ("no operation", json!({"status": {"lastOperation": null}}), State::Creating),
        ("being created", run("Create", "Error"), State::Creating),
        ("migrated, not restored", run("Migrate", "Succeeded"), State::Unknown),
        ("being restored", run("Restore", "Processing"), State::Unknown),
        ("in a live migration", run("LiveMigrate", "Pending"), State::Unknown),
        ("on another seed", seeds, State::Unknown),
        ("on the same seed", json!({"spec": {"seedName": "old"}, "status": {"seedName": "old"}}), State::Upgrading),
        ("told to sleep", json!({"spec": {"hibernation": {"enabled": true}}}), State::Hibernated),
        ("still asleep", json!({"status": {"hibernated": true}}), State::Hibernated),
        ("restored", run("Restore", "Succeeded"), State::Upgrading),
    ] {
        let cluster = assess_shoot(&[shoot().with(patch), old_node("a")]);
        assert_eq!((cluster.state, cluster.routine_status), (want, None), "{case}");
    }
}

#[test]
fn the_garden_alone_calls_a_run_an_upgrade_only_on_a_hint() {
    let kubelets = json!({"status": {"conditions": [{"type": "EveryNodeReady", "reason": "KubeletVersionMismatch"}]}});
    for (case, patch, want) in [
        ("no hint", json!({}), State::Unknown),
        ("just maintained", maintained("Updated Kubernetes version from", 30), State::Upgrading),
        ("maintained in mid-run", maintained("Updated machine image from", -5), State::Upgrading),
        ("in the older words", maintained("Kubernetes upgraded", 1), State::Upgrading),
        ("maintained long before", maintained("Updated machine image", 31), State::Unknown),
        ("maintained with no update", maintained("Rotated credentials", 1), State::Unknown),
        ("kubelets differ", kubelets, State::Upgrading),
    ] {
        assert_eq!(assess_shoot(&[running("Processing").with(patch)]).state, want, "{case}");
    }
}

#[test]
fn versions_decide_the_other_states() {
    let manual = || shoot().with(in_place_pending("manual"));
    let selected = node("a").with(labelled("node.machine.sapcloud.io/selected-for-update", "true"));
    for (case, objects, want, routine_status) in [
        ("busy and behind", vec![running("Error").with(generation(4, 3)), old_node("a")], State::Upgrading, None),
        ("not observed", vec![shoot().with(generation(4, 3)), old_node("a")], State::Pending, None),
        ("failed, then changed", vec![running("Failed").with(generation(4, 3))], State::Pending, None),
        ("maintenance asked for", vec![shoot().with(operation("maintain"))], State::Pending, None),
        ("confined and behind", vec![shoot().with(confined()), old_node("a")], State::Pending, None),
        ("ended and behind", vec![shoot(), info("1.31.8")], State::Upgrading, None),
        ("waits for a person", vec![manual(), old_node("a")], State::Pending, None),
        ("a person has begun", vec![manual(), selected], State::Upgrading, None),
        ("busy, nothing seen", vec![running("Processing")], State::Unknown, Some("reconciling 45%")),
        ("in error, nothing seen", vec![running("Aborted")], State::Unknown, Some("retrying 45%")),
        ("in a state of a later Gardener", vec![running("Paused")], State::Unknown, Some("reconciling 45%")),
        ("confined, nothing seen", vec![shoot().with(confined())], State::Unknown, Some("confined")),
        ("confined, no Nodes seen", vec![shoot().with(confined()), info("1.32.4")], State::Unknown, Some("confined")),
        ("confined and seen", vec![shoot().with(confined()), info("1.32.4"), node("a")], State::UpToDate, None),
        ("busy, all seen", vec![running("Processing"), info("1.32.4"), node("a")], State::UpToDate, None),
        ("proven", vec![shoot()], State::UpToDate, None),
    ] {
        let cluster = assess_shoot(&objects);
        assert_eq!((cluster.state, cluster.routine_status.as_deref()), (want, routine_status), "{case}");
    }
}

#[test]
fn the_current_version_is_seen_or_proven_or_unknown() {
    for (case, objects, version, proven) in [
        ("proven", vec![shoot()], Some("1.32.4"), true),
        ("seen", vec![shoot(), info("v1.31.8")], Some("1.31.8"), false),
        ("proven but for a manual pool", vec![shoot().with(in_place_pending("manual"))], Some("1.32.4"), false),
        ("busy", vec![running("Processing")], None, false),
        ("confined", vec![shoot().with(confined())], None, false),
    ] {
        let cluster = assess_shoot(&objects);
        assert_eq!((cluster.current_version.as_deref(), cluster.proven), (version, proven), "{case}");
    }
}

#[test]
fn the_cluster_has_the_fields_that_the_gate_and_actions_use() {
    let cluster = assess_shoot(&[running("Error").with(ignored()).with(labelled("env", "prod"))]);
    assert_eq!((cluster.object.uid.as_str(), cluster.paused, cluster.labels.value("env")), ("u-web", true, "prod"));
    assert_eq!(cluster.operation.unwrap().state.unwrap(), "Error");
    let first = &cluster.pools[0];
    assert_eq!((first.name.as_str(), first.role), ("control-plane", Role::ControlPlane));
    assert_eq!([cluster.target_version.as_deref(), first.target_version.as_deref()], [Some("1.32.4"); 2]);
}

#[test]
fn open_pools_are_held_where_somebody_chose_the_wait() {
    for (case, patch, is_held) in [
        ("ignored", ignored(), true),
        ("confined", confined(), true),
        ("confined, in its run", confined().with(run("Reconcile", "Processing")), false),
        ("not observed", generation(4, 3), false),
    ] {
        let pools = assess_shoot(&[shoot().with(patch), old_node("a")]).pools;
        assert_eq!([pools[0].held, pools[1].held], [false, is_held], "{case}");
    }
}

#[test]
fn no_progress_is_counted_from_the_last_report_while_one_is_due() {
    let by_hand = machine("m", "InPlaceUpdating");
    for (case, objects, index) in [
        ("busy", vec![running("Processing")], Some(0)),
        ("after the errors", vec![running("Error").with(errors(&["ERR_CONFIGURATION_PROBLEM"]))], Some(2)),
        ("ended and behind", vec![shoot(), old_node("a")], Some(0)),
        ("updated by hand", vec![shoot().with(in_place_pending("manual")), deployment(), by_hand], None),
        ("confined", vec![shoot().with(confined()), old_node("a")], None),
        ("ignored", vec![running("Processing").with(ignored())], None),
        ("failed", vec![running("Failed"), old_node("a")], None),
    ] {
        let clock = match assess_shoot(&objects).pace.clock {
            StallClock::Since(since, reason) => Some((since, reason.code)),
            _ => None,
        };
        assert_eq!(clock, index.map(|_| (minutes_ago(5), "no-progress".into())), "{case}");
    }
}

#[test]
fn an_upgrade_is_dated_by_its_machines_and_not_by_the_operations_heartbeat() {
    let created = |minutes| json!({"metadata": {"creationTimestamp": minutes_ago(minutes)}});
    let cluster = assess_shoot(&[
        running("Processing").with(maintained("Updated machine image", 2)),
        deployment(),
        old_machine("Running").with(created(900)),
        machine("first", "Running").with(created(9)),
        machine("second", "Pending").with(created(7)),
    ]);
    let got = [cluster.began, cluster.pools[1].began, cluster.last_progress];
    assert_eq!(got, [12, 9, 7].map(|minutes| Some(minutes_ago(minutes))));
}

#[test]
fn the_timeline_has_operations_errors_and_the_shoots_own_events_once() {
    let about = json!({"kind": "Shoot", "namespace": "garden-shop", "name": "web"});
    let event = |name: &str, body: Value| {
        let metadata = json!({"namespace": "garden-shop", "name": name, "creationTimestamp": minutes_ago(50)});
        json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "type": "Normal", "reason": name}).with(body)
    };
    let newer = |name, body| event(name, body).with(json!({"apiVersion": "events.k8s.io/v1", "regarding": about}));
    let status = json!({"status": {
        "constraints": [{"type": "HibernationPossible", "status": "True", "lastTransitionTime": minutes_ago(60)}],
        "lastMaintenance": {"state": "Succeeded", "triggeredTime": minutes_ago(40)},
        "lastErrors": [{"codes": ["ERR_A"], "lastUpdateTime": minutes_ago(8)}, {"lastUpdateTime": minutes_ago(7)}],
    }});
    let cluster = assess_shoot(&[
        running("Error").with(status),
        event("Both", json!({"involvedObject": about, "lastTimestamp": minutes_ago(30)})),
        newer("Both", json!({"deprecatedLastTimestamp": minutes_ago(30)})),
        newer("Series", json!({"eventTime": minutes_ago(25), "series": {"lastObservedTime": minutes_ago(20)}})),
        event("Namesake", json!({"involvedObject": about.clone().with(json!({"uid": "earlier"}))})),
        event("Pod", json!({"involvedObject": about.clone().with(json!({"kind": "Pod"}))})),
    ]);
    let line = |entry: crate::model::Entry| {
        let reason = entry.reason.unwrap_or_default();
        format!("{} {} {} {reason}", (now() - entry.at).num_minutes(), entry.event.kind(), entry.event.status())
    };
    let want = [
        "60 HibernationPossible True ",
        "40 LastMaintenance Succeeded ",
        "30 Event Normal Both",
        "20 Event Normal Series",
        "8 LastError Error ERR_A",
        "7 LastError Error ",
        "5 LastOperation Error Reconcile",
    ];
    assert_eq!(cluster.timeline.entries().into_iter().map(line).collect::<Vec<_>>(), want);
    assert_eq!(cluster.conditions.len(), 1);
}
