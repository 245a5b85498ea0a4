//! Builds a small fleet with a cluster in each state, at a fixed time.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::model::{
    Activity, Change, Cluster, Entry, Machine, Patch, Plan, PlanError, Pool, Preview, Refusal, Request, Snapshot,
    Target, Text, Time, TimelineEvent,
};

const OLD: &str = "1.32.9";
const NEW: &str = "1.33.5";

pub fn ago(minutes: i64) -> Time {
    "2026-03-02T14:32:00Z".parse::<Time>().unwrap() - TimeDelta::minutes(minutes)
}

fn reason(level: &str, code: &str, cause: &str, message: &str) -> Value {
    json!({"level": level, "code": code, "cause": cause, "message": message, "advice": format!("Look into the {cause}.")})
}

/// `machines` has one letter per machine: d for done, j for joining, b for blocked and w for waiting.
pub fn pool(name: &str, machines: &str) -> Pool {
    let machine = |(index, letter)| {
        let (activity, version, phase, since) = match letter {
            'd' => (Activity::Done, NEW, "Running", 118),
            'j' => (Activity::Joining, NEW, "Provisioning", 2),
            'b' => (Activity::Blocked, OLD, "Deleting", 116),
            _ => (Activity::Waiting, OLD, "Running", 44_640),
        };
        Machine {
            name: format!("{name}-{index:02}").into(),
            version: Some(version.into()),
            updated: Some(letter == 'd'),
            phase: Some(phase.into()),
            activity,
            since: Some(ago(since)),
            message: (letter == 'b').then(|| "cannot evict payments/ledger-0".into()),
            ..Machine::default()
        }
    };
    let (total, done) = (machines.len(), machines.matches('d').count());
    let reasons = match total - done {
        0 => json!([]),
        _ if machines.contains('b') => json!([blocked()]),
        left => json!([reason("info", "old-machines", "old machines", &format!("{left} machines to go"))]),
    };
    let pool = json!({"name": name, "targetVersion": NEW, "desired": total, "total": total, "updated": done, "complete": done == total, "reasons": reasons});
    Pool { machines: machines.chars().enumerate().map(machine).collect(), ..serde_json::from_value(pool).unwrap() }
}

fn blocked() -> Value {
    reason("blocker", "drain-blocked", "disruption budget", "pod payments/ledger-0 is held by budget ledger")
}

/// `path` is `source/namespace/name`; `fields` are as in a saved snapshot.
pub fn cluster(path: &str, state: &str, pools: &[(&str, &str)], fields: &Value) -> Cluster {
    let [source, namespace, name] = path.splitn(3, '/').collect::<Vec<_>>()[..] else { panic!("{path}") };
    let (platform, version, kind) = match source {
        "garden" => ("gardener", "core.gardener.cloud/v1beta1", "Shoot"),
        "ocp" => ("openshift", "config.openshift.io/v1", "ClusterVersion"),
        _ => ("cluster-api", "cluster.x-k8s.io/v1beta2", "Cluster"),
    };
    let mut cluster = json!({
        "source": source, "namespace": namespace, "name": name, "platform": platform, "state": state,
        "oldestVersion": if state == "up-to-date" { NEW } else { OLD }, "currentVersion": NEW, "targetVersion": NEW,
        "object": {"apiVersion": version, "kind": kind, "namespace": namespace, "name": name, "uid": format!("uid-{name}")},
        "labels": {"team": if namespace == "org-a" { "shop" } else { "data" }},
        "actions": {"retry": {"why": "nothing has failed"}, "maintain": {"why": "nothing is due"}},
    });
    json_patch::merge(&mut cluster, fields);
    Cluster {
        pools: pools.iter().map(|(name, machines)| pool(name, machines)).collect(),
        ..serde_json::from_value(cluster).unwrap()
    }
}

fn failed_shoot(path: &str, cause: &str) -> Cluster {
    let fields = json!({
        "lastProgress": ago(55),
        "reasons": [reason("blocker", "operation-failed", cause, &format!("the cloud refused: {cause}"))],
        "operation": {"type": "Reconcile", "state": "Failed", "progress": 86, "description": "Waiting for the workers"},
        "actions": {"retry": {"available": true, "why": "the last run failed"}},
    });
    cluster(path, "failed", &[], &fields)
}

fn stalled() -> Cluster {
    let turn =
        |minutes, kind, status| json!({"at": ago(minutes), "object": "Cluster/pay", "type": kind, "status": status});
    let watch = |minutes, status, message| json!({"at": ago(minutes), "object": "Source/eu", "type": "Watch", "status": status, "message": message});
    let roll = |pool| json!({"verb": "maintain", "target": pool, "label": format!("roll pool {pool}")});
    let fields = json!({
        "stalled": true, "began": ago(162), "lastProgress": ago(116), "reasons": [blocked()],
        "conditions": [
            {"type": "Available", "status": "True", "since": ago(128)},
            {"type": "RollingOut", "status": "True", "since": ago(162)},
            {"type": "WorkersAvailable", "status": "False", "since": ago(117), "message": "2 machines are not ready"},
        ],
        "timeline": [
            turn(900, "Available", "True"), turn(130, "Available", "False"), turn(129, "Available", "True"),
            turn(129, "Available", "False"), turn(128, "Available", "True"), turn(117, "WorkersAvailable", "False"),
            watch(76, "lost", "not observed: connection lost"), watch(60, "live", "watching again"),
        ],
        "actions": {"maintain": {"available": true, "why": "a pool can be rolled"}, "offers": [roll("general"), roll("batch")]},
    });
    cluster("eu/org-a/pay", "upgrading", &[("cp", "ddd"), ("general", "ddbwww"), ("batch", "dbwwwwwwwwww")], &fields)
}

