//! Checks on every platform that losing objects of an unfinished cluster never makes it done without proof.

use chrono::TimeDelta;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::testing::{self, now};
use super::{cluster_api, gardener, giant_swarm, kubernetes, openshift, plain};
use crate::model::{State, Version};
use crate::source::file::{self, Content};
use crate::store::{Event, Need, SourceId};

fn unfinished() -> Vec<(&'static str, Vec<Value>)> {
    [
        cluster_api::tests::proof::unfinished(),
        giant_swarm::tests::unfinished(),
        gardener::tests::unfinished(),
        openshift::tests::unfinished(),
        kubernetes::tests::unfinished(),
    ]
    .concat()
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    Kind,
    Object,
    Status,
}

const LOSSES: [Loss; 3] = [Loss::Kind, Loss::Object, Loss::Status];

impl Loss {
    fn apply(self, objects: &mut Vec<Value>, index: usize) {
        let kind = objects[index]["kind"].clone();
        match self {
            Self::Kind => objects.retain(|object| object["kind"] != kind),
            Self::Object => drop(objects.remove(index)),
            Self::Status => drop(objects[index].as_object_mut().unwrap().remove("status")),
        }
    }
}

fn as_yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect::<Vec<_>>().join("---\n")
}

fn is_done_in_file(text: &str) -> bool {
    let Ok(mut inputs) = file::read_bytes("dump.yaml", text.as_bytes()) else { return false };
    let input = inputs.remove(0);
    let Content::Objects(objects) = input.content else { return false };
    let events = objects.into_iter().map(|(list_key, object)| Event::Apply(list_key, object)).collect();
    let snapshot = crate::engine::assess_once(vec![(input.source, events)], TimeDelta::minutes(30), now());
    snapshot.clusters().iter().any(|cluster| cluster.state == State::UpToDate)
}

/// Every value in `tree`, with the name of its field.
fn fields(tree: &Value) -> Vec<(&str, &Value)> {
    match tree {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| [vec![(key.as_str(), value)], fields(value)]).flatten().collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| [vec![("", item)], fields(item)]).flatten().collect(),
        _ => Vec::new(),
    }
}

/// Looks for anything in the objects that contradicts "done". It shares no code with the rules.
fn counterevidence(objects: &[Value]) -> Option<String> {
    let is_root = |object: &&Value| {
        ["Cluster", "Shoot", "ClusterVersion", "UpgradeConfig"].iter().any(|kind| object["kind"] == *kind)
    };
    if let Some(server) = objects.iter().find_map(|object| Version::parse(object["gitVersion"].as_str()?)) {
        return plain_counterevidence(server, objects);
    }
    if !objects.iter().filter(is_root).any(|root| root["status"].is_object()) {
        return Some("no cluster has a status".into());
    }
    // Only Cluster API's versions are compared: a succeeded Gardener operation is proof by itself, and OpenShift uses
    // release numbers.
    let is_cluster_api = objects.iter().any(|object| object["kind"] == "Cluster");
    // Without a topology, the control plane and the workers each have a version of their own.
    for control_plane in [true, false].into_iter().filter(|_| is_cluster_api) {
        let is_of_control_plane =
            |object: &Value| object["metadata"]["name"].as_str().is_some_and(|it| it.starts_with("cp"));
        let side = objects.iter().filter(|it| it["kind"] == "Cluster" || is_of_control_plane(it) == control_plane);
        let texts = side.flat_map(fields).filter(|(key, _)| *key == "version" || key.ends_with("Version"));
        let versions = texts.filter(|(key, _)| *key != "apiVersion").filter_map(|(_, it)| Version::parse(it.as_str()?));
        let kubernetes: Vec<_> = versions.filter(|version| version.major == 1).map(|version| version.core()).collect();
        if kubernetes.iter().any(|version| *version != kubernetes[0]) {
            return Some(format!("versions differ: {kubernetes:?}"));
        }
    }
    objects.iter().find_map(|object| Some(format!("{}: {}", object["metadata"]["name"], sign_of_work(object)?)))
}

fn plain_counterevidence(server: Version, objects: &[Value]) -> Option<String> {
    let nodes = || objects.iter().filter(|object| object["kind"] == "Node");
    let is_on_server_minor = |node: &Value| {
        let kubelet = node["status"]["nodeInfo"]["kubeletVersion"].as_str().and_then(Version::parse);
        kubelet.is_some_and(|kubelet| kubelet.series() == server.series())
    };
    let is_drifted = |object: &Value| {
        let (status, condition) = (&object["status"], &object["status"]["conditions"][0]);
        condition["type"] == "Drifted" && condition["status"] == "True" && status["nodeName"].is_string()
    };
    let asks_for_more = |object: &Value| {
        let spec = &object["spec"];
        object["status"]["latestVersion"].is_string() && spec["upgrade"]["image"].is_string()
    };
    let is_done = nodes().count() > 0
        && nodes().all(is_on_server_minor)
        && !objects.iter().any(|object| is_drifted(object) || asks_for_more(object));
    (!is_done).then(|| "a Node is missing, behind, drifted or asked to upgrade".into())
}

