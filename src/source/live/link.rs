//! A context's way to its server: the client, and credentials that are renewed before they run out.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use chrono::TimeDelta;
use kube::Client;
use tokio::sync::Notify;

use super::auth::plugin::Plugin;
use super::auth::{Credential, Provider};
use super::discovery::{Catalog, Served};
use super::freshness::Freshness;
use super::kubeconfig::Files;
use super::kubeconfig::schema::Field;
use super::settings::Settings;
use super::trouble::Trouble;
use super::{Options, client};
use crate::model::{Text, Time};
use crate::store::ListKey;

/// How often a token file is read again, as in client-go.
const TOKEN_FILE_PERIOD: TimeDelta = TimeDelta::minutes(1);

pub struct Link {
    pub name: Text,
    pub address: Text,
    pub options: Options,
    /// Whom the server takes the user for.
    pub identity: OnceLock<Text>,
    pub freshness: Freshness,
    files: Arc<Files>,
    state: Mutex<State>,
    /// Held while a credential is fetched, so that a plugin runs once for all who wait.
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
    /// The token before the current one. Answers that quote it may still be on their way.
    former_token: Field,
    client: Option<Client>,
    catalog: Option<Arc<Catalog>>,
    /// The resources that the running watches read.
    watched: Vec<Served>,
    /// The shelves for which a feed has fallen back to the context's namespace.
    narrowed: Vec<ListKey>,
}

struct Lease {
    credential: Credential,
    renew_at: Option<Time>,
    end: Option<Time>,
}

impl State {
    fn drop_lease(&mut self) {
        if let Some(lease) = self.lease.take() {
            self.former_token = lease.credential.token;
        }
        self.client = None;
    }

    fn client(&mut self, connect_timeout: Duration) -> Result<Client, Text> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let endpoint = self.settings.endpoint.as_ref().map_err(Text::clone)?;
        let credential = self.lease.as_ref().map(|lease| lease.credential.clone()).unwrap_or_default();
        Ok(self.client.insert(client::build(endpoint, &credential, connect_timeout)?).clone())
    }
}

impl Link {
    pub fn new(name: &str, settings: Settings, files: Arc<Files>, options: &Options) -> Self {
        let address = settings.address();
        let state = State {
            settings,
            files_modified: files.modified(),
            delays: None,
            lease: None,
            former_token: Field::default(),
            client: None,
            catalog: None,
            watched: Vec::new(),
            narrowed: Vec::new(),
        };
        Self {
            name: name.into(),
            address,
            // The patterns are of no use from here on, and there may be as many as there are contexts.
            options: Options { contexts: Vec::new(), ..options.clone() },
            identity: OnceLock::new(),
            freshness: Freshness::default(),
            files,
            state: Mutex::new(state),
            renewal: Arc::default(),
            retry: Notify::new(),
            heard: AtomicI64::new(0),
        }
    }

    pub fn user(&self) -> Text {
        let settings = &self.state().settings;
        let Some(login) = settings.login().filter(|login| login.r#as.is_set()) else {
            return self.identity.get().unwrap_or(&settings.user).clone();
        };
        let groups = login.as_groups.strings().join(", ");
        let groups = if groups.is_empty() { groups } else { format!(" in {groups}") };
        format!("{}{groups} (impersonated by {})", login.r#as.0, settings.user).into()
    }

    /// The context's own.
    pub fn namespace(&self) -> Text {
        self.state().settings.namespace.clone()
    }

    pub fn plugin(&self) -> Option<Arc<Plugin>> {
        if let Some(Provider::Plugin(plugin)) = self.provider() { Some(plugin) } else { None }
    }

    fn provider(&self) -> Option<Provider> {
        self.state().settings.provider.clone()
    }

    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.state().catalog.clone()
    }

    pub fn set_catalog(&self, catalog: Arc<Catalog>) {
        self.state().catalog = Some(catalog);
    }

    pub fn watched(&self) -> Vec<Served> {
        self.state().watched.clone()
    }

    pub fn set_watched(&self, watched: Vec<Served>) {
        self.state().watched = watched;
    }

    pub fn is_narrowed(&self, list_key: &ListKey) -> bool {
        self.state().narrowed.contains(list_key)
    }

