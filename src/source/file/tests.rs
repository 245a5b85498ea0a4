//! Every spelling of the same objects reads the same, and no damage goes unreported.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::splitter::{Event, Splitter};
use super::{Content, Input, read_bytes};

const VERSION: &str = "\
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata:
  name: version
status:
  conditions:
  - message: für später
    status: \"True\"
    type: Available
  desired:
    version: \"1.30\"
";
const NODE: &str = "apiVersion: v1\nkind: Node\nmetadata:\n  name: worker-0\nspec:\n  unschedulable: true\n";
/// This pool is from a server, but has no status.
const POOL: &str = "\
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: a, uid: b}
spec:
  paused: true
";

fn values() -> [Value; 2] {
    [VERSION, NODE].map(|yaml| serde_saphyr::from_str(yaml).unwrap())
}

fn items(documents: &[&str]) -> String {
    documents
        .iter()
        .flat_map(|document| ["- ", &document.trim_end().replace('\n', "\n  "), "\n"].map(str::to_owned))
        .collect()
}

/// Returns a list as kubectl prints it.
fn list(documents: &[&str]) -> String {
    format!("apiVersion: v1\nitems:\n{}kind: List\nmetadata:\n  resourceVersion: \"\"\n", items(documents))
}

fn indent(prefix: &str, text: &str) -> String {
    text.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}

