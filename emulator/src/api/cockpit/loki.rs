//! Loki's `query_range`, over the logs of the token's project and region.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::logql::{Labels, LogQuery};
use super::tokens::READ_LOGS;
use crate::Reading;
use crate::clock::{DAY, before};
use crate::cloud::Cloud;
use crate::cloud::cockpit::Token;
use crate::cloud::logs::{Line, RETENTION_DAYS, RunLog};
use crate::wire::{Answer, ApiError, Incoming, Query, Result, with_optional};

const MOST_LINES: usize = 5000;
const LONGEST_RANGE: SignedDuration = SignedDuration::from_hours(30 * 24 + 1);

struct Search {
    query: LogQuery,
    start: Timestamp,
    /// Not included.
    end: Timestamp,
    limit: usize,
    forward: bool,
}

pub fn query_range(cloud: &Cloud, incoming: &Incoming) -> Result {
    let token = authenticate(cloud, incoming.cockpit_token)?;
    let mut search = Search::parse(&Query::parse(incoming.query), cloud.now)?;
    search.forward &= !cloud.reads(Reading::BackwardLogs);
    let start = search.start.max(before(cloud.now, DAY * RETENTION_DAYS));
    let end = search
        .end
        .min(before(cloud.now, cloud.settings.log_delay))
        .min(cloud.horizon(Reading::LateLogs));

    let logs = cloud.logs.iter();
    let logs =
        logs.filter(|log| (log.job.project_id, log.job.region) == (token.project_id, token.region));
    let mut lines: Vec<_> = logs
        .flat_map(|log| log.lines.iter().map(move |line| (log, line)))
        .filter(|(_, line)| (start..end).contains(&line.at))
        .collect();
    lines.sort_by_key(|(_, line)| line.at);
    if !search.forward {
        lines.reverse();
    }
    let found = lines
        .into_iter()
        .map(|(log, line)| (labels(cloud, log, line), line.at, render(cloud, log, line)))
        .filter(|(labels, _, text)| search.query.selects(labels) && search.query.keeps(text));

    let mut streams: BTreeMap<Labels, Vec<[String; 2]>> = BTreeMap::new();
    for (labels, at, text) in found.take(search.limit) {
        let values = streams.entry(labels).or_default();
        values.push([at.as_nanosecond().to_string(), text]);
    }
    let returned: usize = streams.values().map(Vec::len).sum();
    let result: Vec<_> = streams
        .into_iter()
        .map(|(labels, values)| json!({ "stream": labels, "values": values }))
        .collect();
    Ok(Answer::ok(json!({
        "status": "success",
        "data": {
            "resultType": "streams",
            "result": result,
            "stats": { "summary": { "totalEntriesReturned": returned } },
        },
    })))
}

fn authenticate<'a>(cloud: &'a Cloud, secret_key: Option<&str>) -> Result<&'a Token> {
    let mut tokens = cloud.tokens.values();
    match tokens.find(|token| Some(token.secret_key.as_str()) == secret_key) {
        None => Err(ApiError::text(
            401,
            "X-Token must hold the key of a Cockpit token",
        )),
        Some(token) if token.scopes.contains(&READ_LOGS) => Ok(token),
        Some(_) => Err(ApiError::text(
            403,
            format!("the token lacks the scope {READ_LOGS}"),
        )),
    }
}

/// By default no label names the run. Like Loki, this guesses a level from the text, which spreads
/// one run over several streams.
fn labels(cloud: &Cloud, log: &RunLog, line: &Line) -> Labels {
    let text = line.text.to_ascii_lowercase();
    let level = ["error", "warn", "info"]
        .into_iter()
        .find(|level| text.contains(level));
    let name_label = if cloud.reads(Reading::OtherLogLabels) {
        "resource_name"
    } else {
        "job_definition_name"
    };
    let mut labels = Labels::from([
        ("resource_type", "serverless_job".to_owned()),
        ("service_name", "serverless_job".to_owned()),
        (name_label, log.job.name.clone()),
        ("project_id", log.job.project_id.to_string()),
        ("project_name", "default".to_owned()),
        ("region", log.job.region.to_owned()),
        ("detected_level", level.unwrap_or("unknown").to_owned()),
    ]);
    if cloud.reads(Reading::RunIdAsLabel) {
        labels.insert("resource_id", log.run_id.to_string());
    }
    labels
}

fn render(cloud: &Cloud, log: &RunLog, line: &Line) -> String {
    if cloud.reads(Reading::RunIdAsLabel) {
        return line.text.clone();
    }
    let envelope = json!({
        "stream": line.stream,
        "resource_id": log.run_id,
        "resource_instance": format!("{}-{}", log.job.name, log.run_id.simple()),
    });
    let message = Some(&line.text).filter(|text| !text.is_empty());
    with_optional(envelope, "message", message).to_string()
}

impl Search {
    fn parse(parameters: &Query, now: Timestamp) -> Result<Self> {
        let refuse = |message: &str| ApiError::text(400, message);
        let query = parameters
            .text("query")
            .and_then(LogQuery::parse)
            .ok_or_else(|| {
                refuse("query must be label matchers that narrow the streams, then line filters")
            })?;
        let time = |key: &str, default: Timestamp| {
            let time = parameters.text(key).map_or(Some(default), parse_time);
            time.ok_or_else(|| refuse(&format!("{key} must be RFC 3339 or a Unix time")))
        };
        let end = time("end", now)?;
        let start = time("start", before(end.min(now), Duration::from_secs(3600)))?;
        if end < start {
            return Err(refuse("end must not be before start"));
        }
        if end.duration_since(start) > LONGEST_RANGE {
            return Err(refuse("the range must be at most 30 days and 1 hour"));
        }
        let Ok(limit @ 1..=MOST_LINES) = parameters.text("limit").map_or(Ok(100), str::parse)
        else {
            return Err(refuse(&format!("limit must be from 1 to {MOST_LINES}")));
        };
        let direction = parameters.text("direction").map(str::to_ascii_lowercase);
        let forward = match direction.as_deref() {
            Some("forward") => true,
            Some("backward") | None => false,
            Some(_) => return Err(refuse("direction must be forward or backward")),
        };
        Ok(Self {
            query,
            start,
            end,
            limit,
            forward,
        })
    }
}

/// RFC 3339, or since the epoch: seconds up to ten digits, and nanoseconds beyond.
fn parse_time(text: &str) -> Option<Timestamp> {
    match text.parse::<i64>() {
        Ok(seconds) if text.len() <= 10 => Timestamp::from_second(seconds).ok(),
        Ok(nanoseconds) => Timestamp::from_nanosecond(nanoseconds.into()).ok(),
        Err(_) => text.parse().ok(),
    }
}
