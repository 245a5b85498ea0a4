//! The fixture of most tests: the context `lab`, and a namespace with the clusters `done` and `busy`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Gateway, Kubeconfig, Reaction, RecordedRequest, RunOutput, Sandbox, Terminal, Upgrade, User, eventually,
};

pub const READ: &[&str] = &["get", "list", "watch"];

pub struct Fixture {
    pub server: Arc<ApiServer>,
    pub namespace: String,
}

impl Fixture {
    pub fn new() -> Self {
        Self::on(ApiServer::shared())
    }

    pub fn on(server: impl Into<Arc<ApiServer>>) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let fixture =
            Self { server: server.into(), namespace: format!("team-{}", MADE.fetch_add(1, Ordering::Relaxed)) };
        fixture.add("done", 0);
        fixture.add("busy", 1);
        fixture
    }

    pub fn upgrade(&self, name: &str, behind: usize) -> Upgrade {
        Upgrade::new(&self.namespace, name, behind)
    }

    /// Creates a cluster, or sets how many of its machines are behind.
    pub fn add(&self, name: &str, behind: usize) {
        self.server.apply_all(&self.upgrade(name, behind).objects());
    }

    pub fn remove(&self, name: &str) {
        self.server.delete(&self.upgrade(name, 0).cluster());
    }

    pub fn kubeconfig(&self, url: &str, user: &User) -> Kubeconfig {
        Kubeconfig::default().context("lab", &self.server, url, user)
    }

    /// Returns a sandbox that logs in as the administrator, through the proxy or gateway at `url`.
    pub fn via(&self, url: &str) -> Sandbox {
        Sandbox::new(&self.kubeconfig(url, &User::admin()))
    }

    /// Returns a sandbox for a new user, who may use `verbs` on `resources` everywhere.
    pub fn user_with(&self, verbs: &[&str], resources: &[&str]) -> (Sandbox, User) {
        let user = self.server.new_user();
        self.server.grant(&user, None, verbs, resources);
        (Sandbox::new(&self.kubeconfig(&self.server.url(), &user)), user)
    }

    pub fn snapshot(&self, sandbox: &Sandbox) -> RunOutput {
        sandbox.run(&["snapshot", "-n", &self.namespace])
    }

    pub fn open(&self, sandbox: Sandbox) -> Monitor {
        Monitor { terminal: sandbox.terminal(&["-n", &self.namespace]), sandbox }
    }

    /// Returns once it is live and shows both clusters.
    #[track_caller]
    pub fn monitor(&self, sandbox: Sandbox) -> Monitor {
        let monitor = self.open(sandbox);
        monitor.wait_for_states(&INITIAL_STATES);
        monitor
    }
}

pub fn with_gateway() -> (Fixture, Gateway) {
    let fixture = Fixture::new();
    let gateway = Gateway::to(&fixture.server);
    (fixture, gateway)
}

/// Gives `answer` to the first requests that pass `test`, and forwards all others.
pub fn react_to_first(
    gateway: &Gateway,
    mut count: usize,
    answer: Reaction,
    test: impl Fn(&RecordedRequest) -> bool + Send + 'static,
) {
    gateway.set_rule(move |request| match count.checked_sub(1).filter(|_| test(request)) {
        Some(left) => {
            count = left;
            answer.clone()
        }
        None => Reaction::Forward,
    });
}

/// Responds with one page of a list. `more` is its continue token.
pub fn list(items: &[Value], version: &str, more: &str) -> Reaction {
    Reaction::Body(json!({"items": items, "metadata": {"resourceVersion": version, "continue": more}}).to_string())
}

pub const INITIAL_STATES: [(&str, &str); 2] = [("busy", "upgrading"), ("done", "up-to-date")];

/// Returns each cluster's name and state.
pub fn states(snapshot: &Value) -> Vec<(&str, &str)> {
    let clusters = snapshot["clusters"].as_array().expect("clusters").iter();
    let mut states: Vec<_> =
        clusters.filter_map(|cluster| cluster["name"].as_str().zip(cluster["state"].as_str())).collect();
    states.sort_unstable();
    states
}

/// Returns the start and end of each gap in a cluster's timeline, as `lost` and `live`.
pub fn gaps<'a>(snapshot: &'a Value, name: &str) -> Vec<&'a str> {
    let clusters: BTreeMap<_, _> = snapshot["clusters"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|cluster| (cluster["name"].as_str(), cluster))
        .collect();
    let timeline = clusters[&Some(name)]["timeline"].as_array().into_iter().flatten();
    timeline.filter(|entry| entry["object"] == "Source/lab").filter_map(|entry| entry["status"].as_str()).collect()
}

pub struct Monitor {
    pub terminal: Terminal,
    pub sandbox: Sandbox,
}

impl Monitor {
    pub fn fleet(&self) -> Value {
        self.sandbox.save_snapshot(&self.terminal)
    }

    /// Waits for a fleet that passes `test`.
    #[track_caller]
    pub fn until(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.terminal.wait_for("lab ");
        let mut last = PrintOnPanic(Value::Null);
        eventually(what, || {
            last.0 = self.fleet();
            test(&last.0).then(|| last.0.clone())
        })
    }

    /// Waits until the source is live and whole, with these clusters.
    #[track_caller]
    pub fn wait_for_states(&self, want: &[(&str, &str)]) -> Value {
        self.terminal.wait_for("lab live");
        self.until(&format!("{want:?}"), |fleet| {
            let source = &fleet["sources"][0];
            source["state"] == "live" && source["partial"] != true && states(fleet) == want
        })
    }

    /// Fails the test, when the guard is dropped, if a screen in between lacked the row of `name`.
    pub fn keep_row(&self, name: &str) -> RowGuard {
        let (row, missing_in) = (format!("/{name} "), Arc::new(Mutex::new(None)));
        self.terminal.wait_for(&row);
        let request = Arc::clone(&missing_in);
        self.terminal.observe(move |screen| {
            if !screen.contains(&row) {
                request.lock().expect("a lock").get_or_insert_with(|| screen.to_owned());
            }
        });
        RowGuard(missing_in)
    }
}

pub struct RowGuard(Arc<Mutex<Option<String>>>);

impl Drop for RowGuard {
    fn drop(&mut self) {
        let missing_in = self.0.lock().expect("a lock").take();
        assert!(
            std::thread::panicking() || missing_in.is_none(),
            "a row blinked out:\n{}",
            missing_in.unwrap_or_default()
        );
    }
}

/// Prints the last snapshot if the test fails.
struct PrintOnPanic(Value);

impl Drop for PrintOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.0.is_null() {
            eprintln!("the last fleet was {:?} from {}", states(&self.0), self.0["sources"]);
        }
    }
}
