//! A TCP proxy to one loopback port, whose connections can be cut or black-holed.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{Authority, RUNTIME};

/// A user and a password.
type Login = (&'static str, &'static str);

#[derive(Clone, Copy, PartialEq)]
enum NetworkState {
    Open,
    Cut,
    BlackHole,
}

#[derive(Clone, Copy)]
enum Protocol {
    Plain,
    Http,
    Socks,
}

pub struct Proxy {
    url: String,
    network: watch::Sender<NetworkState>,
    forwarded: Arc<AtomicUsize>,
    login: Arc<OnceLock<Login>>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Stands in for the server: its [`Self::url`] is a kubeconfig's `server`.
    pub fn to(port: u16) -> Self {
        Self::start(port, "https", Protocol::Plain, None)
    }

    /// Starts an HTTP proxy for a `proxy-url`. It connects to `port`, whichever host is asked for.
    pub fn http(port: u16) -> Self {
        Self::start(port, "http", Protocol::Http, None)
    }

    /// Like [`Self::http`].
    pub fn socks(port: u16) -> Self {
        Self::start(port, "socks5", Protocol::Socks, None)
    }

    /// Like [`Self::http`], but the connection to the proxy itself is TLS.
    pub fn https(port: u16, authority: &Authority) -> Self {
        Self::start(port, "https", Protocol::Http, Some(authority.acceptor()))
    }

    /// Rejects every client that does not send these credentials.
    pub fn require_password(&self, user: &'static str, password: &'static str) {
        self.login.set((user, password)).expect("only one password");
    }

    fn start(port: u16, scheme: &str, protocol: Protocol, tls: Option<TlsAcceptor>) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("{scheme}://{}", listener.local_addr().expect("its address"));
        let (network, forwarded) = (watch::Sender::new(NetworkState::Open), Arc::new(AtomicUsize::new(0)));
        let login = Arc::new(OnceLock::new());
        let (state, count, required) = (network.subscribe(), Arc::clone(&forwarded), Arc::clone(&login));
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                let (tls, login, network) = (tls.clone(), required.get().copied(), state.clone());
                connections.spawn(async move {
                    client.set_nodelay(true)?;
                    match tls {
                        Some(tls) => relay(tls.accept(client).await?, port, protocol, login, network).await,
                        None => relay(client, port, protocol, login, network).await,
                    }
                });
                while connections.try_join_next().is_some() {}
            }
        });
        Self { url, network, forwarded, login, task }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn connections(&self) -> usize {
        self.forwarded.load(Ordering::Relaxed)
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.network.send_replace(NetworkState::Cut);
    }

    /// Connections stay open and carry nothing. They never recover, as after a change of network.
    pub fn black_hole(&self) {
        self.network.send_replace(NetworkState::BlackHole);
    }

    pub fn heal(&self) {
        self.network.send_replace(NetworkState::Open);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    port: u16,
    protocol: Protocol,
    login: Option<Login>,
    mut network: watch::Receiver<NetworkState>,
) -> io::Result<()> {
    let forward = async {
        handshake(&mut client, protocol, login).await?;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    let is_black_holed = tokio::select! {
        biased;
        broken = network.wait_for(|network| *network != NetworkState::Open) => broken.is_ok_and(|network| *network == NetworkState::BlackHole),
        result = forward => return result,
    };
    if is_black_holed {
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

async fn handshake(
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
    protocol: Protocol,
    login: Option<Login>,
) -> io::Result<()> {
    match protocol {
        Protocol::Plain => Ok(()),
        Protocol::Http => {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(client.read_u8().await?);
            }
            let wanted =
                login.map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
            if wanted.is_some_and(|wanted| !String::from_utf8_lossy(&head).contains(&wanted)) {
                client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?;
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
        }
        Protocol::Socks => {
            // Each step is how the client's message must end, and the answer to it.
            let mut steps: Vec<(&str, &[u8])> = match login {
                Some((_, password)) => vec![("", &[5, 2]), (password, &[1, 0])],
                None => vec![("", &[5, 0])],
            };
            steps.push(("", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            // The client waits for each answer, so one read takes one whole message.
            for (ending, answer) in steps {
                let mut message = [0; 512];
                let length = client.read(&mut message).await?;
                if length == 0 || !message[..length].ends_with(ending.as_bytes()) {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
                client.write_all(answer).await?;
            }
            Ok(())
        }
    }
}
