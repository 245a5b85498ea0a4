//! Tests which pool a Machine belongs to, and how a pool is counted.

use serde_json::json;

use super::fixture::{Fixture, asks_for, core, hosted, labelled, managed, object, owned_by, queued, rolling, steady};
use crate::platform::cluster_api::kinds::MACHINES;
use crate::platform::testing::minutes_ago;

/// Formats a pool as `UPDATED/TOTAL/DESIRED COMPLETE`, with `?` for what is unknown.
fn counts(fixture: &Fixture, name: &str) -> String {
    let pool = fixture.pool(name);
    let [updated, total, desired] =
        [pool.updated, pool.total, pool.desired].map(|count| count.map_or("?".to_owned(), |count| count.to_string()));
    format!("{updated}/{total}/{desired} {}", pool.complete.map_or("?", |complete| if complete { "yes" } else { "no" }))
}

fn without_machines() -> Fixture {
    steady().without(&["cp-1", "cp-2", "w-1", "w-2"])
}

#[test]
#[rustfmt::skip]
fn a_pool_with_machines_is_counted_by_them() {
    let template = |spec| steady().spec("md", &json!({"template": spec}));
    let rolled = |name, minutes| steady().spec(name, &json!({"rollout": {"after": minutes_ago(minutes)}}));
    for (case, fixture, name, want) in [
        ("steady", steady(), "md", "2/2/2 yes"),
        ("a surge", rolling(), "md", "1/3/2 no"),
        ("waiting", queued(), "md", "0/2/2 no"),
        ("stale", steady().stale("md"), "md", "2/2/2 no"),
        ("a last one drains", steady().spec("md", &json!({"replicas": 1})).deleting("w-2", 1), "md", "1/2/1 no"),
        ("no size asked for", steady().spec("md", &json!({"replicas": null})), "md", "2/2/? yes"),
        ("being deleted", steady().deleting("md", 1), "md", "2/2/0 no"),
        ("another image", template(json!({"spec": {"infrastructureRef": {"name": "new"}}})), "md", "0/2/2 no"),
        ("another zone", template(json!({"spec": {"failureDomain": "b"}})), "md", "0/2/2 no"),
        ("restarted", template(json!({"metadata": {"annotations": {"cluster.x-k8s.io/restartedAt": "x"}}})), "md", "0/2/2 no"),
        ("another label", template(json!({"metadata": {"labels": {"a": "b"}}})), "md", "2/2/2 yes"),
        ("a new Machine of an old set", rolled("md", 5).created("w-1", 1), "md", "0/2/2 no"),
        ("a Machine born at the rollout time", rolled("cp", 5).created("cp-1", 5), "cp", "1/2/2 no"),
        ("the rollout time is now", rolled("cp", 0), "cp", "0/2/2 no"),
        ("open, whatever cannot be read", rolling().kubelet("w-3", "latest"), "md", "0/3/2 no"),
        ("a kubelet is no version", steady().kubelet("w-1", "latest"), "md", "1/2/2 ?"),
    ] {
        assert_eq!(counts(&fixture, name), want, "{case}");
    }
}

