//! Runs a kubeconfig's credential plugin. kube would run it three times, blocking, with no way to end it.
//!
//! What a plugin prints may hold a secret, so none of it is passed on.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::pace::Turns;
use super::trouble::Trouble;
use crate::model::Time;

const PATIENCE: Duration = Duration::from_secs(20);
const MOST_OUTPUT: u64 = 1 << 20;

static RUNS: Turns = Turns::new();

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub expiration_timestamp: Option<Time>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl Credential {
    pub fn fill(&self, login: &mut AuthInfo) {
        login.token = self.token.clone().map(Into::into);
        if let (Some(certificate), Some(key)) = (&self.client_certificate_data, &self.client_key_data) {
            login.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            login.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
    }
}

/// With no terminal, not even through `/dev/tty`, and within a deadline.
pub async fn run_unattended(plugin: &ExecConfig) -> Result<Credential, Trouble> {
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failure(plugin, "wants the terminal"));
    }
    let _turn = RUNS.take().await;
    let mut command = command(plugin, false);
    command.command_mut().stdin(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    let overdue = || failure(plugin, &format!("gave no answer within {}s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, run(plugin, command)).await.map_err(|_| overdue())?
}

/// With the terminal, for as long as the user takes.
pub async fn run_attended(plugin: &ExecConfig) -> Result<Credential, Trouble> {
    run(plugin, command(plugin, plugin.interactive_mode != Some(ExecInteractiveMode::Never))).await
}

fn command(plugin: &ExecConfig, is_interactive: bool) -> CommandWrap {
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    CommandWrap::with_new(plugin.command.as_deref().unwrap_or_default(), |command| {
        command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
        command.stdout(Stdio::piped());
    })
}

async fn run(plugin: &ExecConfig, mut command: CommandWrap) -> Result<Credential, Trouble> {
    #[derive(Deserialize)]
    struct Answer {
        status: Credential,
    }

    let unable = |error: std::io::Error| match (error.kind(), &plugin.install_hint) {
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
    let credential = serde_json::from_slice(&output).ok().map(|Answer { status }| status);
    let credential = credential.filter(|given| given.token.is_some() || given.client_key_data.is_some());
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

fn failure(plugin: &ExecConfig, what: &str) -> Trouble {
    let name = plugin.command.as_deref().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default();
    Trouble::Login(format!("the credential plugin `{name}` {what}").into())
}
