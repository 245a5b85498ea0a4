//! Tests that the preview of each action describes what Gardener does in each state.

use super::actions::{plan, update};
use super::*;
use crate::model::Verb::{self, Maintain, Reconcile, Retry};
use crate::platform::testing::assert_preview;

fn check(rows: &[(&str, Verb, Value, Value, &[&str])]) {
    for (case, verb, patch, profile, wants) in rows {
        let plan = plan(*verb, &[shoot().with(patch.clone()), profile.clone()]);
        for want in *wants {
            assert_preview(case, &plan, want);
        }
    }
}

fn steady() -> Value {
    profile("1.32.4", &offered("1592.9.0"))
}

fn failed() -> Value {
    run("Reconcile", "Failed")
}

fn hibernated() -> Value {
    json!({"spec": {"hibernation": {"enabled": true}}, "status": {"hibernated": true}})
}

#[test]
#[rustfmt::skip]
fn maintain_says_what_happens_to_the_nodes() {
    let image = || profile("1.32.4", &offered("1592.9.0 1592.9.1"));
    let minor = || profile("1.32.4:expired 1.33.0", &offered("1592.9.0"));
    let in_place = |strategy| workers(&[pool("main").with(json!({"updateStrategy": strategy}))]);
    let one_pinned = workers(&[pool("main"), pool("old").with(version("1.31.8")), pool("gpu")]);
    let with_old = profile("1.31.8 1.32.4:expired 1.33.0", &offered("1592.9.0"));
    check(&[
        ("nothing new", Maintain, json!({}), steady(), &["never: Every node", "never: undone", "effect: redeploys"]),
        ("a patch", Maintain, json!({}), update(), &[
            "effect: control plane: kubernetes 1.32.4 → 1.32.5 (auto-update)", "warning: cannot be undone",
            "effect: pool main restarts its kubelet", "never: replaced", "never: forbids are removed",
        ]),
        ("an image", Maintain, json!({}), image(), &["warning: pool main is drained and replaced"]),
        ("a minor", Maintain, json!({}), minor(), &["warning: pool main is drained and replaced"]),
        ("a pinned pool stays", Maintain, one_pinned, with_old, &["warning: pools main, gpu is drained"]),
        ("in place", Maintain, in_place("AutoInPlaceUpdate"), minor(), &["warning: updated in place", "never: replaced"]),
        ("by hand", Maintain, in_place("ManualInPlaceUpdate"), minor(), &["effect: until a person", "never: drained"]),
        ("hibernated", Maintain, hibernated(), image(), &["effect: stays hibernated", "never: drained"]),
        ("no profile", Maintain, json!({"spec": {"cloudProfileName": "gcp"}}), steady(), &["warning: may be replaced"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn maintain_says_whether_a_run_follows() {
    let needs_retry = || annotated("maintenance.shoot.gardener.cloud/needs-retry-operation", "true");
    let report = json!({"description": "Updated Kubernetes version", "triggeredTime": minutes_ago(9)});
    let upgrading = json!({"status": {"lastMaintenance": report, "retryCycleStartTime": minutes_ago(8)}});
    let busy = || run("Reconcile", "Processing");
    check(&[
        ("failed, no change", Maintain, failed(), steady(), &["effect: not a retry", "never: redeploys"]),
        ("failed, a change", Maintain, failed(), update(), &["never: not a retry", "effect: redeploys"]),
        ("failed and confined", Maintain, failed().with(confined()), update(), &[
            "effect: rolls out at the next maintenance", "never: roll out now", "never: redeploys",
        ]),
        ("a retry is owed", Maintain, failed().with(confined()).with(needs_retry()), steady(), &["warning: roll out now"]),
        ("confined", Maintain, confined(), steady(), &["warning: wait for the window roll out now"]),
        ("ignored", Maintain, ignored(), update(), &["effect: nothing may roll out", "never: redeploys"]),
        ("rejected", Maintain, in_place_pending("auto").with(confined()), update(), &[
            "effect: update-rejected in pool main", "effect: start no run", "never: roll out now",
        ]),
        ("upgrading", Maintain, busy().with(upgrading), steady(), &["effect: An upgrade to 1.32.4 is still running"]),
        ("a routine run", Maintain, busy(), steady(), &["never: still running"]),
        ("deleting", Maintain, deleted(), steady(), &["refused: being deleted"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn maintain_names_what_else_it_starts() {
    let rotation = |key: &str, period: &str| {
        let rules = json!({"autoRotation": {"credentials": {key: {"rotationPeriod": period}}}});
        let last = json!({"rotation": {key: {"lastCompletionTime": minutes_ago(120)}}});
        json!({"spec": {"maintenance": rules}, "status": {"credentials": last}})
    };
    let (ssh, etcd) = (|| rotation("sshKeypair", "1h0m0s"), || rotation("etcdEncryptionKey", "1h0m0s"));
    let ssh_off = json!({"spec": {"provider": {"workersSettings": {"sshAccess": {"enabled": false}}}}});
    let rotating = json!({"status": {"credentials": {"rotation": {"etcdEncryptionKey": {"phase": "Preparing"}}}}});
    let queued = || annotated("maintenance.gardener.cloud/operation", "rotate-ca-start");
    let addons = || json!({"spec": {"addons": {"nginxIngress": {"enabled": true}}}});
    let to_1_35 = addons().with(json!({"spec": version("1.34.2")}));
    check(&[
        ("queued", Maintain, queued(), steady(), &["warning: rotate-ca-start"]),
        ("queued, failed", Maintain, queued().with(failed()), steady(), &["never: rotate-ca-start"]),
        ("passwords", Maintain, rotation("observability", "1h"), steady(), &["warning: observability passwords"]),
        ("SSH is due", Maintain, ssh(), steady(), &["warning: SSH key"]),
        ("SSH is not due", Maintain, rotation("sshKeypair", "3h0m0s"), steady(), &["never: SSH key"]),
        ("no period", Maintain, rotation("sshKeypair", "0s"), steady(), &["never: SSH key"]),
        ("SSH is off", Maintain, ssh().with(ssh_off), steady(), &["never: SSH key"]),
        ("no workers", Maintain, ssh().with(workers(&[])), steady(), &["never: SSH key"]),
        ("SSH, hibernated", Maintain, ssh().with(hibernated()), steady(), &["warning: SSH key"]),
        ("etcd is due", Maintain, etcd(), steady(), &["warning: etcd encryption key"]),
        ("etcd, hibernated", Maintain, etcd().with(hibernated()), steady(), &["never: etcd"]),
        ("etcd, rotating", Maintain, etcd().with(rotating), steady(), &["effect: partly failed", "never: also rotates"]),
        ("an addon", Maintain, addons(), steady(), &["warning: nginx-ingress addon, it is switched off"]),
        ("to 1.35", Maintain, to_1_35, profile("1.35.0", &offered("1592.9.0")), &["warning: dashboard addons"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn retry_and_reconcile_name_the_flow_that_goes_on() {
    let moving = || json!({"spec": {"seedName": "new"}, "status": {"seedName": "old"}});
    check(&[
        ("failed", Retry, failed(), steady(), &["effect: present spec", "never: seed", "never: already waiting"]),
        ("a second retry", Retry, failed().with(operation("retry")), steady(), &["effect: is already waiting"]),
        ("quota", Retry, failed().with(errors(&["ERR_INFRA_QUOTA_EXCEEDED"])), steady(), &["effect: Raise the cloud"]),
        ("a deletion", Retry, run("Delete", "Failed"), steady(), &["warning: deletes the cluster"]),
        ("deleted since", Retry, failed().with(moving()).with(deleted()), steady(), &["warning: deletes", "never: seed"]),
        ("a migration", Retry, run("Migrate", "Failed").with(moving()), steady(), &["warning: another seed (new)"]),
        ("a restore", Retry, run("Restore", "Failed"), steady(), &["warning: move to another seed goes on"]),
        ("hibernated", Retry, failed().with(hibernated()), steady(), &["effect: stays hibernated"]),
        ("confined", Reconcile, confined(), steady(), &["warning: wait for the window"]),
        ("deleting", Reconcile, deleted(), steady(), &["warning: deletes the cluster"]),
    ]);
}

#[test]
fn an_operation_that_cannot_run_is_quoted_with_its_removal() {
    let removal_advice = "kubectl annotate shoot web -n garden-shop gardener.cloud/operation-";
    let stuck = || failed().with(operation("reconcile"));
    for verb in [Maintain, Retry, Reconcile] {
        check(&[(
            "failed",
            verb,
            stuck(),
            steady(),
            &["refused: `reconcile` is left over", &format!("refused: {removal_advice}")],
        )]);
    }
    check(&[
        ("sound", Maintain, operation("retry"), steady(), &["refused: only a failed Shoot takes it"]),
        ("it will run", Maintain, operation("rotate-ca-start"), steady(), &["refused: already waits"]),
    ]);
    let cluster = assess_shoot(&[shoot().with(stuck())]);
    let reason = cluster.reasons.iter().find(|reason| reason.code == "operation-waiting").unwrap();
    assert!(reason.advice.contains(removal_advice) && cluster.actions.retry.why.contains(removal_advice), "{reason:?}");
}
