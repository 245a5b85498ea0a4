//! Tests `--from` with the real binary.

mod support;

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use support::{RunOutput, Sandbox};

const NOW: &str = "2026-03-02T10:00:00Z";
const PREFIX: &str = "machineconfiguration.openshift.io";

/// A single node, which has reached the cluster's release.
fn cluster(id: &str) -> [(&'static str, Value); 4] {
    let object = |api_version: &str, kind: &str, metadata: Value, spec: Value, status: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status});
    let history = json!({"history": [{"state": "Completed", "version": "4.17.9"}]});
    let notes = ["currentConfig", "desiredConfig"].map(|name| (format!("{PREFIX}/{name}"), json!("rendered")));
    let node = json!({"name": format!("{id}-0"), "labels": {"role": "master"}, "annotations": Value::from_iter(notes)});
    let config = json!({"name": "rendered", "annotations": {format!("{PREFIX}/release-image-version"): "4.17.9"}});
    let group = format!("{PREFIX}/v1");
    let pools = [("master", 1), ("worker", 0)].map(|(name, size)| {
        let rendered = json!({"name": "rendered"});
        let spec = json!({"nodeSelector": {"matchLabels": {"role": name}}, "configuration": rendered});
        let status = json!({"configuration": rendered, "machineCount": size, "updatedMachineCount": size});
        object(&group, "MachineConfigPool", json!({"name": name}), spec, status)
    });
    [
        (
            "version.json",
            object(
                "config.openshift.io/v1",
                "ClusterVersion",
                json!({"name": "version"}),
                json!({"clusterID": id}),
                history,
            ),
        ),
        ("pools.json", json!({"apiVersion": "v1", "kind": "List", "items": pools})),
        ("configs.json", object(&group, "MachineConfig", config, json!({}), json!({}))),
        ("nodes.json", object("v1", "Node", node, json!({}), json!({}))),
    ]
}

/// Writes each cluster to a folder with its name.
fn sandbox(ids: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    for id in ids {
        for (name, object) in cluster(id) {
            sandbox.write(&format!("{id}/{name}"), &format!("{object:#}\n"));
        }
    }
    sandbox
}

fn snapshot(sandbox: &Sandbox, paths: &[&str]) -> RunOutput {
    let mut arguments = vec!["snapshot", "--now", NOW];
    arguments.extend(paths.iter().flat_map(|path| ["--from", path]));
    sandbox.run(&arguments)
}

/// Returns `name state machine` for each cluster.
fn verdicts(snapshot: &Value) -> Vec<String> {
    let verdict = |it: &Value| {
        [&it["name"], &it["state"], &it["pools"][0]["machines"][0]["name"]]
            .map(|part| part.as_str().unwrap_or("-"))
            .join(" ")
    };
    snapshot["clusters"].as_array().into_iter().flatten().map(verdict).collect()
}

