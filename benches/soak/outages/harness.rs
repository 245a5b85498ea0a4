//! A fleet that upgrades for ever, and a monitor that reaches its server through a TCP proxy and an HTTP gateway.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::faults::Fault;
use super::screen_checker::ScreenChecker;
use crate::Settings;
use crate::support::{ApiServer, Crd, Gateway, Kubeconfig, Proxy, Sandbox, Terminal, Upgrade, User, eventually};

pub const READ: &[&str] = &["get", "list", "watch"];

const CLUSTERS: usize = 12;
const STEP: Duration = Duration::from_millis(200);

/// How long the monitor's fleet may lag behind the last write.
const LAG: Duration = Duration::from_secs(3);
/// The further lag that is allowed while the monitor says that it polls a kind.
const POLL: Duration = Duration::from_secs(4);

pub struct Harness {
    pub monitor: Terminal,
    pub screen_checker: ScreenChecker,
    pub proxy: Proxy,
    pub gateway: Gateway,
    pub user: User,
    /// A cluster that no upgrade writes to.
    pub bystander: Upgrade,
    pub server: ApiServer,
    home: Sandbox,
    /// This logs in as the administrator, and connects directly to the server.
    direct: Sandbox,
    /// Each cluster, with the number of writes that its upgrade has had.
    fleet: Vec<(Upgrade, usize)>,
    rng: fastrand::Rng,
    last_step: Instant,
    is_up: bool,
}

impl Harness {
    pub fn start(settings: &Settings) -> Self {
        let server = ApiServer::bare(&[]);
        let (gateway, user) = (Gateway::to(&server), server.new_user());
        let proxy = Proxy::to(gateway.port());
        let kubeconfig = Kubeconfig::default().context("lab", &server, &proxy.url().replace("https", "http"), &user);
        let [home, direct] = [kubeconfig, server.kubeconfig()].map(|kubeconfig| settings.sandbox(&kubeconfig));
        let fleet: Vec<_> =
            (0..CLUSTERS).map(|number| (Upgrade::new("soak", &format!("c{number:02}"), 0), 0)).collect();
        let bystander = Upgrade::new("soak", "bystander", 0);
        let screen_checker = ScreenChecker::default();
        for (upgrade, _) in &fleet {
            screen_checker.finished(upgrade);
        }
        fill(&server, &user, fleet.iter().map(|(upgrade, _)| upgrade).chain([&bystander]));

        let monitor = home.terminal(&[]);
        monitor.wait_for("lab live");
        // Healthy rows are folded away otherwise.
        monitor.send("z");
        screen_checker.watch(&monitor);
        let (rng, last_step) = (fastrand::Rng::with_seed(settings.seed), Instant::now());
        Self {
            monitor,
            screen_checker,
            proxy,
            gateway,
            user,
            bystander,
            server,
            home,
            direct,
            fleet,
            rng,
            last_step,
            is_up: true,
        }
    }

    /// Returns how long the screen took to show the fault, and the source to be live and whole after its end.
    pub fn inject(&mut self, fault: &Fault, rng: &mut fastrand::Rng) -> (Duration, Duration) {
        let (lull, length) = (rng.u64(..1500), rng.u64(..3000));
        self.work_for(Duration::from_millis(lull));
        self.screen_checker.look_for(fault.screen_text);
        (fault.begin)(self);
        let shown = eventually(&format!("`{}` on the screen", fault.screen_text), || {
            self.work();
            self.screen_checker.time_to_screen()
        });
        self.work_for(Duration::from_millis(length));
        (fault.end)(self);
        let ended = Instant::now();
        eventually("the source to recover", || {
            self.work();
            let source = &self.monitor.screen().contains("lab live").then(|| self.home.save_snapshot(&self.monitor))?["sources"]
                [0];
            (source["state"] == "live" && source["partial"] != true).then_some(())
        });
        let recovered = ended.elapsed();
        self.compare();
        self.screen_checker.assert_no_false_done();
        (shown, recovered)
    }

