//! Errors in the user's terms.

use crate::scaleway::{self, Halt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{summary}: {detail}")]
pub struct Error {
    /// What failed, as a title.
    pub summary: String,
    /// The cause and the remedy, as sentences.
    pub detail: String,
    /// The argument at fault, where one is.
    pub field: Option<&'static str>,
    pub api: Option<Box<scaleway::Error>>,
}

impl Error {
    pub fn new(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            detail: detail.into(),
            field: None,
            api: None,
        }
    }

    pub fn at(mut self, field: &'static str) -> Self {
        self.field = Some(field);
        self
    }

    /// Adds a paragraph.
    pub fn and(mut self, note: impl AsRef<str>) -> Self {
        self.detail = format!("{}\n\n{}", self.detail, note.as_ref());
        self
    }

    pub fn is(&self, kind: scaleway::Kind) -> bool {
        self.api.as_ref().is_some_and(|error| error.is(kind))
    }

    /// Whether it comes from a refusal that has this text in it.
    pub fn mentions(&self, text: &str) -> bool {
        self.api.as_ref().is_some_and(|error| error.mentions(text))
    }
}

/// Names the step at which a request failed.
pub trait During<T> {
    /// `step` completes "Cannot ...".
    fn during(self, step: impl std::fmt::Display) -> Result<T>;
}

impl<T> During<T> for scaleway::Result<T> {
    fn during(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Error {
            summary: format!("Cannot {step}"),
            detail: error.to_string(),
            field: None,
            api: Some(Box::new(error)),
        })
    }
}

impl<T> During<T> for Result<T, Halt> {
    fn during(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(scaleway::Error::from).during(step)
    }
}

/// A change that failed, with what exists now if that may differ from before.
#[derive(Debug)]
pub struct Partial<T> {
    pub error: Error,
    pub reached: Option<Box<T>>,
}

impl<T> Partial<T> {
    /// `reached` as a success, or beside the error that ended the work.
    pub(super) fn of(reached: Option<T>, result: Result<()>) -> Result<T, Self> {
        match (reached, result) {
            (Some(reached), Ok(())) => Ok(reached),
            (None, Ok(())) => {
                Err(Error::new("Nothing was created", "Please report this bug.").into())
            }
            (reached, Err(error)) => Err(Self {
                error,
                reached: reached.map(Box::new),
            }),
        }
    }
}

impl<T> From<Error> for Partial<T> {
    fn from(error: Error) -> Self {
        Self {
            error,
            reached: None,
        }
    }
}

/// A mistake in a spec, at a field or at one key of it.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub field: &'static str,
    pub key: Option<String>,
    pub message: String,
}

/// The block that adopts an existing object. The provider is never told a resource's address.
pub(super) fn import_block(resource_type: &str, id: impl std::fmt::Display) -> String {
    format!(
        "  import {{\n    to = {resource_type}.NAME # this resource's address\n    id = \"{id}\"\n  }}"
    )
}
