//! Tests that the same objects are read from YAML, JSON and pasted text.

use super::*;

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
fn text_in_a_windows_code_page_is_read() {
    let latin1: Vec<_> = VERSION.chars().map(|character| u8::try_from(character).unwrap()).collect();
    assert_eq!(decoded(&read(latin1)), decoded(&read(VERSION.replace(['ü', 'ä'], "\u{fffd}"))));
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
