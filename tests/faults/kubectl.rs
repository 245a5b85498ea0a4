//! Every kubeconfig that kubectl accepts must work, and must log in as the same user.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, READ, states};
use crate::support::{ApiServer, Authority, Crd, Gateway, Proxy, Sandbox, User};

const CLUSTER: &str = "server: $URL\ncertificate-authority: ca.crt";
const TOKEN: &str = "token: $ADMIN";

/// The settings of a user, and whom they log in as. Files are relative to the kubeconfig.
const USERS: &[(&str, &str)] = &[
    ("tokenFile: token", "admin"),
    ("tokenFile: ../.kube/padded-token", "admin"),
    ("token: $READER\ntokenFile: token", "admin"),
    ("token: $READER\ntokenFile: absent", "user-0"),
    ("token: $READER\ntokenFile: empty", "user-0"),
    ("token: ''\ntokenFile: token", "admin"),
    ("token: $ADMIN\ntokenFile: ''", "admin"),
    ("token: $READER\ntoken: $ADMIN", "admin"),
    ("token: >-\n  $ADMIN", "admin"),
    ("token: '$ADMIN '", "admin"),
    ("token: $ADMIN\nToken: other\nunknown: {1: 2.5, deep: [~]}", "admin"),
    ("token: $ADMIN\nusername: ''\npassword: ''\nas: ''\nas-uid: ''\nas-groups: []\nas-user-extra: {}", "admin"),
    ("token: $ADMIN\nexec:\nauth-provider: ~\nas-groups:\nas-user-extra:\nextensions:", "admin"),
    ("token: $ADMIN\nclient-certificate: ''\nclient-certificate-data: ''\nclient-key-data: ''", "admin"),
    ("token: $ADMIN\nclient-key: client.key", "admin"),
    ("token: $ADMIN\nas: zoë\nas-uid: '7'\nas-groups: [a, 'system:masters']\nas-user-extra: {a.b/c: [d]}", "zoë"),
    ("token: $READER\nexec: {$EXEC, command: ./plugin}", "user-0"),
    ("token: $READER\nauth-provider: {name: oidc, config: {idp-issuer-url: $URL, client-id: a, id-token: }}", "user-0"),
    ("token: ''\nexec: {$EXEC, command: ./plugin}", "admin"),
    (
        "tokenFile: ''\nexec: {$EXEC, command: ./plugin, args: ~, env: ~, provideClusterInfo: ~, interactiveMode: ''}",
        "admin",
    ),
    (
        "exec: {$EXEC, command: sh, args: [.kube/plugin], env: [{name: A}, {name: B, value: ~}], provideClusterInfo: yes}",
        "admin",
    ),
    ("exec: {$EXEC, command: cat, args: [.kube/credential.yaml]}", "admin"),
    ("client-certificate: client.crt\nclient-key: client.key", "holder"),
    ("client-certificate: both.pem\nclient-key: both.pem", "holder"),
    ("client-certificate-data: |\n  $CERTIFICATE\nclient-key-data: ''\nclient-key: client.key", "holder"),
    ("client-certificate: client.crt\nclient-key: client.key\nexec: {$EXEC, command: 'false'}", "holder"),
    ("client-certificate: client.crt\nclient-key: client.key\nusername: a", "holder"),
    ("client-certificate: version-1.crt\nclient-key: version-1.key", "veteran"),
];

const CLUSTERS: &[&str] = &[
    "server: $URL\ncertificate-authority-data: |\n  $CA",
    "server: $URL\ncertificate-authority-data: ''\ncertificate-authority: ca.crt",
    "server: $URL\ncertificate-authority: ''\ncertificate-authority-data: |-\n  $CA",
    "server: $URL\ncertificate-authority: untidy.crt",
    "server: $URL\ncertificate-authority: leaf.crt",
    "server: $URL\ncertificate-authority: self-signed.crt\ntls-server-name: self-signed.example",
    "server: $URL\ninsecure-skip-tls-verify: yes\ncertificate-authority-data: ''",
    "server: $URL/\ncertificate-authority: ca.crt\ntls-server-name: ''\nproxy-url: ''\ninsecure-skip-tls-verify:",
    "server: $URL/?a=b\ncertificate-authority: ca.crt\ndisable-compression: true",
    "server: outdated\nserver: $URL\ncertificate-authority: ca.crt",
    "server: $URL\ncertificate-authority: ca.crt\nextensions: [{name: a}, {extension: {at: 2024-01-01, 1: 2}}]",
];

