//! A real kube-apiserver and its etcd on loopback, with the CRDs of all platforms.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use tempfile::TempDir;

use super::{Crd, Kubeconfig, RUNTIME, User, eventually, lock, programs};

const USERS: usize = 200;

static SHARED: Mutex<Option<Arc<ApiServer>>> = Mutex::new(None);

pub struct ApiServer {
    apiserver: Mutex<Option<Daemon>>,
    etcd: Mutex<Option<Daemon>>,
    folder: TempDir,
    /// The API server's, and etcd's two.
    ports: [u16; 3],
    flags: Vec<String>,
    users_made: AtomicUsize,
    pub(super) client: kube::Client,
}

impl ApiServer {
    /// Returns the server that all tests of this binary share, because starting one takes seconds. Use a namespace of
    /// your own, and pass `-n`. A test that stops the server, or changes cluster-wide objects, uses
    /// [`Self::dedicated`].
    pub fn shared() -> Arc<Self> {
        Arc::clone(lock(&SHARED).get_or_insert_with(|| Arc::new(Self::dedicated())))
    }

    pub(super) fn end_shared() {
        lock(&SHARED).take();
    }

    pub fn dedicated() -> Self {
        let server = Self::bare(&[]);
        server.install(Crd::ALL);
        server
    }

    /// Starts a server with no CRDs, and with further flags for kube-apiserver.
    pub fn bare(flags: &[&str]) -> Self {
        let ports = [(); 3].map(|()| free_port());
        let folder = TempDir::new().expect("a scratch folder");
        let users = (0..USERS).map(User::numbered).map(|User { name, token }| format!("{token},{name},{name}\n"));
        let admin = format!("{},admin,admin,system:masters\n", User::admin().token);
        fs::write(folder.path().join("tokens.csv"), users.chain([admin]).collect::<String>()).expect("tokens written");

        let mut config = kube::Config::new(format!("https://127.0.0.1:{}", ports[0]).parse().expect("an address"));
        // The server has yet to make its certificate.
        config.accept_invalid_certs = true;
        config.default_retry = false;
        config.disable_compression = true;
        let client = RUNTIME.block_on(async { kube::Client::try_from(config) }).expect("a client");
        let server = Self {
            apiserver: Mutex::default(),
            etcd: Mutex::default(),
            folder,
            ports,
            flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
            users_made: AtomicUsize::new(0),
            client,
        };
        server.start();
        server
    }

    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port())
    }

    pub fn certificate_authority(&self) -> PathBuf {
        self.folder.path().join("certs/apiserver.crt")
    }

    /// Returns a kubeconfig with the context `lab`, which logs in as the administrator.
    pub fn kubeconfig(&self) -> Kubeconfig {
        Kubeconfig::default().context("lab", self, &self.url(), &User::admin())
    }

    /// Returns a user that no other test has. It has no permissions until [`Self::grant`].
    pub fn new_user(&self) -> User {
        let number = self.users_made.fetch_add(1, Ordering::Relaxed);
        assert!(number < USERS, "all users are taken");
        User::numbered(number)
    }

    /// Kills the API server. Its data stays.
    pub fn stop(&self) {
        lock(&self.apiserver).take();
    }

    /// Stops etcd's process, so that the API server answers only from its cache.
    pub fn freeze_etcd(&self) {
        self.signal_etcd("STOP");
    }

    pub fn thaw_etcd(&self) {
        self.signal_etcd("CONT");
    }

    fn signal_etcd(&self, name: &str) {
        super::signal(lock(&self.etcd).as_ref().expect("a running etcd").0.id(), name);
    }

    /// Returns once the server is ready.
    pub fn start(&self) {
        let [port, client, peer] = self.ports;
        lock(&self.etcd).get_or_insert_with(|| {
            let flags = format!(
                "--data-dir etcd --unsafe-no-fsync \
                 --listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client} \
                 --listen-peer-urls http://127.0.0.1:{peer} --initial-advertise-peer-urls http://127.0.0.1:{peer} \
                 --initial-cluster default=http://127.0.0.1:{peer}"
            );
            self.spawn("etcd", &flags, &[])
        });
        // The server makes its own key before it reads the one for service accounts, so one serves for both.
        let flags = format!(
            "--etcd-servers http://127.0.0.1:{client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
             --secure-port {port} --cert-dir certs --endpoint-reconciler-type none --token-auth-file tokens.csv \
             --authorization-mode RBAC --service-account-issuer https://localhost \
             --service-account-key-file certs/apiserver.key --service-account-signing-key-file certs/apiserver.key \
             --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount"
        );
        let mut slot = lock(&self.apiserver);
        let Daemon(process) = slot.get_or_insert_with(|| self.spawn("kube-apiserver", &flags, &self.flags));
        eventually("the API server to be ready", || {
            if let Ok(Some(status)) = process.try_wait() {
                let log = fs::read_to_string(self.folder.path().join("kube-apiserver.log")).unwrap_or_default();
                panic!("kube-apiserver ended with {status}:\n{log}");
            }
            self.try_request("GET", "/readyz", None).filter(|(code, _)| *code == 200)
        });
    }

    /// Starts a new, empty cluster at the same address and with the same credentials. It has no CRDs.
    pub fn rebuild(&self) {
        self.stop();
        lock(&self.etcd).take();
        fs::remove_dir_all(self.folder.path().join("etcd")).expect("etcd's data removed");
        self.start();
    }

    /// Runs kube-controller-manager with only the controller that keeps the status of disruption budgets.
    pub fn start_disruption_controller(&self) -> Daemon {
        fs::write(self.folder.path().join("admin.conf"), self.kubeconfig().0.to_string()).expect("a kubeconfig");
        let flags = "--kubeconfig admin.conf --controllers disruption --leader-elect=false --secure-port 0 \
                     --kube-api-qps 1000 --kube-api-burst 1000";
        self.spawn("kube-controller-manager", flags, &[])
    }

    fn spawn(&self, program: &str, flags: &str, more: &[String]) -> Daemon {
        // The program is killed when its standard input closes, so it cannot outlive a test that is itself killed.
        const KILL_ON_EOF: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL $$) & exec "$@""#;
        let log = || {
            let path = self.folder.path().join(format!("{program}.log"));
            File::options().create(true).append(true).open(path).expect("a log file")
        };
        let mut command = Command::new("sh");
        command.args(["-c", KILL_ON_EOF, "sh"]).arg(programs().expect("the programs").join(program));
        command.args(flags.split_whitespace()).args(more).current_dir(&self.folder);
        Daemon(command.stdin(Stdio::piped()).stdout(log()).stderr(log()).spawn().expect("a shell"))
    }
}

/// A program that is killed when this is dropped.
pub struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.0.wait().ok();
    }
}

/// The port is below the ephemeral range, so that no client takes it while the server is stopped.
fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(10_000..30_000)));
    eventually("a free port", || {
        let port = NEXT.fetch_add(1, Ordering::Relaxed);
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| port)
    })
}