fn sign_of_work(object: &Value) -> Option<&'static str> {
    let (meta, status) = (&object["metadata"], &object["status"]);
    let conditions = || status["conditions"].as_array().into_iter().flatten();
    let has_condition = |ending: &str, value: &str| {
        conditions().any(|it| it["type"].as_str().is_some_and(|kind| kind.ends_with(ending)) && it["status"] == value)
    };
    let differ = |one: &Value, other: &Value| one.is_string() && other.is_string() && one != other;
    let config = |which: &str| &meta["annotations"][format!("machineconfiguration.openshift.io/{which}Config")];
    let is_behind = |seen: &Value| seen.as_i64().zip(meta["generation"].as_i64()).is_some_and(|(seen, now)| seen < now);
    let release = &meta["labels"]["release.giantswarm.io/version"];
    let signs = [
        (
            has_condition("RollingOut", "True")
                || has_condition("Upgrading", "True")
                || has_condition("SpecUpToDate", "False"),
            "reports a rollout",
        ),
        ([status, &status["versionStatus"]].iter().any(|it| it["history"][0]["state"] == "Partial"), "is partial"),
        (differ(config("current"), config("desired")), "is on its way to another config"),
        (differ(release, &meta["annotations"]["release.giantswarm.io/last-deployed-version"]), "has an old release"),
        (meta["annotations"]["giantswarm.io/cluster-upgrading"] == "true", "is marked as upgrading"),
        (status["lastOperation"]["state"] == "Failed", "has failed"),
        (object["kind"] == "Shoot" && is_behind(&status["observedGeneration"]), "has an unseen spec"),
        (
            conditions().any(|it| it["type"] == "TopologyReconciled" && is_behind(&it["observedGeneration"])),
            "was edited",
        ),
    ];
    signs.into_iter().find_map(|(holds, sign)| holds.then_some(sign))
}

fn assert_not_done_by_accident(case: &str, what: &str, text: &str) {
    if is_done_in_file(text) {
        let left: Vec<Value> =
            text.split("---\n").filter_map(|document| serde_saphyr::from_str(document).ok()).collect();
        assert_eq!(counterevidence(&left), None, "{case}, {what}, reads as done");
    }
}

#[test]
fn no_single_loss_makes_a_cluster_done_by_accident() {
    for (case, objects) in unfinished() {
        assert!(!is_done_in_file(&as_yaml(&objects)), "{case} is done as it stands");
        for (index, loss) in (0..objects.len()).flat_map(|index| LOSSES.map(|loss| (index, loss))) {
            let mut left = objects.clone();
            loss.apply(&mut left, index);
            let what = format!("{loss:?} of {}", objects[index]["metadata"]["name"]);
            assert_not_done_by_accident(case, &what, &as_yaml(&left));
        }
    }
}

#[test]
fn a_kind_that_may_not_be_read_never_makes_a_cluster_done() {
    for (case, objects) in unfinished() {
        for hidden in &objects {
            let lists = testing::decode(hidden);
            let left: Vec<_> = objects.iter().filter(|object| object["kind"] != hidden["kind"]).cloned().collect();
            let mut store = testing::load(&left);
            if let Some((list_key, root)) = plain::root("lab").filter(|_| objects[0]["kind"] == "ServerVersion") {
                store.apply(SourceId(0), Event::Apply(list_key, root), now());
            }
            let is_needed = lists.iter().any(|(list_key, _)| list_key.kind.need != Need::Detail);
            for (list_key, _) in lists {
                store.apply(SourceId(0), Event::ListFailed(list_key, "forbidden".into()), now());
            }
            let is_done = testing::assess(&store, now()).iter().any(|cluster| cluster.state == State::UpToDate);
            let may_be_done = !is_needed && counterevidence(&left).is_none();
            assert!(!is_done || may_be_done, "{case}, with {} hidden", hidden["kind"]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_losses_and_no_cut_make_a_cluster_done_by_accident(
        (case, mut objects) in prop::sample::select(unfinished()).prop_flat_map(|(case, objects)| (Just(case), Just(objects).prop_shuffle())),
        losses in prop::collection::vec((prop::sample::select(&LOSSES[..]), any::<Index>()), 0..4),
        cut in prop::option::of(any::<Index>()),
    ) {
        for (loss, index) in &losses {
            if !objects.is_empty() {
                let index = index.index(objects.len());
                loss.apply(&mut objects, index);
            }
        }
        let text = as_yaml(&objects);
        // A cut at the end of a line is the hardest to notice.
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let kept = cut.map_or(lines.len(), |cut| cut.index(lines.len() + 1));
        assert_not_done_by_accident(case, &format!("{losses:?}, {kept} lines"), &lines[..kept].concat());
    }
}
