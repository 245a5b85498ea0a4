//! Sample objects and helpers for the tests of each form of input.

mod damage;
mod dumps;
mod text;

use std::io::Write;

use serde_json::{Value, json};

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
/// This pool has a `uid`, as an object from a server does, but has no status.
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

/// Returns the debug text of each object from `decode_error` on. That leaves out the file path, so that the same
/// objects compare equal in any form of input.
fn decoded(input: &Input) -> Vec<String> {
    let Content::Objects(objects) = &input.content else { panic!("a saved snapshot") };
    let read = objects.iter().filter(|(_, object)| !crate::platform::plain::is_root(object.kind));
    read.map(|(_, object)| format!("{object:?}").split_once("decode_error").unwrap().1.to_owned()).collect()
}
