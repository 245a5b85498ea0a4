//! Tests which files of an archive or a dump are read, and how they are combined.

use super::*;

#[test]
fn a_file_without_a_cluster_says_what_it_holds_and_what_is_missing() {
    let source = read(format!("{NODE}---\n{POOL}")).source;
    let message = source.message.unwrap();
    assert!(
        source.partial && message.contains("1 MachineConfigPool, 1 Node, but none of the clusterversions"),
        "{message}"
    );
}

fn cluster_copy(uid: &str, resource_version: u32) -> String {
    let metadata = format!("{{name: pay, uid: {uid}, resourceVersion: \"{resource_version}\"}}");
    format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {metadata}\nstatus: {{phase: Provisioned}}\n"
    )
}

#[test]
fn the_newest_copy_of_an_object_wins_whatever_its_file_is_called() {
    for [first, second] in [[9, 10], [10, 9]] {
        let input = read(tar(&[
            ("a.yaml", cluster_copy("u", first).as_bytes()),
            ("b.yaml", cluster_copy("u", second).as_bytes()),
        ]));
        let Content::Objects(objects) = input.content else { panic!("a snapshot") };
        let versions: Vec<_> = objects.iter().map(|(_, object)| object.meta().resource_version.as_str()).collect();
        assert_eq!((versions, input.source.partial), (vec!["10"], false));
    }
}

#[test]
fn two_servers_in_one_folder_are_an_error_that_names_both_files() {
    let source =
        read(tar(&[("eu.yaml", cluster_copy("a", 1).as_bytes()), ("us.yaml", cluster_copy("b", 2).as_bytes())])).source;
    assert!(source.partial && source.warnings[0].starts_with("eu.yaml and us.yaml each hold"), "{source:?}");
}

#[test]
fn a_must_gather_gives_its_objects_and_its_time_and_its_other_files_do_no_harm() {
    let files = |stamp: &'static str| {
        tar(&[
            ("mg/image/cluster-scoped-resources/core/nodes/worker-0.yaml", NODE.as_bytes()),
            ("mg/image/cluster-scoped-resources/config.openshift.io/clusterversions.yaml", VERSION.as_bytes()),
            ("mg/image/namespaces/a/pods/p/p.yaml", b"apiVersion: [" as &[u8]),
            ("mg/image/namespaces/a/core/secrets.yaml", b"apiVersion: ["),
            ("mg/image/monitoring/rules.json", b"{\"cut"),
            ("mg/image/version", b"openshift/must-gather\n4.17\n"),
            ("mg/image/timestamp", stamp.as_bytes()),
        ])
    };
    let input = read(files("2026-03-02 10:00:00.5 +0100 CET m=+0.1\n2026-03-02 10:07:00 +0100 CET m=+420\n"));
    assert_eq!((decoded(&input).len(), input.source.partial), (2, false));
    assert!(input.source.message.unwrap().ends_with("captured 2026-03-02T09:07:00Z (the must-gather's timestamp)"));
    assert!(
        read(files("")).source.message.unwrap().ends_with("captured 2023-11-14T22:13:20Z (the newest file's time)")
    );
}

fn api_versions(input: &Input) -> Vec<String> {
    let Content::Objects(objects) = &input.content else { panic!("a saved snapshot") };
    let api_version = |text: String| text.split_once("cluster.x-k8s.io/").unwrap().1[..7].to_owned();
    objects.iter().map(|(_, object)| api_version(format!("{object:?}"))).collect()
}

#[test]
fn a_velero_backup_gives_each_object_once_in_its_preferred_version() {
    let copy = |backup: &str, folder: &str, version: &str| {
        let path = format!("{backup}resources/clusters.cluster.x-k8s.io/{folder}namespaces/resources/pay.json");
        (path, cluster_copy("u", 1).replace("v1beta2", version))
    };
    let read_all = |files: &[(String, String)]| {
        read(tar(&files.iter().map(|(path, text)| (path.as_str(), text.as_bytes())).collect::<Vec<_>>()))
    };
    let file = |path: &str, text: &str| (path.to_owned(), text.to_owned());
    let mut files = vec![
        copy("", "", "v1beta1"),
        copy("", "v1beta1-preferredversion/", "v1beta1"),
        copy("", "v1beta2/", "v1beta2"),
        file("metadata/version", "1.1.0\n"),
        file("resources/secrets/namespaces/a/token.json", "{\"cut"),
        file("nightly-volumesnapshots.json.gz", "null\n"),
        file("velero-backup.json", r#"{"status": {"phase": "Completed"}}"#),
    ];
    for (files, want) in [(&files[..], "v1beta1"), (&files[1..], "v1beta1"), (&files[2..], "v1beta2")] {
        let input = read_all(files);
        assert_eq!((api_versions(&input), input.source.partial), (vec![want.to_owned()], false), "{:?}", input.source);
    }
    let two = read_all(&[copy("monday/", "", "v1beta1"), copy("tuesday/", "", "v1beta1")]).source;
    assert!(two.partial && two.warnings[0].contains("both monday/resources and tuesday/resources"), "{two:?}");
    files.push(file("velero-backup.json", r#"{"status": {"phase": "PartiallyFailed"}}"#));
    assert!(read_all(&files).source.partial);
}

#[test]
fn an_insights_archive_is_typed_by_its_paths_and_is_incomplete_if_objects_were_left_out() {
    let [version, node] = values().map(|mut object| {
        object.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
        object.to_string()
    });
    let archive = |node: &str, failed: &str| {
        let report = json!({"status_reports": [{"name": format!("clusterconfig/{failed}"), "errors": ["too large"]}]});
        read(tar(&[
            ("config/version.json", version.as_bytes()),
            ("config/id", b"a-b-c"),
            ("config/node/worker-0.json", node.as_bytes()),
            ("config/configmaps/kube-system/cluster-config-v1/install-config", b"apiVersion: v1\nmetadata: {}\n"),
            ("config/alerts.json", b"[\"cut"),
            ("insights-operator/gathers.json", report.to_string().as_bytes()),
        ]))
    };
    let input = archive(&node, "config_maps");
    assert_eq!((decoded(&input).len(), input.source.partial), (2, false), "{:?}", input.source);
    assert!(archive(&node, "nodes").source.warnings[0].contains("could not gather all objects"));
    for length in 0..node.len() {
        let source = archive(&node[..length], "config_maps").source;
        assert!(source.partial && source.warnings[0].contains("worker-0.json"), "{length}: {source:?}");
    }
}

#[test]
fn a_files_name_decides_whether_it_is_read() {
    let served = NODE.replace("worker-0", "worker-0\n  uid: a");
    for (name, text, is_read) in [
        ("machines.cluster.x-k8s.io", NODE, true),
        ("shoots.v1beta1.core.gardener.cloud", NODE, true),
        ("nodes.v1.", NODE, true),
        ("nodes.yaml.bak", NODE, false),
        ("ticket.md", &format!("```\n{served}```\n"), true),
        ("README.md", &format!("```\n{NODE}```\n```\napiVersion: [\n```\n"), false),
    ] {
        let input = read(tar(&[("version.yaml", VERSION.as_bytes()), (name, text.as_bytes())]));
        assert_eq!((decoded(&input).len(), input.source.partial), (1 + usize::from(is_read), false), "{name}");
    }
}

#[test]
fn objects_after_an_error_in_a_text_file_are_not_lost_in_silence() {
    let notes = format!("note: a: b\n---\n{NODE}");
    assert!(read(tar(&[("version.yaml", VERSION.as_bytes()), ("notes.txt", notes.as_bytes())])).source.partial);
}
