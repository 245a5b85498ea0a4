//! Holds the HTTP client and the credentials that all requests to one context share, and renews the credentials.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use chrono::TimeDelta;
use kube::Client;
use rustc_hash::FxHashSet;
use tokio::sync::Notify;

use super::auth::Provider;
use super::auth::plugin::Plugin;
use super::context_config::ContextConfig;
use super::credential::Credential;
use super::error::{RequestError, Result, Status};
use super::freshness::Freshness;
use super::kubeconfig::KubeconfigFiles;
use super::kubeconfig::schema::Field;
use super::resources::{ApiResource, Discovery};
use super::{Options, client};
use crate::model::{Text, Time};
use crate::store::ListKey;

/// How often a token file is read again, as in client-go.
const TOKEN_FILE_PERIOD: TimeDelta = TimeDelta::minutes(1);

pub struct Connection {
    pub name: Text,
    pub address: Text,
    pub options: Options,
    pub files: Arc<KubeconfigFiles>,
    /// The user name that the server reports for the credentials.
    pub username: OnceLock<Text>,
    pub freshness: Freshness,
    state: Mutex<State>,
    known: Mutex<KnownResources>,
    /// This is held while a credential is fetched, so that a plugin runs once for all waiting requests.
    renewal: Arc<tokio::sync::Mutex<()>>,
    retry: Notify,
    last_heard: AtomicI64,
}

/// What the watches have learned about the server, for the other requests to use.
#[derive(Default)]
pub struct KnownResources {
    pub discovery: Option<Arc<Discovery>>,
    pub watched: Vec<ApiResource>,
    /// The lists that have fallen back to the context's namespace.
    pub fallen_back: FxHashSet<ListKey>,
}

struct State {
    config: ContextConfig,
    files_modified: Option<SystemTime>,
    /// The shortest and the longest time to the start of a response.
    latency: Option<(Duration, Duration)>,
    cached: Option<CachedCredential>,
    /// This is kept for redaction, because responses that quote it may still be on their way.
    previous_token: Field,
    client: Option<Client>,
}

struct CachedCredential {
    credential: Credential,
    renew_at: Option<Time>,
    expires_at: Option<Time>,
}

impl State {
    fn drop_credential(&mut self) {
        if let Some(cached) = self.cached.take() {
            self.previous_token = cached.credential.token;
        }
        self.client = None;
    }

    fn needs_credential(&self, now: Time) -> bool {
        let is_expired = |cached: &CachedCredential| cached.expires_at.is_some_and(|expiry| now >= expiry);
        self.config.provider.is_some() && self.cached.as_ref().is_none_or(is_expired)
    }

    fn client(&mut self, connect_timeout: Duration) -> Result<Client, Text> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let endpoint = self.config.endpoint.as_ref().map_err(Text::clone)?;
        let credential = self.cached.as_ref().map(|cached| cached.credential.clone()).unwrap_or_default();
        Ok(self.client.insert(client::build(endpoint, &credential, connect_timeout)?).clone())
    }
}

impl Connection {
    pub fn new(name: &str, config: ContextConfig, files: Arc<KubeconfigFiles>, options: &Options) -> Self {
        let (files_modified, previous_token) = (files.modified(), Field::default());
        Self {
            name: name.into(),
            address: config.address(),
            // The context patterns are not needed any more, and there may be as many as there are contexts.
            options: Options { contexts: Vec::new(), ..options.clone() },
            files,
            username: OnceLock::new(),
            freshness: Freshness::default(),
            state: State { config, files_modified, latency: None, cached: None, previous_token, client: None }.into(),
            known: Mutex::default(),
            renewal: Arc::default(),
            retry: Notify::new(),
            last_heard: AtomicI64::new(0),
        }
    }

    /// Describes who requests run as, including any impersonation.
    pub fn user(&self) -> Text {
        let config = &self.state().config;
        let Some(user) = config.user().filter(|user| user.r#as.is_set()) else {
            return self.username.get().unwrap_or(&config.user_name).clone();
        };
        let groups = user.as_groups.strings().join(", ");
        let groups = if groups.is_empty() { groups } else { format!(" in {groups}") };
        format!("{}{groups} (impersonated by {})", user.r#as.0, config.user_name).into()
    }

    /// Returns the context's namespace in the kubeconfig.
    pub fn namespace(&self) -> Text {
        self.state().config.namespace.clone()
    }

    pub fn plugin(&self) -> Option<Arc<Plugin>> {
        if let Some(Provider::Plugin(plugin)) = self.provider() { Some(plugin) } else { None }
    }

    fn provider(&self) -> Option<Provider> {
        self.state().config.provider.clone()
    }

    pub fn known(&self) -> MutexGuard<'_, KnownResources> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mark_heard(&self) {
        self.last_heard.store(Time::now().timestamp(), Ordering::Relaxed);
    }

    /// Returns when a list or a watch last got data. Data from the cache of a frozen etcd does not count.
    pub fn last_heard(&self) -> Time {
        let heard = Time::from_unix(self.last_heard.load(Ordering::Relaxed));
        self.freshness.frozen_since().map_or(heard, |since| since.min(heard))
    }

