//! Runs a kubeconfig's credential plugin. kube would run it three times, blocking, with no way to end it.
//!
//! What a plugin prints may hold a secret, so none of it is passed on.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::Credential;
use crate::source::live::kubeconfig::schema::{Cluster, Exec, first_document};
use crate::source::live::pace::Turns;
use crate::source::live::trouble::Trouble;

const PATIENCE: Duration = Duration::from_secs(20);
const MOST_OUTPUT: u64 = 1 << 20;

static RUNS: Turns = Turns::new();

pub struct Plugin {
    pub exec: Exec,
    /// The plugin may ask to be told about it.
    pub cluster: Cluster,
}

/// With no terminal, not even through `/dev/tty`, and within a deadline.
pub async fn run_unattended(plugin: &Plugin) -> Result<Credential, Trouble> {
    if plugin.exec.interactive_mode.0 == "Always" {
        return Err(failure(plugin, "wants the terminal"));
    }
    let _turn = RUNS.take().await;
    let mut command = command(plugin, false)?;
    command.command_mut().stdin(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    let overdue = || failure(plugin, &format!("gave no answer within {}s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, run(plugin, command)).await.map_err(|_| overdue())?
}

/// With the terminal, for as long as the user takes.
pub async fn run_attended(plugin: &Plugin) -> Result<Credential, Trouble> {
    run(plugin, command(plugin, plugin.exec.interactive_mode.0 != "Never")?).await
}

fn command(Plugin { exec, cluster }: &Plugin, is_interactive: bool) -> Result<CommandWrap, Trouble> {
    let mut request =
        json!({"apiVersion": exec.api_version.0, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if exec.provide_cluster_info == Some(true) {
        request["spec"]["cluster"] = cluster_info(cluster)?;
    }
    let variables = exec.env.0.iter().map(|variable| (&variable.name.0, &variable.value.0));
    Ok(CommandWrap::with_new(&exec.command.0, |command| {
        command.args(exec.args.strings()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
        command.stdout(Stdio::piped());
    }))
}

fn cluster_info(cluster: &Cluster) -> Result<Value, Trouble> {
    let config = cluster.extensions.0.iter().find(|named| named.name.0 == "client.authentication.k8s.io/exec");
    let mut info = json!({
        "server": cluster.server.0,
        "tls-server-name": cluster.tls_server_name.get(),
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": cluster.authority().map_err(Trouble::Unsent)?.map(|pem| BASE64_STANDARD.encode(pem)),
        "proxy-url": cluster.proxy_url.get(),
        "disable-compression": cluster.disable_compression,
        "config": config.map(|named| &named.extension),
    });
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(info)
}

async fn run(plugin: &Plugin, mut command: CommandWrap) -> Result<Credential, Trouble> {
    #[derive(Default, Deserialize)]
    struct Answer {
        status: Credential,
    }

    let unable = |error: std::io::Error| match (error.kind(), plugin.exec.install_hint.get()) {
        (ErrorKind::NotFound, Some(hint)) => failure(plugin, &format!("is not installed. {hint}")),
        (ErrorKind::NotFound, None) => failure(plugin, "is not installed"),
        _ => failure(plugin, &format!("cannot be run: {error}")),
    };
    let mut running = Running(command.spawn().map_err(unable)?);
    let mut output = Vec::new();
    if let Some(stdout) = running.0.stdout().take() {
        stdout.take(MOST_OUTPUT).read_to_end(&mut output).await.map_err(unable)?;
    }
    let status = running.0.wait().await.map_err(unable)?;
    if !status.success() {
        return Err(failure(plugin, &format!("failed ({status})")));
    }
    let credential = first_document(&String::from_utf8_lossy(&output)).ok().map(|Answer { status }| status);
    let credential = credential.filter(|given| given.token.is_set() || given.client_key_data.is_set());
    credential.ok_or_else(|| failure(plugin, "printed no credential"))
}

/// Kills a plugin that is given up on, and what it started.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.id().is_some() {
            self.0.start_kill().ok();
        }
    }
}

fn failure(plugin: &Plugin, what: &str) -> Trouble {
    let name = plugin.exec.command.0.rsplit(['/', '\\']).next().unwrap_or_default();
    Trouble::Login(format!("the credential plugin `{name}` {what}").into())
}
