//! Tests that a write succeeds exactly once among concurrent writers, and that the exit code is correct.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::{Fixture, type_and_enter, wait_for_output};
use crate::objects::{Capi, OPERATION};
use crate::support::{
    Gateway, Kubeconfig, Reaction, RecordedRequest, Sandbox, User, WAIT_TIMEOUT, eventually, path_of,
};

pub fn a_write_goes_through_ten_writes_a_second_from_far_away() {
    let fixture = Fixture::new("churn");
    for number in 0..59 {
        fixture.server.apply(&Capi { namespace: fixture.namespace, name: &format!("c{number:02}") }.cluster());
    }
    let targets = [fixture.server.apply(&fixture.capi("pay").cluster()), fixture.shoot("ledger", "Failed")];
    fixture.gateway.set_rule(|_| Reaction::Delay(Duration::from_millis(80)));
    let is_over = AtomicBool::new(false);
    let runs = std::thread::scope(|scope| {
        for target in &targets {
            let (server, is_over) = (&fixture.server, &is_over);
            scope.spawn(move || {
                for beat in (0..2000).take_while(|_| !is_over.load(Ordering::SeqCst)) {
                    server.patch_status(target, &json!({"heartbeat": beat}));
                    server.patch(target, &json!({"metadata": {"annotations": {"heartbeat": beat.to_string()}}}));
                    std::thread::sleep(Duration::from_millis(50));
                }
            });
        }
        let runs = ["pause pay --yes", "resume pay --yes", "retry ledger --yes"].map(|line| fixture.run(line));
        is_over.store(true, Ordering::SeqCst);
        runs
    });
    for output in runs {
        output.exits(0);
    }
    assert_eq!(
        (fixture.field(&targets[0], "/spec/paused"), fixture.operation(&targets[1])),
        (json!(false), json!("retry"))
    );
    assert_eq!(fixture.audit_events(), ["intent", "done"].repeat(3));
}

pub fn racing_writers_write_once() {
    let fixture = Fixture::new("race");
    fixture.server.apply(&fixture.capi("pay").cluster());
    fixture.shoot("bare", "Failed");
    fixture.server.patch(&fixture.shoot("noted", "Succeeded"), &json!({"metadata": {"annotations": {"note": "kept"}}}));
    for line in ["pause pay --yes", "retry bare --yes", "maintain noted --yes"] {
        // Each writer has a gateway of its own, which holds its write back until both have passed every check.
        let rival = Fixture::new(fixture.namespace);
        let ((arrive, arrived), mut releases) = (mpsc::channel(), Vec::new());
        for gateway in [&fixture.gateway, &rival.gateway] {
            let (arrive, (release, released)) = (arrive.clone(), mpsc::channel::<()>());
            releases.push(release);
            gateway.set_rule(move |request| {
                if request.is_write() {
                    arrive.send(()).ok();
                    released.recv().ok();
                }
                Reaction::Forward
            });
        }
        let writers = [fixture.spawn(line), rival.spawn(line)];
        for _ in &writers {
            arrived.recv_timeout(WAIT_TIMEOUT).expect("a write");
        }
        drop(releases);
        let mut codes = writers.map(|writer| writer.finish().code);
        codes.sort();
        assert_eq!(codes, [Some(0), Some(1)], "{line}");
    }
}

pub fn the_first_annotation_of_another_writer_is_kept() {
    let fixture = Fixture::new("first-note");
    let shoot = fixture.shoot("ledger", "Failed");
    let (server, mut note) = (Arc::clone(&fixture.server), Some(shoot.clone()));
    fixture.gateway.set_rule(move |request| {
        if let Some(shoot) = note.take_if(|_| request.is_write()) {
            server.patch(&shoot, &json!({"metadata": {"annotations": {"note": "kept"}}}));
        }
        Reaction::Forward
    });
    fixture.run("retry ledger --yes").exits(0);
    assert_eq!(fixture.field(&shoot, "/metadata/annotations"), json!({"note": "kept", OPERATION: "retry"}));
    assert_eq!(fixture.audit_events(), ["intent", "refused", "intent", "done"]);
}

