//! What can go wrong below HTTP.

use std::{error::Error, io, iter, time::Duration};

use crate::{CertificateFile, GoDuration, Halt};

/// Why no client could be made.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConnectError {
    /// A variable names a proxy that cannot be used. Its value may hold a password, so it is not kept.
    #[error("{variable} is not a proxy's URL")]
    InvalidProxy {
        /// Its name, in the letter case in which it is set.
        variable: &'static str,
    },
    /// The HTTP client could not be built, most likely for want of any trusted certificate.
    #[error("Cannot set up HTTPS")]
    Https(#[source] NetworkError),
}

/// Why a key may not be sent to a URL. It never quotes the URL.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    /// It does not parse.
    #[error("it is no URL")]
    Malformed(#[source] url::ParseError),
    /// The key would cross a network in clear.
    #[error("it is neither https nor on loopback")]
    NotHttps,
    /// It has more than a host and a path.
    #[error("it has a user, a query or a fragment")]
    ExtraParts,
}

/// Why an exchange gave no answer. The variant decides whether the request is sent again.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// Nothing reached the server.
    #[error("the request was not sent")]
    NotSent(#[source] NetworkError),
    /// Nothing reached the server, and nothing will until a setting changes.
    #[error("the connection was rejected")]
    Blocked(#[source] Rejection),
    /// The request may have reached it.
    #[error("no answer came")]
    NoAnswer(#[source] NetworkError),
}

impl TransportError {
    /// The part that a library or a peer has worded, which must be scrubbed before it is shown.
    pub(crate) fn foreign_text(&mut self) -> Option<&mut String> {
        match self {
            Self::NotSent(NetworkError::Failed { reason })
            | Self::NoAnswer(NetworkError::Failed { reason })
            | Self::Blocked(
                Rejection::UnknownAuthority { reason, .. }
                | Rejection::NotIssued { reason }
                | Rejection::InvalidCertificate { reason },
            ) => Some(reason),
            _ => None,
        }
    }
}

/// What kept a request or its answer from getting through.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NetworkError {
    /// The connection could not be made, or broke.
    #[error("{reason}")]
    Failed {
        /// The innermost cause, as text so that it can be scrubbed. The outer ones only add the URL.
        reason: String,
    },
    /// Nothing came for this long.
    #[error("timed out after {}", GoDuration(*.0))]
    TimedOut(Duration),
    /// The answer has more bytes than this.
    #[error("it is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    /// The clock halted while the request was in flight.
    #[error(transparent)]
    Halted(Halt),
}

impl NetworkError {
    pub(crate) fn from_root_of(error: &(dyn Error + 'static)) -> Self {
        let root = causes(error).last().unwrap_or(error);
        Self::Failed {
            reason: root.to_string(),
        }
    }
}

/// Why a connection was rejected, by this side or by a proxy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    /// Neither the system nor `SSL_CERT_FILE` has the authority behind the server's certificate.
    #[error("its certificate is not from a trusted authority ({reason})")]
    UnknownAuthority {
        /// The TLS library's words.
        reason: String,
        /// What became of `SSL_CERT_FILE`.
        file: CertificateFile,
    },
    /// Mostly a server that presents a self-signed authority's certificate as its own.
    #[error("its certificate is refused ({reason})")]
    NotIssued {
        /// The TLS library's words.
        reason: String,
    },
    /// The certificate is for another name, has expired, or the like.
    #[error("its certificate is refused: {reason}")]
    InvalidCertificate {
        /// The TLS library's words.
        reason: String,
    },
    /// The proxy wants another user or password.
    #[error("the proxy did not let it in")]
    ProxyCredentials,
}

/// The error and its causes. An `io::Error` leaves what it wraps out of its `source`.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
            None => error.source(),
        }
    })
}