#[test]
fn a_folder_its_archive_and_standard_input_agree() {
    let sandbox = sandbox(&["east"]);
    let file = File::create(sandbox.home().join("east.tgz")).unwrap();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
    archive.append_dir_all("east", sandbox.home().join("east")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
    let stdin = File::open(sandbox.home().join("east.tgz")).unwrap();
    let piped = sandbox.command(&["snapshot", "--from", "-"]).stdin(stdin).output().unwrap();

    let [folder, packed] = ["east", "east.tgz"].map(|path| snapshot(&sandbox, &[path]).exits(0).json());
    for found in [folder, packed, serde_json::from_slice(&piped.stdout).unwrap()] {
        assert_eq!(verdicts(&found), ["east up-to-date east-0"]);
    }
}

#[test]
fn loose_files_join_their_own_cluster_in_any_order() {
    let sandbox = sandbox(&["east", "west"]);
    let names = ["nodes", "version", "pools", "configs"];
    let paths: Vec<_> = names.iter().flat_map(|name| ["west", "east"].map(|id| format!("{id}/{name}.json"))).collect();
    let found = snapshot(&sandbox, &paths.iter().map(String::as_str).collect::<Vec<_>>()).exits(0).json();
    assert_eq!(verdicts(&found), ["east up-to-date east-0", "west up-to-date west-0"]);
    assert_eq!(found["sources"].as_array().unwrap().len(), 2);
}

#[test]
fn a_velero_backup_and_an_insights_archive_are_each_one_cluster() {
    let sandbox = sandbox(&[]);
    let paths = [
        ("clusterversions.config.openshift.io", "version"),
        ("machineconfigpools.machineconfiguration.openshift.io", "machineconfigpools/worker"),
        ("machineconfigs.machineconfiguration.openshift.io", "machineconfigs/rendered"),
        ("nodes", "node/east-0"),
    ];
    for ((name, mut object), (resource, record)) in cluster("east").into_iter().zip(paths) {
        for version in ["", "v1-preferredversion/"] {
            sandbox.write(&format!("velero/resources/{resource}/{version}cluster/{name}"), &object.to_string());
        }
        if !record.starts_with("machineconfig") {
            object.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
        }
        sandbox.write(&format!("insights/config/{record}.json"), &object.to_string());
    }
    let anonymized = json!({"metadata": {"name": "cluster"}, "status": {"infrastructureName": "xxxx-xxxxx"}});
    sandbox.write("insights/config/infrastructure.json", &anonymized.to_string());
    for path in ["velero", "insights"] {
        assert_eq!(verdicts(&snapshot(&sandbox, &[path]).exits(0).json()), ["east up-to-date east-0"], "{path}");
    }
}

#[test]
fn a_cut_file_is_named_and_no_cluster_of_its_source_is_done() {
    let sandbox = sandbox(&["east", "west"]);
    sandbox.write("east/more.yaml", "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n");
    let ran = snapshot(&sandbox, &["east", "west"]).exits(5).prints("east/more.yaml, line 4: the file is cut off");
    assert_eq!(verdicts(&ran.json()), ["east unknown east-0", "west up-to-date west-0"]);
}

#[test]
fn a_table_and_a_missing_path_are_errors_with_a_remedy() {
    let sandbox = sandbox(&[]);
    sandbox.write("dump/nodes.txt", "NAME       STATUS\nworker-0   Ready\n");
    snapshot(&sandbox, &["dump"]).exits(1).prints("dump/nodes.txt: this is kubectl's table").prints("-o yaml");
    snapshot(&sandbox, &["nowhere"]).exits(1).prints("cannot read nowhere");
}

#[test]
fn a_folders_other_files_and_a_loop_of_links_do_no_harm() {
    let sandbox = sandbox(&["east"]);
    sandbox.write("east/README.md", "# Notes\n");
    sandbox.write("east/notes.txt", "NAME   STATUS\n");
    sandbox.write("east/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0\n");
    sandbox.write("east/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n");
    std::os::unix::fs::symlink(".", sandbox.home().join("east/again")).unwrap();
    assert_eq!(verdicts(&snapshot(&sandbox, &["east"]).exits(0).json()), ["east up-to-date east-0"]);
}

#[test]
fn files_are_judged_at_the_time_of_the_newest() {
    let sandbox = sandbox(&["east"]);
    for (minutes, (name, _)) in (0..).zip(cluster("east")) {
        let file = File::options().write(true).open(sandbox.home().join("east").join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + minutes * 60)).unwrap();
    }
    let found = sandbox.run(&["snapshot", "--from", "east"]).exits(0).json();
    assert_eq!(found["takenAt"], "2023-11-14T22:16:20Z");
    assert!(found["sources"][0]["message"].as_str().unwrap().contains("the newest file's time"));
}

#[test]
fn a_saved_snapshot_reads_back() {
    let sandbox = sandbox(&["east"]);
    for format in ["json", "yaml"] {
        sandbox.run(&["snapshot", "--from", "east", "--now", NOW, "-o", format, "--file", "saved"]).exits(0);
        let found = sandbox.run(&["snapshot", "--from", "saved"]).exits(0).json();
        assert_eq!((verdicts(&found), &found["takenAt"]), (vec!["east up-to-date east-0".into()], &json!(NOW)));
    }
}

#[test]
fn two_clusters_in_one_folder_are_told_of_in_the_sources_message() {
    let sandbox = sandbox(&["east"]);
    sandbox.write("east/other.json", &cluster("west")[0].1.to_string());
    let found = sandbox.run(&["snapshot", "--from", "east", "--now", "2026-03-02T10:00:00Z"]).exits(0).json();
    assert_eq!(verdicts(&found), ["east unknown -", "west unknown -"]);
    assert!(found["sources"][0]["message"].as_str().unwrap().contains("different clusterIDs"));
}

#[test]
fn each_folder_of_nodes_is_a_plain_cluster() {
    let sandbox = Sandbox::default();
    for (folder, kubelet) in [("east", "v1.35.1"), ("west", "v1.34.1")] {
        let status =
            json!({"nodeInfo": {"kubeletVersion": kubelet}, "conditions": [{"type": "Ready", "status": "True"}]});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": status});
        sandbox.write(&format!("all/{folder}/nodes.json"), &format!("{node}\n"));
        sandbox.write(&format!("all/{folder}/version.yaml"), "serverVersion:\n  gitVersion: v1.35.2\n");
    }
    let both = json!([["west", "pending"], ["east", "up-to-date"]]);
    for (paths, want) in [
        ("all", &both),
        ("all/east all/west", &both),
        ("all/east/version.yaml all/east/nodes.json all/west/version.yaml all/west/nodes.json", &both),
        ("all/east/nodes.json", &json!([["east", "unknown"]])),
    ] {
        let from = paths.split(' ').flat_map(|path| ["--from", path]);
        let arguments: Vec<_> = ["snapshot", "--now", NOW].into_iter().chain(from).collect();
        let snapshot = sandbox.run(&arguments).exits(0).json();
        let rows: Value =
            snapshot["clusters"].as_array().unwrap().iter().map(|it| json!([it["name"], it["state"]])).collect();
        assert_eq!(&rows, want, "{paths}");
    }
    sandbox.run(&["status", "--from", "all/east/version.yaml"]).exits(5).prints("none of the nodes");
}
