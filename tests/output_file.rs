//! Tests where `snapshot --file` writes, and what it leaves alone.

mod support;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use support::{RunOutput, Sandbox};

const SAVED: &str = include_str!("fixtures/snapshot-v1.json");

fn save(sandbox: &Sandbox, file: &str) -> RunOutput {
    sandbox.run(&["--demo", "snapshot", "--file", file])
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.home().join(file)).expect("a file")
}

#[test]
fn a_log_behind_stdout_is_appended_to() {
    let sandbox = Sandbox::default();
    let log = File::options().append(true).open(sandbox.write("job.log", "earlier\n")).unwrap();
    sandbox.command(&["--demo", "snapshot", "--file", "/dev/stdout"]).stdout(log).status().unwrap();
    assert!(read(&sandbox, "job.log").starts_with("earlier\n{"));
}

#[test]
fn an_input_is_refused_under_any_name() {
    let sandbox = Sandbox::default();
    let dump = sandbox.write("dump/fleet.json", SAVED);
    symlink(&dump, sandbox.home().join("link.json")).unwrap();
    fs::hard_link(&dump, sandbox.home().join("hard.json")).unwrap();
    sandbox.write("kubeconfig", "contexts: []");
    sandbox.run(&["--kubeconfig", "kubeconfig", "snapshot", "--file", "kubeconfig"]).exits(2).prints("is an input");
    for (from, file) in [
        ("dump/fleet.json", "dump/fleet.json"),
        ("dump/fleet.json", "link.json"),
        ("dump", "link.json"),
        ("dump", "hard.json"),
    ] {
        sandbox.run(&["--from", from, "snapshot", "--file", file]).exits(2).prints("which is an input");
    }
    let mut piped = sandbox.command(&["--from", "-", "snapshot", "--file", "link.json"]);
    assert_eq!(piped.stdin(File::open(dump).unwrap()).output().unwrap().status.code(), Some(2));
    assert_eq!(read(&sandbox, "dump/fleet.json"), SAVED);
}

#[test]
fn a_dash_means_stdout() {
    assert!(save(&Sandbox::default(), "-").stdout.starts_with('{'));
}

#[test]
fn a_read_only_file_is_refused() {
    let sandbox = Sandbox::default();
    fs::set_permissions(sandbox.write("kept.json", "old"), Permissions::from_mode(0o444)).unwrap();
    save(&sandbox, "kept.json").exits(1).prints("it is read-only");
    assert_eq!(read(&sandbox, "kept.json"), "old");
}

#[test]
fn owners_and_links_are_kept() {
    let sandbox = Sandbox::default();
    let path = |name: &str| sandbox.home().join(name);
    fs::hard_link(sandbox.write("one.csv", &"old ".repeat(100_000)), path("other.csv")).unwrap();
    symlink("new.csv", path("dangling.csv")).unwrap();
    // Only root may give a file away. For other users, this checks the owner that it has.
    chown(sandbox.write("owned.csv", "old"), Some(4242), Some(4242)).ok();
    let owner = || path("owned.csv").metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let before = owner();
    for (file, written) in [("one.csv", "other.csv"), ("dangling.csv", "new.csv"), ("owned.csv", "owned.csv")] {
        save(&sandbox, file);
        let contents = read(&sandbox, written);
        assert!(contents.starts_with("source,") && !contents.contains("old old"), "{file}");
    }
    assert_eq!(owner(), before);
}

#[test]
fn an_extension_chooses_the_format_in_any_spelling() {
    let sandbox = Sandbox::default();
    for (file, start) in [("a.yml", "schemaVersion:"), ("a.CSV", "source,"), ("a.markdown", "# "), ("a.txt", "{")] {
        save(&sandbox, file);
        assert!(read(&sandbox, file).starts_with(start), "{file}");
    }
}
