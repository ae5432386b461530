//! The plugin's life as a process: handshake, listening, signals and exit.

use std::{
    env,
    error::Error,
    io::{self, Write},
    net::Ipv4Addr,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures::{Stream, StreamExt, stream};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;

use crate::{Provider, grpc, logging, tls};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const CONCURRENT_HANDSHAKES: usize = 256;
const PARENT_POLL: Duration = Duration::from_millis(250);

pub fn is_launched_by_terraform() -> bool {
    env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE)
}

/// Serves the provider until Terraform shuts it down or dies.
pub async fn serve(provider: impl Provider) -> Result<(), Box<dyn Error>> {
    logging::install(provider.logged_crates());
    let orphaned = orphaned();
    ignore_interrupts()?;

    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_else(|_| "6".to_owned());
    if !offered.split(',').any(|version| version.trim() == "6") {
        return Err("this provider needs plugin protocol 6: use Terraform 1.0 or later".into());
    }
    let client = env::var("PLUGIN_CLIENT_CERT").unwrap_or_default();
    if client.is_empty() {
        return Err("this provider only talks over mutual TLS: unset TF_DISABLE_PLUGIN_TLS".into());
    }
    let (acceptor, certificate) = tls::acceptor(&client)
        .map_err(|cause| format!("cannot set up TLS from PLUGIN_CLIENT_CERT: {cause}"))?;

    // TCP serves every platform and, unlike a socket file, any length of TMPDIR.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let certificate = BASE64_STANDARD_NO_PAD.encode(certificate);
    writeln!(io::stdout(), "1|6|tcp|{address}|grpc|{certificate}")?;
    tracing::debug!(version = %env!("CARGO_PKG_VERSION"), "serving");

    let shutdown = CancellationToken::new();
    let server = grpc::router(provider, shutdown.clone())
        .serve_with_incoming_shutdown(connections(listener, acceptor), shutdown.cancelled());
    tokio::select! {
        served = server => served?,
        () = orphaned => {}
    }
    Ok(())
}

/// The connections that complete the handshake. The others are dropped.
fn connections(
    listener: TcpListener,
    acceptor: TlsAcceptor,
) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
    stream::poll_fn(move |cx| listener.poll_accept(cx).map(Some))
        .map(move |accepted| {
            let acceptor = acceptor.clone();
            async move {
                let (socket, _) = accepted?;
                socket.set_nodelay(true)?;
                timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)).await?
            }
        })
        .buffer_unordered(CONCURRENT_HANDSHAKES)
        .filter(|connection| std::future::ready(connection.is_ok()))
}

/// Ctrl-C reaches the whole process group. Terraform answers it by calling Stop, and this
/// process has to live on to return the state it reached. A handler stays once installed.
fn ignore_interrupts() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        drop(signal(SignalKind::interrupt())?);
        drop(signal(SignalKind::terminate())?);
    }
    #[cfg(windows)]
    {
        let mut interrupts = tokio::signal::windows::ctrl_c()?;
        tokio::spawn(async move { while interrupts.recv().await.is_some() {} });
    }
    Ok(())
}

/// Completes once the process that started this one is gone.
fn orphaned() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let parent_lives = {
        let parent = std::os::unix::process::parent_id();
        move || std::os::unix::process::parent_id() == parent
    };
    // Terraform reads and discards this pipe for as long as it lives.
    #[cfg(not(unix))]
    let parent_lives = || writeln!(io::stdout()).is_ok();

    async move {
        while parent_lives() {
            sleep(PARENT_POLL).await;
        }
    }
}
