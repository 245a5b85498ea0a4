//! The setting of most tests: a namespace with one cluster that is `done` and one that is `busy`, and the context `lab`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Gateway, Kubeconfig, Reaction, RecordedRequest, RunOutput, Sandbox, Terminal, Upgrade, User, eventually,
};

pub const READ: &[&str] = &["get", "list", "watch"];

pub struct Lab {
    pub server: Arc<ApiServer>,
    pub namespace: String,
}

impl Lab {
    pub fn new() -> Self {
        Self::on(ApiServer::shared())
    }

    pub fn on(server: impl Into<Arc<ApiServer>>) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let lab = Self { server: server.into(), namespace: format!("team-{}", MADE.fetch_add(1, Ordering::Relaxed)) };
        lab.add("done", 0);
        lab.add("busy", 1);
        lab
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

    /// As the administrator, through a proxy or a front.
    pub fn via(&self, url: &str) -> Sandbox {
        Sandbox::new(&self.kubeconfig(url, &User::admin()))
    }

    /// As a new user who may use `verbs` on `resources` everywhere.
    pub fn granting(&self, verbs: &[&str], resources: &[&str]) -> (Sandbox, User) {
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
        monitor.settles_on(&AT_FIRST);
        monitor
    }
}

pub fn fronted() -> (Lab, Gateway) {
    let lab = Lab::new();
    let gateway = Gateway::to(&lab.server);
    (lab, gateway)
}

/// Gives `answer` to the first requests that pass `test`, and forwards all others.
pub fn answer_first(
    gateway: &Gateway,
    mut count: usize,
    answer: Reaction,
    test: impl Fn(&RecordedRequest) -> bool + Send + 'static,
) {
    gateway.set_rule(move |seen| match count.checked_sub(1).filter(|_| test(seen)) {
        Some(left) => {
            count = left;
            answer.clone()
        }
        None => Reaction::Forward,
    });
}

/// One page of a list. `more` is its continue token.
pub fn list(items: &[Value], version: &str, more: &str) -> Reaction {
    Reaction::Body(json!({"items": items, "metadata": {"resourceVersion": version, "continue": more}}).to_string())
}

pub const AT_FIRST: [(&str, &str); 2] = [("busy", "upgrading"), ("done", "up-to-date")];

/// Each cluster's state, by name.
pub fn states(snapshot: &Value) -> Vec<(&str, &str)> {
    let clusters = snapshot["clusters"].as_array().expect("clusters").iter();
    let mut states: Vec<_> =
        clusters.filter_map(|cluster| cluster["name"].as_str().zip(cluster["state"].as_str())).collect();
    states.sort_unstable();
    states
}

/// The edges of the gaps in a cluster's timeline, as `lost` and `live`.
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
        let mut last = Evidence(Value::Null);
        eventually(what, || {
            last.0 = self.fleet();
            test(&last.0).then(|| last.0.clone())
        })
    }

    /// Waits until the source is live and whole, with these clusters.
    #[track_caller]
    pub fn settles_on(&self, want: &[(&str, &str)]) -> Value {
        self.terminal.wait_for("lab live");
        self.until(&format!("{want:?}"), |fleet| {
            let source = &fleet["sources"][0];
            source["state"] == "live" && source["partial"] != true && states(fleet) == want
        })
    }

    /// Fails the test, when the guard is dropped, if a screen in between lacked the row of `name`.
    pub fn keep_row(&self, name: &str) -> RowGuard {
        let (row, blink) = (format!("/{name} "), Arc::new(Mutex::new(None)));
        self.terminal.wait_for(&row);
        let seen = Arc::clone(&blink);
        self.terminal.observe(move |screen| {
            if !screen.contains(&row) {
                seen.lock().expect("a lock").get_or_insert_with(|| screen.to_owned());
            }
        });
        RowGuard(blink)
    }
}

pub struct RowGuard(Arc<Mutex<Option<String>>>);

impl Drop for RowGuard {
    fn drop(&mut self) {
        let blink = self.0.lock().expect("a lock").take();
        assert!(std::thread::panicking() || blink.is_none(), "a row blinked out:\n{}", blink.unwrap_or_default());
    }
}

/// Shows the last fleet if the wait fails.
struct Evidence(Value);

impl Drop for Evidence {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.0.is_null() {
            eprintln!("the last fleet was {:?} from {}", states(&self.0), self.0["sources"]);
        }
    }
}