#[test]
fn counters_outdate_the_oldest_machines_where_nothing_else_tells() {
    let fixture = steady().status("cp", &json!({"updatedReplicas": 1})).created("cp-1", 5);
    let updated = |fixture: &Fixture| {
        fixture.pool("cp").machines.iter().map(|machine| machine.updated.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(updated(&fixture), [true, false]);
    assert_eq!(updated(&fixture.clone().stale("cp")), [true, true]);
    assert_eq!(updated(&fixture.has("cp-1", "UpToDate True")), [true, true]);
    assert_eq!(counts(&steady().status("md", &json!({"updatedReplicas": 1})), "md"), "2/2/2 yes");
    let by_label = labelled("cluster.x-k8s.io/deployment-name", "md");
    let lacking_sets = steady().without(&["set"]).with("w-1", &by_label).with("w-2", &by_label);
    assert_eq!(counts(&lacking_sets.status("md", &json!({"updatedReplicas": 1})), "md"), "1/2/2 no");
}

#[test]
fn a_pool_without_machines_is_counted_by_its_status() {
    let md = |status| without_machines().status("md", &status);
    let old_style = json!({"upToDateReplicas": 0, "deprecated": {"v1beta1": {"updatedReplicas": 2}}});
    let pods = |status| hosted("v1.33.2", Some("v1.33.2")).status("cp", &status);
    for (case, fixture, name, want) in [
        ("steady", without_machines(), "md", "2/2/2 yes"),
        ("one new, one unready", md(json!({"replicas": 3, "upToDateReplicas": 2})), "md", "1/3/2 no"),
        ("zeroes left out", md(json!({"readyReplicas": null})), "md", "0/2/2 no"),
        ("more ready than exist", md(json!({"readyReplicas": 9, "upToDateReplicas": 9})), "md", "2/2/2 yes"),
        ("the old counter comes first", md(old_style), "md", "2/2/2 yes"),
        ("stale", without_machines().stale("md"), "md", "?/2/2 no"),
        ("no status", without_machines().with("md", &json!({"status": null})), "md", "?/?/2 no"),
        ("at zero", md(json!({"replicas": null})).spec("md", &json!({"replicas": 0})), "md", "0/0/0 yes"),
        ("waiting and stale", queued().without(&["w-1", "w-2"]).stale("md"), "md", "0/2/2 no"),
        ("behind its counters", without_machines().status("cp", &json!({"version": "v1.32.6"})), "cp", "0/2/2 no"),
        ("Machines are forbidden", steady().hiding(&MACHINES), "md", "2/2/2 ?"),
        ("hosted", pods(json!({})).hiding(&MACHINES), "cp", "?/?/? yes"),
        ("hosted, with zero replicas", pods(json!({"replicas": 0, "observedGeneration": 1})), "cp", "?/?/? yes"),
        ("hosted, counting pods", pods(json!({"replicas": 2, "updatedReplicas": 2})), "cp", "2/2/? yes"),
        ("hosted and silent", hosted("v1.33.2", None), "cp", "?/?/? ?"),
    ] {
        assert_eq!(counts(&fixture, name), want, "{case}");
    }
}

#[test]
#[rustfmt::skip]
fn a_machine_pool_is_counted_by_its_list_of_versions() {
    let listing = |old: &str| json!([{"version": old, "replicas": 1}, {"version": "v1.33.2", "replicas": 2}]);
    let all_new = || steady().and_machine_pool(&listing("v1.33.2+k0s"));
    let own = all_new().and_machine("p-1", &owned_by("MachinePool", "mp"), "v1.33.2").has("p-1", "UpToDate False");
    for (case, fixture, want) in [
        ("no list", steady().and_machine_pool(&json!(null)), "?/3/3 ?"),
        ("all new", all_new(), "3/3/3 yes"),
        ("one old", steady().and_machine_pool(&listing("v1.32.6")), "2/3/3 no"),
        ("one ahead", steady().and_machine_pool(&listing("v1.34.0")), "2/3/3 no"),
        ("ahead with its service", hosted("v1.33.2", Some("v1.34.0")).and_machine_pool(&listing("v1.34.0")), "3/3/3 yes"),
        ("ahead of a service that is behind", hosted("v1.33.2", Some("v1.32.6")).and_machine_pool(&listing("v1.34.0")), "2/3/3 no"),
        ("ahead with no service", steady().status("cp", &json!({"version": "v1.34.0"})).and_machine_pool(&listing("v1.34.0")), "2/3/3 no"),
        ("the old ready counter", all_new().status("mp", &json!({"deprecated": {"v1beta1": {"readyReplicas": 1}}})), "1/3/3 no"),
        ("its Machines' UpToDate is ignored", own, "1/1/3 no"),
    ] {
        assert_eq!(counts(&fixture, "mp"), want, "{case}");
    }
}

#[test]
fn a_pool_whose_object_is_not_in_view_counts_nothing_as_done() {
    let fixture = managed("v1.33.2").entries(&json!([{"name": "main"}, {"name": "gpu"}])).without(&["cp"]);
    assert_eq!([counts(&fixture, "cp"), counts(&fixture, "gpu")], ["?/2/? ?", "?/?/? ?"]);
    assert_eq!(fixture.pool("cp").machines[0].updated, None);
    let fixture = fixture.and_machine("g-1", &labelled("topology.cluster.x-k8s.io/deployment-name", "gpu"), "v1.33.2");
    assert_eq!(counts(&fixture, "gpu"), "?/1/? ?");
}

#[test]
fn a_machine_goes_to_the_first_pool_that_fits() {
    let long = "a".repeat(64);
    let fixture = steady()
        .and(core("MachineDeployment", &long, &json!({})))
        .and(core("MachineSet", "loose", &json!({})))
        .and(object("exp.cluster.x-k8s.io/v1alpha3", "MachinePool", "mp", &json!({"spec": {"clusterName": "tea"}})));
    for (owner, want) in [
        (labelled("cluster.x-k8s.io/deployment-name", "md"), "md"),
        (labelled("cluster.x-k8s.io/deployment-name", "hash_2W8PhQ_z"), &long),
        (owned_by("MachineSet", "loose"), "loose"),
        (owned_by("MachinePool", "mp"), "mp"),
        (labelled("cluster.x-k8s.io/pool-name", "mp"), "mp"),
        (labelled("cluster.x-k8s.io/control-plane", ""), "cp"),
        (owned_by("MachineSet", "gone"), "standalone"),
    ] {
        let pool = fixture.clone().and_machine("it", &owner, "v1.33.2").pool(want);
        assert!(pool.machines.iter().any(|machine| machine.name == "it"), "{owner}");
    }
}

#[test]
fn unowned_machines_form_their_own_pools() {
    let fixture = steady().without(&["cp"]).spec("tea", &json!({"controlPlaneRef": null})).running("cp-1", "v1.9.0");
    assert_eq!(counts(&fixture, "control-plane"), "1/2/2 no");
    assert_eq!(fixture.verdict().target_version.unwrap(), "1.33.2");

    let fixture = steady().and_machine("etcd", &labelled("cluster.x-k8s.io/etcd-cluster", "x"), "v1.20.0");
    let fixture = fixture.status("etcd", &json!({"nodeRef": null}));
    assert_eq!(counts(&fixture, "standalone"), "1/1/1 yes");
    assert_eq!(fixture.pool("standalone").target_version, None);
    assert_eq!(counts(&fixture.clone().kubelet("etcd", "v1.19.0"), "standalone"), "0/1/1 no");
    assert_eq!(counts(&fixture.deleting("etcd", 1), "standalone"), "0/1/0 no");
}

#[test]
fn a_hold_defers_its_entry_and_those_after_it() {
    let hold = json!({"annotations": {"topology.cluster.x-k8s.io/hold-upgrade-sequence": "false"}});
    let is_deferred = |entries| queued().entries(&entries).reason("upgrade-deferred").is_some();
    assert!(is_deferred(json!([{"name": "first", "metadata": hold}, {"name": "main"}])));
    assert!(!is_deferred(json!([{"name": "main"}, {"name": "last", "metadata": hold}])));
    let done = queued().entries(&json!([{"name": "main", "metadata": hold}])).with("md", &asks_for("v1.33.2"));
    assert_eq!(done.reason("upgrade-deferred"), None);
}
