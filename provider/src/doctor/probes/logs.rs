//! The log of the run that prints three lines and fails.

use std::{ops::Range, time::Duration};

use jiff::{SignedDuration, Timestamp};
use scaleway::{
    Secret,
    cockpit::{LogQuery, Stream},
    runs::Run,
};
use serde_json::Value as Json;
use url::Url;

use super::{
    Trial,
    runs::{self, OUTPUT},
    share,
};
use crate::{
    doctor::{
        check::{Answer, Doubt, Finding, all_of, differs, not_checked, one_line},
        wait::{Wait, seconds},
    },
    platform::During,
};

/// How long the lines are given to arrive.
const ARRIVING: Duration = Duration::from_secs(60);
/// Lines that are still missing this long after their run has ended are late.
const A_MOMENT: Duration = Duration::from_secs(2);
/// How far from the run's start its lines are looked for.
const AROUND: SignedDuration = SignedDuration::from_hours(1);

pub struct Log {
    token: Secret,
    span: Range<Timestamp>,
    /// `None` if the lines never came.
    found: Option<Found>,
    /// For how long after the run's end they were seen to be missing.
    missing_for: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    AllLines,
    OldestLine,
}

struct Found {
    host: Url,
    query: String,
    streams: Vec<Stream>,
}

impl Log {
    fn found(&self) -> Result<&Found, Doubt> {
        match &self.found {
            Some(found) => Ok(found),
            None => not_checked("The run's lines were not found: see log-labels."),
        }
    }

    async fn ask(
        &self,
        trial: &Trial<'_>,
        host: &Url,
        query: &str,
        wanted: Wanted,
    ) -> scaleway::Result<Vec<Stream>> {
        let query = LogQuery {
            query,
            start: self.span.start,
            end: self.span.end,
            limit: if wanted == Wanted::OldestLine { 1 } else { 100 },
            forward: wanted == Wanted::OldestLine,
        };
        trial.client().query_logs(host, &self.token, &query).await
    }

