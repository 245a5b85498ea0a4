//! The `oidc` auth-provider. kube's own keeps a refreshed token to itself, which logs kubectl out.
//!
//! The kubeconfig is the only store of the tokens. It is read again before a refresh, since kubectl may have done one.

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

use super::Credential;
use crate::model::Time;
use crate::source::live::client;
use crate::source::live::kubeconfig::Files;
use crate::source::live::kubeconfig::schema::{Cluster, Field, Oidc, User};
use crate::source::live::kubeconfig::tokens::{TokenStore, Tokens};
use crate::source::live::settings::Endpoint;
use crate::source::live::transfer::escaped;
use crate::source::live::trouble::Trouble;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// As in client-go, a token counts as expired this long before its end.
const EXPIRY_MARGIN: TimeDelta = TimeDelta::seconds(10);

/// Read-locked from spending a refresh token until its successor is stored.
static SPENDING: RwLock<()> = RwLock::new(());

/// Blocks until no refresh is halfway done. A process that ended then would take the only valid token with it.
pub fn finish_refreshes() {
    drop(SPENDING.write());
}

/// Set once the program answers Ctrl-C and SIGTERM itself, and so exits through [`finish_refreshes`].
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
                    let _no_refresh_runs = SPENDING.write();
                    std::process::exit(128 + kind.as_raw_value());
                }
            });
        }
    });
}

/// The user's ID token, refreshed if it has expired.
pub async fn id_token(files: &Arc<Files>, user: &str, config: &Arc<Oidc>) -> Result<Credential, Trouble> {
    if let Some(credential) = unexpired(config) {
        return Ok(credential);
    }
    let (files, user, config) = (Arc::clone(files), user.to_owned(), Arc::clone(config));
    delay_signals();
    let (sender, receiver) = oneshot::channel();
    // On a thread of its own, so that a refresh is stored even if the request that needed it is given up.
    tokio::task::spawn_blocking(move || {
        let outcome = refresh(&files, &user, &config, || !sender.is_closed());
        sender.send(outcome).ok();
    });
    let outcome = tokio::time::timeout(TIMEOUT, receiver).await.ok().and_then(Result::ok);
    outcome.unwrap_or_else(|| Err(unavailable(&Trouble::Silent(TIMEOUT))))
}

fn refresh(files: &Files, user: &str, known: &Oidc, is_awaited: impl Fn() -> bool) -> Result<Credential, Trouble> {
    let store = TokenStore::lock(files);
    let merged = files.merged().map_err(|error| Trouble::Unsent(format!("{error:#}").into()))?;
    // The name may stand for another login by now, whose token this server must not get.
    let config = merged.user(user).and_then(|user| user.auth_provider?.config);
    let config =
        config.filter(|config| config.idp_issuer_url == known.idp_issuer_url && config.client_id == known.client_id);
    let config = config.ok_or_else(|| login("its OIDC login is no longer in the kubeconfig"))?;
    if let Some(credential) = unexpired(&config) {
        return Ok(credential);
    }
    let spent = config.refresh_token.as_ref().map(|token| token.value.as_str()).filter(|token| !token.is_empty());
    let spent = spent.ok_or_else(|| login("the OIDC `id-token` has expired, and there is no `refresh-token`"))?;
    let unstorable = |error| login(&format!("a refreshed OIDC token cannot be stored: {error:#}"));
    store.check(spent).map_err(unstorable)?;

    let check_awaited = || if is_awaited() { Ok(()) } else { Err(unavailable(&"nobody waits for it any more")) };
    check_awaited()?;
    let issuer = Issuer::new(&config)?;
    let token_url = issuer.token_url()?;
    let _spending = SPENDING.read();
    // The program may have begun to exit while the issuer was being discovered.
    check_awaited()?;
    let answer = issuer.refresh(&token_url, spent)?;
    let given = |name: &str| answer[name].as_str().filter(|token| !token.is_empty());
    // Even an answer without an ID token has spent the refresh token.
    let tokens = Tokens { id: given("id_token").unwrap_or_default(), refresh: given("refresh_token").unwrap_or(spent) };
    store.replace(spent, &tokens).map_err(unstorable)?;
    given("id_token")
        .map(credential)
        .ok_or_else(|| login("the OIDC issuer gave no ID token; log in with the scope `openid`"))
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
    Credential { expiration_timestamp, ..Credential::of_token(id_token) }
}

struct Issuer<'a> {
    config: &'a Oidc,
    /// Its own, because the program's may be shutting down.
    runtime: Runtime,
}

impl<'a> Issuer<'a> {
    fn new(config: &'a Oidc) -> Result<Self, Trouble> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self { config, runtime: runtime.map_err(|error| unavailable(&error))? })
    }

    fn token_url(&self) -> Result<String, Trouble> {
        let url = format!("{}/.well-known/openid-configuration", self.config.idp_issuer_url.0.trim_end_matches('/'));
        let (status, document) = self.send(&url, &User::default(), None)?;
        let token_url = document["token_endpoint"].as_str().map(str::to_owned);
        token_url.ok_or_else(|| unavailable(&format!("its discovery names no token endpoint ({status})")))
    }

    /// Like Go's oauth2, it names the client in the header first, and then in the form, as some issuers require.
    fn refresh(&self, token_url: &str, refresh_token: &str) -> Result<Value, Trouble> {
        let (id, secret) = (escaped(&self.config.client_id.0), escaped(&self.config.client_secret.0));
        let form = format!("grant_type=refresh_token&refresh_token={}", escaped(refresh_token));
        let secret_part = if secret.is_empty() { String::new() } else { format!("&client_secret={secret}") };
        let form_with_client = format!("{form}&client_id={id}{secret_part}");
        let client = User { username: Field(id), password: Field(secret), ..User::default() };
        let mut answer = self.send(token_url, &client, Some(form))?;
        if answer.0.is_client_error() {
            answer = self.send(token_url, &User::default(), Some(form_with_client))?;
        }
        // The issuer's own words may quote the token.
        match answer {
            (status, body) if status.is_success() => Ok(body),
            (status, _) if matches!(status.as_u16(), 400 | 401 | 403) => {
                Err(login(&format!("the OIDC issuer refused the `refresh-token` ({status})")))
            }
            (status, _) => Err(unavailable(&format!("it answered {status}"))),
        }
    }

    /// A GET, or a POST of `form`.
    fn send(&self, url: &str, user: &User, form: Option<String>) -> Result<(StatusCode, Value), Trouble> {
        let invalid = || Trouble::Unsent("the OIDC issuer has no valid address; check `idp-issuer-url`".into());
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
        let exchange = async {
            let endpoint = Endpoint::new(cluster, user.clone()).map_err(Trouble::Unsent)?;
            let client = client::build(&endpoint, &Credential::default(), REQUEST_TIMEOUT).map_err(Trouble::Unsent)?;
            let (head, body) = client.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
            let body = body.map_err(|_| Trouble::Broken("its answer is cut off".into()))?.to_bytes();
            Ok((head.status, serde_json::from_slice(&body).unwrap_or_default()))
        };
        let outcome = self.runtime.block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, exchange).await });
        outcome.unwrap_or(Err(Trouble::Silent(REQUEST_TIMEOUT))).map_err(|trouble| unavailable(&trouble))
    }
}

fn login(why: &str) -> Trouble {
    Trouble::Login(why.into())
}

/// Whatever happened at the issuer, no request has gone to the API server.
fn unavailable(cause: &impl std::fmt::Display) -> Trouble {
    Trouble::Unsent(format!("cannot get a token from the OIDC issuer: {cause}").into())
}