pub fn a_guarded_value_that_go_escapes_does_not_stop_the_write() {
    let fixture = Fixture::new("escapes");
    let shoot = fixture.shoot("ledger", "Failed");
    fixture.server.patch(&shoot, &json!({"metadata": {"annotations": {"shoot.gardener.cloud/ignore": "<no>"}}}));
    fixture.run("retry ledger --yes").exits(0);
}

pub fn a_status_that_moves_on_keeps_a_preview_and_another_maintenance_does_not() {
    let fixture = Fixture::new("moved-on");
    let maintained = json!({"lastMaintenance": {"triggeredTime": "2026-01-01T00:00:00Z", "state": "Succeeded"}});
    for (name, change, code) in
        [("routine", json!({"lastOperation": {"state": "Succeeded"}}), 0), ("raced", maintained, 1)]
    {
        let shoot = fixture.shoot(name, "Processing");
        let mut terminal = fixture.terminal(&format!("maintain {name}"));
        terminal.wait_for("to cancel");
        fixture.server.patch_status(&shoot, &change);
        type_and_enter(&terminal, name);
        assert_eq!((terminal.finish(), fixture.writes()), (Some(code), 1), "{}", terminal.screen());
    }
}

pub fn a_lost_answer_is_read_back_among_other_writes() {
    let fixture = Fixture::new("lost-busy");
    let cases = [
        ("retry", fixture.shoot("stored", "Failed"), Reaction::ForwardThen(504), 0),
        ("retry", fixture.shoot("dropped", "Failed"), Reaction::Refuse(503), 5),
        ("pause", fixture.server.apply(&fixture.capi("pay").cluster()), Reaction::Refuse(503), 1),
    ];
    for (verb, target, answer, code) in cases {
        let (server, mut has_written) = (Arc::clone(&fixture.server), false);
        let line = format!("{verb} {} --yes", target["metadata"]["name"].as_str().expect("a name"));
        fixture.gateway.set_rule(move |request| {
            if has_written {
                server.patch(&target, &json!({"metadata": {"annotations": {"note": fastrand::u32(..).to_string()}}}));
            }
            has_written |= request.is_write();
            if request.is_write() { answer.clone() } else { Reaction::Forward }
        });
        fixture.run(&line).exits(code);
    }
    assert_eq!(fixture.writes(), 3);
}

pub fn with_a_selector_only_what_does_not_apply_is_a_skip() {
    let fixture = Fixture::new("true-exit");
    let [_, b, _] =
        [("a", "Failed"), ("b", "Failed"), ("fine", "Succeeded")].map(|(name, state)| fixture.shoot(name, state));
    fixture.run("retry --platform gardener --dry-run").exits(0).prints("skipped true-exit/fine");
    let refuse = |answer: Reaction, is_refused: fn(&RecordedRequest) -> bool| {
        let path = path_of(&b);
        fixture
            .gateway
            .set_rule(move |it| if it.path == path && is_refused(it) { answer.clone() } else { Reaction::Forward });
    };
    for answer in [Reaction::Refuse(409), Reaction::Refuse(403), Reaction::Throttle(None), Reaction::Refuse(500)] {
        refuse(answer, |request| request.method == "PATCH");
        let output = fixture.run("retry --platform gardener --yes").exits(1);
        output.prints("refused true-exit/b").prints("nothing is written for true-exit/b\n").prints("true-exit/a: sent");
    }
    for answer in [Reaction::Refuse(409), Reaction::Refuse(403), Reaction::Throttle(None), Reaction::Refuse(500)] {
        refuse(answer, RecordedRequest::is_write);
        fixture.run("retry --platform gardener --yes").exits(1).prints("true-exit/b: refused");
    }
    assert_eq!(fixture.operation(&b), Value::Null);
}

