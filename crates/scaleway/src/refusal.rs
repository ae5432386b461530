//! An answer other than 2xx, and what it means.

use std::fmt;

use http::StatusCode;
use serde_json::Value as Json;

use crate::{
    request::Request,
    scrubber::{Scrubber, shorten},
};

/// The precondition that keeps a protected secret from being deleted. See
/// [`Error::mentions`](crate::Error::mentions).
pub const PROTECTED: &str = "protected_resource";

const MOST_DETAILS: usize = 20;

/// What a refusal means to a caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The key is unknown or has expired.
    Unauthenticated,
    /// The key lacks a permission. [`Refusal::needs`] names the sets that would do.
    Denied,
    /// A definition cannot be deleted yet. This is a 403 too, but not about permissions.
    RunsUnfinished,
    /// A quota is used up.
    Quota,
    /// The API itself says that an object does not exist. A 404 with no message is `Other`.
    NotFound,
    /// Too many requests. This one had no effect.
    RateLimited,
    /// A 5xx, after which the request may have been carried out all the same.
    Server,
    /// Anything else, such as an invalid argument, a failed precondition or a redirect.
    Other,
}

impl Kind {
    fn of(status: StatusCode, body: &Json) -> Self {
        let message = body["message"].as_str().unwrap_or_default();
        match (status.as_u16(), body["type"].as_str()) {
            (_, Some("quotas_exceeded")) => Self::Quota,
            (401, _) => Self::Unauthenticated,
            (403, None) if message.contains("still running") => Self::RunsUnfinished,
            (403, None) if message.contains("quota") => Self::Quota,
            (403, None | Some("permissions_denied")) => Self::Denied,
            // A proxy's or a wrong host's 404 must not make an object count as gone.
            (404, _) if !message.is_empty() => Self::NotFound,
            (429, _) => Self::RateLimited,
            (500.., _) => Self::Server,
            _ => Self::Other,
        }
    }
}

/// An answer other than 2xx.
///
/// Its text is fit to show. It has no control characters, and masks the secrets that this process
/// has sent, and the command, arguments and variables' values of the request.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The HTTP status. Prefer `kind`, since one status has several meanings.
    pub status: StatusCode,
    /// What it means, judged before anything was masked.
    pub kind: Kind,
    /// Scaleway's own words. Empty if the body has none.
    pub message: String,
    /// The first entries of the body's `details`, and then its other fields.
    pub details: Vec<Detail>,
    /// What Scaleway's support can find the request by.
    pub request_id: Option<String>,
    /// The permission sets that the request takes, as a phrase.
    pub needs: &'static str,
}

/// One of the reasons for a [`Refusal`].
#[derive(Clone, Debug)]
pub struct Detail {
    /// The field of the request that was rejected.
    pub argument: Option<String>,
    /// The help message, and the other fields as `name: value`.
    pub text: String,
}

impl Detail {
    /// Reads the fields of `object` other than `skipped`. `None` if they say nothing.
    fn read(
        object: &Json,
        skipped: &[&str],
        request: &Request,
        scrubber: &Scrubber,
    ) -> Option<Self> {
        let clean = |text: &str| scrubber.clean(text, &request.carried);
        let mut parts = Vec::new();
        for (key, value) in object.as_object()? {
            if skipped.contains(&key.as_str()) {
                continue;
            }
            match value {
                Json::String(text) if key == "help_message" => parts.push(clean(text)),
                Json::String(text) => parts.push(format!("{}: {}", clean(key), clean(text))),
                Json::Number(number) => parts.push(clean(&format!("{key}: {number}"))),
                _ => {}
            }
        }
        // Callers match on a field's name, so a value that resembles it must not get it masked.
        let argument = object["argument_name"].as_str().map(|name| {
            let end = name.find(['.', '[']).unwrap_or(name.len());
            let (field, rest) = name.split_at(end);
            if request.has_field(field) {
                format!("{field}{}", clean(rest))
            } else {
                clean(name)
            }
        });
        if argument.is_none() && parts.is_empty() {
            return None;
        }
        Some(Self {
            argument,
            text: shorten(&parts.join("; ")),
        })
    }

    fn mentions(&self, text: &str) -> bool {
        self.text.contains(text)
            || self
                .argument
                .as_ref()
                .is_some_and(|name| name.contains(text))
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.argument {
            Some(argument) => write!(f, "{argument}: {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

impl Refusal {
    /// Reads whatever the body offers: it may be empty, not JSON, or lack a `type`.
    pub(crate) fn new(
        answer: &http::Response<Vec<u8>>,
        request: &Request,
        scrubber: &Scrubber,
    ) -> Self {
        let clean = |text: &str| scrubber.clean(text, &request.carried);
        let body: Json = serde_json::from_slice(answer.body()).unwrap_or_default();
        let mut details = Vec::new();
        for entry in body["details"]
            .as_array()
            .into_iter()
            .flatten()
            .take(MOST_DETAILS)
        {
            details.extend(Detail::read(entry, &["argument_name"], request, scrubber));
        }
        details.extend(Detail::read(&body, &["message", "type"], request, scrubber));

        let request_id = answer.headers().get("x-request-id");
        Self {
            status: answer.status(),
            kind: Kind::of(answer.status(), &body),
            message: clean(body["message"].as_str().unwrap_or_default()),
            details,
            request_id: request_id.and_then(|id| id.to_str().ok()).map(clean),
            needs: request.needs,
        }
    }

    /// Whether its message or its details have this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.message.contains(text) || self.details.iter().any(|detail| detail.mentions(text))
    }
}

/// A sentence, and a line for each detail.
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
        for detail in &self.details {
            write!(f, "\n  - {detail}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}
