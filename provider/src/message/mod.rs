//! Errors and warnings in the user's words.
//!
//! The rules of each thing fail with a typed error. Only at the edge, where it is known who is reading,
//! does that become a [`Message`] with a remedy: in Terraform's arguments, or in flags and variables.

pub mod api;
mod credentials;
#[cfg(test)]
mod tests;

use std::{fmt, sync::OnceLock};

use jiff::{Timestamp, tz::TimeZone};

static PROGRAM: OnceLock<String> = OnceLock::new();

/// Has all messages from now on call the command line by this name.
pub fn name_program(name: String) {
    PROGRAM.get_or_init(|| name);
}

/// The name by which the command line was called or, under Terraform, the one under which it is installed.
pub fn program() -> &'static str {
    PROGRAM.get().map_or("scwjobs", String::as_str)
}

/// Who reads a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    /// Somebody who has written a configuration.
    Terraform,
    /// Somebody who has typed a command.
    CommandLine,
}

/// An error or a warning, ready to be shown. It quotes no value that may be secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// What happened, as a title.
    pub summary: String,
    /// The cause and the remedy, as sentences.
    pub detail: String,
    /// The resource's argument that is at fault, where one is.
    pub argument: Option<&'static str>,
}

impl Message {
    /// A message about no argument in particular.
    pub fn new(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            detail: detail.into(),
            argument: None,
        }
    }

    /// Points the message at an argument.
    pub fn at(mut self, argument: &'static str) -> Self {
        self.argument = Some(argument);
        self
    }

    /// Adds a paragraph.
    pub fn and(mut self, paragraph: impl AsRef<str>) -> Self {
        self.detail = format!("{}\n\n{}", self.detail, paragraph.as_ref());
        self
    }
}

/// For a message that is quoted within another.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary, self.detail)
    }
}

/// An error or a warning that can be put into words. Each folder does that in its `messages.rs`.
pub trait Explain {
    /// The cause, with all its sources, and what `audience` can do about it.
    fn explain(&self, audience: Audience) -> Message;
}

/// In the local time zone, which it names.
pub fn minute(at: Timestamp) -> String {
    let local = at.to_zoned_datetime(TimeZone::system());
    local.strftime("%Y-%m-%d %H:%M %Z").to_string()
}

/// One line for each item, to follow a colon.
pub fn bullets(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items
        .into_iter()
        .map(|item| format!("\n  - {item}"))
        .collect()
}

/// The block that adopts an existing object. The provider is never told a resource's address.
pub fn import_block(resource_type: &str, id: impl fmt::Display) -> String {
    format!(
        "  import {{\n    to = {resource_type}.NAME # this resource's address\n    id = \"{id}\"\n  }}"
    )
}
