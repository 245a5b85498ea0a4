//! Runs the real binary with a home of its own, and none of the user's settings, proxies or credentials.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::{Kubeconfig, Terminal, eventually, programs};

pub struct Sandbox {
    home: TempDir,
    pub program: PathBuf,
    /// A command that is given the program and its arguments to run.
    wrapper: &'static [&'static str],
    pub environment: BTreeMap<&'static str, OsString>,
}

impl Default for Sandbox {
    fn default() -> Self {
        let home = TempDir::new().expect("a scratch folder");
        let environment = BTreeMap::from([
            ("HOME", home.path().into()),
            ("XDG_CONFIG_HOME", home.path().join("config").into()),
            ("XDG_STATE_HOME", home.path().join("state").into()),
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
        ]);
        Self { home, program: env!("CARGO_BIN_EXE_fleetwatch").into(), wrapper: &[], environment }
    }
}

impl Sandbox {
    /// Creates a sandbox with this as `~/.kube/config`.
    pub fn new(kubeconfig: &Kubeconfig) -> Self {
        let sandbox = Self::default();
        sandbox.write(".kube/config", &kubeconfig.0.to_string());
        sandbox
    }

    /// This is also the working folder. Settings are in `config/fleetwatch`, and stored data is in `state/fleetwatch`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.home().join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a folder made");
        fs::write(&path, contents).expect("a file written");
        path
    }

    /// Runs every program as the arguments of `wrapper`.
    pub fn under(self, wrapper: &'static [&'static str]) -> Self {
        Self { wrapper, ..self }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_for(&self.program, arguments)
    }

    fn command_for(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut line = self.wrapper.iter().map(Path::new).chain([program]);
        let mut command = Command::new(line.next().expect("a program"));
        command
            .args(line)
            .args(arguments)
            .env_clear()
            .envs(&self.environment)
            .current_dir(self.home())
            .stdin(Stdio::null());
        command
    }

    /// Runs the real kubectl, with the same home and environment.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> RunOutput {
        self.spawn_kubectl(arguments).finish()
    }

    pub fn spawn_kubectl(&self, arguments: &[&str]) -> Process {
        Self::start(self.command_for(&programs().expect("the programs").join("kubectl"), arguments))
    }

    /// Returns the user name that the server reports to kubectl in this context, or kubectl's error.
    pub fn kubectl_user(&self, context: &str) -> Result<String, String> {
        let output =
            self.kubectl(&["--context", context, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]);
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.stderr) }
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Self::start(self.command(arguments))
    }

    fn start(mut command: Command) -> Process {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a scratch file"));
        let writer = |file: &NamedTempFile| file.reopen().expect("a second handle");
        let child = command.stdout(writer(&stdout)).stderr(writer(&stderr)).spawn();
        Process { child: child.expect("the program starts"), stdout, stderr }
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> RunOutput {
        self.spawn(arguments).finish()
    }

    /// Presses the monitor's key for saving, and returns the saved snapshot.
    #[track_caller]
    pub fn save_snapshot(&self, monitor: &Terminal) -> Value {
        monitor.send("\x13");
        eventually("a saved snapshot", || {
            let mut paths = fs::read_dir(self.home()).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
            let path = paths.find(|path| path.extension().is_some_and(|extension| extension == "json"))?;
            let snapshot = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            fs::remove_file(path).ok().map(|()| snapshot)
        })
    }

    /// Starts the program in a terminal of 160 by 48 cells.
    pub fn terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::open(&self.command(arguments), 160, 48)
    }
}

/// A run without a terminal. It is killed when dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        super::signal(self.id(), name);
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap_or_default()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap_or_default()
    }

    #[track_caller]
    pub fn finish(mut self) -> RunOutput {
        let status = eventually("the program to end", || self.child.try_wait().expect("its status"));
        RunOutput { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[derive(Debug)]
pub struct RunOutput {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl RunOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(stdout.contains(text) || stderr.contains(text), "no `{text}` in:\n{stdout}\n{stderr}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
