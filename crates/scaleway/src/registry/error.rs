//! Why an image's digest cannot be had. Nothing here quotes a registry's answer.

use std::time::Duration;

use http::StatusCode;

use crate::{ConnectError, GoDuration, Halt, NetworkError, Rejection};

/// Why an image's digest cannot be had, or the image cannot run at Scaleway.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The registry has no such repository, tag or digest.
    #[error("The registry has no such image")]
    Missing,
    /// Its index or manifest names something that the registry does not have.
    #[error("A part of the image is missing from the registry")]
    Incomplete,
    /// It was asked for anonymously, and refused.
    #[error("The image is private, or its repository does not exist")]
    Private,
    /// It was asked for with the Scaleway key, and refused.
    #[error("Scaleway's registry does not let this API key pull the image")]
    KeyRefused,
    /// It is only for these platforms. A Helm chart or a signature is for none.
    #[error("The image has nothing for linux/amd64")]
    OtherPlatforms(String),
    /// It answered 429 at every try.
    #[error("The registry's rate limit has been reached")]
    RateLimited,
    /// Any other answer but a success.
    #[error("The registry answered {0}")]
    Status(StatusCode),
    /// What it sent is not what was asked for, which this names.
    #[error("The registry's answer is not {0}")]
    Unreadable(&'static str),
    /// What it sent does not have the digest that it was asked for or sent with.
    #[error("The registry's answer does not match its SHA-256 digest")]
    WrongDigest,
    /// It redirects, or names a token service, at no `https` address or in a circle.
    #[error("The registry leads on to an address that cannot be used")]
    BadAddress,
    /// The image's host makes no URL.
    #[error("The registry's host or port is not valid")]
    BadHost,
    /// The lookup was given up after this long.
    #[error("The registry did not answer within {}", GoDuration(*.0))]
    TooSlow(Duration),
    /// No whole answer came.
    #[error("No usable answer came from {host}")]
    Network {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// What the last try met.
        source: NetworkError,
    },
    /// Trying again would not help.
    #[error("Could not connect to {host}")]
    Blocked {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// Who rejected whom.
        source: Box<Rejection>,
    },
    /// The proxy or the certificates cannot be used.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The clock halted.
    #[error("The lookup was halted")]
    Halted(#[from] Halt),
}

impl Error {
    /// Whether the same request may well succeed in a moment.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::RateLimited => true,
            Self::Status(status) => status.is_server_error(),
            Self::Network { source, .. } => !matches!(source, NetworkError::TooLarge(_)),
            _ => false,
        }
    }
}
