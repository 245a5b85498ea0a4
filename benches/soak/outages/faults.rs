//! The faults: how each begins, how the screen shows it, and how it ends.

use std::time::Duration;

use serde_json::json;

use super::rig::{READ, Rig};
use crate::support::{Reaction, RecordedRequest};

pub struct Fault {
    pub name: &'static str,
    pub begin: fn(&mut Rig),
    /// Text on the screen.
    pub sign: &'static str,
    pub end: fn(&mut Rig),
}

const STALE: &str = "lab stale";

pub const FAULTS: &[Fault] = &[
    Fault { name: "server killed", begin: Rig::stop_server, sign: STALE, end: Rig::start_server },
    Fault { name: "cluster rebuilt", begin: |rig| rig.proxy.cut(), sign: STALE, end: Rig::rebuild_server },
    Fault { name: "etcd frozen", begin: Rig::freeze_etcd, sign: STALE, end: Rig::thaw_etcd },
    Fault { name: "connections cut", begin: |rig| rig.proxy.cut(), sign: STALE, end: |rig| rig.proxy.heal() },
    Fault { name: "black hole", begin: |rig| rig.proxy.black_hole(), sign: STALE, end: |rig| rig.proxy.heal() },
    Fault { name: "asleep", begin: sleep, sign: STALE, end: |_| {} },
    Fault { name: "410 on a watch", begin: expire_watch, sign: STALE, end: heal },
    Fault { name: "429 for Machines", begin: |rig| refuse(rig, 429, is_for_machines), sign: STALE, end: heal },
    Fault { name: "503 for Machines", begin: |rig| refuse(rig, 503, is_for_machines), sign: "unknown", end: heal },
    Fault { name: "503 for everything", begin: |rig| refuse(rig, 503, |_| true), sign: STALE, end: heal },
    Fault { name: "token refused", begin: |rig| refuse(rig, 401, |_| true), sign: STALE, end: heal },
    Fault {
        name: "rights revoked",
        begin: |rig| rig.server.grant(&rig.user, None, &[], &[]),
        sign: "lab forbidden",
        end: |rig| rig.server.grant(&rig.user, None, READ, &["*"]),
    },
    Fault {
        name: "an object cannot be decoded",
        begin: |rig| drop(rig.server.patch_status(&rig.bystander.worker(0), &json!({"conditions": 7}))),
        sign: "cannot be decoded",
        end: |rig| drop(rig.server.apply(&rig.bystander.worker(0))),
    },
];

/// The time to the screen counts from the waking.
fn sleep(rig: &mut Rig) {
    rig.monitor.signal("STOP");
    rig.work_for(Duration::from_secs(6));
    rig.witness.look_for(STALE);
    rig.monitor.signal("CONT");
}

fn expire_watch(rig: &mut Rig) {
    refuse(rig, 410, |seen| seen.is_watch() && is_for_machines(seen));
}

fn is_for_machines(seen: &RecordedRequest) -> bool {
    seen.is_for("machines")
}

fn refuse(rig: &Rig, code: u16, test: fn(&RecordedRequest) -> bool) {
    rig.gateway.set_rule(move |seen| if test(seen) { Reaction::Refuse(code) } else { Reaction::Forward });
}

fn heal(rig: &mut Rig) {
    rig.gateway.heal();
}
