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

use crate::{Provider, TlsError, grpc, logging, tls::Identity};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const CONCURRENT_HANDSHAKES: usize = 256;
const PARENT_POLL: Duration = Duration::from_millis(250);

/// Why [`serve`] could not start, or stopped. The causes are in [`source`](Error::source).
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The CLI is older than protocol 6.
    #[error("this provider needs plugin protocol 6: use Terraform 1.0 or later")]
    UnsupportedProtocol,
    /// The CLI gave no certificate. Secrets would cross the socket in clear, to any local user.
    #[error("this provider only talks over mutual TLS: unset TF_DISABLE_PLUGIN_TLS")]
    TlsDisabled,
    /// The CLI's certificate, or this process's own, cannot be used.
    #[error("cannot set up TLS")]
    Tls(#[source] TlsError),
    /// Without a handler, Ctrl-C would end the process before it has returned its state.
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
    /// No port could be opened on the loopback interface.
    #[error("cannot listen on loopback")]
    Listen(#[source] io::Error),
    /// The line that tells the CLI where to connect could not be written.
    #[error("cannot write the handshake")]
    Handshake(#[source] io::Error),
    /// The server failed after the handshake.
    #[error("the gRPC server failed")]
    Transport(#[source] tonic::transport::Error),
}

/// Whether the environment has the cookie that Terraform and OpenTofu give their plugins.
pub fn is_launched_by_terraform() -> bool {
    env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE)
}

/// Serves the provider until Terraform shuts it down or dies.
///
/// This takes over the process: stdout carries the handshake, stderr the log, panics print no
/// message, and SIGINT and SIGTERM are ignored.
///
/// # Errors
/// If it cannot start, or its transport fails. Print the error on one line of stdout, which
/// Terraform shows in place of the handshake.
pub async fn serve(provider: impl Provider) -> Result<(), ServeError> {
    logging::install(provider.logged_crates());
    let orphaned = orphaned();
    ignore_interrupts().map_err(ServeError::Signals)?;

    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_else(|_| "6".to_owned());
    if !offered.split(',').any(|version| version.trim() == "6") {
        return Err(ServeError::UnsupportedProtocol);
    }
    let client = env::var("PLUGIN_CLIENT_CERT").unwrap_or_default();
    if client.is_empty() {
        return Err(ServeError::TlsDisabled);
    }
    let identity = Identity::for_client(&client).map_err(ServeError::Tls)?;

    // TCP serves every platform and, unlike a socket file, any length of TMPDIR.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .map_err(ServeError::Listen)?;
    let address = listener.local_addr().map_err(ServeError::Listen)?;
    let certificate = BASE64_STANDARD_NO_PAD.encode(identity.certificate);
    writeln!(io::stdout(), "1|6|tcp|{address}|grpc|{certificate}")
        .map_err(ServeError::Handshake)?;
    tracing::debug!(version = %env!("CARGO_PKG_VERSION"), "serving");

    let shutdown = CancellationToken::new();
    let server = grpc::router(provider, shutdown.clone()).serve_with_incoming_shutdown(
        connections(listener, identity.acceptor),
        shutdown.cancelled(),
    );
    tokio::select! {
        served = server => served.map_err(ServeError::Transport)?,
        () = orphaned => tracing::info!("exiting, since Terraform is gone"),
    }
    Ok(())
}

/// The connections that complete the handshake. The others are logged and dropped.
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
        .filter_map(|connection: io::Result<_>| async {
            match connection {
                Ok(stream) => Some(Ok(stream)),
                Err(error) => {
                    tracing::warn!(error = &error as &dyn Error, "dropping a connection");
                    None
                }
            }
        })
}

/// Ctrl-C, and Ctrl-Break on Windows, reach the whole process group. Terraform answers by calling Stop, and this
/// process has to live on to return the state it reached. On Unix a handler stays once installed.
fn ignore_interrupts() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        drop(signal(SignalKind::interrupt())?);
        drop(signal(SignalKind::terminate())?);
    }
    #[cfg(windows)]
    {
        // Here a handler counts only for as long as something listens.
        let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
        let mut ctrl_break = tokio::signal::windows::ctrl_break()?;
        tokio::spawn(async move { while ctrl_c.recv().await.is_some() {} });
        tokio::spawn(async move { while ctrl_break.recv().await.is_some() {} });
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
