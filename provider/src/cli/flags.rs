//! The values of flags that several commands have.

use std::{collections::BTreeMap, time::Duration};

use clap::error::ErrorKind;
use scaleway::{GoDuration, runs::HISTORY};

use super::screen::Screen;
use crate::rules;

/// A duration as Go writes it, or a number of days such as `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    if let Some(days) = text
        .strip_suffix('d')
        .and_then(|days| days.parse::<u16>().ok())
    {
        return Ok(Duration::from_hours(24 * u64::from(days)));
    }
    match text.parse() {
        Ok(GoDuration(duration)) => Ok(duration),
        Err(_) => Err("expected a duration such as 90s, 15m, 1h30m or 7d".to_owned()),
    }
}

/// Like [`duration`], but not zero.
pub fn period(text: &str) -> Result<Duration, String> {
    let period = duration(text)?;
    rules::period(GoDuration(period))?;
    Ok(period)
}

/// As much of `--since` as a job's history covers. If that is less, it says so.
pub fn within_history(screen: &Screen, since: Duration) -> Duration {
    if let Some(advice) = rules::history_advice(GoDuration(since)) {
        screen.remark(&format!("--since: {advice}\n"));
    }
    since.min(HISTORY)
}

/// The variables of `-e NAME=VALUE`. They are not parsed by clap, whose errors quote the value.
pub fn variables(given: &[String]) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (entry, number) in given.iter().zip(1..) {
        let Some((name, value)) = entry.split_once('=') else {
            refuse_usage(format!(
                "-e takes NAME=VALUE, and number {number} has no \"=\"."
            ));
        };
        if let Err(reason) = rules::variable_name(name) {
            refuse_usage(format!("-e, number {number}: {reason}"));
        }
        variables.insert(name.to_owned(), value.to_owned());
    }
    variables
}

/// Ends the process as bad usage.
pub fn refuse_usage(reason: impl std::fmt::Display) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{reason}\n")).exit()
}
