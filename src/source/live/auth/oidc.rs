//! Implements the `oidc` auth-provider. kube's own does not store a refreshed token, which logs kubectl out.
//!
//! The tokens are stored only in the kubeconfig. It is read again before a refresh, in case kubectl has just done one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, RwLock};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::TimeDelta;
use http::{Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::model::Time;
use crate::source::live::credential::Credential;
use crate::source::live::endpoint::Endpoint;
use crate::source::live::error::{RequestError, Result};
use crate::source::live::kubeconfig::KubeconfigFiles;
use crate::source::live::kubeconfig::schema::{Cluster, Field, Oidc, User};
use crate::source::live::kubeconfig::tokens::{TokenStore, Tokens};
use crate::source::live::{client, url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// As in client-go, a token counts as expired this long before its expiry.
const EXPIRY_MARGIN: TimeDelta = TimeDelta::seconds(10);

/// This is read-locked from the use of a refresh token until its replacement is stored.
static REFRESHING: RwLock<()> = RwLock::new(());

/// Blocks until no refresh is in progress, because exiting during one would lose the only valid refresh token.
pub fn finish_refreshes() {
    drop(REFRESHING.write());
}

/// This is set once the program handles Ctrl-C and SIGTERM itself. It then calls [`finish_refreshes`] as it exits.
static SIGNALS_ARE_HANDLED: AtomicBool = AtomicBool::new(false);

pub fn leave_signals_to_caller() {
    SIGNALS_ARE_HANDLED.store(true, Ordering::SeqCst);
}

/// Makes Ctrl-C and SIGTERM, which would end the process at once, wait for [`finish_refreshes`].
fn delay_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let Ok(mut signals) = signal(kind) else { continue };
            tokio::spawn(async move {
                if signals.recv().await.is_some() && !SIGNALS_ARE_HANDLED.load(Ordering::SeqCst) {
                    let _no_refresh_runs = REFRESHING.write();
                    std::process::exit(128 + kind.as_raw_value());
                }
            });
        }
    });
}

/// Returns the user's ID token, after refreshing it if it has expired.
pub async fn id_token(files: &Arc<KubeconfigFiles>, user: &str, config: &Arc<Oidc>) -> Result<Credential> {
    if let Some(credential) = unexpired(config) {
        return Ok(credential);
    }
    let (files, user, config) = (Arc::clone(files), user.to_owned(), Arc::clone(config));
    delay_signals();
    let (sender, receiver) = oneshot::channel();
    // This runs on its own thread, so that the new tokens are stored even if the request is cancelled.
    tokio::task::spawn_blocking(move || {
        let outcome = refresh(&files, &user, &config, || !sender.is_closed());
        sender.send(outcome).ok();
    });
    let outcome = tokio::time::timeout(TIMEOUT, receiver).await.ok().and_then(Result::ok);
    outcome.unwrap_or_else(|| Err(unavailable(&RequestError::Timeout(TIMEOUT))))
}

fn refresh(files: &KubeconfigFiles, user: &str, known: &Oidc, is_awaited: impl Fn() -> bool) -> Result<Credential> {
    let store = TokenStore::lock(files);
    let merged = files.merged().map_err(|error| RequestError::NotSent(format!("{error:#}").into()))?;
    // The user entry may now belong to another issuer or client, whose token must not be sent to this server.
    let config = merged.user(user).and_then(|user| user.auth_provider?.config);
    let config =
        config.filter(|config| config.idp_issuer_url == known.idp_issuer_url && config.client_id == known.client_id);
    let config = config.ok_or_else(|| login_error("its OIDC login is no longer in the kubeconfig"))?;
    if let Some(credential) = unexpired(&config) {
        return Ok(credential);
    }
    let old_token = config.refresh_token.as_ref().map(|token| token.value.as_str()).filter(|token| !token.is_empty());
    let old_token =
        old_token.ok_or_else(|| login_error("the OIDC `id-token` has expired, and there is no `refresh-token`"))?;
    let cannot_store = |error| login_error(&format!("a refreshed OIDC token cannot be stored: {error:#}"));
    store.check(old_token).map_err(cannot_store)?;

    let check_awaited = || if is_awaited() { Ok(()) } else { Err(unavailable(&"nobody waits for it any more")) };
    check_awaited()?;
    let issuer = Issuer::new(&config)?;
    let token_url = issuer.token_url()?;
    let _refreshing = REFRESHING.read();
    // The program may have begun to exit while the issuer was being discovered.
    check_awaited()?;
    let response = issuer.refresh(&token_url, old_token)?;
    let given = |name: &str| response[name].as_str().filter(|token| !token.is_empty());
    // Even a response without an ID token has used up the refresh token.
    let tokens =
        Tokens { id: given("id_token").unwrap_or_default(), refresh: given("refresh_token").unwrap_or(old_token) };
    store.replace(old_token, &tokens).map_err(cannot_store)?;
    given("id_token")
        .map(credential)
        .ok_or_else(|| login_error("the OIDC issuer gave no ID token; log in with the scope `openid`"))
}

fn unexpired(config: &Oidc) -> Option<Credential> {
    let credential = credential(&config.id_token.as_ref()?.value);
    (credential.expiration_timestamp? > Time::now() + EXPIRY_MARGIN).then_some(credential)
}