pub fn a_refusal_by_admission_shows_its_message_and_blames_no_rights() {
    const ADMISSION: &str = "admissionregistration.k8s.io/v1";
    let fixture = Fixture::new("admission");
    let rules = json!([{"apiGroups": ["core.gardener.cloud"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["shoots"]}]);
    let only = |name: &str| {
        fixture.server.patch(&fixture.shoot(name, "Failed"), &json!({"metadata": {"labels": {"admission": name}}}));
        json!({"matchLabels": {"admission": name}})
    };
    let policy = json!({"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "freeze"}, "spec": {
        "matchConstraints": {"resourceRules": rules, "objectSelector": only("frozen")},
        "validations": [{"expression": "false", "reason": "Forbidden", "message": "change freeze until Monday"}],
    }});
    let binding = json!({"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "freeze"},
        "spec": {"policyName": "freeze", "validationActions": ["Deny"]}});
    // The gateway speaks no TLS, so every call of this webhook fails.
    let webhook = json!({"apiVersion": ADMISSION, "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "broken"}, "webhooks": [{
        "name": "broken.example.com", "rules": rules, "objectSelector": only("hooked"), "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://127.0.0.1:{}", fixture.gateway.port())},
    }]});
    let (code, answer) =
        fixture.server.request("POST", &format!("/apis/{ADMISSION}/validatingadmissionpolicies"), Some(&policy));
    assert_eq!(code, 201, "{answer}");
    fixture.server.apply_all(&[binding, webhook]);
    for (name, code, message) in
        [("frozen", "403", "change freeze until Monday"), ("hooked", "500", "broken.example.com")]
    {
        let refusal = || Some(fixture.run(&format!("retry {name} --dry-run"))).filter(|output| output.code != Some(0));
        let said = eventually("admission to take effect", refusal).exits(1).prints(code).prints(message).stderr;
        assert!(!said.contains("doctor") && !said.contains("may not"), "{said}");
    }
}

pub fn a_write_that_waits_out_a_429_is_not_sent_after_an_interrupt() {
    let fixture = Fixture::new("throttled");
    let shoot = fixture.shoot("ledger", "Failed");
    let mut first = Some(Reaction::Throttle(Some(20)));
    fixture.gateway.set_rule(move |request| first.take_if(|_| request.is_write()).unwrap_or(Reaction::Forward));
    let process = fixture.spawn("retry ledger --yes");
    eventually("the 429", || (fixture.writes() == 1).then_some(()));
    process.signal("INT");
    wait_for_output(&process, "Interrupted");
    process.finish().exits(1).prints("not sent");
    assert_eq!((fixture.writes(), fixture.operation(&shoot)), (1, Value::Null));
}

pub fn read_only_contexts_protects_the_server_and_refuses_in_doubt() {
    let mut fixture = Fixture::new("protected");
    fixture.shoot("ledger", "Failed");
    let (detour, admin) = (Gateway::to(&fixture.server), User::admin());
    let contexts = [("prod", fixture.gateway.url()), ("alias", fixture.gateway.url()), ("detour", detour.url())];
    let kubeconfig =
        contexts.iter().fold(Kubeconfig::default(), |it, (name, url)| it.context(name, &fixture.server, url, &admin));
    fixture.sandbox = Sandbox::new(&kubeconfig);
    let groups =
        "[groups]\nouter = [\"inner\"]\ninner = [\"prod\", \"outer\"]\nnone = []\nslip = [\"prod\", \"prdo\"]\n";
    let run = |entry: &str, line: &str| {
        fixture
            .sandbox
            .write("config/fleetwatch/config.toml", &format!("read-only-contexts = [\"{entry}\"]\n{groups}"));
        fixture.run(line)
    };
    for (entry, contexts, expected) in [
        ("outer", "prod", "prod is read-only"),
        ("outer", "outer", "prod is read-only"),
        ("prod", "alias", "the same server as the read-only context prod"),
        ("prod", "detour --context prod", "detour is read-only, since it has the same server"),
        ("porod", "prod", "`porod` matches no context"),
        ("slip", "detour", "`prdo` matches no context"),
        ("none", "prod", "`none` matches no context"),
    ] {
        run(entry, &format!("retry --state failed --yes --context {contexts}")).exits(1).prints(expected);
    }
    let is_patch = |request: &RecordedRequest| request.method == "PATCH";
    assert_eq!(fixture.gateway.count(is_patch) + detour.count(is_patch), 0);
    run("porod", "status").exits(0);
}
