//! Tests which objects belong to which Shoot, across sources and files.

use super::*;
use crate::platform::node::NODES;
use crate::platform::server_version::SERVER_VERSION;
use crate::platform::testing::{put, store};
use crate::store::{Event, ListKey, SourceId, Store};

/// Each list is one live source.
fn sources(lists: &[&[Value]]) -> Store {
    let mut store = store(&["a", "b", "c", "d"]);
    for (source, objects) in lists.iter().enumerate() {
        for object in *objects {
            put(&mut store, source, object, now());
        }
    }
    store
}

/// Each list is one file of one source.
fn files(lists: &[&[Value]]) -> Store {
    let mut store = store(&["folder"]);
    for (file, object) in lists.iter().enumerate().flat_map(|(file, list)| list.iter().map(move |each| (file, each))) {
        let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        for (list_key, mut decoded) in crate::platform::decode(api_version, kind, object.to_string().as_bytes()) {
            decoded.path = format!("{file}.yaml").into();
            store.apply(SourceId(0), Event::Apply(list_key, decoded), now());
        }
    }
    store
}

/// Returns the names of the machines in pool `main` for each Shoot.
fn owned(store: &Store) -> Vec<String> {
    assess(store, now()).iter().map(|cluster| machine_names(&cluster.pools[1]).join(" ")).collect()
}

fn other() -> Value {
    shoot().with(json!({"metadata": {"name": "zoo", "uid": "u-zoo"}, "status": {"technicalID": "shoot-shop-zoo"}}))
}

fn other_info() -> Value {
    info("1.32.4").with(json!({"data": {"shootName": "zoo"}}))
}

#[test]
fn a_node_goes_to_the_shoot_of_the_first_rule_that_applies() {
    let provided = |id| json!({"spec": {"providerID": id}});
    let seed = [deployment(), machine("m", "Running").with(labelled("node", "n")).with(provided("i-1"))];
    for (case, node, info, want) in [
        ("by its Machine's name", bare_node("x").with(of_machine("m")), Some(other_info()), ["m", ""]),
        ("by name and provider ID", bare_node("n").with(provided("i-1")), Some(other_info()), ["m", ""]),
        ("a name alone is no proof", bare_node("n").with(provided("i-2")), Some(other_info()), ["m", "n"]),
        ("nor is a provider ID alone", bare_node("x").with(provided("i-1")), Some(other_info()), ["m", "x"]),
        ("shoot-info before the label", node("x"), Some(other_info()), ["m", "x"]),
        ("a name will do within its Shoot", bare_node("n"), Some(info("1.32.4")), ["m", ""]),
        ("by the label's start", node("x"), None, ["m x", ""]),
        ("with another pool in it", bare_node("x").with(of_machine("shoot--shop--web-big-z1-a")), None, ["m", ""]),
        ("with no zone in it", bare_node("x").with(of_machine("shoot--shop--web-main-zed")), None, ["m", ""]),
        ("in no pool", node("x").with(json!({"metadata": {"labels": {POOL_LABEL: null}}})), None, ["m", ""]),
    ] {
        let own: Vec<_> = info.into_iter().chain([node]).collect();
        assert_eq!(owned(&sources(&[&[shoot(), other()], &seed, &own])), want, "{case}");
    }
}

#[test]
fn a_machines_name_that_two_shoots_have_proves_nothing() {
    let theirs = machine("m", "Running").with(json!({"metadata": {"namespace": "shoot-shop-zoo"}}));
    let seed = [deployment(), machine("m", "Running"), theirs];
    let store = sources(&[&[shoot(), other()], &seed, &[other_info(), bare_node("x").with(of_machine("m"))]]);
    let versions: Vec<_> = assess(&store, now()).iter().map(|it| it.pools[1].machines[0].version.is_some()).collect();
    assert_eq!(versions, [false, true]);
}

#[test]
fn the_nodes_of_a_source_that_hides_them_are_left_out() {
    for (hidden, want) in [(1, "b"), (2, "a")] {
        let mut store = sources(&[&[shoot()], &[node("a")], &[node("b")]]);
        store.apply(SourceId(hidden), Event::ListFailed(ListKey::new(&NODES, "", "Node"), "forbidden".into()), now());
        assert_eq!(owned(&store), [want]);
    }
}

#[test]
fn shoots_with_no_uid_are_never_taken_for_one() {
    let nameless = || [shoot().with(json!({"metadata": {"uid": null}}))];
    assert_eq!(owned(&sources(&[&nameless(), &nameless(), &[deployment(), machine("m", "Running")]])), ["", ""]);
}

#[test]
fn a_machine_shows_the_version_of_its_node() {
    let store =
        sources(&[&[shoot()], &[deployment(), machine("m", "Running")], &[bare_node("x").with(of_machine("m"))]]);
    let entry = &assess(&store, now())[0].pools[1].machines[0];
    assert_eq!((entry.version.as_deref(), entry.phase.as_deref()), (Some("1.32.4"), Some("Running")));
}

#[test]
fn in_a_folder_nodes_go_to_the_shoot_info_of_their_own_file() {
    let garden = [shoot(), other()];
    let (ours, theirs) = ([info("1.32.4"), bare_node("n")], [other_info(), bare_node("n"), bare_node("o")]);
    assert_eq!(owned(&files(&[&garden, &ours, &theirs, &[bare_node("stray")]])), ["n", "n o"]);
    assert_eq!(owned(&files(&[&garden, &[other_info()], &[bare_node("bare"), node("named")]])), ["named", "bare"]);
}

