//! Decoding an answer. A fault is told by the field's path and never by its value, which may be a
//! key or a job's output.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

/// What is wrong with an answer's body. Each field is a path such as `job_runs[2].id`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Flaw {
    /// It does not parse, from this place on.
    #[error("the body is not JSON, from line {line}, column {column}")]
    NotJson {
        /// From 1.
        line: usize,
        /// From 1.
        column: usize,
    },
    /// It is, say, a list where an object belongs.
    #[error("the body is JSON of an unexpected kind")]
    UnexpectedBody,
    /// A field that the client cannot do without is absent.
    #[error("`{0}` is missing")]
    Missing(String),
    /// A field does not decode.
    #[error("`{0}` has an unexpected type or form")]
    Unexpected(String),
    /// A list has fewer entries than its own count says.
    #[error("`{0}` ends before `total_count` is reached")]
    EndsEarly(String),
    /// The server ignores the number of the page.
    #[error("`{0}` is the same on every page")]
    NotPaged(String),
    /// Entries are removed faster than the list can be read.
    #[error("`{0}` keeps losing entries while it is read")]
    KeepsShifting(String),
}

/// Decodes a whole body. An empty one is `null`.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, Flaw> {
    decode_at("", parse(body)?)
}

/// A whole body as plain JSON. An empty one is `null`.
pub fn parse(body: &[u8]) -> Result<Json, Flaw> {
    if body.is_empty() {
        return Ok(Json::Null);
    }
    serde_json::from_slice(body).map_err(|error| Flaw::NotJson {
        line: error.line(),
        column: error.column(),
    })
}

/// Decodes the part of a body that is at the path `parent`.
pub fn decode_at<T: DeserializeOwned>(parent: impl fmt::Display, json: Json) -> Result<T, Flaw> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let mut path = vec![parent.to_string()];
        if error.path().iter().next().is_some() {
            // The keys of a map come from the server.
            path.push(error.path().to_string().escape_debug().take(200).collect());
        }
        // Of serde's messages, only this one is sure to quote nothing but a name of ours.
        let message = error.inner().to_string();
        let missing = message
            .strip_prefix("missing field `")
            .and_then(|rest| rest.strip_suffix('`'));
        path.extend(missing.map(str::to_owned));
        path.retain(|part| !part.is_empty());
        match missing {
            Some(_) => Flaw::Missing(path.join(".")),
            None if path.is_empty() => Flaw::UnexpectedBody,
            None => Flaw::Unexpected(path.join(".")),
        }
    })
}
