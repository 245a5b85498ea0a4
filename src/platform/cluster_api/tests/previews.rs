//! Tests that each action's preview describes what Cluster API's controllers do in each state.

use serde_json::json;

use super::fixture::{Fixture, annotated, asks_for, deferred, managed, queued, rolling, steady};
use crate::model::StallClock;
use crate::model::Verb::{self, Maintain, Pause, Resume, Retry};
use crate::platform::cluster_api::kinds::MACHINES;
use crate::platform::cluster_api::objects::{PAUSED, REMEDIATE};

use crate::platform::cluster_api::topology::STEP;
use crate::platform::testing::{self, assert_preview};

/// Each row is a case, its objects, the pool or Machine that is named, and what the preview must say.
fn check(verb: Verb, rows: &[(&str, Fixture, &str, &[&str])]) {
    for (case, fixture, target, wants) in rows {
        let plan = fixture.plan(verb, Some(*target).filter(|target| !target.is_empty()));
        for want in *wants {
            assert_preview(case, &plan, want);
        }
    }
}

/// Puts the cluster in a chained upgrade to 1.35.0, with the control plane at the step 1.33.2.
fn at_step(fixture: Fixture) -> Fixture {
    let fixture = fixture.spec("tea", &json!({"topology": {"version": "v1.35.0"}}));
    fixture.annotate("tea", STEP, "v1.33.2")
}

fn upgrading_control_plane() -> Fixture {
    steady().spec("cp", &json!({"version": "v1.33.3"})).running("cp-2", "v1.33.3")
}

#[test]
#[rustfmt::skip]
fn pause_says_what_stops_and_what_does_not() {
    check(Pause, &[
        ("at rest", steady(), "", &["effect: no rollout, no scaling", "never: annotation"]),
        ("only the annotation", rolling().with("tea", &annotated(PAUSED)), "", &["effect: machines still roll"]),
        ("deleting", steady().deleting("tea", 1), "", &["effect: deletion halts"]),
        ("a control plane at rest", steady(), "cp", &["effect: no longer rolled", "never: preflight"]),
        ("a control plane in mid-upgrade", upgrading_control_plane(), "cp", &["effect: in every worker pool"]),
        ("a control plane that is next", managed("v1.34.0"), "cp", &["effect: every worker pool", "effect: waits for it"]),
        ("a plain pool", rolling(), "md", &["effect: still scales", "never: preflight"]),
        ("a topology's pool at rest", managed("v1.33.2"), "md", &["effect: still scales", "never: waits for it"]),
        ("a topology's pool behind", queued(), "md", &["effect: stop scale-up and remediation", "never: still scales"]),
        ("a pool being deleted", steady().deleting("md", 1), "md", &["effect: does not stop that"]),
    ]);
    let clock = |fixture: Fixture| fixture.verdict().pace.clock;
    assert_eq!(clock(rolling().with("tea", &annotated(PAUSED))), StallClock::Progress);
    assert_eq!(clock(rolling().paused("tea")), StallClock::Never);
}

#[test]
#[rustfmt::skip]
fn resume_warns_of_all_that_waits() {
    let paused = || steady().paused("tea");
    check(Resume, &[
        ("nothing waits", paused(), "", &["warning: clusterctl move", "never: deletion", "never: replaces"]),
        ("a deleted cluster", paused().deleting("tea", 1), "", &["warning: The deletion runs"]),
        ("a deleted pool in it", paused().deleting("md", 1), "", &["warning: destroys their machines: md"]),
        ("a marked Machine", paused().with("w-1", &annotated(REMEDIATE)), "", &["warning: which runs: w-1"]),
        ("a rollout", rolling().paused("tea"), "", &["warning: replaces machines in: md"]),
        ("a paused rollout", rolling().paused("tea").paused("md"), "", &["effect: which stays: md", "never: replaces"]),
        ("a deferred pool", deferred().paused("tea"), "", &["never: replaces"]),
        ("an overdue schedule", paused().scheduled("01 Mar 26 08:00 UTC"), "", &["warning: 31.0.0 is overdue"]),
        ("a deleted pool", steady().with("md", &annotated(PAUSED)).deleting("md", 1), "md", &["warning: deletion runs"]),
        ("a deleted cluster's pool", steady().with("cp", &annotated(PAUSED)).deleting("tea", 1), "cp", &["warning: deletion"]),
        ("a pool's rollout", rolling().paused("md"), "md", &["warning: replaces machines"]),
        ("a pool at rest", steady().paused("md"), "md", &["never: replaces"]),
        ("in a paused cluster", paused().paused("md"), "md", &["effect: until the cluster is resumed"]),
    ]);
    let request = crate::model::Request { verb: Resume, target: None };
    let blind = testing::plan(&paused().hiding(&MACHINES).store(), "tea", &request, testing::now());
    assert_preview("Machines are forbidden", &blind, "refused: cannot tell");
}

