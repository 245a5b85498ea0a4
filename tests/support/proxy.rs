//! A TCP proxy before one loopback port, whose path can be cut or black-holed.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::RUNTIME;

#[derive(Clone, Copy, PartialEq)]
enum Path {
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
    path: watch::Sender<Path>,
    forwarded: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Stands in for the server: its [`Self::url`] is a kubeconfig's `server`.
    pub fn to(port: u16) -> Self {
        Self::start(port, "https", Protocol::Plain)
    }

    /// For a `proxy-url`. It leads to `port`, whichever host is asked for.
    pub fn http(port: u16) -> Self {
        Self::start(port, "http", Protocol::Http)
    }

    /// Like [`Self::http`].
    pub fn socks(port: u16) -> Self {
        Self::start(port, "socks5", Protocol::Socks)
    }

    fn start(port: u16, scheme: &str, protocol: Protocol) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("{scheme}://{}", listener.local_addr().expect("its address"));
        let (path, forwarded) = (watch::Sender::new(Path::Open), Arc::new(AtomicUsize::new(0)));
        let (state, count) = (path.subscribe(), Arc::clone(&forwarded));
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                connections.spawn(carry(client, port, protocol, state.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { url, path, forwarded, task }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn connections(&self) -> usize {
        self.forwarded.load(Ordering::Relaxed)
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.path.send_replace(Path::Cut);
    }

    /// Connections stay open and carry nothing. They never recover, as after a change of network.
    pub fn black_hole(&self) {
        self.path.send_replace(Path::BlackHole);
    }

    pub fn heal(&self) {
        self.path.send_replace(Path::Open);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(
    mut client: TcpStream,
    port: u16,
    protocol: Protocol,
    mut path: watch::Receiver<Path>,
) -> io::Result<()> {
    let forward = async {
        greet(&mut client, protocol).await?;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    let is_swallowed = tokio::select! {
        biased;
        broken = path.wait_for(|path| *path != Path::Open) => broken.is_ok_and(|path| *path == Path::BlackHole),
        result = forward => return result,
    };
    if is_swallowed {
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

async fn greet(client: &mut TcpStream, protocol: Protocol) -> io::Result<()> {
    match protocol {
        Protocol::Plain => Ok(()),
        Protocol::Http => {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(client.read_u8().await?);
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
        }
        Protocol::Socks => {
            // The client waits for each answer, so one read takes one whole message.
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                if client.read(&mut [0; 512]).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                client.write_all(answer).await?;
            }
            Ok(())
        }
    }
}
