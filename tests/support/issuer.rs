//! An OIDC issuer on loopback. Each refresh token works once, and using one twice ends the login.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use super::{Authority, RUNTIME, lock};

pub struct Issuer {
    state: Arc<Mutex<IssuerState>>,
    task: JoinHandle<()>,
}

pub struct IssuerState {
    pub url: String,
    /// The lifetime of the ID tokens that a refresh returns, in seconds.
    pub lifetime: i64,
    /// The delay between rotating the refresh token and responding.
    pub delay: Duration,
    /// The client must name itself in the form, and not in the header.
    pub wants_client_in_form: bool,
    pub refreshes: usize,
    is_revoked: bool,
    key: EcdsaKeyPair,
}

impl Issuer {
    pub const CLIENT: &str = "kubernetes";
    pub const SECRET: &str = "s3cret-of-the-client";

    pub fn new(authority: &Authority) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let key = EcdsaKeyPair::generate_pkcs8(algorithm, &random).expect("a key");
        let state = Arc::new(Mutex::new(IssuerState {
            url: format!("https://{}/realm", listener.local_addr().expect("its address")),
            lifetime: 3600,
            delay: Duration::ZERO,
            wants_client_in_form: false,
            refreshes: 0,
            is_revoked: false,
            key: EcdsaKeyPair::from_pkcs8(algorithm, key.as_ref(), &random).expect("a key"),
        }));
        let (acceptor, shared) = (authority.acceptor(), Arc::clone(&state));
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, state) = (acceptor.accept(stream), Arc::clone(&shared));
                connections.spawn(async move {
                    let service = hyper::service::service_fn(move |request| serve(request, Arc::clone(&state)));
                    let stream = TokioIo::new(handshake.await.ok()?);
                    http1::Builder::new().serve_connection(stream, service).await.ok()
                });
            }
        });
        Self { state, task }
    }

    pub fn state(&self) -> MutexGuard<'_, IssuerState> {
        lock(&self.state)
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl IssuerState {
    /// Returns the refresh token that is valid now.
    pub fn refresh_token(&self) -> String {
        format!("s3cret-refresh/{}+", self.refreshes)
    }

    /// Returns a token for the administrator `alice@example.com`.
    pub fn id_token(&self, lifetime: i64) -> String {
        let claims = json!({
            "iss": self.url,
            "aud": Issuer::CLIENT,
            "sub": "alice",
            "email": "alice@example.com",
            "groups": ["system:masters"],
            "exp": chrono::Utc::now().timestamp() + lifetime,
        });
        let signed =
            [json!({"alg": "ES256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).expect("a signature");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    fn answer(&mut self, path: &str, authorization: &[u8], form: &HashMap<String, String>) -> (u16, Value) {
        let field = |name: &str| form.get(name).map_or("", String::as_str);
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", Issuer::CLIENT, Issuer::SECRET)));
        let is_client = if self.wants_client_in_form {
            [field("client_id"), field("client_secret")] == [Issuer::CLIENT, Issuer::SECRET]
        } else {
            authorization == basic.as_bytes()
        };
        let url = &self.url;
        match path {
            "/realm/.well-known/openid-configuration" => (
                200,
                json!({"issuer": url, "token_endpoint": format!("{url}/token"), "jwks_uri": format!("{url}/keys")}),
            ),
            "/realm/keys" => {
                let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
                let [x, y] = [x, y].map(|coordinate| BASE64_URL_SAFE_NO_PAD.encode(coordinate));
                (200, json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "x": x, "y": y}]}))
            }
            "/realm/token" if !is_client => (401, json!({"error": "invalid_client"})),
            "/realm/token" if self.is_revoked || field("refresh_token") != self.refresh_token() => {
                self.is_revoked = true;
                (400, json!({"error": "invalid_grant", "error_description": field("refresh_token")}))
            }
            "/realm/token" => {
                self.refreshes += 1;
                let (id, refresh) = (self.id_token(self.lifetime), self.refresh_token());
                (
                    200,
                    json!({"access_token": "unused", "token_type": "Bearer", "id_token": id, "refresh_token": refresh}),
                )
            }
            _ => (404, Value::Null),
        }
    }
}

async fn serve(request: Request<Incoming>, state: Arc<Mutex<IssuerState>>) -> anyhow::Result<Response<String>> {
    let (head, body) = request.into_parts();
    let form = form_urlencoded::parse(&body.collect().await?.to_bytes()).into_owned().collect();
    let authorization = head.headers.get("authorization").map_or(&[][..], http::HeaderValue::as_bytes);
    let (code, body) = lock(&state).answer(head.uri.path(), authorization, &form);
    if body["id_token"].is_string() {
        let delay = lock(&state).delay;
        tokio::time::sleep(delay).await;
    }
    Ok(Response::builder().status(code).header("content-type", "application/json").body(body.to_string())?)
}
