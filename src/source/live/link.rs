//! A context's way to its server: the client, and credentials that are renewed before they run out.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use chrono::TimeDelta;
use kube::Client;
use kube::config::ExecConfig;
use secrecy::ExposeSecret;
use tokio::sync::Notify;

use super::Options;
use super::discovery::Catalog;
use super::kubeconfig::Files;
use super::plugin::{self, Credential};
use super::settings::Settings;
use super::trouble::Trouble;
use crate::model::{Text, Time};

pub struct Link {
    pub name: Text,
    pub address: Text,
    pub options: Options,
    /// Whom the server takes the user for.
    pub identity: OnceLock<Text>,
    files: Arc<Files>,
    state: Mutex<State>,
    /// Held while the plugin runs, so that it runs once for all who wait.
    renewal: Arc<tokio::sync::Mutex<()>>,
    retry: Notify,
    heard: AtomicI64,
}

struct State {
    settings: Settings,
    files_modified: Option<SystemTime>,
    /// The least and the most time that an answer took to begin.
    delays: Option<(Duration, Duration)>,
    lease: Option<Lease>,
    client: Option<Client>,
    catalog: Option<Arc<Catalog>>,
}

struct Lease {
    credential: Credential,
    /// When to renew it, and when it ends.
    term: Option<(Time, Time)>,
}

impl Link {
    pub fn new(name: &str, settings: Settings, files: Arc<Files>, options: &Options) -> Self {
        let address = settings.address();
        let state = State {
            settings,
            files_modified: files.modified(),
            delays: None,
            lease: None,
            client: None,
            catalog: None,
        };
        Self {
            name: name.into(),
            address,
            // The patterns are of no use from here on, and there may be as many as there are contexts.
            options: Options { contexts: Vec::new(), ..options.clone() },
            identity: OnceLock::new(),
            files,
            state: Mutex::new(state),
            renewal: Arc::default(),
            retry: Notify::new(),
            heard: AtomicI64::new(0),
        }
    }

    pub fn user(&self) -> Text {
        let settings = &self.state().settings;
        let Some((login, other)) = settings.login().and_then(|login| Some((login, login.impersonate.as_ref()?))) else {
            return self.identity.get().unwrap_or(&settings.user).clone();
        };
        let groups = login.impersonate_groups.as_ref().filter(|groups| !groups.is_empty());
        let groups = groups.map(|groups| format!(" in {}", groups.join(", "))).unwrap_or_default();
        format!("{other}{groups} (impersonated by {})", settings.user).into()
    }

    /// The context's own.
    pub fn namespace(&self) -> Text {
        self.state().settings.config.as_ref().map(|config| config.default_namespace.as_str()).unwrap_or_default().into()
    }

