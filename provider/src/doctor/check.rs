//! What a check can come to.

use std::fmt::Display;

use scaleway::{Halt, Kind, Refusal};
use serde::Serialize;

use crate::{
    message::{Audience, Explain},
    platform::{self, During},
};

/// One line of the report. Its JSON is that of `doctor --json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    /// That of an assumption, or of something about the account.
    pub name: &'static str,
    pub result: Outcome,
    /// What was seen, or why nothing could be.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Holds,
    Differs,
    NotChecked,
}

/// What was seen to hold, as sentences.
pub type Finding = Result<String, Doubt>;

/// Why something cannot be said to hold. `?` makes a failed request [`NotChecked`](Self::NotChecked), so a
/// fault never passes for a difference.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// What was seen instead.
    Differs(String),
    /// What stood in the way.
    NotChecked(String),
}

pub fn differs<T>(seen: impl Into<String>) -> Result<T, Doubt> {
    Err(Doubt::Differs(seen.into()))
}

pub fn not_checked<T>(reason: impl Into<String>) -> Result<T, Doubt> {
    Err(Doubt::NotChecked(reason.into()))
}

impl Check {
    pub fn of(name: &'static str, finding: Finding) -> Self {
        let (result, detail) = match finding {
            Ok(seen) => (Outcome::Holds, seen),
            Err(Doubt::Differs(seen)) => (Outcome::Differs, seen),
            Err(Doubt::NotChecked(reason)) => (Outcome::NotChecked, reason),
        };
        Self {
            name,
            result,
            detail,
        }
    }
}

impl From<platform::Error> for Doubt {
    fn from(error: platform::Error) -> Self {
        Self::NotChecked(match error.api() {
            Some(scaleway::Error::Refused(refusal)) if refusal.kind == Kind::Denied => {
                format!("The key needs {}.", refusal.needs)
            }
            Some(error) if was_interrupted(error) => "The doctor was stopped first.".to_owned(),
            _ => in_one_line(&error),
        })
    }
}

fn was_interrupted(error: &scaleway::Error) -> bool {
    match error {
        scaleway::Error::Halted(Halt::Cancelled) => true,
        scaleway::Error::Unconfirmed { look, .. } => was_interrupted(look),
        _ => false,
    }
}

/// An error with its remedy.
pub fn in_one_line(error: &impl Explain) -> String {
    one_line(&error.explain(Audience::CommandLine))
}

/// The text as sentences on one line.
pub fn one_line(text: &impl Display) -> String {
    let text = text.to_string();
    let lines = text.lines().filter(|line| !line.is_empty());
    let sentences = lines.map(|line| {
        let line = line.trim_start_matches("  - ");
        let stop = if line.ends_with(['.', ':', '?']) {
            ""
        } else {
            "."
        };
        format!("{line}{stop}")
    });
    sentences.collect::<Vec<_>>().join(" ")
}

/// Something with several parts differs if one does, and holds only if all do.
pub fn all_of(parts: impl IntoIterator<Item = Finding>) -> Finding {
    let mut held = Vec::new();
    let mut differences = Vec::new();
    let mut reasons = Vec::new();
    for part in parts {
        match part {
            Ok(seen) => held.push(seen),
            Err(Doubt::Differs(seen)) => differences.push(seen),
            Err(Doubt::NotChecked(reason)) if reasons.contains(&reason) => {}
            Err(Doubt::NotChecked(reason)) => reasons.push(reason),
        }
    }
    if !differences.is_empty() {
        return differs(differences.join(" "));
    }
    if reasons.is_empty() {
        return Ok(held.join(" "));
    }
    if held.is_empty() {
        return not_checked(reasons.join(" "));
    }
    not_checked(format!(
        "Only a part was checked. {} {}",
        held.join(" "),
        reasons.join(" ")
    ))
}

/// What the API made of the content of a request.
pub enum Answer<T> {
    Accepted(T),
    Refused(Box<Refusal>),
}

impl<T> Answer<T> {
    /// `step` completes "Cannot ...".
    ///
    /// # Errors
    /// For a failure that says nothing of the content, such as a missing permission or a fault.
    pub fn to(step: &str, result: scaleway::Result<T>) -> Result<Self, Doubt> {
        match result {
            Err(scaleway::Error::Refused(refusal)) if is_about_the_content(&refusal) => {
                Ok(Self::Refused(refusal))
            }
            other => Ok(Self::Accepted(other.during(step)?)),
        }
    }
}

fn is_about_the_content(refusal: &Refusal) -> bool {
    refusal.kind == Kind::Quota || [400, 409, 412, 422].contains(&refusal.status.as_u16())
}

/// For a request that is assumed to be accepted. `what` is the subject of a sentence.
pub fn expect_accepted<T>(what: &str, result: scaleway::Result<T>) -> Finding {
    match Answer::to("make the request", result)? {
        Answer::Accepted(_) => Ok(format!("{what} was accepted.")),
        Answer::Refused(refusal) => differs(format!("{what} was refused. {}", one_line(&refusal))),
    }
}

/// For a request that is assumed to be refused.
pub fn expect_refused<T>(what: &str, result: scaleway::Result<T>) -> Finding {
    match Answer::to("make the request", result)? {
        Answer::Accepted(_) => differs(format!("{what} was accepted.")),
        Answer::Refused(_) => Ok(format!("{what} was refused.")),
    }
}
