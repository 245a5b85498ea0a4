//! The `oidc` auth-provider, against an issuer that rotates refresh tokens. kubectl must stay logged in.

use std::fs;
use std::time::Duration;

use crate::fixture::{Fixture, INITIAL_STATES, gaps, states};
use crate::support::{ApiServer, Authority, Crd, Issuer, Sandbox, eventually};

const USER: &str = "alice@example.com";

struct Login {
    fixture: Fixture,
    issuer: Issuer,
    /// Holds the issuer's certificate authority.
    folder: Sandbox,
}

/// These scenarios share one server, because it takes seconds to start.
pub fn kubectl_stays_logged_in() {
    let (authority, folder) = (Authority::new(&[]), Sandbox::default());
    let issuer = Issuer::new(&authority);
    let url = issuer.state().url.clone();
    let server = ApiServer::bare(&[
        &format!("--oidc-issuer-url={url}"),
        &format!("--oidc-ca-file={}", folder.write("ca", &authority.identity().certificate).display()),
        &format!("--oidc-client-id={}", Issuer::CLIENT),
        "--oidc-signing-algs=ES256",
        "--oidc-username-claim=email",
        "--oidc-groups-claim=groups",
    ]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let login = Login { fixture: Fixture::on(server), issuer, folder };
    let valid = login.home(3600);
    eventually("the server to know the issuer", || valid.kubectl_user("lab").ok());

    login.fixture.snapshot(&valid).exits(0).prints(USER);
    assert_eq!(login.refreshes(), 0, "a valid token is used as it is");
    login.many_contexts_and_processes_refresh_once();
    login.a_monitor_refreshes_without_a_gap();
    login.a_refresh_is_stored_even_if_the_user_quits();
    login.a_token_that_cannot_be_stored_is_not_spent();
    login.a_refused_token_asks_for_a_login();
}

impl Login {
    /// A kubeconfig whose ID token has this many seconds left. The user `copy` holds the same login as `alice`.
    fn home(&self, lifetime: i64) -> Sandbox {
        let (state, server) = (self.issuer.state(), &self.fixture.server);
        let user = |name: &str| {
            format!(
                "- name: {name}
  user:
    auth-provider:
      name: oidc
      config:
        idp-issuer-url: {}
        idp-certificate-authority: {}
        client-id: {}
        client-secret: {}
        id-token: {}
        refresh-token: {} # from my last login
",
                state.url,
                self.folder.home().join("ca").display(),
                Issuer::CLIENT,
                Issuer::SECRET,
                state.id_token(lifetime),
                state.refresh_token(),
            )
        };
        let text = format!(
            "current-context: lab
clusters: [{{name: lab, cluster: {{server: '{}', certificate-authority: '{}'}}}}]
contexts:
- {{name: lab, context: {{cluster: lab, user: alice}}}}
- {{name: twin, context: {{cluster: lab, user: alice}}}}
- {{name: copy, context: {{cluster: lab, user: copy}}}}
users:
{}{}",
            server.url(),
            server.certificate_authority().display(),
            user("alice"),
            user("copy"),
        );
        let sandbox = Sandbox::default();
        sandbox.write(".kube/config", &text);
        sandbox
    }

    fn refreshes(&self) -> usize {
        self.issuer.state().refreshes
    }

    /// Makes kubectl use the refresh token that is stored now.
    #[track_caller]
    fn assert_kubectl_can_refresh(&self, sandbox: &Sandbox) {
        let before = self.refreshes();
        let expired = self.issuer.state().id_token(-60);
        let setting = format!("--auth-provider-arg=id-token={expired}");
        sandbox.kubectl(&["config", "set-credentials", "alice", &setting]).exits(0);
        assert_eq!(sandbox.kubectl_user("lab").as_deref(), Ok(USER));
        assert_eq!(self.refreshes(), before + 1);
    }

    fn many_contexts_and_processes_refresh_once(&self) {
        let (sandbox, before) = (self.home(-60), self.refreshes());
        let runs = [(); 3].map(|()| sandbox.spawn(&["snapshot", "--all-contexts", "-n", &self.fixture.namespace]));
        for run in runs {
            assert_eq!(states(&run.finish().exits(0).json()), INITIAL_STATES);
        }
        assert_eq!(sandbox.kubectl_user("copy").as_deref(), Ok(USER));
        assert_eq!(self.refreshes(), before + 1);
        let text = fs::read_to_string(sandbox.home().join(".kube/config")).expect("the kubeconfig");
        assert_eq!(text.matches("# from my last login").count(), 2, "{text}");
        self.assert_kubectl_can_refresh(&sandbox);
    }

    fn a_monitor_refreshes_without_a_gap(&self) {
        self.issuer.state().wants_client_in_form = true;
        let before = self.refreshes();
        let monitor = self.fixture.monitor(self.home(15));
        eventually("a refresh", || (self.refreshes() > before).then_some(()));
        self.fixture.add("busy", 0);
        assert_eq!(gaps(&monitor.wait_for_states(&[("busy", "up-to-date"), INITIAL_STATES[1]]), "busy"), [""; 0]);
        self.assert_kubectl_can_refresh(&monitor.sandbox);
    }

    fn a_refresh_is_stored_even_if_the_user_quits(&self) {
        let before = self.refreshes();
        self.issuer.state().delay = Duration::from_secs(3);
        let mut monitor = self.fixture.open(self.home(-60));
        monitor.terminal.wait_for("lab ");
        eventually("the token to be spent", || (self.refreshes() > before).then_some(()));
        monitor.terminal.send("\x03");
        assert_eq!(monitor.terminal.finish(), Some(0));
        self.issuer.state().delay = Duration::ZERO;
        self.assert_kubectl_can_refresh(&monitor.sandbox);

        let before = self.refreshes();
        self.issuer.state().delay = Duration::from_secs(3);
        let sandbox = self.home(-60);
        let command = sandbox.spawn(&["status"]);
        eventually("a command to spend its token", || (self.refreshes() > before).then_some(()));
        command.signal("INT");
        command.finish().exits(130);
        self.issuer.state().delay = Duration::ZERO;
        self.assert_kubectl_can_refresh(&sandbox);
    }

    fn a_token_that_cannot_be_stored_is_not_spent(&self) {
        let sandbox = self.home(-60);
        let lock = sandbox.write(".kube/config.lock", "");
        self.fixture.snapshot(&sandbox).exits(5).prints("cannot be stored").prints("config.lock");
        fs::remove_file(lock).expect("the lock removed");
        self.assert_kubectl_can_refresh(&sandbox);
    }

    fn a_refused_token_asks_for_a_login(&self) {
        let outdated = self.home(-60);
        self.assert_kubectl_can_refresh(&self.home(-60));
        let output = self.fixture.snapshot(&outdated).exits(5).prints("login needed: the OIDC issuer refused");
        assert!(!format!("{output:?}").contains("s3cret"), "{output:?}");
    }
}
