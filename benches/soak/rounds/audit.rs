//! An API server with its own audit log, which says what was written whatever the client reports.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ApiServer, Crd, eventually};

pub struct AuditedServer {
    pub api: ApiServer,
    log: Mutex<Log>,
    _folder: TempDir,
}

/// A request to change an object, other than a dry run.
#[derive(Debug)]
pub struct Write {
    pub path: String,
    pub is_stored: bool,
}

struct Log {
    file: File,
    /// The start of a line whose end is not written yet.
    rest: Vec<u8>,
    by_user: HashMap<String, Vec<Value>>,
}

impl AuditedServer {
    pub fn start() -> Self {
        let folder = TempDir::new().expect("a scratch folder");
        let reviews = json!([{"group": "authentication.k8s.io"}, {"group": "authorization.k8s.io"}]);
        let rules = json!([
            {"level": "None", "userGroups": ["system:masters"]},
            {"level": "None", "verbs": ["get", "list", "watch"]},
            {"level": "None", "resources": reviews},
            {"level": "Metadata"},
        ]);
        let [policy, log] = ["policy.json", "audit.log"].map(|name| folder.path().join(name));
        let text = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string();
        fs::write(&policy, text).expect("the policy written");
        let api = ApiServer::bare(&[
            &format!("--audit-policy-file={}", policy.display()),
            &format!("--audit-log-path={}", log.display()),
            // The log must not be rotated under its reader.
            "--audit-log-maxsize=100000",
            // The server is to throttle nothing that a round did not draw.
            "--enable-priority-and-fairness=false",
        ]);
        api.install(&Crd::of("cluster.x-k8s.io"));
        let log = Log { file: File::open(log).expect("an audit log"), rest: Vec::new(), by_user: HashMap::new() };
        Self { api, log: Mutex::new(log), _folder: folder }
    }

    /// Returns the writes that the user has sent since the last call, in order.
    pub fn take_writes(&self, user: &str) -> Vec<Write> {
        // A request is logged before the server acts on it, but its end may be logged after the client has the answer.
        let events = eventually("the audit log to show the end of every request", || {
            let mut log = self.log.lock().expect("no panic while reading the log");
            log.read_on();
            let events = log.by_user.entry(user.to_owned()).or_default();
            let open = events.iter().filter(|event| is_start(event)).count();
            (open * 2 == events.len()).then(|| std::mem::take(events))
        });
        let write = |event: &Value| {
            let uri = event["requestURI"].as_str().expect("a URI");
            let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
            let is_stored = event["responseStatus"]["code"].as_u64().is_some_and(|code| code < 300);
            (!query.contains("dryRun=All")).then(|| Write { path: path.to_owned(), is_stored })
        };
        events.iter().filter(|event| !is_start(event)).filter_map(write).collect()
    }
}

impl Log {
    fn read_on(&mut self) {
        self.file.read_to_end(&mut self.rest).expect("the audit log read");
        let whole = self.rest.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        for event in serde_json::Deserializer::from_slice(&self.rest[..whole]).into_iter::<Value>() {
            let event = event.expect("an audit event");
            let user = event["user"]["username"].as_str().unwrap_or_default();
            self.by_user.entry(user.to_owned()).or_default().push(event);
        }
        self.rest.drain(..whole);
    }
}

fn is_start(event: &Value) -> bool {
    event["stage"] == "RequestReceived"
}
