//! What can go wrong with a request.

use std::{fmt, time::Duration};

use http::StatusCode;
use serde_json::Value as Json;

use crate::{Halt, answer::Flaw};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The precondition that keeps a protected secret from being deleted.
pub const PROTECTED: &str = "protected_resource";

/// The text in an error has been scrubbed of secrets.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(Box<Refusal>),
    #[error(
        "Could not reach {host}: {cause}. Check the network, that any proxy allows this host, and `api_url` if it is set."
    )]
    Unreachable { host: String, cause: String },
    /// Trying again would not help. The cause comes with its remedy.
    #[error("Could not connect to {host}: {cause}.")]
    Blocked { host: String, cause: String },
    /// The request was not sent, since the product has just failed like this at every try.
    #[error("The API was down a moment ago, so this was not tried. {0}")]
    Outage(Box<Error>),
    /// The request may have been carried out.
    #[error("No usable answer came from {host}: {cause}.")]
    Unanswered { host: String, cause: String },
    /// The request was most likely carried out.
    #[error(
        "The answer from {host} cannot be read: {flaw}. If this lasts, the API may have changed: upgrade the provider, or report it."
    )]
    Unreadable { host: String, flaw: Flaw },
    /// A request may have been carried out, and the look for its effect failed too.
    #[error("{request}\nIt could not be established whether the request took effect. {look}")]
    Unconfirmed {
        request: Box<Error>,
        look: Box<Error>,
    },
    /// A create was sent again and succeeded, and the look for an earlier copy failed.
    #[error(
        "The request made {made}, after an earlier try seemed to have no effect. Looking for a copy from that try failed, so import {made} and check for one. {look}"
    )]
    Unchecked { made: String, look: Box<Error> },
    #[error("Scaleway's list did not show it within {} s.", .0.as_secs())]
    NeverListed(Duration),
    /// A create was sent again, and its earlier tries turned out to have had an effect too.
    #[error(
        "The request was sent again after it seemed to have no effect, and now {count} copies exist. Delete all but one, and import that."
    )]
    Doubled { count: usize },
    #[error("The operation was halted: {0}.")]
    Halted(#[from] Halt),
}

/// What a refusal means to a caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Unauthenticated,
    Denied,
    /// A definition cannot be deleted yet. This is a 403 too, but not about permissions.
    RunsUnfinished,
    Quota,
    NotFound,
    RateLimited,
    Server,
    Other,
}

/// An answer other than 2xx.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub kind: Kind,
    pub message: String,
    pub details: Vec<Detail>,
    pub request_id: Option<String>,
    /// The permission sets that the request takes.
    pub needs: &'static str,
}

#[derive(Clone, Debug)]
pub struct Detail {
    /// The field of the request that was rejected.
    pub argument: Option<String>,
    pub text: String,
}

impl Refusal {
    /// Reads whatever the body offers: it may be empty, not JSON, or lack a `type`.
    pub(super) fn new(
        answer: &http::Response<Vec<u8>>,
        needs: &'static str,
        clean: impl Fn(&str) -> String,
    ) -> Self {
        let status = answer.status();
        let body: Json = serde_json::from_slice(answer.body()).unwrap_or_default();
        let message = body["message"].as_str().unwrap_or_default();
        let kind = match (status.as_u16(), body["type"].as_str()) {
            (_, Some("quotas_exceeded")) => Kind::Quota,
            (401, _) => Kind::Unauthenticated,
            (403, None) if message.contains("still running") => Kind::RunsUnfinished,
            (403, None) if message.contains("quota") => Kind::Quota,
            (403, None | Some("permissions_denied")) => Kind::Denied,
            // A proxy's or a wrong host's 404 must not make an object count as gone.
            (404, _) if !message.is_empty() => Kind::NotFound,
            (429, _) => Kind::RateLimited,
            (500.., _) => Kind::Server,
            _ => Kind::Other,
        };

        let describe = |object: &Json, skip: &[&str]| {
            let fields = object.as_object().into_iter().flatten();
            let fields = fields.filter(|(key, _)| !skip.contains(&key.as_str()));
            let parts = fields.filter_map(|(key, value)| match value {
                Json::String(text) if key == "help_message" => Some(text.trim().to_owned()),
                Json::String(text) => Some(format!("{key}: {text}")),
                Json::Number(n) => Some(format!("{key}: {n}")),
                _ => None,
            });
            Detail {
                argument: object["argument_name"].as_str().map(&clean),
                text: clean(&parts.collect::<Vec<_>>().join("; ")),
            }
        };
        let listed = body["details"].as_array().into_iter().flatten().take(20);
        let details = listed
            .map(|detail| describe(detail, &["argument_name"]))
            .chain([describe(&body, &["message", "type"])])
            .filter(|detail| detail.argument.is_some() || !detail.text.is_empty());

        let request_id = answer.headers().get("x-request-id");
        Self {
            status,
            kind,
            message: clean(message),
            details: details.collect(),
            request_id: request_id.and_then(|id| id.to_str().ok()).map(&clean),
            needs,
        }
    }

    fn mentions(&self, text: &str) -> bool {
        self.message.contains(text)
            || self.details.iter().any(|detail| {
                detail.text.contains(text)
                    || detail
                        .argument
                        .as_ref()
                        .is_some_and(|name| name.contains(text))
            })
    }

    fn remedy(&self) -> Option<String> {
        let remedy = match self.kind {
            Kind::Denied => {
                return Some(format!(
                    "The API key lacks a permission. This request needs {}: add what is missing \
                     to a policy of the key's owner.",
                    self.needs
                ));
            }
            Kind::Unauthenticated => {
                "The API key is unknown or has expired. Check `secret_key`, SCW_SECRET_KEY and \
                 the profile in use."
            }
            Kind::Quota => "Free some of the quota, or ask Scaleway to raise it.",
            Kind::RateLimited => "Try again with fewer applies at once, or a lower -parallelism.",
            Kind::Server => "The fault is on the server's side: try again later.",
            Kind::Other if self.mentions(PROTECTED) => {
                "Lift its protection in the console, and try again."
            }
            Kind::Other if self.status.is_redirection() => {
                "Redirects are not followed, to keep the key safe. Set `api_url` to the final \
                 address."
            }
            Kind::Other if self.status == StatusCode::NOT_FOUND => {
                "This does not look like Scaleway's API. Check `api_url` and `region`."
            }
            _ => return None,
        };
        Some(remedy.to_owned())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scaleway answered {}", self.status)?;
        if !self.message.is_empty() {
            write!(f, ": {}", self.message)?;
        }
        if let Some(id) = &self.request_id {
            write!(f, " (request id {id})")?;
        }
        f.write_str(".")?;
        for Detail { argument, text } in &self.details {
            match argument {
                Some(argument) => write!(f, "\n  - {argument}: {text}")?,
                None => write!(f, "\n  - {text}")?,
            }
        }
        self.remedy()
            .map_or(Ok(()), |remedy| write!(f, "\n{remedy}"))
    }
}

impl Error {
    /// This error, after the `look` for the request's effect has failed as well.
    pub(super) fn unconfirmed(self, look: Self) -> Self {
        Self::Unconfirmed {
            request: Box::new(self),
            look: Box::new(look),
        }
    }

    /// Whether a refusal has this text in its message or its details.
    pub fn mentions(&self, text: &str) -> bool {
        self.refusal().is_some_and(|refusal| refusal.mentions(text))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.refusal().is_some_and(|refusal| refusal.kind == kind)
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
