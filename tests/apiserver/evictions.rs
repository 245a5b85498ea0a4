//! Compares the predicted answer to an eviction with the API server's, over generated budgets and pods.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::workload::{NEW, OLD, budget, node, owned_by, pod, stateful_set};
use crate::support::{ApiServer, Sandbox, eventually, path_of};

const CASES: usize = 100;
/// The most Nodes of one cluster whose pods are read at a time.
const CASES_PER_ROUND: usize = 20;

/// One namespace, with the pod `app-0` alone on a Node of the same name.
struct Case {
    name: String,
    pod: Value,
    budgets: Vec<Value>,
}

fn pick(rng: &mut Rng, choices: Value) -> Value {
    let Value::Array(choices) = choices else { unreachable!() };
    rng.choice(choices).expect("a choice")
}

fn generate(server: &ApiServer, seed: usize) -> Case {
    let (mut rng, name) = (Rng::with_seed(seed as u64), format!("case-{seed}"));
    server.apply(&node(&name, OLD));
    let replicas = rng.usize(1..=4);
    let mut owner = server.apply(&stateful_set(&name, "app", replicas + usize::from(rng.u8(..6) == 0)));
    let ownership = rng.u8(..8);
    if ownership == 0 {
        owner["metadata"]["name"] = json!("gone");
    }
    let pods: Vec<_> = (0..replicas)
        .map(|index| {
            let mut pod = pod(&name, &format!("app-{index}"), if index == 0 { &name } else { "new" });
            if rng.u8(..3) == 0 {
                pod["status"]["conditions"][0]["status"] = json!("False");
                pod["status"]["phase"] = pick(&mut rng, json!(["Running", "Running", "Running", "Pending", "Failed"]));
            }
            server.apply(&if ownership == 1 { pod } else { owned_by(pod, &owner) })
        })
        .collect();
    let budgets = (0..[0, 1, 1, 1, 1, 1, 2, 2][rng.usize(..8)]).map(|index| {
        let expression = |key, operator, values: Value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        let selectors = json!([
            {"matchLabels": {"app": "app"}}, {"matchLabels": {"app": "app"}}, {"matchLabels": {"app": "other"}}, {}, null,
            expression("app", "In", json!(["app", "web"])), expression("app", "NotIn", json!(["web"])),
            expression("app", "Exists", json!([])), expression("tier", "DoesNotExist", json!([])),
        ]);
        let mut spec = json!({"selector": pick(&mut rng, selectors)});
        spec["unhealthyPodEvictionPolicy"] = pick(&mut rng, json!([null, null, "IfHealthyBudget", "AlwaysAllow"]));
        let limit = if rng.bool() { "minAvailable" } else { "maxUnavailable" };
        spec[limit] = pick(&mut rng, json!([0, 1, 1, 2, 3, "1%", "50%", "80%", "100%"]));
        server.apply(&budget(&name, &format!("budget-{index}"), &spec))
    });
    Case { budgets: budgets.collect(), pod: pods[0].clone(), name }
}

fn await_statuses(server: &ApiServer) {
    let is_judged = |budget: &Value| {
        let status = &budget["status"];
        status["observedGeneration"] == 1 || status["conditions"][0]["reason"] == "SyncFailed"
    };
    eventually("the controller to judge every budget", || {
        let (_, list) = server.request("GET", "/apis/policy/v1/poddisruptionbudgets", None);
        list["items"].as_array()?.iter().all(is_judged).then_some(())
    });
}

/// Returns the status code that a machine's message stands for.
fn predicted(message: &str) -> u16 {
    let phrases = [("several budgets", 500), ("is not valid", 403), ("is held by budget", 429)];
    phrases.into_iter().find(|(phrase, _)| message.contains(phrase)).map_or(201, |(_, code)| code)
}

pub fn the_predicted_answer_is_the_servers() {
    let server = ApiServer::bare(&[]);
    server.apply(&node("new", NEW));
    let cases: Vec<_> = std::thread::scope(|threads| {
        let server = &server;
        let round =
            |first| move || (first..first + CASES_PER_ROUND).map(|seed| generate(server, seed)).collect::<Vec<_>>();
        let rounds: Vec<_> = (0..CASES).step_by(CASES_PER_ROUND).map(|first| threads.spawn(round(first))).collect();
        rounds.into_iter().flat_map(|round| round.join().expect("its cases")).collect()
    });
    let controller = server.start_disruption_controller();
    await_statuses(&server);
    drop(controller);
    // These states last only while no controller runs.
    for budget in cases.iter().step_by(9).flat_map(|case| &case.budgets) {
        server.patch(budget, &json!({"spec": {"minAvailable": "1%", "maxUnavailable": null}}));
    }
    let unconfirmed: BTreeMap<_, _> = (0..2001).map(|index| (format!("p{index}"), "2026-03-02T10:00:00Z")).collect();
    for budget in cases.iter().skip(1).step_by(12).flat_map(|case| &case.budgets) {
        server.patch_status(budget, &json!({"disruptedPods": unconfirmed}));
    }

    let (sandbox, mut answers) = (Sandbox::new(&server.kubeconfig()), BTreeMap::<u16, usize>::new());
    for round in cases.chunks(CASES_PER_ROUND) {
        for case in round {
            server.patch(&node(&case.name, OLD), &json!({"spec": {"unschedulable": true}}));
        }
        // The first list comes from the server's cache, which may lag.
        let machines = eventually("the cordons to be seen", || {
            let snapshot = sandbox.run(&["snapshot"]).exits(0).json();
            let pool = snapshot["clusters"][0]["pools"].as_array()?.iter().find(|pool| pool["name"] == "general")?;
            let is_leaving = |machine: &&Value| ["draining", "blocked"].iter().any(|it| machine["activity"] == *it);
            let leaving: Vec<_> = pool["machines"].as_array()?.iter().filter(is_leaving).cloned().collect();
            leaving
                .iter()
                .all(|it| round.iter().any(|case| it["name"] == case.name))
                .then_some(leaving)
                .filter(|it| it.len() == round.len())
        });
        for case in round {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "app-0"}});
            let path = format!("{}/eviction?dryRun=All", path_of(&case.pod));
            let (code, body) = server.try_request("POST", &path, Some(&eviction)).expect("an answer");
            let machine = machines.iter().find(|machine| machine["name"] == case.name).expect("its machine");
            let message = machine["message"].as_str().unwrap_or_default();
            assert_eq!(predicted(message), code, "{}: we say `{message}`, the server says {body}", case.name);
            *answers.entry(code).or_default() += 1;
            server.delete(&node(&case.name, OLD));
        }
    }
    assert_eq!(answers.keys().copied().collect::<Vec<_>>(), [201, 403, 429, 500], "each answer occurs: {answers:?}");
}