    pub fn plugin(&self) -> Option<ExecConfig> {
        self.state().settings.login()?.exec.clone()
    }

    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.state().catalog.clone()
    }

    pub fn set_catalog(&self, catalog: Arc<Catalog>) {
        self.state().catalog = Some(catalog);
    }

    pub fn hear(&self) {
        self.heard.store(Time::present().timestamp(), Ordering::Relaxed);
    }

    /// When a list or a watch last showed a sign of life.
    pub fn heard(&self) -> Time {
        Time::from_unix(self.heard.load(Ordering::Relaxed))
    }

    pub fn note_delay(&self, delay: Duration) {
        let mut state = self.state();
        let (least, most) = state.delays.unwrap_or((delay, delay));
        state.delays = Some((least.min(delay), most.max(delay)));
    }

    pub fn longest_delay(&self) -> Duration {
        self.state().delays.unwrap_or_default().1
    }

    /// A loopback address alone does not prove it, since that may be a tunnel.
    pub fn is_on_this_machine(&self) -> bool {
        let state = self.state();
        state.settings.is_loopback() && state.delays.is_some_and(|(least, _)| least < Duration::from_millis(30))
    }

    /// Sleeps, unless the user asks to try again now.
    pub async fn pause(&self, length: Duration) {
        tokio::time::timeout(length, self.retry.notified()).await.ok();
    }

    pub fn retry_now(&self) {
        self.retry.notify_waiters();
    }

    pub async fn client(self: &Arc<Self>) -> Result<Client, Trouble> {
        let now = Time::present();
        let is_valid = || {
            let state = self.state();
            let is_running = |lease: &Lease| lease.term.is_none_or(|(_, end)| now < end);
            state.settings.login().is_none_or(|login| login.exec.is_none())
                || state.lease.as_ref().is_some_and(is_running)
        };
        if !is_valid() {
            let _alone = self.renewal.lock().await;
            if let Some(plugin) = self.plugin().filter(|_| !is_valid()) {
                self.accept(plugin::run_unattended(&plugin).await?);
            }
        }
        self.renew_if_due(now);
        let mut state = self.state();
        if let Some(client) = &state.client {
            return Ok(client.clone());
        }
        let mut config = state.settings.config.clone().map_err(Trouble::Unsent)?;
        config.auth_info.exec = None;
        if let Some(lease) = &state.lease {
            lease.credential.fill(&mut config.auth_info);
        }
        Ok(state.client.insert(Client::try_from(config)?).clone())
    }

    /// In the background, so that no watch waits for it. If it fails, the credential still serves until its end.
    fn renew_if_due(self: &Arc<Self>, now: Time) {
        let mut state = self.state();
        let Some((due, end)) = state.lease.as_mut().and_then(|lease| lease.term.as_mut()) else { return };
        let Some(alone) = (now >= *due).then(|| Arc::clone(&self.renewal).try_lock_owned().ok()).flatten() else {
            return;
        };
        *due = renewal_time(now, *end);
        let link = Arc::clone(self);
        tokio::spawn(async move {
            if let Some(plugin) = link.plugin()
                && let Ok(credential) = plugin::run_unattended(&plugin).await
            {
                link.accept(credential);
            }
            drop(alone);
        });
    }

    pub fn accept(&self, credential: Credential) {
        let now = Time::present();
        // One that seems to be over already may only show that two clocks differ, so the server gets to judge it.
        let term = credential.expiration_timestamp.filter(|end| *end > now).map(|end| (renewal_time(now, end), end));
        let mut state = self.state();
        (state.lease, state.client) = (Some(Lease { credential, term }), None);
    }

    /// After one connection went silent, the idle ones are likely dead too.
    pub fn drop_connections(&self) {
        self.state().client = None;
    }

    /// After a refusal: the next request runs the plugin again, or takes what a login has since put in the kubeconfig.
    pub fn drop_credentials(&self) {
        let mut state = self.state();
        (state.lease, state.client) = (None, None);
        let modified = self.files.modified();
        if std::mem::replace(&mut state.files_modified, modified) != modified
            && let Ok(merged) = self.files.merged()
        {
            let settings = Settings::of(&merged, &self.name, &self.options);
            // The rows on screen are this server's, whatever the context points to by now.
            if settings.address() == self.address {
                state.settings = settings;
            }
        }
    }

    /// A gateway may quote the request in its error.
    pub fn redact(&self, message: &str) -> String {
        let state = self.state();
        let mut login = state.settings.login().cloned().unwrap_or_default();
        if let Some(lease) = &state.lease {
            lease.credential.fill(&mut login);
        }
        let from_file = login.token_file.and_then(|path| std::fs::read_to_string(path).ok()).map(Into::into);
        let secrets = [login.token, login.password, from_file];
        let secrets = secrets.iter().flatten().map(|secret| secret.expose_secret().trim());
        secrets.filter(|secret| !secret.is_empty()).fold(message.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A minute before the end, or halfway there: many plugins hand out the same credential until it is nearly over.
fn renewal_time(now: Time, end: Time) -> Time {
    (end - ((end - now) / 2).min(TimeDelta::minutes(1))).max(now + TimeDelta::seconds(1))
}