    pub fn record_latency(&self, latency: Duration) {
        let mut state = self.state();
        let (min, max) = state.latency.unwrap_or((latency, latency));
        state.latency = Some((min.min(latency), max.max(latency)));
    }

    pub fn max_latency(&self) -> Duration {
        self.state().latency.unwrap_or_default().1
    }

    /// Returns whether the server is on this machine. A loopback address is not enough, because it may be a tunnel.
    pub fn is_local(&self) -> bool {
        let state = self.state();
        state.config.is_loopback() && state.latency.is_some_and(|(min, _)| min < Duration::from_millis(30))
    }

    /// Sleeps for `duration`, or until [`Self::retry_now`] is called.
    pub async fn sleep(&self, duration: Duration) {
        tokio::time::timeout(duration, self.retry.notified()).await.ok();
    }

    pub fn retry_now(&self) {
        self.retry.notify_waiters();
    }

    /// Returns the client, after fetching a credential if there is no valid one.
    pub async fn client(self: &Arc<Self>) -> Result<Client> {
        let now = Time::now();
        // A 401 for another request can drop the credential at any time, and no request may go out without one.
        loop {
            if self.state().needs_credential(now) {
                let _guard = self.renewal.lock().await;
                if let Some(provider) = self.provider().filter(|_| self.state().needs_credential(now)) {
                    self.set_credential(provider.fetch(&self.files).await?);
                }
            }
            self.renew_if_due(now);
            let mut state = self.state();
            if !state.needs_credential(now) {
                return state.client(self.options.connect_timeout).map_err(RequestError::NotSent);
            }
        }
    }

    /// Renews in the background, so that no watch waits. If that fails, the old credential is used until it expires.
    fn renew_if_due(self: &Arc<Self>, now: Time) {
        let mut state = self.state();
        let Some(cached) = state.cached.as_mut().filter(|it| it.renew_at.is_some_and(|at| now >= at)) else { return };
        let Ok(guard) = Arc::clone(&self.renewal).try_lock_owned() else { return };
        cached.renew_at = Some(renewal_time(now, cached.expires_at));
        let connection = Arc::clone(self);
        tokio::spawn(async move {
            if let Some(provider) = connection.provider()
                && let Ok(credential) = provider.fetch(&connection.files).await
            {
                connection.set_credential(credential);
            }
            drop(guard);
        });
    }

    pub fn set_credential(&self, credential: Credential) {
        let now = Time::now();
        // An expiry in the past may be clock skew, so it is ignored and the server decides whether the token is valid.
        let expires_at = credential.expiration_timestamp.filter(|expiry| *expiry > now);
        tracing::debug!(source = %self.name, expires_at = expires_at.map(tracing::field::display), "got a credential");
        let mut state = self.state();
        let must_renew = expires_at.is_some() || matches!(state.config.provider, Some(Provider::TokenFile { .. }));
        if state.cached.as_ref().is_none_or(|cached| cached.credential != credential) {
            state.drop_credential();
        }
        let renew_at = must_renew.then(|| renewal_time(now, expires_at));
        state.cached = Some(CachedCredential { credential, renew_at, expires_at });
    }

    /// Drops the client's pool. After one socket has gone silent, the idle ones are probably dead too.
    pub fn close_idle_sockets(&self) {
        self.state().client = None;
    }

    /// Makes the next request run the plugin again, or use what a login has since written to the kubeconfig.
    pub fn reload_credentials(&self) {
        let mut state = self.state();
        state.drop_credential();
        let modified = self.files.modified();
        if std::mem::replace(&mut state.files_modified, modified) != modified
            && let Ok(merged) = self.files.merged()
        {
            let config = ContextConfig::load(&merged, &self.name, &self.options);
            // The rows on screen belong to this server, even if the context now points to another.
            if config.address() == self.address {
                state.config = config;
            }
        }
    }

    /// Turns a `Status` from the server into an error whose message is safe to show.
    pub fn status_error(&self, status: Status) -> RequestError {
        let reason = http::StatusCode::from_u16(status.code).ok().and_then(|code| code.canonical_reason());
        let message = match status.message.as_str() {
            _ if status.code == 401 => "the credentials were refused; log in again",
            "" => reason.unwrap_or_default(),
            message => message,
        };
        RequestError::Status(Status { message: self.redact(message).to_string(), ..status })
    }

    /// Hides the credentials in a message from the server, because a gateway may quote the request.
    pub fn redact(&self, message: &str) -> Text {
        let state = self.state();
        let written = state.config.user().into_iter().flat_map(|user| [&user.token, &user.password]);
        let secrets = written.chain(state.cached.as_ref().map(|cached| &cached.credential.token));
        let secrets = secrets.chain([&state.previous_token]).map(|secret| secret.0.trim()).filter(|it| !it.is_empty());
        secrets.fold(message.to_owned(), |text, secret| text.replace(secret, "***")).into()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Renews a minute before the expiry, or halfway there if that is later, because many plugins return the same
/// credential until it has nearly expired. Only a token file is renewed without having an expiry.
fn renewal_time(now: Time, expiry: Option<Time>) -> Time {
    let Some(expiry) = expiry else { return now + TOKEN_FILE_PERIOD };
    (expiry - ((expiry - now) / 2).min(TimeDelta::minutes(1))).max(now + TimeDelta::seconds(1))
}
