//! Tests what each action writes on each platform.

use std::sync::Arc;

use chrono::{DateTime, NaiveDateTime, Utc};
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::objects::{NEW, OLD, giant_swarm, of_kind, openshift, with};
use crate::reads::fail_fresh_lists;
use crate::support::{ApiServer, User};

fn minutes_ahead(time: DateTime<Utc>) -> i64 {
    (time - Utc::now()).num_minutes()
}

fn time(field: &Value) -> DateTime<Utc> {
    field.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| panic!("{field} is not a time"))
}

pub fn gardener_takes_maintain_retry_and_reconcile() {
    let fixture = Fixture::new("gardener");
    for (verb, state) in [("maintain", "Succeeded"), ("retry", "Failed"), ("reconcile", "Succeeded")] {
        let shoot = fixture.shoot(verb, state);
        fixture
            .run(&format!("{verb} {verb} --dry-run"))
            .exits(0)
            .prints(fixture.gateway.url())
            .prints("gardener.cloud/operation");
        assert_eq!(fixture.operation(&shoot), Value::Null);
        fixture.run(&format!("{verb} {verb} --yes")).exits(0).prints("sent");
        assert_eq!(fixture.operation(&shoot), verb);
    }
    assert_eq!(fixture.writes(), 3);
    assert_eq!(fixture.audit_events(), ["intent", "done"].repeat(3));
    assert!(fixture.audit()[0]["effects"].to_string().contains("1.33.6"), "the forecast is on record");
}

pub fn cluster_api_rolls_a_named_pool() {
    let fixture = Fixture::new("roll");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(NEW, 2));
    fixture.run("maintain pay --yes").exits(1).prints("--pool");
    fixture.run("maintain --platform cluster-api --yes").exits(1).prints("skipped");
    assert_eq!(fixture.writes(), 0);
    fixture.run("maintain pay --pool pay-general --yes").exits(0);
    assert!((-2..=0).contains(&minutes_ahead(time(&fixture.field(&pay.pool(NEW, 2), "/spec/rollout/after")))));
}

pub fn cluster_api_releases_a_deferred_pool() {
    let fixture = Fixture::new("release");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(OLD, 1));
    let deferred =
        json!({"name": "general", "metadata": {"annotations": {"topology.cluster.x-k8s.io/defer-upgrade": ""}}});
    let topology = json!({"version": NEW, "workers": {"machineDeployments": [deferred]}});
    fixture.server.patch(&pay.cluster(), &json!({"spec": {"topology": topology}}));
    let managed = json!({"metadata": {"labels": {"topology.cluster.x-k8s.io/deployment-name": "general"}}});
    fixture.server.patch(&pay.pool(OLD, 1), &managed);
    fixture.run("maintain pay --pool pay-general --yes").exits(0);
    assert_eq!(
        fixture.field(&pay.cluster(), "/spec/topology/workers/machineDeployments"),
        json!([{"name": "general"}])
    );
}

pub fn cluster_api_remediates_a_named_machine() {
    let fixture = Fixture::new("remediate");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(NEW, 2));
    let failed = json!({"status": {"phase": "Failed", "conditions": null}});
    let machine = fixture.server.apply(&with(pay.worker("old-0", NEW), &failed));
    fixture.run("retry pay --machine pay-old-0 --yes").exits(1).prints("MachineHealthCheck");
    fixture.server.apply(&pay.health_check());
    fixture.run("retry pay --yes").exits(1).prints("--machine");
    fixture.run("retry pay --machine pay-old-1 --yes").exits(1);
    assert_eq!(fixture.writes(), 0);
    fixture.run("retry pay --machine pay-old-0 --yes").exits(0);
    assert_eq!(fixture.field(&machine, "/metadata/annotations"), json!({"cluster.x-k8s.io/remediate-machine": ""}));
}

pub fn cluster_api_pauses_and_resumes() {
    let fixture = Fixture::new("pause");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(NEW, 1));
    for (target, object) in [("", pay.cluster()), ("--pool pay-general", pay.pool(NEW, 1))] {
        for (verb, want) in [("pause", true), ("resume", false)] {
            fixture.run(&format!("{verb} pay {target} --yes")).exits(0);
            assert_eq!(fixture.field(&object, "/spec/paused"), want, "{verb} {target}");
        }
    }
}

pub fn giant_swarm_brings_a_schedule_forward() {
    let fixture = Fixture::new("vintage");
    let objects = giant_swarm(fixture.namespace, "x7k2p");
    fixture.server.apply_all(&objects);
    fixture.run("retry x7k2p --yes").exits(1).prints("by itself");
    fixture.run("maintain x7k2p --yes").exits(0);
    let annotations = fixture.field(of_kind(&objects, "Cluster"), "/metadata/annotations");
    let written = annotations["alpha.giantswarm.io/update-schedule-target-time"].as_str().expect("a time");
    let at = NaiveDateTime::parse_from_str(written, "%d %b %y %H:%M UTC").expect("the operator's format");
    assert!((15..=18).contains(&minutes_ahead(at.and_utc())), "{written}");
    assert_eq!(fixture.writes(), 1);
}

pub fn openshift_starts_its_upgrade_and_pauses_a_pool() {
    let fixture = Fixture::on(Arc::new(ApiServer::dedicated()), "", &User::admin());
    let objects = openshift();
    fixture.server.apply_all(&objects);
    let (upgrade, pool) = (of_kind(&objects, "UpgradeConfig"), of_kind(&objects, "MachineConfigPool"));
    // The cluster is in no namespace, so choosing one must not hide its schedule.
    fixture.run("wait retail -n default --timeout 0s").exits(4);
    // Many users may not read the UpgradeConfig, which is no error.
    let viewer = fixture.server.new_user();
    let resources =
        ["clusterversions", "infrastructures", "machineconfigpools", "machineconfigs", "nodes", "clusters", "shoots"];
    let others =
        ["machinedeployments", "machinesets", "machinepools", "machines", "azuremachines", "kubeadmcontrolplanes"];
    fixture.server.grant(&viewer, None, &["get", "list", "watch"], &[&resources[..], &others].concat());
    fixture
        .run(&format!("status --as {}", viewer.name))
        .exits(0)
        .prints("retail")
        .prints("forbidden to list upgradeconfigs");

    for plural in ["clusterversions", "nodes", "configmaps"] {
        fail_fresh_lists(&fixture, plural);
        fixture.run("maintain retail --yes").exits(1).prints(&format!("cannot list {plural}"));
    }
    for (plural, action) in [("events", "maintain retail"), ("machineconfigs", "pause retail --pool worker")] {
        fail_fresh_lists(&fixture, plural);
        fixture.run(&format!("{action} --dry-run")).exits(0);
    }
    fixture.gateway.heal();

    for (verb, want) in [("pause", true), ("resume", false)] {
        fixture.run(&format!("{verb} retail --pool worker --yes")).exits(0);
        assert_eq!(fixture.field(pool, "/spec/paused"), want);
    }
    fixture.run("maintain retail --yes").exits(0).prints("cannot be undone");
    assert!((-2..=0).contains(&minutes_ahead(time(&fixture.field(upgrade, "/spec/upgradeAt")))));
    fixture.server.patch_status(upgrade, &json!({"history": [{"version": "4.19.10", "phase": "Failed"}]}));
    fixture.run("retry retail --yes").exits(1).prints("UpgradeConfig");
    assert_eq!(fixture.writes(), 3);
}
