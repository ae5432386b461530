//! Why a plugin cannot serve.

use std::io;

use crate::TlsError;

/// Why [`serve`](crate::serve) could not start, or stopped. The causes are in [`source`](std::error::Error::source).
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The CLI is older than protocol 6.
    #[error("this provider needs plugin protocol 6: use Terraform 1.0 or later")]
    UnsupportedProtocol,
    /// The CLI gave no certificate, on a system where any local user could then connect.
    #[error("on this system the provider only talks over mutual TLS: unset TF_DISABLE_PLUGIN_TLS")]
    TlsDisabled,
    /// The CLI gave no certificate, and no private socket could be made.
    #[error("cannot make a socket in TMPDIR: set that to /tmp, or unset TF_DISABLE_PLUGIN_TLS")]
    Socket(#[source] io::Error),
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
