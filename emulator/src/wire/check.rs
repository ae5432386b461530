//! Checks on one argument. Each fails with a 400 that names it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use uuid::Uuid;

use super::{ApiError, Result};

/// A regular expression that is compiled on first use.
pub type Pattern = LazyLock<Regex>;

/// Makes a [`Pattern`] from a literal.
macro_rules! pattern {
    ($source:expr) => {
        std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"))
    };
}
pub(crate) use pattern;

pub fn id(argument: &str, value: &str) -> Result<Uuid> {
    if value.is_empty() {
        return Err(ApiError::required(argument));
    }
    let id = value.parse::<uuid::fmt::Hyphenated>();
    id.map(Uuid::from)
        .map_err(|_| ApiError::format(argument, "must be a UUID"))
}

pub fn optional_id(argument: &str, value: Option<&str>) -> Result<Option<Uuid>> {
    value.map(|value| id(argument, value)).transpose()
}

pub fn range(argument: &str, value: u32, allowed: RangeInclusive<u32>) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    let help = format!("must be from {} to {}", allowed.start(), allowed.end());
    Err(ApiError::constraint(argument, help))
}

/// Counts characters, not bytes.
pub fn length(argument: &str, value: &str, allowed: RangeInclusive<usize>) -> Result<()> {
    if allowed.contains(&value.chars().count()) {
        return Ok(());
    }
    if value.is_empty() {
        return Err(ApiError::required(argument));
    }
    let help = format!(
        "must have {} to {} characters",
        allowed.start(),
        allowed.end()
    );
    Err(ApiError::constraint(argument, help))
}

pub fn matches(argument: &str, value: &str, pattern: &Regex) -> Result<()> {
    if pattern.is_match(value) {
        return Ok(());
    }
    if value.is_empty() {
        return Err(ApiError::required(argument));
    }
    Err(ApiError::format(argument, format!("must match {pattern}")))
}

pub fn one_of(argument: &str, value: &str, allowed: &[&'static str]) -> Result<&'static str> {
    let found = allowed.iter().copied().find(|known| *known == value);
    found.ok_or_else(|| {
        ApiError::constraint(argument, format!("must be one of {}", allowed.join(", ")))
    })
}