    pub fn note_narrowed(&self, list_key: &ListKey) {
        if !self.is_narrowed(list_key) {
            self.state().narrowed.push(list_key.clone());
        }
    }

    pub fn hear(&self) {
        self.heard.store(Time::now().timestamp(), Ordering::Relaxed);
    }

    /// When a list or a watch last showed a sign of life. What the cache said after its storage fell silent is none.
    pub fn heard(&self) -> Time {
        let heard = Time::from_unix(self.heard.load(Ordering::Relaxed));
        self.freshness.silent_since().map_or(heard, |since| since.min(heard))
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

    /// Sleeps, unless the user asks to try again now, or a kind that was given up can be listed again.
    pub async fn pause(&self, length: Duration) {
        tokio::time::timeout(length, self.retry.notified()).await.ok();
    }

    pub fn retry_now(&self) {
        self.retry.notify_waiters();
    }

    pub async fn client(self: &Arc<Self>) -> Result<Client, Trouble> {
        let now = Time::now();
        let is_valid = |state: &State| {
            let is_running = |lease: &Lease| lease.end.is_none_or(|end| now < end);
            state.settings.provider.is_none() || state.lease.as_ref().is_some_and(is_running)
        };
        // A refusal of another request can drop the credential at any time, and none may go out without one.
        loop {
            if !is_valid(&self.state()) {
                let _alone = self.renewal.lock().await;
                if let Some(provider) = self.provider().filter(|_| !is_valid(&self.state())) {
                    self.accept(provider.fetch(&self.files).await?);
                }
            }
            self.renew_if_due(now);
            let mut state = self.state();
            if is_valid(&state) {
                return state.client(self.options.connect_timeout).map_err(Trouble::Unsent);
            }
        }
    }

    /// In the background, so that no watch waits for it. If it fails, the credential still serves until its end.
    fn renew_if_due(self: &Arc<Self>, now: Time) {
        let mut state = self.state();
        let Some(lease) = state.lease.as_mut().filter(|lease| lease.renew_at.is_some_and(|due| now >= due)) else {
            return;
        };
        let Ok(alone) = Arc::clone(&self.renewal).try_lock_owned() else { return };
        lease.renew_at = Some(renewal_time(now, lease.end));
        let link = Arc::clone(self);
        tokio::spawn(async move {
            if let Some(provider) = link.provider()
                && let Ok(credential) = provider.fetch(&link.files).await
            {
                link.accept(credential);
            }
            drop(alone);
        });
    }

    pub fn accept(&self, credential: Credential) {
        let now = Time::now();
        // One that seems to be over already may only show that two clocks differ, so the server gets to judge it.
        let end = credential.expiration_timestamp.filter(|end| *end > now);
        let mut state = self.state();
        let is_renewed = end.is_some() || matches!(state.settings.provider, Some(Provider::TokenFile { .. }));
        if state.lease.as_ref().is_none_or(|lease| lease.credential != credential) {
            state.drop_lease();
        }
        state.lease = Some(Lease { credential, renew_at: is_renewed.then(|| renewal_time(now, end)), end });
    }

    /// After one connection went silent, the idle ones are likely dead too.
    pub fn drop_connections(&self) {
        self.state().client = None;
    }

    /// After a refusal: the next request runs the plugin again, or takes what a login has since put in the kubeconfig.
    pub fn drop_credentials(&self) {
        let mut state = self.state();
        state.drop_lease();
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
        let written = state.settings.login().into_iter().flat_map(|login| [&login.token, &login.password]);
        let secrets = written.chain(state.lease.as_ref().map(|lease| &lease.credential.token));
        let secrets = secrets.chain([&state.former_token]).map(|secret| secret.0.trim());
        secrets.filter(|secret| !secret.is_empty()).fold(message.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A minute before the end, or halfway there: many plugins hand out the same credential until it is nearly over.
/// Only a token file is renewed without having an end.
fn renewal_time(now: Time, end: Option<Time>) -> Time {
    let Some(end) = end else { return now + TOKEN_FILE_PERIOD };
    (end - ((end - now) / 2).min(TimeDelta::minutes(1))).max(now + TimeDelta::seconds(1))
}