/// The server checks the token's signature. Only its expiry matters here.
fn credential(id_token: &str) -> Credential {
    let payload = id_token.split('.').nth(1).and_then(|payload| BASE64_URL_SAFE_NO_PAD.decode(payload).ok());
    let claims: Value = payload.and_then(|payload| serde_json::from_slice(&payload).ok()).unwrap_or_default();
    #[expect(clippy::cast_possible_truncation, reason = "a fraction of a second does not matter")]
    let expiration_timestamp = claims["exp"].as_f64().map(|seconds| Time::from_unix(seconds as i64));
    Credential { expiration_timestamp, ..Credential::from_token(id_token) }
}

struct Issuer<'a> {
    config: &'a Oidc,
    /// The issuer has its own runtime, because the program's may be shutting down.
    runtime: Runtime,
}

impl<'a> Issuer<'a> {
    fn new(config: &'a Oidc) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self { config, runtime: runtime.map_err(|error| unavailable(&error))? })
    }

    fn token_url(&self) -> Result<String> {
        let url = format!("{}/.well-known/openid-configuration", self.config.idp_issuer_url.0.trim_end_matches('/'));
        let (status, document) = self.send(&url, &User::default(), None)?;
        let token_url = document["token_endpoint"].as_str().map(str::to_owned);
        token_url.ok_or_else(|| unavailable(&format!("its discovery names no token endpoint ({status})")))
    }

    /// Like Go's oauth2, this sends the client's credentials in the header, and on a 4xx retries with them in the form.
    fn refresh(&self, token_url: &str, refresh_token: &str) -> Result<Value> {
        let (id, secret) = (url::encode(&self.config.client_id.0), url::encode(&self.config.client_secret.0));
        let form = format!("grant_type=refresh_token&refresh_token={}", url::encode(refresh_token));
        let secret_part = if secret.is_empty() { String::new() } else { format!("&client_secret={secret}") };
        let form_with_client = format!("{form}&client_id={id}{secret_part}");
        let client = User { username: Field(id), password: Field(secret), ..User::default() };
        let mut response = self.send(token_url, &client, Some(form))?;
        if response.0.is_client_error() {
            response = self.send(token_url, &User::default(), Some(form_with_client))?;
        }
        // The issuer's error message is dropped, because it may quote the token.
        match response {
            (status, body) if status.is_success() => Ok(body),
            (status, _) if matches!(status.as_u16(), 400 | 401 | 403) => {
                Err(login_error(&format!("the OIDC issuer refused the `refresh-token` ({status})")))
            }
            (status, _) => Err(unavailable(&format!("it answered {status}"))),
        }
    }

    /// Sends a GET, or a POST if there is a `form`.
    fn send(&self, url: &str, user: &User, form: Option<String>) -> Result<(StatusCode, Value)> {
        let invalid = || RequestError::NotSent("the OIDC issuer has no valid address; check `idp-issuer-url`".into());
        let url: Uri = url.parse().map_err(|_| invalid())?;
        let (scheme, authority) = url.scheme().zip(url.authority()).ok_or_else(invalid)?;
        let cluster = Cluster {
            server: Field(format!("{scheme}://{authority}")),
            certificate_authority: self.config.idp_certificate_authority.clone(),
            certificate_authority_data: self.config.idp_certificate_authority_data.clone(),
            ..Cluster::default()
        };
        let request = Request::builder().uri(url.path_and_query().map_or("/", |path| path.as_str()));
        let request = match form {
            Some(form) => {
                let request = request.method("POST").header("content-type", "application/x-www-form-urlencoded");
                request.body(form.into_bytes().into())
            }
            None => request.body(kube::client::Body::empty()),
        };
        let request = request.map_err(|_| invalid())?;
        let method = request.method().clone();
        let exchange = async {
            let endpoint = Endpoint::new(cluster, user.clone());
            let client = endpoint.and_then(|it| client::build(&it, &Credential::default(), REQUEST_TIMEOUT));
            let (head, body) = client.map_err(RequestError::NotSent)?.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
            let body = body.map_err(|_| RequestError::NotSent("its answer is cut off".into()))?.to_bytes();
            Ok((head.status, serde_json::from_slice(&body).unwrap_or_default()))
        };
        let began = std::time::Instant::now();
        let outcome = self.runtime.block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, exchange).await });
        let outcome = outcome.unwrap_or(Err(RequestError::Timeout(REQUEST_TIMEOUT)));
        let status = outcome.as_ref().ok().map(|(status, _): &(StatusCode, Value)| status.as_u16());
        tracing::info!(%method, path = %url.path(), status, time = ?began.elapsed(), "request to the OIDC issuer");
        outcome.map_err(|error| unavailable(&error))
    }
}

fn login_error(why: &str) -> RequestError {
    RequestError::Login(why.into())
}

/// Reports a failure at the issuer as `NotSent`, because no request has gone to the API server.
fn unavailable(cause: &impl std::fmt::Display) -> RequestError {
    RequestError::NotSent(format!("cannot get a token from the OIDC issuer: {cause}").into())
}
