//! The faults: how each begins, how the screen shows it, and how it ends.

use std::time::Duration;

use serde_json::json;

use super::harness::{Harness, READ};
use crate::support::{Reaction, RecordedRequest};

pub struct Fault {
    pub name: &'static str,
    pub begin: fn(&mut Harness),
    /// The text that shows the fault on the screen.
    pub screen_text: &'static str,
    pub end: fn(&mut Harness),
}

const STALE: &str = "lab stale";

pub const FAULTS: &[Fault] = &[
    Fault { name: "server killed", begin: Harness::stop_server, screen_text: STALE, end: Harness::start_server },
    Fault {
        name: "cluster rebuilt",
        begin: |harness| harness.proxy.cut(),
        screen_text: STALE,
        end: Harness::rebuild_server,
    },
    Fault { name: "etcd frozen", begin: Harness::freeze_etcd, screen_text: STALE, end: Harness::thaw_etcd },
    Fault {
        name: "connections cut",
        begin: |harness| harness.proxy.cut(),
        screen_text: STALE,
        end: |harness| harness.proxy.heal(),
    },
    Fault {
        name: "black hole",
        begin: |harness| harness.proxy.black_hole(),
        screen_text: STALE,
        end: |harness| harness.proxy.heal(),
    },
    Fault { name: "asleep", begin: sleep, screen_text: STALE, end: |_| {} },
    Fault { name: "410 on a watch", begin: expire_watch, screen_text: STALE, end: heal },
    Fault {
        name: "429 for Machines",
        begin: |harness| refuse(harness, 429, is_for_machines),
        screen_text: STALE,
        end: heal,
    },
    Fault {
        name: "503 for Machines",
        begin: |harness| refuse(harness, 503, is_for_machines),
        screen_text: "unknown",
        end: heal,
    },
    Fault {
        name: "503 for everything",
        begin: |harness| refuse(harness, 503, |_| true),
        screen_text: STALE,
        end: heal,
    },
    Fault { name: "token refused", begin: |harness| refuse(harness, 401, |_| true), screen_text: STALE, end: heal },
    Fault {
        name: "rights revoked",
        begin: |harness| harness.server.grant(&harness.user, None, &[], &[]),
        screen_text: "lab forbidden",
        end: |harness| harness.server.grant(&harness.user, None, READ, &["*"]),
    },
    Fault {
        name: "an object cannot be decoded",
        begin: |harness| drop(harness.server.patch_status(&harness.bystander.worker(0), &json!({"conditions": 7}))),
        screen_text: "cannot be decoded",
        end: |harness| drop(harness.server.apply(&harness.bystander.worker(0))),
    },
];

/// The time to the screen is counted from waking up.
fn sleep(harness: &mut Harness) {
    harness.monitor.signal("STOP");
    harness.work_for(Duration::from_secs(6));
    harness.screen_checker.look_for(STALE);
    harness.monitor.signal("CONT");
}

fn expire_watch(harness: &mut Harness) {
    refuse(harness, 410, |request| request.is_watch() && is_for_machines(request));
}

fn is_for_machines(request: &RecordedRequest) -> bool {
    request.is_for("machines")
}

fn refuse(harness: &Harness, code: u16, test: fn(&RecordedRequest) -> bool) {
    harness.gateway.set_rule(move |request| if test(request) { Reaction::Refuse(code) } else { Reaction::Forward });
}

fn heal(harness: &mut Harness) {
    harness.gateway.heal();
}