    fn compare(&self) {
        let fresh = comparable_fields(&self.direct.run(&["snapshot"]).exits(0).json());
        let began = Instant::now();
        eventually("agreement", || {
            // The snapshot is of this moment, however long a busy disk takes to save it.
            let lag = began.elapsed();
            let snapshot = self.home.save_snapshot(&self.monitor);
            let (shown, source) = (comparable_fields(&snapshot), &snapshot["sources"][0]);
            // What is left of the fault may strike once more, and the monitor then says so.
            let claims_to_know = source["state"] == "live" && source["partial"] != true;
            let is_polling = source["message"].as_str().is_some_and(|message| message.contains("listed every"));
            let is_early = lag < LAG + if is_polling { POLL } else { Duration::ZERO };
            assert!(
                shown == fresh || !claims_to_know || is_early,
                "the monitor has {shown}\nfrom {source}\nand the server {fresh}"
            );
            (shown == fresh).then_some(())
        });
    }

    pub fn work_for(&mut self, length: Duration) {
        let began = Instant::now();
        eventually("time to pass", || {
            self.work();
            (began.elapsed() >= length).then_some(())
        });
    }

    /// Makes the next write of some cluster's upgrade, if one is due.
    fn work(&mut self) {
        if !self.is_up || self.last_step.elapsed() < STEP {
            return;
        }
        self.last_step = Instant::now();
        let (upgrade, writes) = &mut self.fleet[self.rng.usize(..CLUSTERS)];
        *writes += 1;
        let object = match *writes {
            1 => {
                (upgrade.minor, upgrade.behind) = (upgrade.minor + 1, Upgrade::WORKERS);
                upgrade.pool()
            }
            2 => upgrade.control_plane(),
            3 => upgrade.control_plane_machine(),
            _ => {
                upgrade.behind -= 1;
                upgrade.worker(upgrade.behind)
            }
        };
        if upgrade.behind == 0 {
            *writes = 0;
            self.screen_checker.finished(upgrade);
        }
        self.server.apply(&object);
    }

    pub fn stop_server(&mut self) {
        self.is_up = false;
        self.server.stop();
    }

    pub fn start_server(&mut self) {
        self.server.start();
        self.is_up = true;
    }

    pub fn freeze_etcd(&mut self) {
        self.is_up = false;
        self.server.freeze_etcd();
    }

    pub fn thaw_etcd(&mut self) {
        self.server.thaw_etcd();
        self.is_up = true;
    }

    /// Rebuilds the cluster as if from a backup in which every control plane is already upgraded.
    pub fn rebuild_server(&mut self) {
        self.server.rebuild();
        fill(&self.server, &self.user, self.fleet.iter().map(|(upgrade, _)| upgrade).chain([&self.bystander]));
        self.proxy.heal();
    }
}

fn fill<'a>(server: &ApiServer, user: &User, upgrades: impl Iterator<Item = &'a Upgrade>) {
    server.install(&Crd::of("cluster.x-k8s.io"));
    server.grant(user, None, READ, &["*"]);
    upgrades.for_each(|upgrade| server.apply_all(&upgrade.objects()));
}

/// Returns the fields that two snapshots must share to agree.
fn comparable_fields(snapshot: &Value) -> Value {
    let pick = |from: &Value, fields: &[&str]| fields.iter().map(|field| from[field].clone()).collect::<Value>();
    let each = |list: &Value, part: &dyn Fn(&Value) -> Value| {
        list.as_array().into_iter().flatten().map(part).collect::<Value>()
    };
    let pool = |pool: &Value| {
        let machines = each(&pool["machines"], &|machine| pick(machine, &["name", "version", "updated"]));
        json!([pick(pool, &["name", "targetVersion", "desired", "total", "updated", "complete"]), machines])
    };
    let clusters = snapshot["clusters"].as_array().into_iter().flatten().map(|cluster| {
        let own = pick(cluster, &["state", "currentVersion", "targetVersion", "oldestVersion"]);
        (cluster["name"].to_string(), json!([own, each(&cluster["pools"], &pool)]))
    });
    clusters.collect()
}
