//! Tests the completions in real shells, the plugin under kubectl, and its krew manifest.

mod support;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Completion, Trial};
use serde_json::{Value, json};
use support::{Kubeconfig, Sandbox, Terminal};

const CONTEXTS: &[&str] = &["dev", "arn:aws:eks:eu-west-1:1:cluster/pay", "admin@garden", "odd $(touch x)"];

/// What is typed before Tab, and the last word that the program is then given.
const COMPLETIONS: &[(&str, &str)] = &[
    ("fore", "forecast"),
    ("com", "completions"),
    ("wait --fail", "--fail-on-stall"),
    ("--platform gar", "gardener"),
    ("--from du", "dump.yaml"),
    ("--context d", "dev"),
    ("status --context d", "dev"),
    ("--context=d", "--context=dev"),
    ("--context 'de", "dev"),
    ("--context arn:aws:e", "arn:aws:eks:eu-west-1:1:cluster/pay"),
    ("--context admin@g", "admin@garden"),
    ("--context od", "odd $(touch x)"),
    ("--context ev", "everywhere"),
    ("--context dump", "dump"),
];

fn main() -> ExitCode {
    let trials = vec![
        trial("bash_completes", on_the_path("bash"), bash_completes),
        trial("zsh_completes", on_the_path("zsh"), zsh_completes),
        trial("fish_completes", on_the_path("fish"), fish_completes),
        trial("kubectl_runs_the_plugin", || support::programs().err().map(Into::into), kubectl_runs_the_plugin),
        trial("krew_lists_each_archive_of_a_release", on_the_path("shasum"), krew_lists_each_archive_of_a_release),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: &str, remedy: impl FnOnce() -> Option<String> + Send + 'static, test: fn()) -> Trial {
    Trial::ignorable_test(name, move || match remedy() {
        Some(remedy) if std::env::var("CI").is_ok_and(|value| value == "true") => Err(remedy.into()),
        Some(remedy) => Ok(Completion::ignored_with(remedy)),
        None => {
            test();
            Ok(Completion::Completed)
        }
    })
}

fn on_the_path(program: &'static str) -> impl FnOnce() -> Option<String> {
    move || Command::new(program).arg("--version").output().err().map(|_| format!("install `{program}`"))
}

fn bash_completes() {
    let setup = "PS1='ready> '; source <(fleetwatch completions bash)";
    completes("bash", (".bashrc", setup));
}

fn zsh_completes() {
    let setup = "PS1='ready> '; bindkey -e; autoload -U compinit; compinit -u; source <(fleetwatch completions zsh)";
    completes("zsh", (".zshrc", setup));
}

fn fish_completes() {
    // Without this folder, fish starts to read every man page in the background.
    let setup = "mkdir -p $__fish_user_data_dir/generated_completions ~/.cache/fish/generated_completions
        set fish_greeting; function fish_prompt; echo 'ready> '; end; fleetwatch completions fish | source";
    completes("fish", ("config/fish/config.fish", setup));
}

fn completes(shell: &str, (startup_file, setup): (&str, &str)) {
    let mut sandbox = installed_as("fleetwatch");
    sandbox.write(startup_file, setup);
    sandbox.write("dump.yaml", "");
    sandbox.write("config/fleetwatch/config.toml", "[groups]\neverywhere = ['*']\n");
    sandbox.program = shell.into();
    let terminal = sandbox.terminal(&[]);
    for (typed, want) in COMPLETIONS {
        terminal.wait_until("a fresh prompt", |screen| screen.trim() == "ready>");
        assert_eq!(last_word_after_tab(&terminal, typed), *want, "{shell}: {typed}");
        terminal.send("\x0c");
    }
}

/// Has the shell itself parse the completed line, so that wrong quoting shows.
fn last_word_after_tab(terminal: &Terminal, typed: &str) -> String {
    terminal.send(&format!("fleetwatch {typed}\t\x01printf '\\075%s\\n' \r"));
    let last_word = |screen: &str| {
        let mut lines = screen.trim_end().lines().rev().map(str::trim_end);
        lines.next().filter(|line| line.starts_with("ready>"))?;
        Some(lines.next()?.strip_prefix('=')?.to_owned())
    };
    last_word(&terminal.wait_until("the words", |screen| last_word(screen).is_some())).expect("a word")
}

fn kubectl_runs_the_plugin() {
    let mut sandbox = installed_as("kubectl-fleetwatch");
    sandbox.program = support::programs().expect("the server's programs").join("kubectl");
    let help = sandbox.run(&["fleetwatch", "--help"]).exits(0);
    help.prints("Usage: kubectl fleetwatch").prints("kubectl fleetwatch --demo");
    sandbox.run(&["fleetwatch", "--no-such-option"]).exits(2);
    let mut monitor = sandbox.terminal(&["fleetwatch", "--demo"]);
    monitor.wait_for("upgrading");
    monitor.send("q");
    assert_eq!(monitor.finish(), Some(0));
}

fn krew_lists_each_archive_of_a_release() {
    const SUM_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let release: Value = toml::from_str(include_str!("../dist-workspace.toml")).expect("TOML");
    let text = |value: &Value| value.as_str().expect("text").to_owned();
    let mut sandbox = Sandbox::default();
    sandbox.program = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/krew-manifest").into();
    let arguments = [".", "https://example.com/release/"];
    sandbox.run(&arguments).exits(1).prints("fleetwatch-");

    let mut want = Vec::new();
    for target in release["dist"]["targets"].as_array().expect("targets").iter().map(text) {
        let archive = format!("fleetwatch-{target}{}", text(&release["dist"]["unix-archive"]));
        sandbox.write(&archive, "abc");
        let os = if target.contains("darwin") { "darwin" } else { "linux" };
        let arch = if target.starts_with("aarch64") { "arm64" } else { "amd64" };
        want.push(json!({
            "selector": {"matchLabels": {"os": os, "arch": arch}},
            "uri": format!("https://example.com/release/{archive}"),
            "sha256": SUM_OF_ABC,
            "bin": format!("fleetwatch-{target}/fleetwatch"),
        }));
    }
    let manifest: Value = serde_saphyr::from_str(&sandbox.run(&arguments).exits(0).stdout).expect("YAML");
    let mut platforms = manifest["spec"]["platforms"].as_array().expect("platforms").clone();
    for list in [&mut platforms, &mut want] {
        list.sort_by_key(|platform| text(&platform["uri"]));
    }
    assert_eq!(platforms, want);
    assert_eq!(manifest["spec"]["version"], concat!("v", env!("CARGO_PKG_VERSION")));
}

/// Returns a sandbox that has the program on its `PATH` under this name.
fn installed_as(name: &str) -> Sandbox {
    let context = |name| json!({"name": name, "context": {"cluster": "c", "user": "u"}});
    let contexts: Vec<_> = CONTEXTS.iter().map(context).collect();
    let mut sandbox = Sandbox::new(&Kubeconfig(json!({"apiVersion": "v1", "kind": "Config", "contexts": contexts})));
    let folder = sandbox.home().join("bin");
    std::fs::create_dir(&folder).expect("a folder");
    std::os::unix::fs::symlink(&sandbox.program, folder.join(name)).expect("a link");
    let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&sandbox.environment["PATH"])));
    sandbox.environment.insert("PATH", path.expect("a PATH"));
    sandbox
}
