//! Tests the manifests in `deploy/`.

use serde_json::{Value, json};

use crate::agreement::{fleet, verdicts};
use crate::objects::{Capi, NEW, shoot, with};
use crate::support::{ApiServer, Sandbox, eventually};

const VIEWER: &str = "--as alex --as-group fleetwatch:viewers";
const OPERATOR: &str = "--as sam --as-group fleetwatch:operators";
const RECORDER: &str = "--as system:serviceaccount:fleetwatch:fleetwatch-recorder";

/// Every action of every platform, each on a target that allows it.
const ACTIONS: &[&str] = &[
    "retry ledger",
    "maintain docs",
    "reconcile search",
    "retry sick --machine sick-old-0",
    "maintain web --pool web-cp",
    "pause pay --pool pay-general",
    "pause pay",
    "maintain x7k2p",
    "pause retail --pool worker",
    "maintain retail",
];

pub fn manifest(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/deploy/{name}", env!("CARGO_MANIFEST_DIR"))).expect("the manifest");
    serde_saphyr::from_multiple(&text).expect("YAML")
}

pub fn the_viewer_sees_all_and_writes_nothing_and_the_operator_takes_every_action() {
    let server = ApiServer::dedicated();
    let (web, sick) = (Capi { namespace: "team", name: "web" }, Capi { namespace: "team", name: "sick" });
    server.apply_all(&[fleet(), web.steady(NEW, 1), sick.steady(NEW, 1)].concat());
    let failed = with(sick.worker("old-0", NEW), &json!({"status": {"phase": "Failed", "conditions": null}}));
    server.apply_all(&[
        failed,
        sick.health_check(),
        shoot("garden", "ledger", "Failed"),
        shoot("garden", "docs", "Succeeded"),
    ]);
    server.apply_all(&["viewer.yaml", "operator.yaml", "recorder.yaml"].map(manifest).concat());

    let sandbox = Sandbox::new(&server.kubeconfig());
    let run = |line: String| sandbox.run(&line.split_whitespace().collect::<Vec<_>>());
    let everything = verdicts(&run("snapshot".to_owned()).exits(0).json());
    for user in [VIEWER, OPERATOR, RECORDER] {
        let seen = eventually("the rights to hold", || {
            Some(run(format!("snapshot {user}"))).filter(|output| output.code == Some(0))
        });
        assert_eq!(verdicts(&seen.json()), everything, "{user}");
    }
    for action in ACTIONS {
        run(format!("{action} --yes {VIEWER}")).exits(1).prints("may not patch");
        run(format!("{action} --yes {OPERATOR}")).exits(0).prints("sent");
    }
}