fn json_list() -> String {
    format!("{:#}\n", json!({"apiVersion": "v1", "items": values(), "kind": "List"}))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mtime(1_700_000_000);
        builder.append_data(&mut header, path, *bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Input {
    read_bytes("dump", bytes.as_ref()).unwrap().remove(0)
}

/// Returns all that was decoded of the objects.
fn decoded(input: &Input) -> Vec<String> {
    let Content::Objects(objects) = &input.content else { panic!("a saved snapshot") };
    objects.iter().map(|(_, object)| format!("{object:?}").split_once("decode_error").unwrap().1.to_owned()).collect()
}

#[test]
fn every_spelling_of_the_same_objects_reads_the_same() {
    let plain = list(&[VERSION, NODE]);
    let [version, node] = values();
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let typed = "apiVersion: v1\nitems:\n- metadata: {name: worker-0}\n  spec: {unschedulable: true}\nkind: NodeList\n";
    let typed_json = json!({"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": node["metadata"], "spec": node["spec"]}]});
    let merged = "base: &base {name: other}\napiVersion: v1\nkind: Node\nmetadata: {<<: *base, name: worker-0}\nspec: {<<: [{unschedulable: true}]}\n";
    let spellings: [(&str, Vec<u8>); 33] = [
        ("documents", format!("---\n{VERSION}--- # next\n{NODE}...\n---\n").into()),
        ("appended without a marker", format!("{}{}", list(&[VERSION]), list(&[NODE])).into()),
        ("appended objects", format!("{VERSION}{NODE}").into()),
        ("a typed list", format!("{VERSION}---\n{typed}").into()),
        ("a typed list in JSON", format!("{VERSION}---\n{typed_json}").into()),
        ("a bare sequence", items(&[VERSION, NODE]).into()),
        ("JSON", json_list().into()),
        ("JSON Lines", format!("{version}\n{node}").into()),
        ("JSON end to end", format!("{version:#}{node}").into()),
        ("lists in an array", format!("[{}]", json_list()).into()),
        ("JSON with a number and a boolean", json_list().replace("\"1.30\"", "1.30").replace("\"True\"", "true").into()),
        ("YAML in braces", format!("{VERSION}---\n{{\n  apiVersion: \"v1\", kind: \"Node\",\n  metadata: {{name: \"worker-0\",}}, spec: {{unschedulable: true,}},\n}}\n").into()),
        ("no quotes", plain.replace("\"1.30\"", "1.30").replace("\"True\"", "True").replace("true", "True").into()),
        ("anchors and merges", format!("{VERSION}---\n{merged}").into()),
        ("Windows", format!("\u{feff}{}---\r\n\u{feff}{NODE}", VERSION.replace('\n', "\r\n")).into()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("UTF-16, big end first", utf16(u16::to_be_bytes)),
        ("a pasted session", format!("[sre@bastion ~]$ oc get all -o yaml\nWarning: v1 is deprecated\n{plain}sre@bastion:~$ ").into()),
        ("a Markdown fence", format!("The dump:\n```json\nPS C:\\> kubectl get -o json\n{}```\n", json_list()).into()),
        ("a fence in a list", format!("- note: it hangs\n\n1. The dump:\n\n{}\nAny idea: why?\n", indent("   ", &format!("```yaml\n{plain}```"))).into()),
        ("a fence in a quotation", indent("> ", &format!("~~~\n{}~~~", json_list())).into()),
        ("several fences", format!("```\nlevel: error: a: b\n```\nOne:\n```\n{VERSION}```\n- and:\n  ```json\n  {node}\n  ```\nThanks").into()),
        ("objects after a fence", format!("```\n{VERSION}```\n{NODE}").into()),
        ("a fence inside an object", format!("{VERSION}note: |\n  ```\n  a: b: c\n  ```\n---\n{NODE}").into()),
        ("a table before the objects", format!("$ oc get nodes\nNAME  AGE\na  1d\n$ oc get -o yaml\n{plain}").into()),
        ("a prompt right after JSON", format!("{version}\n{node}sre@bastion:~$ ").into()),
        ("carriage returns", format!("```\n{plain}```\n").replace('\n', "\r").into()),
        ("a very long line", json!([{"apiVersion": "v1", "kind": "Secret", "data": "€".repeat(200_000)}, version, node]).to_string().into()),
        ("indented", indent("    ", &plain).into()),
        ("no final line break", plain.trim_end().into()),
        ("empty lists too", format!("{plain}---\napiVersion: v1\nitems: null\nkind: EventList\n").into()),
        ("gzip", gzip(plain.as_bytes())),
        ("tar.gz", gzip(&tar(&[("./b.json.gz", &gzip(node.to_string().as_bytes())), ("a.yaml", VERSION.as_bytes()), ("._a.yaml", b"\0")]))),
    ];
    let (want, warnings) = (decoded(&read(&plain)), read(&plain).source.warnings);
    assert!(matches!(&warnings[..], [only] if only.contains("no MachineConfigPools")), "{warnings:?}");
    assert!(want.len() == 2 && want[0].contains("\"1.30\"") && want[1].contains("unschedulable: true"), "{want:?}");
    for (case, bytes) in spellings {
        let input = read(bytes);
        assert_eq!((&input.source.warnings[..], decoded(&input)), (&warnings[..], want.clone()), "{case}");
    }
}

#[test]
fn unquoted_text_keeps_its_spelling() {
    let node = NODE.replace("worker-0", "010\n  labels: {a: no, b: True, c: -1, d: 1e3, e: 0x1F}");
    // Only a Node of OpenShift keeps all its labels.
    let node = node.replace("  labels:", "  annotations: {machineconfiguration.openshift.io/state: Done}\n  labels:");
    let want = r#"Labels([("a", "no"), ("b", "True"), ("c", "-1"), ("d", "1e3"), ("e", "0x1F")])"#;
    let found = decoded(&read(node)).remove(0);
    assert!(found.contains("name: \"010\"") && found.contains(want), "{found}");
}

#[test]
fn a_file_ends_at_its_first_error_which_is_named_with_its_line() {
    let plain = list(&[VERSION, NODE]);
    let [version, node] = values();
    let after = |damage: &str| format!("{NODE}---\n{damage}");
    let cut_json = json_list()[..json_list().find("worker-0").unwrap()].to_owned();
    let twice = node.to_string().replace("true", "true,\"unschedulable\":false");
    for (case, text, line, want, kept) in [
        ("a list without its end", plain[..plain.find("  spec:").unwrap()].to_owned(), 17, "is cut off", 1),
        ("an object without its kind", after("apiVersion: v1\n"), 8, "or no `kind`", 1),
        ("no name", after("apiVersion: v1\nkind: Node\n"), 8, "has no `metadata.name`", 1),
        ("a comma after the last field", json_list().replace("\"List\"", "\"List\","), 35, "trailing comma", 2),
        ("a comma after the last item", format!("[{version},\n]"), 2, "a comma too many", 1),
        ("a misspelled kind", after(&NODE.replace("Node", "node")), 8, "is misspelled", 1),
        ("a repeated key", format!("{NODE}  unschedulable: false\n---\n{VERSION}"), 7, "a key comes twice", 0),
        ("a repeated key in JSON", format!("{version}\n{twice}"), 2, "a key comes twice", 1),
        ("one bad item", list(&[NODE, "a: b: c", VERSION]), 9, "is malformed", 1),
        ("JSON that ends early", cut_json.clone(), 27, "is cut off", 1),
        ("the same with a space before each colon", cut_json.replace("\":", "\" :"), 27, "is cut off", 1),
        ("one bad line of JSON", format!("{}\n{version}\n", &node.to_string()[..20]), 1, "is malformed", 0),
        ("kubectl's error", format!("Error from server (Forbidden): nodes\n{VERSION}"), 1, "is incomplete", 1),
        ("one page", plain.replace("resourceVersion: \"\"", "continue: abc"), 1, "is incomplete", 2),
        ("zeros from a crash", format!("{NODE}---\n{VERSION}\0\0\0"), 19, "is malformed", 1),
    ] {
        let input = read(text);
        let message = input.source.message.clone().unwrap();
        assert!(message.starts_with(&format!("dump, line {line}: ")) && message.contains(want), "{case}: {message}");
        assert_eq!((input.source.partial, decoded(&input).len()), (true, kept), "{case}");
    }
}

#[test]
fn yaml_that_ends_in_the_middle_of_a_line_gives_a_warning() {
    let is_warned = |text: &str| read(text).source.warnings.iter().any(|it| it.contains("ends without a line break"));
    let whole = format!("{VERSION}---\n{POOL}");
    for (case, text) in [
        ("a key without its value", &VERSION[..VERSION.find("\n  conditions").unwrap()]),
        (
            "a half-written item",
            &format!("kind: List\napiVersion: v1\nitems:\n{}- apiVersion: v1\n  kind: No", items(&[VERSION])),
        ),
        ("a pool that ends before its status", whole.trim_end_matches("ue\n")),
        ("a whole file", whole.trim_end()),
    ] {
        assert!(is_warned(text), "{case}");
    }
    assert!(!is_warned(&whole));
    assert_eq!((read(&whole).source.partial, decoded(&read(&whole)).len()), (false, 2));
}

#[test]
fn text_in_a_windows_code_page_is_read() {
    let latin1: Vec<_> = VERSION.chars().map(|character| u8::try_from(character).unwrap()).collect();
    assert_eq!(decoded(&read(latin1)), decoded(&read(VERSION.replace(['ü', 'ä'], "\u{fffd}"))));
}

#[test]
fn the_splitter_gives_whole_items_wherever_the_chunks_end() {
    let items = [r#"{"a":"}],\"{","b":[{},[1]]}"#, "7", r#"{ "é\\": "\\\\" }"#];
    let list =
        format!(r#"{{"kind":"[{{","x":[1,2],"items" : [ {}],"metadata":{{"items":[{{}}]}}}}"#, items.join(",\n"));
    for size in 1..=list.len() {
        let (mut splitter, mut found, mut last) = (Splitter::new(8), Vec::new(), None);
        for mut chunk in list.as_bytes().chunks(size) {
            while !chunk.is_empty() {
                let (length, event) = splitter.push(chunk).unwrap();
                if event == Some(Event::Item) {
                    found.push(String::from_utf8(splitter.item().to_vec()).unwrap());
                }
                (chunk, last) = (&chunk[length..], event);
            }
        }
        assert_eq!((found, last), (items.map(str::to_owned).to_vec(), Some(Event::End)), "chunks of {size}");
        assert_eq!(splitter.envelope(), br#"{"kind":"[{","x":[1,2],"items" : [],"metadata":{"items":[{}]}}"#);
    }
}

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
fn a_cut_at_any_byte_of_kubectls_output_is_noticed() {
    let yaml = list(&[VERSION, NODE]);
    let archive = tar(&[("a.yaml", VERSION.as_bytes()), ("b.yaml", NODE.as_bytes())]);
    for whole in [yaml.as_bytes(), json_list().as_bytes(), &gzip(yaml.as_bytes()), &archive, &gzip(&archive)] {
        let want = decoded(&read(whole));
        for length in 0..whole.len() {
            let Ok(inputs) = read_bytes("dump", &whole[..length]) else { continue };
            assert!(inputs[0].source.partial || decoded(&inputs[0]) == want, "{length} of {}", whole.len());
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases =
        (0..12).map(|level| format!("k{}: &a{} [{}]\n", level + 1, level + 1, format!("*a{level}, ").repeat(9)));
    let bomb = format!("k0: &a0 {}\n{}", "x".repeat(1000), aliases.collect::<String>());
    let mut huge = tar::Header::new_gnu();
    huge.set_path("big.log").unwrap();
    huge.set_size(1 << 40);
    huge.set_cksum();
    for (bytes, want) in [
        (bomb.into_bytes(), "64 MiB for what aliases expand to"),
        (format!("a: {}", "[".repeat(100_000)).into_bytes(), "128 levels"),
        (format!("{{\"a\": {}", "[".repeat(100_000)).into_bytes(), "128 levels"),
        (vec![b' '; 33 << 20], "32 MiB for one object"),
        (huge.as_bytes().to_vec(), "65536 MiB for an unpacked archive"),
    ] {
        let source = read(bytes).source;
        assert!(source.partial && source.warnings[0].contains(want), "{want}: {:?}", source.warnings);
    }
}

#[test]
fn what_holds_no_objects_is_an_error_with_the_command_that_makes_some() {
    for (text, want) in [
        ("$ kubectl get nodes\nNAME    STATUS\nworker-0   Ready\n", "table"),
        ("Name:         worker-0\nLabels:       a=b\n  zone: a\n", "description"),
        ("", "no Kubernetes objects"),
        ("replicas: 3\n", "no Kubernetes objects"),
        ("\x7fELF\0\0", "no Kubernetes objects"),
    ] {
        let error = read_bytes("dump", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(want) && error.contains("-o yaml"), "{error}");
    }
}

#[test]
fn no_message_quotes_the_file() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n";
    for rest in [
        "  hunter2: a\n  hunter2: b\n",
        "  a: \"hunter2",
        "  a: *hunter2\n",
        "  a: b\n hunter2\n",
        "---\n{\"a\": hunter2}",
    ] {
        let source = read(format!("{secret}{rest}")).source;
        assert!(source.partial && !format!("{source:?}").contains("hunter2"), "{source:?}");
    }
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

#[test]
fn a_saved_snapshot_is_handed_on_as_json() {
    let want = json!({"schemaVersion": 1, "takenAt": "2026-03-02T10:00:00Z", "clusters": [{"currentVersion": "1.30"}]});
    let yaml = "schemaVersion: 1\ntakenAt: 2026-03-02T10:00:00Z\nclusters:\n- currentVersion: 1.30\n";
    for input in [read(yaml), read(want.to_string())] {
        let Content::Saved(json) = input.content else { panic!("objects") };
        assert_eq!(serde_json::from_slice::<Value>(&json).unwrap(), want);
        assert_eq!(json!(input.source.since), want["takenAt"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_line_of_noise_loses_no_object_in_silence(is_json: bool, at: prop::sample::Index, noise in "[-{}\\[\\]:,\"'&*!|>#%? a\t]{1,6}") {
        let whole = if is_json { json_list() } else { list(&[VERSION, NODE]) };
        let mut lines: Vec<_> = whole.lines().collect();
        lines.insert(at.index(lines.len()), &noise);
        if let Ok(inputs) = read_bytes("dump", (lines.join("\n") + "\n").as_bytes()) {
            prop_assert!(inputs[0].source.partial || decoded(&inputs[0]).len() == 2);
        }
    }
}