#[test]
#[rustfmt::skip]
fn maintain_names_the_version_that_a_pool_gets() {
    let far = deferred().spec("tea", &json!({"topology": {"version": "v1.36.0"}}));
    let on_delete = deferred().spec("md", &json!({"strategy": {"type": "OnDelete"}}));
    let spec_version = managed("v1.33.2").entries(&json!([])).with("md", &asks_for("v1.33.1"));
    let spec_version = spec_version.with("set", &asks_for("v1.33.1")).running("w-1", "v1.33.1").running("w-2", "v1.33.1");
    check(Maintain, &[
        ("the last step", deferred(), "md", &[
            "effect: is handed 1.33.2", "effect: upgrade to 1.33.2 is still running", "warning: replaces its 2 machines",
            "never: chained",
        ]),
        ("a chained upgrade", at_step(deferred()), "md", &[
            "effect: is handed 1.33.2", "warning: control plane moves on towards 1.35.0", "warning: replaced again",
        ]),
        ("four minors behind", far, "md", &["effect: handed the upgrade plan's next step", "warning: replaced again"]),
        ("OnDelete", on_delete, "md", &["effect: when somebody deletes it", "never: replaces its"]),
        ("a paused pool", deferred().paused("md"), "md", &["effect: will not roll yet"]),
        ("a roll", steady(), "md", &["warning: do not come back", "effect: GitOps", "never: still running"]),
        ("a roll that preflight checks block", spec_version, "md", &["refused: not on the control plane's version"]),
    ]);
    assert_eq!(at_step(deferred()).verdict().actions.maintain.why, "release pool md to 1.33.2");
}

#[test]
#[rustfmt::skip]
fn retry_predicts_the_health_check_and_the_owner() {
    let unready = |fixture: Fixture| fixture.has("w-1", "Ready False").has("cp-1", "Ready False");
    let allowing = |more: u32, healthy: u32| {
        unready(steady()).status("check", &json!({"remediationsAllowed": more, "expectedMachines": 4, "currentHealthy": healthy}))
    };
    let no_node = allowing(0, 3).status("w-1", &json!({"nodeRef": null}));
    let next_step = at_step(managed("v1.33.2")).annotate("tea", STEP, "v1.34.0");
    check(Retry, &[
        ("room for one", allowing(1, 4), "w-1", &["warning: does not come back", "never: defer it"]),
        ("at the limit", allowing(0, 3), "w-1", &["refused: remediationsAllowed: 0"]),
        ("at the limit, and counted already", no_node, "w-1", &["effect: makes another"]),
        ("a control plane at its step", unready(at_step(managed("v1.33.2"))), "cp-1", &["effect: quorum"]),
        ("a control plane before its step", unready(next_step), "cp-1", &["refused: waits for its next version"]),
        ("under an upgrading control plane", unready(upgrading_control_plane()), "w-1", &["effect: control plane is upgrading"]),
        ("in a deferred pool", unready(deferred()), "w-1", &["effect: defer it while the pool is under a topology"]),
        ("in a deleted pool", unready(steady()).deleting("md", 1), "w-1", &["refused: being deleted"]),
    ]);
}
