//! Sending recorded requests to a new emulator, and listing where its answers differ from the recorded ones.
//!
//! No command is executed, and the clock stands still: a run moves on when the recording shows that it had.

mod compare;
mod runs;

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use self::compare::Ids;
use crate::wire::REGIONS;
use crate::{Emulator, Options, Reading};

/// One line of a recording.
#[derive(Clone, Deserialize)]
pub struct Exchange {
    /// Its number in the file, from 1.
    #[serde(skip)]
    pub line: usize,
    /// In upper case.
    pub method: String,
    /// Without the query.
    pub path: String,
    query: String,
    request: Value,
    status: u16,
    response: Value,
}

/// A line that is no exchange. It is not quoted, since the file may be something else, with secrets in it.
#[derive(Debug)]
pub struct NoRecording {
    line: usize,
}

impl fmt::Display for NoRecording {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "line {} is not a JSON object with method, path, query, request, status and response",
            self.line
        )
    }
}

impl std::error::Error for NoRecording {}

/// An exchange in which the emulator answered otherwise.
#[derive(Debug, PartialEq)]
pub struct Difference {
    /// The exchange's number in the file.
    pub line: usize,
    /// Its method and path.
    pub request: String,
    /// One for each field that differs.
    pub details: Vec<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "line {}: {}",
            self.line,
            self.request.escape_debug()
        )?;
        for detail in &self.details {
            write!(formatter, "\n  {detail}")?;
        }
        Ok(())
    }
}

/// Reads a recording: one JSON object a line. Blank lines are passed over.
///
/// # Errors
/// At the first line that is no exchange.
pub fn parse(text: &str) -> Result<Vec<Exchange>, NoRecording> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let lines = lines.filter(|(text, _)| !text.trim().is_empty());
    let parse = |(text, line)| match serde_json::from_str(text) {
        Ok(exchange) => Ok(Exchange { line, ..exchange }),
        Err(_) => Err(NoRecording { line }),
    };
    lines.map(parse).collect()
}

/// Replays the exchanges in their order under `readings`. Ids, times and durations may differ.
pub fn differences(recording: &[Exchange], readings: &[Reading]) -> Vec<Difference> {
    let created_at = |exchange: &Exchange| exchange.response["created_at"].as_str()?.parse().ok();
    let emulator = Emulator::new(Options {
        starts_at: recording.iter().find_map(created_at),
        record_calls: false,
        ..Options::default()
    });
    emulator.set_readings(readings.iter().copied());
    emulator.cloud().stop_clock();

    let mut replay = Replay {
        key: emulator.account().secret_key.clone(),
        token: String::new(),
        emulator,
        ids: Ids::default(),
        runs: runs::Runs::of(recording),
    };
    let mut differences = Vec::new();
    for exchange in recording {
        let details = replay.send(exchange);
        if !details.is_empty() {
            differences.push(Difference {
                line: exchange.line,
                request: format!("{} {}", exchange.method, exchange.path),
                details,
            });
        }
    }
    differences
}

struct Replay {
    emulator: Emulator,
    key: String,
    /// The key of the latest Cockpit token. Headers are not recorded.
    token: String,
    ids: Ids,
    runs: runs::Runs,
}

impl Replay {
    fn send(&mut self, exchange: &Exchange) -> Vec<String> {
        // It had no effect, and the request comes again.
        if exchange.status == 429 {
            return vec!["status: recorded 429, past a rate limit".to_owned()];
        }
        self.make_data_sources(exchange);
        self.runs.catch_up(&self.emulator, &mut self.ids, exchange);

        let target = self
            .ids
            .translate(&format!("{}?{}", exchange.path, exchange.query));
        let body = self.ids.translate(&exchange.request.to_string());
        let body = serde_json::from_str(&body).unwrap_or_default();
        let key = if exchange.path.starts_with("/loki/") {
            &self.token
        } else {
            &self.key
        };
        let (status, answer) = self.emulator.call_as(key, &exchange.method, &target, body);
        if let (true, Some(token)) = (
            exchange.path.ends_with("/tokens"),
            answer["secret_key"].as_str(),
        ) {
            token.clone_into(&mut self.token);
        }
        self.ids
            .compare((exchange.status, &exchange.response), (status, &answer))
    }

    /// The project may have had its data sources before the recording began.
    fn make_data_sources(&self, exchange: &Exchange) {
        let source = &exchange.response["data_sources"][0];
        let project = source["project_id"].as_str().and_then(|id| id.parse().ok());
        let region = REGIONS
            .into_iter()
            .find(|region| source["region"] == *region);
        if let (Some(project), Some(region)) = (project, region) {
            let mut cloud = self.emulator.cloud();
            let now = cloud.now;
            cloud.ensure_data_sources(project, region, now);
        }
    }
}