/// These are whole files. `$FILE` stands for a plain kubeconfig whose last list is `contexts`.
const FILES: &[&str] = &[
    "$FILE- {name: no-cluster, context: {user: lab}}\n- {name: no-context}\n- {name: null-context, context: ~}",
    "$FILE- context: {cluster: absent, user: absent}",
    "current-context: absent\ncontexts: [{name: gone, context: {}}]\n$FILE",
    "apiVersion: v1\nkind: Config\npreferences:\nextensions:\n$FILE",
    "users: [{name: lab, user: {token: outdated, as-groups: 7}}]\n$FILE- ~",
    "$FILE---\ncurrent-context: absent\nclusters: 7",
    "%YAML 1.1\n---\n# A comment\n$FILE...\n",
    "\u{feff}$FILE",
    "base: &base {server: $URL}\ncurrent-context: lab\nusers: [{name: lab, user: {token: $ADMIN}}]\n\
     clusters: [{name: lab, cluster: {<<: *base, certificate-authority: ca.crt}}]\n\
     contexts: [{name: lab, context: &lab {cluster: lab, user: lab, namespace: ~}}$ALIASES]",
    "{\n\t\"current-context\": \"lab\",\n\t\"users\": [{\"name\": \"lab\", \"user\": {\"token\":\"$ADMIN\"}}],\n\
     \t\"clusters\": [{\"name\": \"lab\", \"cluster\": {\"server\": \"$URL\", \"certificate-authority\": \"ca.crt\"}}],\n\
     \t\"contexts\": [{\"name\": \"lab\", \"context\": {\"cluster\": \"lab\", \"user\": \"lab\"}}]\n}",
];

fn kubeconfig(cluster: &str, user: &str) -> String {
    let [cluster, user] = [cluster, user].map(|lines| lines.replace('\n', "\n    "));
    format!(
        "current-context: lab\nclusters:\n- name: lab\n  cluster:\n    {cluster}\nusers:\n- name: lab\n  user:\n    {user}\n\
         contexts:\n- {{name: lab, context: {{cluster: lab, user: lab}}}}\n"
    )
}

/// Encodes as base64 over several lines, for a block scalar of [`kubeconfig`].
fn wrapped(pem: &str) -> String {
    let encoded = BASE64_STANDARD.encode(pem);
    encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n      ")
}

/// Writes the files that the forms refer to, and returns what their variables stand for.
fn write_credential_files(sandbox: &Sandbox, fixture: &Fixture, authority: &Authority) -> Vec<(&'static str, String)> {
    let (admin, (_, reader)) = (User::admin().token, fixture.user_with(READ, &["*"]));
    let bundle = fs::read_to_string(fixture.server.certificate_authority()).expect("the server's certificates");
    let client = authority.client("holder", SystemTime::now() + Duration::from_hours(1));
    let veteran = authority.version_1_client("veteran");
    let version = "client.authentication.k8s.io/v1beta1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": admin, "clientKeyData": ""}});
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (name, contents) in [
        ("token", format!("{admin}\n")),
        ("padded-token", format!(" {admin} \r\n\r\n")),
        ("empty", String::new()),
        ("plugin", format!("#!/bin/sh\necho '{credential}'")),
        ("credential.yaml", format!("apiVersion: {version}\nkind: ExecCredential\nstatus:\n  token: {admin}\n")),
        ("ca.crt", bundle.clone()),
        ("untidy.crt", format!("Subject: lab\n{damaged}{}\ntrailing words", bundle.replace('\n', "\r\n"))),
        ("leaf.crt", bundle.split_inclusive("-----END CERTIFICATE-----\n").take(1).collect()),
        ("self-signed.crt", authority.identity().certificate),
        ("client.crt", client.certificate.clone()),
        ("both.pem", format!("{}{}", client.certificate, client.key)),
        ("client.key", client.key),
        ("version-1.crt", veteran.certificate),
        ("version-1.key", veteran.key),
    ] {
        let path = sandbox.write(&format!(".kube/{name}"), &contents);
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).expect("a mode");
    }
    let aliases: Vec<_> = (0..300).map(|number| format!(", {{name: c{number}, context: *lab}}")).collect();
    vec![
        ("$FILE", kubeconfig(CLUSTER, TOKEN)),
        ("$URL", fixture.server.url()),
        ("$ADMIN", admin),
        ("$READER", reader.token),
        ("$EXEC", format!("apiVersion: {version}")),
        ("$CA", wrapped(&bundle)),
        ("$CERTIFICATE", wrapped(&client.certificate)),
        ("$ALIASES", aliases.concat()),
    ]
}

