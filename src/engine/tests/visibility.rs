//! Tests that a cluster is not done while objects are missing, and that stale data is marked as stale.

use super::*;
use crate::model::{NOT_VISIBLE, State};

#[test]
fn a_kind_that_is_listing_or_hidden_keeps_a_cluster_from_being_done() {
    let objects = PAY.steady(NEW, 1);
    for kind in ["Machine", "MachineDeployment", "KubeadmControlPlane", "Cluster"] {
        let list_key = list_key_of(objects::of_kind(&objects, kind));
        let mut engine = TestEngine::with(&objects);
        assert_eq!(engine.pay().state, State::UpToDate);
        engine.send(Event::ListFailed(list_key.clone(), "forbidden".into()));
        assert_eq!((engine.pay().state, engine.pay().has(&NOT_VISIBLE)), (State::Unknown, true), "{kind}");
        engine.send(Event::ListDone(list_key));
        assert_eq!(engine.pay().state, State::UpToDate, "{kind}");
    }
    let mut engine = TestEngine::new(1);
    engine.send(Event::ListStarted(list_key_of(&objects[0])));
    for object in &objects {
        engine.put(object);
    }
    assert_eq!(engine.pay().state, State::Unknown);
    assert_eq!(engine.inner.snapshot().totals().machines, 0, "none has been assessed");
    engine.send(Event::ListDone(list_key_of(&objects[0])));
    assert_eq!((engine.pay().state, engine.inner.snapshot().totals().machines), (State::UpToDate, 2));
}

#[test]
fn machines_read_in_another_namespace_only_are_not_in_view() {
    let mut engine = TestEngine::new(1);
    let objects = PAY.steady(NEW, 1);
    engine.send(Event::ListDone(ListKey { namespace: "other".into(), ..list_key_of(&objects[0]) }));
    objects.iter().filter(|object| object["kind"] != "Machine").for_each(|object| engine.put(object));
    assert_eq!(engine.pay().state, State::Unknown);
}

#[test]
fn an_object_that_does_not_decode_affects_only_its_own_cluster() {
    let web = Capi { name: "web", ..PAY };
    for broken in [
        with(PAY.worker("old-0", NEW), &json!({"status": {"conditions": "none"}})),
        with(PAY.worker("old-0", NEW), &json!({"spec": 7, "metadata": {"generation": "x"}})),
        with(PAY.pool(NEW, 1), &json!({"spec": {"replicas": "many"}})),
        with(PAY.control_plane(), &json!({"status": 7})),
        with(PAY.cluster(), &json!({"spec": {"paused": []}})),
    ] {
        let mut engine = TestEngine::with(&[PAY.steady(NEW, 1), web.steady(NEW, 1), vec![broken.clone()]].concat());
        let snapshot = engine.inner.snapshot().clone();
        let states: Vec<_> =
            snapshot.clusters().iter().map(|cluster| (cluster.id.name.as_str(), cluster.state)).collect();
        assert_eq!(states, [("pay", State::Unknown), ("web", State::UpToDate)], "{broken}");
        assert!(snapshot.sources[0].warnings[0].contains(broken["metadata"]["name"].as_str().unwrap()));
        PAY.steady(NEW, 1).iter().for_each(|object| engine.put(object));
        assert_eq!((engine.pay().state, engine.inner.snapshot().sources[0].partial), (State::UpToDate, false));
    }
}

#[test]
fn a_damaged_object_that_names_no_cluster_affects_its_whole_namespace() {
    let nameless = with(PAY.worker("lost", NEW), &json!({"spec": "s3cret", "metadata": {"labels": null}}));
    let mut engine =
        TestEngine::with(&[PAY.steady(NEW, 1), Capi { namespace: "other", name: "web" }.steady(NEW, 1)].concat());
    engine.put(&nameless);
    assert_eq!((engine.pay().state, engine.inner.snapshot().totals().states[&State::UpToDate]), (State::Unknown, 1));
    assert!(!engine.inner.snapshot().sources[0].warnings[0].contains("s3cret"));
    engine.delete(&nameless);
    // No rule asks for this kind while every machine is healthy.
    engine.put(&with(PAY.health_check(), &json!({"spec": 7, "metadata": {"labels": null}})));
    assert_eq!(engine.pay().state, State::UpToDate);
}

#[test]
fn a_root_that_becomes_forbidden_is_not_shown_again_under_another() {
    let objects = objects::openshift();
    let mut engine = TestEngine::with(&objects);
    engine.send(Event::ListFailed(list_key_of(&objects[0]), "forbidden".into()));
    engine.flush();
    engine.delete(objects::of_kind(&objects, "UpgradeConfig"));
    engine.flush();
    let clusters = engine.inner.snapshot().clusters();
    let shown: Vec<_> = clusters.iter().map(|cluster| (cluster.object.kind.as_str(), cluster.state)).collect();
    assert_eq!(shown, [("ClusterVersion", State::Unknown)]);
}

#[test]
fn machines_whose_deployments_are_not_in_a_dump_are_not_done() {
    let mut objects = PAY.steady(OLD, 2);
    objects.retain(|object| object["kind"] != "MachineDeployment");
    assert_eq!(TestEngine::with(&objects).pay().state, State::Unknown);
}

