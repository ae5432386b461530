//! What can go wrong with a request.

use std::time::Duration;

use crate::{Flaw, Halt, Kind, NetworkError, Refusal, Rejection, UrlError};

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Its text, and that of its sources, has been scrubbed of secrets.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server answered, and not with 2xx.
    #[error(transparent)]
    Refused(Box<Refusal>),
    /// The request was not sent, since no connection could be made.
    #[error("Could not reach {host}")]
    Unreachable {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// What the last try met.
        source: NetworkError,
    },
    /// The request was not sent, and trying again would not help.
    #[error("Could not connect to {host}")]
    Blocked {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// Who rejected whom.
        source: Box<Rejection>,
    },
    /// The request was not sent, since the product has just failed like this at every try.
    #[error("The API was down a moment ago, so this was not tried")]
    Outage(#[source] Box<Error>),
    /// The request may have been carried out.
    #[error("No usable answer came from {host}")]
    Unanswered {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// What ended the wait.
        source: NetworkError,
    },
    /// The request was most likely carried out.
    #[error("The answer from {host} cannot be read")]
    Unreadable {
        /// The origin, and the proxy on the way to it if there is one.
        host: String,
        /// The field at fault, never its value.
        source: Flaw,
    },
    /// Cockpit named a host for the logs to which no token may be sent.
    #[error("Could not reach the log host that Cockpit named")]
    UntrustedLogHost(#[source] UrlError),
    /// A request may have been carried out, and the look for its effect failed too. An error has
    /// one source, so the request's own chain is part of this one's text.
    #[error(
        "It could not be established whether a request took effect ({})",
        chain(request)
    )]
    Unconfirmed {
        /// How the request failed.
        request: Box<Error>,
        /// How the look failed.
        #[source]
        look: Box<Error>,
    },
    /// A create was sent again and succeeded, and the look for an earlier copy failed.
    #[error(
        "The request made {made}, after an earlier try seemed to have no effect. Looking for a copy from that try failed"
    )]
    Unchecked {
        /// The [identifier](crate::Identified) of the object that surely exists.
        made: String,
        /// How the look failed.
        #[source]
        look: Box<Error>,
    },
    /// Something that surely exists was still in no list after this long.
    #[error("Scaleway's list did not show it within {} s", .0.as_secs())]
    NeverListed(Duration),
    /// A create was sent again, and its earlier tries turned out to have had an effect too.
    #[error(
        "The request was sent again after it seemed to have no effect, and now {count} copies exist"
    )]
    Doubled {
        /// How many there are in all.
        count: usize,
    },
    /// The clock halted before a request was sent, or between tries that had no effect or are safe
    /// to repeat.
    #[error("The operation was halted")]
    Halted(#[from] Halt),
}

/// An error and all its sources, joined by colons.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        text = format!("{text}: {cause}");
        next = cause.source();
    }
    text
}

impl Error {
    /// This error, after the `look` for the request's effect has failed as well.
    pub fn unconfirmed(self, look: Self) -> Self {
        Self::Unconfirmed {
            request: Box::new(self),
            look: Box::new(look),
        }
    }

    /// Whether a refusal has this text in its message or its details.
    pub fn mentions(&self, text: &str) -> bool {
        self.refusal().is_some_and(|refusal| refusal.mentions(text))
    }

    /// The server's answer, if this error is one. That of a nested error does not count.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// Whether this is a refusal of that kind.
    pub fn is(&self, kind: Kind) -> bool {
        self.refusal().is_some_and(|refusal| refusal.kind == kind)
    }

    /// Whether a request about a job says that the job is gone. Scaleway may answer for one with a denial.
    pub fn says_job_is_gone(&self) -> bool {
        self.is(Kind::NotFound) || self.is(Kind::Denied)
    }

    /// Whether the server says that it has no such endpoint, with a 501.
    pub fn is_not_implemented(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.status == 501)
    }

    /// Whether the request may have been carried out all the same.
    pub fn is_uncertain(&self) -> bool {
        self.is(Kind::Server)
            || matches!(
                self,
                Self::Unanswered { .. } | Self::Unreadable { .. } | Self::Unconfirmed { .. }
            )
    }

    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        self.is_uncertain()
            || self.is(Kind::RateLimited)
            || matches!(self, Self::Unreachable { .. })
    }
}

/// Turns "not found" into `None`.
pub trait Optional<T> {
    /// `None` for a refusal of [`Kind::NotFound`].
    ///
    /// # Errors
    /// Any other.
    fn optional(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is(Kind::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}