pub fn whatever_kubectl_accepts_works() {
    let (authority, sandbox) = (Authority::new(&["self-signed.example"]), Sandbox::default());
    let [certificate, key] = [("crt", authority.identity().certificate), ("key", authority.identity().key)]
        .map(|(name, pem)| sandbox.write(name, &pem).display().to_string());
    let flags = [format!("--client-ca-file={certificate}"), format!("--tls-sni-cert-key={certificate},{key}")];
    let server = ApiServer::bare(&[&flags[0], &flags[1]]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let fixture = Fixture::on(server);
    let variables = write_credential_files(&sandbox, &fixture, &authority);
    let expand = |form: &str| variables.iter().fold(form.to_owned(), |text, (name, value)| text.replace(name, value));

    let users = USERS.iter().map(|(user, name)| (kubeconfig(CLUSTER, user), *name));
    let others =
        CLUSTERS.iter().map(|cluster| kubeconfig(cluster, TOKEN)).chain(FILES.iter().map(|&file| file.to_owned()));
    let texts = users.chain(others.map(|form| (form, "admin")));
    let mut forms: Vec<_> = texts.map(|(form, user)| (expand(&form).into_bytes(), form, user)).collect();
    let windows = expand("\u{feff}$FILE").replace('\n', "\r\n");
    forms.push((windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16 with CRLF".to_owned(), "admin"));

    let mut failures = Vec::new();
    for (bytes, form, user) in forms {
        fs::write(sandbox.home().join(".kube/config"), bytes).expect("a kubeconfig");
        let (judged, output) = (sandbox.kubectl_user("lab"), fixture.snapshot(&sandbox));
        let ours =
            (output.code == Some(0)).then(|| output.json()["sources"][0]["user"].as_str().map(str::to_owned)).flatten();
        if judged.as_deref() != Ok(user) || ours.as_deref().and_then(|ours| ours.split(' ').next()) != Some(user) {
            failures
                .push(format!("{form}\nwanted {user}; kubectl: {judged:?}; fleetwatch: {ours:?} {}", output.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));

    // A certificate that is trusted as it stands must still be that of the server, and for its name.
    for cluster in ["self-signed.crt", "leaf.crt\ntls-server-name: other.example"] {
        sandbox.write(
            ".kube/config",
            &expand(&kubeconfig(&format!("server: $URL\ncertificate-authority: {cluster}"), TOKEN)),
        );
        assert!(sandbox.kubectl_user("lab").is_err(), "{cluster}");
        fixture.snapshot(&sandbox).exits(5).prints("certificate");
    }
}

/// This is how `kubectl proxy` is used, which adds the credentials itself.
pub fn a_plain_address_needs_no_scheme_and_no_user() {
    let fixture = Fixture::new();
    let (gateway, sandbox) = (Gateway::to(&fixture.server), Sandbox::default());
    let file = kubeconfig(&format!("server: 127.0.0.1:{}", gateway.port()), TOKEN).replace("user: lab", "user: absent");
    sandbox.write(".kube/config", &file);
    sandbox.kubectl(&["--context", "lab", "get", "--raw", "/version"]).exits(0);
    fixture.snapshot(&sandbox).exits(5).prints("system:anonymous");
}

pub fn a_kubeconfig_may_be_a_pipe() {
    let fixture = Fixture::new();
    let sandbox = fixture.via(&fixture.server.url());
    let piped = sandbox.under(&["sh", "-c", r#"cat .kube/config | "$@" --kubeconfig /dev/stdin"#, "sh"]);
    assert_eq!(states(&piped.run(&["snapshot", "-n", &fixture.namespace]).exits(0).json()), INITIAL_STATES);
}

pub fn a_bad_context_fails_alone_and_shows_no_credential() {
    const SECRET: &str = "pl4nted";
    let fixture = Fixture::new();
    let (authority, encode) = (Authority::new(&[]), |pem: &str| BASE64_STANDARD.encode(pem));
    let certificate = encode(&authority.version_1_client("a").certificate);
    let [ours, theirs] = [(); 2].map(|()| authority.client("a", SystemTime::now()));
    let mismatched =
        json!({"client-certificate-data": encode(&ours.certificate), "client-key-data": encode(&theirs.key)});
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": format!("{SECRET}\n")}});
    let exec = json!({"apiVersion": answer["apiVersion"], "command": "printf", "args": ["%s", answer.to_string()]});
    let faults = [
        ("user", json!({"token": format!("{SECRET}\n")}), "its token holds a line break"),
        ("user", json!({"token": null, "exec": exec}), "its token holds a line break"),
        ("user", json!({"token": null, "tokenFile": SECRET}), "cannot read its `tokenFile`"),
        (
            "user",
            json!({"token": null, "auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}}),
            "use an exec plugin",
        ),
        ("user", json!({"client-certificate-data": certificate}), "has no `client-key`"),
        (
            "user",
            json!({"client-certificate-data": certificate, "client-key": SECRET}),
            "cannot read its `client-key` file",
        ),
        (
            "user",
            json!({"client-certificate-data": certificate, "client-key-data": encode(SECRET)}),
            "key cannot be used",
        ),
        ("user", mismatched, "does not belong"),
        ("user", json!({"as": "a\n"}), "control character"),
        ("user", json!({"as-groups": ["a"]}), "add `as`"),
        ("cluster", json!({"certificate-authority": SECRET}), "cannot read its `certificate-authority` file"),
        (
            "cluster",
            json!({"certificate-authority": null, "certificate-authority-data": encode(SECRET)}),
            "holds no certificate",
        ),
        ("cluster", json!({"server": format!("https://me:{SECRET}@not a host")}), "no valid `server`"),
        ("cluster", json!({"tls-server-name": "not a host"}), "`tls-server-name`"),
        ("context", json!({"user": "absent"}), "has no user `absent`"),
        ("context", json!({"cluster": "absent"}), "has no cluster `absent`"),
        ("context", json!({"cluster": null}), "names no cluster"),
    ];
    let mut kubeconfig = fixture.server.kubeconfig();
    for (index, (part, change, _)) in faults.iter().enumerate() {
        kubeconfig = kubeconfig
            .context(&format!("bad-{index}"), &fixture.server, &fixture.server.url(), &User::admin())
            .with(part, change);
    }
    let sandbox = Sandbox::new(&kubeconfig);
    fixture.snapshot(&sandbox).exits(0);
    let output = sandbox.run(&["snapshot", "--all-contexts", "-n", &fixture.namespace]).exits(5);
    let snapshot = output.json();
    assert_eq!((states(&snapshot), &snapshot["sources"][0]["state"]), (INITIAL_STATES.to_vec(), &json!("live")));
    for (index, (part, _, cause)) in faults.iter().enumerate() {
        let source = &snapshot["sources"][index + 1];
        assert!(source["message"].as_str().is_some_and(|message| message.contains(cause)), "{cause}: {source}");
        // Without a cluster, kubectl would try a default address that is not this test's.
        assert!(
            *part == "context" || sandbox.kubectl_user(&format!("bad-{index}")).is_err(),
            "kubectl accepts: {cause}"
        );
    }
    let report = sandbox.run(&["doctor", "--all-contexts"]).exits(5);
    assert!(!format!("{output:?}{report:?}").contains(SECRET), "{output:?}{report:?}");
}

pub fn proxies_with_tls_and_passwords_work_from_the_file_and_the_environment() {
    let fixture = Fixture::new();
    let (authority, port) = (Authority::new(&[]), fixture.server.port());
    let bundle = fs::read_to_string(fixture.server.certificate_authority()).expect("certificates")
        + &authority.identity().certificate;
    // The environment's proxy is not used for `localhost` itself.
    let cluster = json!({
        "server": format!("https://api.localhost:{port}"),
        "tls-server-name": "kubernetes.default",
        "certificate-authority": null,
        "certificate-authority-data": BASE64_STANDARD.encode(bundle),
    });
    let kubeconfig = fixture.server.kubeconfig().with("cluster", &cluster);
    for proxy in [Proxy::https(port, &authority), Proxy::http(port), Proxy::socks(port)] {
        proxy.require_password("me", "p@ss");
        let url = |password: &str| proxy.url().replace("//", &format!("//me:{password}@"));
        let in_file = |url: String| Sandbox::new(&kubeconfig.clone().with("cluster", &json!({"proxy-url": url})));
        let mut in_environment = Sandbox::new(&kubeconfig);
        in_environment.environment.insert("HTTPS_PROXY", url("p%40ss").into());
        for sandbox in [in_file(url("p%40ss")), in_environment] {
            assert_eq!(sandbox.kubectl_user("lab").as_deref(), Ok("admin"), "{}", proxy.url());
            let before = proxy.connections();
            assert_eq!(states(&fixture.snapshot(&sandbox).exits(0).json()), INITIAL_STATES);
            assert!(proxy.connections() > before);
        }
        let output = fixture.snapshot(&in_file(url("wr0ng"))).exits(5).prints("cannot connect");
        assert!(!format!("{output:?}").contains("wr0ng"), "{output:?}");
    }
}
