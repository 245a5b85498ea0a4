//! Gives each test its own namespace on the shared server, behind a gateway that counts the writes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::objects::{Capi, OPERATION, cloud_profile, shoot, shoot_run};
use crate::support::{
    ApiServer, Gateway, Kubeconfig, Process, Reaction, RecordedRequest, RunOutput, Sandbox, Terminal, User, eventually,
};

pub struct Fixture {
    pub server: Arc<ApiServer>,
    pub gateway: Gateway,
    pub sandbox: Sandbox,
    pub namespace: &'static str,
}

impl Fixture {
    pub fn new(namespace: &'static str) -> Self {
        Self::on(ApiServer::shared(), namespace, &User::admin())
    }

    pub fn on(server: Arc<ApiServer>, namespace: &'static str, user: &User) -> Self {
        let gateway = Gateway::to(&server);
        let sandbox = Sandbox::new(&Kubeconfig::default().context("lab", &server, gateway.url(), user));
        Self { server, gateway, sandbox, namespace }
    }

    pub fn capi(&self, name: &'static str) -> Capi<'static> {
        Capi { namespace: self.namespace, name }
    }

    pub fn shoot(&self, name: &str, state: &str) -> Value {
        // Another test may be creating the same profile.
        self.server.request("POST", "/apis/core.gardener.cloud/v1beta1/cloudprofiles", Some(&cloud_profile()));
        self.server.apply(&shoot(self.namespace, name, state))
    }

    /// Creates failed Shoots named `s000`, `s001` and so on.
    pub fn failed_shoots(&self, numbers: Range<usize>) {
        for number in numbers {
            self.server.apply(&shoot(self.namespace, &format!("s{number:03}"), "Failed"));
        }
    }

    pub fn fail_lists_of(&self, plural: &'static str, code: u16) {
        self.gateway.set_rule(
            move |request| if request.is_list_of(plural) { Reaction::Refuse(code) } else { Reaction::Forward },
        );
    }

    fn arguments<'a>(&'a self, line: &'a str) -> Vec<&'a str> {
        let scope = ["-n", self.namespace].into_iter().filter(|_| !self.namespace.is_empty());
        line.split_whitespace().chain(scope).collect()
    }

    pub fn run(&self, line: &str) -> RunOutput {
        self.sandbox.run(&self.arguments(line))
    }

    pub fn spawn(&self, line: &str) -> Process {
        self.sandbox.spawn(&self.arguments(line))
    }

    pub fn terminal(&self, line: &str) -> Terminal {
        self.sandbox.terminal(&self.arguments(line))
    }

    pub fn writes(&self) -> usize {
        self.gateway.count(RecordedRequest::is_write)
    }

    pub fn field(&self, object: &Value, pointer: &str) -> Value {
        self.server.get(object).and_then(|stored| stored.pointer(pointer).cloned()).unwrap_or_default()
    }

    pub fn operation(&self, shoot: &Value) -> Value {
        self.field(shoot, "/metadata/annotations")[OPERATION].clone()
    }

    /// Simulates Gardener: waits for the annotation, removes it, and starts an operation.
    pub fn pick_up(&self, shoot: &Value) {
        eventually("the annotation", || self.operation(shoot).is_string().then_some(()));
        let consume = json!({"metadata": {"annotations": {OPERATION: null}}, "spec": {"run": fastrand::u32(..)}});
        self.server.patch(shoot, &consume);
        self.end_run(shoot, "Processing");
    }

    pub fn end_run(&self, shoot: &Value, state: &str) {
        let generation = self.field(shoot, "/metadata/generation").as_i64().expect("a generation");
        let mut status = shoot_run(state, generation);
        if state == "Succeeded" {
            // A run here can end within the second of the one before it, and would then not differ from that.
            status["lastOperation"]["description"] = json!(format!("generation {generation} is rolled out"));
        }
        self.server.patch_status(shoot, &status);
    }

    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.sandbox.home().join("state/fleetwatch/audit.jsonl")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }

    /// The hand-over that a monitor has saved.
    pub fn hand_over(&self) -> String {
        let mut files = std::fs::read_dir(self.sandbox.home()).expect("the folder").flatten().map(|entry| entry.path());
        let saved = files.find(|path| path.extension().is_some_and(|end| end == "md")).expect("a hand-over");
        std::fs::read_to_string(saved).expect("text")
    }

    /// Returns `intent`, or the outcome, for each line of the audit log.
    pub fn audit_events(&self) -> Vec<String> {
        let word = |line: &Value| line["outcome"].as_str().or(line["event"].as_str()).map(str::to_owned);
        self.audit().iter().filter_map(word).collect()
    }
}

/// Waits for the text on either stream.
pub fn wait_for_output(process: &Process, text: &str) {
    eventually(text, || (process.stdout() + &process.stderr()).contains(text).then_some(()));
}

/// Types the keys and presses Enter after a pause, as a person does and a paste does not.
pub fn type_and_enter(terminal: &Terminal, keys: &str) {
    let before = terminal.output().len();
    terminal.send(keys);
    eventually("the echo", || (terminal.output().len() > before).then_some(()));
    std::thread::sleep(Duration::from_millis(300));
    terminal.send("\r");
}