#[test]
fn null_fields_and_deep_nesting_decode_without_a_warning() {
    let deep = format!("{}1{}", "[".repeat(150), "]".repeat(150));
    let machine = PAY.worker("old-0", NEW).to_string();
    let machine =
        machine.replacen("\"metadata\":{", &format!("\"deep\":{deep},\"metadata\":{{\"annotations\":null,"), 1);
    let decoded = platform::decode("cluster.x-k8s.io/v1beta2", "Machine", machine.as_bytes());
    assert_eq!(decoded[0].1.decode_warning(), None);
}

#[test]
fn a_stale_source_marks_its_clusters_and_finishes_none() {
    let mut engine = TestEngine::rolling(2);
    engine.set_state(SourceState::Stale);
    assert_eq!((engine.pay().state, engine.pay().stale_since), (State::Upgrading, Some(engine.now)));
    engine.replace(1, 10);
    assert_eq!(engine.pay().state, State::Unknown);
    engine.set_state(SourceState::Live);
    assert_eq!((engine.pay().state, engine.pay().stale_since), (State::UpToDate, None));

    engine.set_state(SourceState::Stale);
    assert_eq!(engine.pay().state, State::UpToDate);
    assert_eq!(engine.inner.snapshot().totals().states.get(&State::UpToDate), None, "not counted as done");
}

#[test]
fn part_of_a_file_proves_nothing() {
    for (partial, want) in [(true, State::Unknown), (false, State::UpToDate)] {
        let file = Source { partial, ..source("dump", SourceState::File, testing::now()) };
        let objects = PAY.steady(NEW, 1);
        let events = objects.iter().flat_map(decode).map(|(key, object)| Event::Apply(key, object)).collect();
        let snapshot = crate::engine::assess_once(vec![(file, events)], STALL_AFTER, testing::now());
        assert_eq!(snapshot.clusters()[0].state, want);
    }
}

#[test]
fn a_verdict_is_as_old_as_any_source_that_it_depends_on() {
    let mut engine = TestEngine::new(2);
    engine.put(&objects::shoot("garden", "pay", "Succeeded"));
    engine.source = 1;
    let data = json!({"shootName": "pay", "shootNamespace": "garden", "kubernetesVersion": "1.33.5"});
    let metadata = json!({"namespace": "kube-system", "name": "shoot-info"});
    engine.put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    assert_eq!(engine.pay().stale_since, None);
    engine.set_state(SourceState::Stale);
    assert_eq!(engine.pay().stale_since, Some(engine.now));
}

#[test]
fn one_hidden_list_of_a_kind_outweighs_those_that_are_complete() {
    let objects = PAY.steady(NEW, 1);
    let mut engine = TestEngine::with(&objects);
    engine
        .send(Event::ListFailed(ListKey { namespace: "team".into(), ..list_key_of(&objects[0]) }, "forbidden".into()));
    assert_eq!(engine.pay().state, State::Unknown);
}

#[test]
fn a_damaged_root_says_why_and_stays_stale() {
    let broken = with(PAY.cluster(), &json!({"spec": {"paused": []}, "metadata": {"labels": {"env": "prod"}}}));
    let mut engine = TestEngine::with(&[PAY.steady(NEW, 1), vec![broken]].concat());
    engine.set_state(SourceState::Stale);
    let pay = engine.pay();
    assert_eq!((pay.stale_since, pay.object.name.as_str(), pay.labels.value("env")), (Some(engine.now), "pay", "prod"));
    assert!(pay.has(&NOT_VISIBLE) && pay.actions.maintain.why.contains("cannot be decoded"));
}

#[test]
fn a_relist_changes_nothing_until_it_is_complete() {
    let mut engine = TestEngine::rolling(2);
    let list_key = list_key_of(&PAY.worker("old-0", OLD));
    engine.send(Event::ListStarted(list_key.clone()));
    for machine in [PAY.worker("new-0", NEW), PAY.worker("new-1", NEW), PAY.steady(NEW, 0).remove(0)] {
        engine.put(&machine);
        assert!(engine.flush().is_empty());
    }
    engine.send(Event::ListDone(list_key));
    assert_eq!((engine.pay().state, engine.pay().machines_done()), (State::UpToDate, Some((3, 3))));
}

#[test]
fn a_cluster_that_two_contexts_reach_is_shown_once_from_the_better() {
    let mut engine = TestEngine::new(2);
    for source in [1, 0] {
        engine.source = source;
        PAY.steady(NEW, 1).iter().for_each(|object| engine.put(object));
    }
    assert_eq!(engine.pay().id.source, "0");
    let machines = list_key_of(&PAY.worker("old-0", NEW));
    engine.send(Event::ListFailed(machines.clone(), "forbidden".into()));
    assert_eq!(engine.pay().id.source, "1");
    engine.send(Event::ListDone(machines));
    engine.set_state(SourceState::Stale);
    assert_eq!((engine.pay().id.source.as_str(), engine.pay().stale_since), ("1", None));
    assert_eq!((engine.inner.snapshot().clusters().len(), engine.inner.snapshot().totals().machines), (1, 2));
}