#[test]
fn a_technical_id_that_two_shoots_claim_joins_neither() {
    let seed = [deployment(), machine("m", "Running"), node("n"), bare_node("o").with(of_machine("m"))];
    let rival = shoot().with(json!({"metadata": {"uid": "u-rival"}}));
    assert_eq!(owned(&sources(&[&[shoot()], &[rival], &seed])), ["", ""]);
    assert_eq!(owned(&sources(&[&[shoot()], &[shoot()], &seed, &seed])), ["m n", "m n"], "one garden, read twice");
}

#[test]
fn shoot_info_names_a_shoot_by_namespace_or_project_and_uid() {
    for (patch, want) in [
        (json!({"uid": "u-web"}), true),
        (json!({"uid": "u-earlier"}), false),
        (json!({"shootNamespace": "garden-other"}), false),
        (json!({"shootNamespace": null, "projectName": "shop"}), true),
        (json!({"shootNamespace": null, "projectName": "other"}), false),
    ] {
        let cluster = assess_shoot(&[running("Processing"), info("1.31.8").with(json!({"data": patch}))]);
        assert_eq!(cluster.current_version.is_some(), want, "{patch}");
    }
    let elsewhere = info("1.31.8").with(json!({"metadata": {"namespace": "default"}}));
    assert_eq!(assess_shoot(&[running("Processing"), elsewhere]).current_version, None);
}

#[test]
fn the_served_version_beats_the_one_in_shoot_info() {
    let mut store = sources(&[&[shoot()], &[info("1.31.8")]]);
    let served = SERVER_VERSION.decode(br#"{"major": "1", "gitVersion": "v1.32.4"}"#).unwrap();
    store.apply(SourceId(1), Event::Apply(ListKey::new(&SERVER_VERSION, "", SERVER_VERSION.name), served), now());
    assert_eq!(assess(&store, now())[0].current_version.as_deref(), Some("1.32.4"));
}

#[test]
fn a_deployment_finds_its_pool_by_label_then_by_its_whole_name() {
    let shoot = shoot().with(workers(&[pool("main"), pool("main-gpu"), pool("main-z2").with(json!({"zones": null}))]));
    let template = json!({"spec": {"template": {"spec": {"nodeTemplate": labelled(POOL_LABEL, "main-gpu")}}}});
    for (suffix, patch, want) in [
        ("main-z1", template.clone().with(labelled(POOL_LABEL, "main-z2")), "main-z2"),
        ("main-z1", template, "main-gpu"),
        ("main-z1", json!({}), "main"),
        ("main", json!({}), "main"),
        ("main-gpu-z1", json!({}), "main-gpu"),
        ("main-z2", json!({}), "main-z2"),
        ("main-old-z1", json!({}), "main-old"),
    ] {
        let named = json!({"metadata": {"name": format!("{ID}-{suffix}"), "labels": null}});
        let pools = assess_shoot(&[shoot.clone(), deployment().with(named).with(patch)]).pools;
        assert_eq!(pools.iter().find(|pool| pool.total == Some(1)).unwrap().name, want, "{suffix}");
    }
}

#[test]
fn a_machine_without_its_deployment_has_the_pool_of_its_node_template() {
    let template = json!({"spec": {"nodeTemplate": labelled(POOL_LABEL, "main")}});
    assert_eq!(owned(&load(&[shoot(), machine("m", "Running").with(template), machine("lost", "Running")])), ["m"]);
}

#[test]
fn a_profile_counts_only_in_the_shoots_own_source() {
    let store = sources(&[&[shoot()], &[profile("1.32.4", &offered("1592.9.0"))]]);
    assert_eq!(assess(&store, now())[0].maintenance.as_ref().unwrap().changes, None);
}

#[test]
fn a_reason_names_the_source_of_its_object() {
    let node = bare_node("x").with(of_machine("m")).with(labelled("topology.kubernetes.io/zone", "a"));
    let node = node.with(reporting("kubeletVersion", "v1.31.8")).with(json!({"spec": {"providerID": "aws:///a/i-1"}}));
    let cluster = assess(&sources(&[&[shoot()], &[deployment(), machine("m", "Failed")], &[node]]), now()).remove(0);
    let place = |code: &str| {
        let reason = cluster.pools[1].reasons.iter().find(|reason| reason.code == code).unwrap();
        format!("{} in {}", reason.object.as_ref().unwrap(), reason.object_ref.clone().unwrap().source.unwrap())
    };
    assert_eq!([place("machine-failed"), place("kubelet-mismatch")], ["Machine/m in b", "Node/x in c"]);
    let machine = &cluster.pools[1].machines[0];
    assert_eq!(
        [&machine.node, &machine.provider_id, &machine.zone].map(Option::as_deref),
        ["x", "aws:///a/i-1", "a"].map(Some)
    );
    assert_eq!(cluster.kubernetes_version.unwrap(), "1.31.8");
}

#[test]
fn without_nodes_only_a_proven_spec_gives_the_kubernetes_version() {
    let pinned = || shoot().with(workers(&[pool("main").with(json!({"kubernetes": {"version": "1.31.8"}}))]));
    assert_eq!(assess_shoot(&[pinned()]).kubernetes_version.unwrap(), "1.31.8");
    assert_eq!(assess_shoot(&[pinned().with(generation(4, 3))]).kubernetes_version, None);
}