fn clusters() -> Vec<Cluster> {
    let forecast = json!({
        "reasons": [reason("warning", "version-expiring", "version expires", "image 1592.9 expires in 9 days")],
        "actions": {"maintain": {"available": true, "why": "an update is due"}},
        "maintenance": {
            "window": {"nextStart": ago(-448)},
            "changes": [{"what": "kubernetes", "from": NEW, "to": "1.33.7", "reason": "auto-update"}],
            "errors": [{"pool": "gpu", "code": "no-image", "message": "no newer image fits this machine type"}],
            "expiries": [{"pool": "gpu", "what": "image", "version": "1592.9", "at": ago(-13_000),
                "update": {"window": ago(-13_408), "to": "1592.10", "forced": true}}],
        },
    });
    let operators =
        json!({"staleSince": ago(4), "operators": {"total": 33, "updated": 20, "updating": 2, "waiting": 11}});
    let paused = json!({"paused": true, "lastProgress": ago(182), "reasons": [reason("warning", "paused", "paused", "spec.paused is set")]});
    vec![
        failed_shoot("garden/dev/search", "quota"),
        failed_shoot("garden/prod/ledger", "quota"),
        stalled(),
        cluster("ocp/stores/retail", "upgrading", &[("master", "dww")], &operators),
        cluster("eu/org-a/ml", "upgrading", &[("cp", "ddd"), ("batch", "wwww")], &paused),
        cluster(
            "eu/org-a/api",
            "upgrading",
            &[("cp", "djw"), ("general", "wwwwww")],
            &json!({"lastProgress": ago(4), "eta": ago(-65)}),
        ),
        cluster(
            "eu/org-c/logs",
            "upgrading",
            &[("cp", "ddd"), ("store", "ddddddjwwwww")],
            &json!({"lastProgress": ago(1), "eta": ago(-35)}),
        ),
        cluster("eu/org-c/dev", "pending", &[("cp", "ddd")], &json!({"schedule": {"at": ago(-180), "version": NEW}})),
        cluster("garden/dev/docs", "up-to-date", &[("gpu", "dd")], &forecast),
        cluster("eu/org-c/payroll", "up-to-date", &[("cp", "ddd")], &json!({})),
        cluster("eu/org-c/wiki", "up-to-date", &[("cp", "ddd")], &json!({})),
    ]
}

pub fn snapshot() -> Snapshot {
    let live = |name, platform| json!({"name": name, "state": "live", "since": ago(60), "user": "sre", "platforms": [platform]});
    let lost = json!({"name": "ocp", "state": "stale", "since": ago(4), "message": "connection refused", "platforms": ["openshift"]});
    let sources = serde_json::from_value(json!([live("eu", "cluster-api"), live("garden", "gardener"), lost])).unwrap();
    let mut snapshot = Snapshot::new(ago(0), sources, clusters().into_iter().map(Arc::new));
    let id = |name: &str| {
        snapshot.clusters().iter().find(|cluster| cluster.id.name == name).map(|cluster| cluster.id.clone())
    };
    let change = |(minutes, name, kind, status, message): (i64, &str, &str, &str, &str)| {
        let entry = Entry::new(ago(minutes), format!("Cluster/{name}"), TimelineEvent::parse(kind, status), message);
        Change { entry, source: id(name).map_or(name.into(), |id| id.source), cluster: id(name), key: Text::default() }
    };
    let recent = [
        (55, "search", "State", "failed", "failed: the cloud refused: quota"),
        (20, "docs", "State", "up-to-date", "up-to-date after 41m"),
        (12, "api", "Available", "False", ""),
        (11, "api", "Available", "True", ""),
        (10, "api", "Available", "False", ""),
        (9, "api", "Available", "True", ""),
        (4, "ocp", "Watch", "lost", "not observed: connection refused"),
        (2, "logs", "Machine", "created", "store-06 created in store"),
        (1, "logs", "Machine", "done", "store-05 is on 1.33.5 (6/12)"),
    ];
    snapshot.recent = recent.into_iter().map(change).collect();
    snapshot
}

/// What a dry run would answer.
pub fn preview(cluster: &Cluster, request: &Request) -> Result<Preview, PlanError> {
    let verb = request.verb.as_str();
    let allowed = if verb == "maintain" { &cluster.actions.maintain } else { &cluster.actions.retry };
    if !allowed.available {
        return Err(Refusal::new(&allowed.why).into());
    }
    let plan = Plan {
        request: request.clone(),
        target: Target { object: cluster.object.clone(), generation: 7, ..Target::default() },
        patch: Patch::Merge(json!({"metadata": {"annotations": {"gardener.cloud/operation": verb}}})),
        fallback: None,
        preconditions: Vec::new(),
        changes_nothing: false,
        summary: format!("Ask for {verb} now").into(),
        effects: vec!["The controller starts a new run within a minute.".into()],
        warnings: cluster.why().map(|why| format!("Fix this first: {}", why.message).into()).into_iter().collect(),
        pickup_timeout: TimeDelta::minutes(2),
    };
    let (server, user) = ("https://garden.example".into(), "sre".into());
    Ok(Preview {
        cluster: cluster.id.clone(),
        cluster_uid: cluster.object.uid.clone(),
        server,
        user,
        at: ago(0),
        plan,
        notes: Vec::new(),
    })
}
