//! The channel to the CLI, which no other user of the machine can reach.

use std::{
    error::Error,
    io::{self, Write},
    net::Ipv4Addr,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures::{Stream, StreamExt, stream};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::Router;

use crate::{ServeError, tls::Identity};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const CONCURRENT_HANDSHAKES: usize = 256;

/// Serves the holder of the certificate `client` alone. TCP suits every platform and any length of TMPDIR.
pub async fn serve_over_tls(
    router: Router,
    client: &str,
    shutdown: CancellationToken,
) -> Result<(), ServeError> {
    let identity = Identity::for_client(client).map_err(ServeError::Tls)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .map_err(ServeError::Listen)?;
    let address = listener.local_addr().map_err(ServeError::Listen)?;
    announce("tcp", &address.to_string(), &identity.certificate)?;
    let connections = tls_connections(listener, identity.acceptor);
    router
        .serve_with_incoming_shutdown(connections, shutdown.cancelled())
        .await
        .map_err(ServeError::Transport)
}

/// Serves a CLI that has `TF_DISABLE_PLUGIN_TLS` set, on a socket in a folder that only this user may enter.
#[cfg(unix)]
pub async fn serve_without_tls(
    router: Router,
    shutdown: CancellationToken,
) -> Result<(), ServeError> {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt};

    let folder = tempfile::Builder::new()
        .prefix("plugin")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(ServeError::Socket)?;
    let path = folder.path().join("socket");
    // The handshake is one line of fields, with no way to escape.
    let address = path
        .to_str()
        .filter(|address| !address.contains(['|', '\n']))
        .ok_or_else(|| ServeError::Socket(io::ErrorKind::InvalidFilename.into()))?;
    let listener = tokio::net::UnixListener::bind(address).map_err(ServeError::Socket)?;
    announce("unix", address, &[])?;
    let connections = stream::poll_fn(move |cx| listener.poll_accept(cx).map(Some))
        .map(|accepted| accepted.map(|(socket, _)| socket));
    router
        .serve_with_incoming_shutdown(connections, shutdown.cancelled())
        .await
        .map_err(ServeError::Transport)
}

#[cfg(not(unix))]
pub async fn serve_without_tls(_: Router, _: CancellationToken) -> Result<(), ServeError> {
    Err(ServeError::TlsDisabled)
}

/// Tells the CLI where to connect.
fn announce(network: &str, address: &str, certificate: &[u8]) -> Result<(), ServeError> {
    let certificate = BASE64_STANDARD_NO_PAD.encode(certificate);
    writeln!(io::stdout(), "1|6|{network}|{address}|grpc|{certificate}")
        .map_err(ServeError::Handshake)?;
    tracing::debug!(version = %env!("CARGO_PKG_VERSION"), "serving");
    Ok(())
}

/// The connections that complete the handshake. The others are logged and dropped.
fn tls_connections(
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