    /// Asks for the run's id inside the lines, and then as a label.
    async fn search(
        &self,
        trial: &Trial<'_>,
        host: &Url,
        run: &Run,
    ) -> Result<Option<Found>, Doubt> {
        for query in [
            format!(r#"{{resource_type="serverless_job"}} |= "{}""#, run.id),
            format!(r#"{{resource_id="{}"}}"#, run.id),
        ] {
            let streams = self.ask(trial, host, &query, Wanted::AllLines).await;
            let streams = streams.during("read the logs")?;
            let has = |text: &&str| lines(&streams).any(|line| line.contains(text));
            if OUTPUT.iter().all(has) {
                return Ok(Some(Found {
                    host: host.clone(),
                    query,
                    streams,
                }));
            }
        }
        Ok(None)
    }
}

fn lines(streams: &[Stream]) -> impl Iterator<Item = &str> {
    let entries = streams.iter().flat_map(|stream| &stream.values);
    entries.filter_map(|entry| entry.get(1)?.as_str())
}

async fn log<'t>(trial: &'t Trial<'_>) -> Result<&'t Log, Doubt> {
    share(&trial.log, read_log(trial)).await
}

async fn read_log(trial: &Trial<'_>) -> Result<Log, Doubt> {
    let token = trial.throwaways.log_token().await;
    let token = token.during("create a Cockpit token")?.secret_key;
    let failed = runs::executed_run(trial).await?;
    let around =
        |time: Timestamp| Some(time.checked_sub(AROUND).ok()?..time.checked_add(AROUND).ok()?);
    let Some(span) = failed.run.created_at.and_then(around) else {
        return not_checked("A run did not show when it was started.");
    };
    let mut log = Log {
        token,
        span,
        found: None,
        missing_for: Duration::ZERO,
    };
    let mut wait = Wait::up_to(ARRIVING, trial.clock());
    let mut host = None;
    loop {
        let since_the_end = failed.read_at.elapsed();
        if host.is_none() {
            let source = trial.client().log_source(trial.throwaways.project).await;
            host = source.during("find the project's logs")?;
        }
        if let Some(host) = &host {
            log.found = log.search(trial, host, &failed.run).await?;
        }
        if log.found.is_some() {
            return Ok(log);
        }
        log.missing_for = since_the_end;
        if !wait.pause().await? {
            break;
        }
    }
    if host.is_none() {
        return not_checked(
            "Cockpit had no data source for the project's logs yet. Try again in a few minutes.",
        );
    }
    Ok(log)
}

pub async fn labels(trial: &Trial<'_>) -> Finding {
    let Some(found) = &log(trial).await?.found else {
        return differs(format!(
            "A run's lines were not found by its id within {}, in the lines or as a label.",
            seconds(ARRIVING)
        ));
    };
    let run = runs::executed_run(trial).await?.run.id.to_string();
    let job = trial.throwaways.name.of("output");

    let is_labelled = |stream: &Stream| {
        let label = |name| stream.labels.get(name).map(String::as_str);
        label("resource_type") == Some("serverless_job")
            && label("job_definition_name") == Some(&job)
    };
    let labelled = if found.streams.iter().all(is_labelled) {
        Ok("A run's lines had both labels.".to_owned())
    } else {
        let names = found
            .streams
            .iter()
            .take(1)
            .flat_map(|stream| stream.labels.keys());
        let names: Vec<_> = names.map(String::as_str).collect();
        differs(format!(
            "A run's lines did not have both labels with the values expected. They had: {}.",
            trial.client().clean(&names.join(", "))
        ))
    };
    let is_wrapped = |text: &&str| {
        lines(&found.streams).any(|line| {
            let json: Json = serde_json::from_str(line).unwrap_or_default();
            let message = json["message"].as_str().map(str::trim_end);
            json["resource_id"] == run && message == Some(text)
        })
    };
    let wrapped = if OUTPUT.iter().all(is_wrapped) {
        Ok("Each was JSON, with the run's id and the message.".to_owned())
    } else {
        differs("A run's lines were not JSON with `resource_id` and `message`.")
    };
    all_of([labelled, wrapped])
}

pub async fn oldest_first(trial: &Trial<'_>) -> Finding {
    let log = log(trial).await?;
    let found = log.found()?;
    let asked = log
        .ask(trial, &found.host, &found.query, Wanted::OldestLine)
        .await;
    let streams = match Answer::to("read the logs", asked)? {
        Answer::Accepted(streams) => streams,
        Answer::Refused(refusal) => {
            return differs(format!(
                "A query for the oldest line was refused. {}",
                one_line(&refusal)
            ));
        }
    };
    // Scaleway may add lines of its own, and the three may share one time.
    let time_of = |entry: &Vec<Json>| entry.first()?.as_str()?.parse::<u128>().ok();
    let times = |streams: &[Stream]| -> Vec<u128> {
        let entries = streams.iter().flat_map(|stream| &stream.values);
        entries.filter_map(time_of).collect()
    };
    let all = times(&found.streams);
    match (times(&streams).first(), all.iter().min(), all.iter().max()) {
        (Some(given), Some(oldest), Some(newest)) if oldest < newest => {
            if given <= oldest {
                Ok("Asked for the oldest line, the log host gave it.".to_owned())
            } else {
                differs("Asked for the oldest line, the log host gave a later one.")
            }
        }
        _ => not_checked("The times of the lines did not tell which was the oldest."),
    }
}

pub async fn prompt(trial: &Trial<'_>) -> Finding {
    let log = log(trial).await?;
    log.found()?;
    if log.missing_for <= trial.clock().scaled(A_MOMENT) {
        return Ok("A run's lines could be read within moments of its end.".to_owned());
    }
    differs(format!(
        "A run's lines were still missing {} after its end.",
        seconds(log.missing_for)
    ))
}
