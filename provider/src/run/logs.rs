//! A run's output, from Cockpit. Logs are best effort: nothing here changes an outcome.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use scaleway::{
    self, Client, Secret,
    cockpit::{LogQuery, Stream},
    jobs::Definition,
    runs::Run,
};
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;
use url::Url;
use uuid::Uuid;

use super::{Event, Listener};
use crate::{
    legacy::{During, Error, Result},
    platform::{Platform, nonce},
};

/// Loki's limit for one query.
const PAGE: usize = 5000;
/// How far back, in pages of the job's lines, a run's last lines are sought.
const TAIL_PAGES: usize = 20;
const POLL: Duration = Duration::from_secs(1);
/// How many polls are spent on lines that arrive after their run has ended.
const LATE_POLLS: usize = 8;
/// How long the last words may take, so that a silent log host holds nothing up.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Allows for clocks that differ, and for lines that arrive out of order.
const SLACK: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    at: Timestamp,
    /// Job names are not unique, so only this tells whose line it is.
    run: Option<Uuid>,
    text: String,
}

fn lines_of(stream: &Stream) -> impl Iterator<Item = Line> {
    stream.values.iter().filter_map(|value| {
        let at = Timestamp::from_nanosecond(value.first()?.as_str()?.parse().ok()?).ok()?;
        let raw = value.get(1)?.as_str()?;
        let json: Json = serde_json::from_str(raw).unwrap_or_default();
        // Scaleway wraps each line in JSON. A line that is not wrapped may be JSON of the job's own.
        let is_wrapped = ["resource_id", "resource_instance", "stream"]
            .iter()
            .any(|key| json[key].is_string());
        let text = match &json["message"] {
            _ if !is_wrapped => raw.to_owned(),
            Json::String(message) => message.clone(),
            Json::Null => String::new(),
            structured => structured.to_string(),
        };
        let run = json["resource_id"]
            .as_str()
            .or(stream.labels.get("resource_id").map(String::as_str));
        Some(Line {
            at,
            run: run.and_then(|id| id.parse().ok()),
            text,
        })
    })
}

fn shift(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}

/// Reads the logs of some runs of one job. [`Reader::close`] must be called.
struct Reader<'a> {
    client: Client,
    job: &'a Definition,
    runs: &'a [Run],
    source: Option<Url>,
    token: Option<Secret>,
    /// The name of the token that this reader has asked for, and its id once that is known.
    temporary: Option<(String, Option<Uuid>)>,
    /// The lines already passed on that a later query may return again.
    seen: BTreeSet<Line>,
    cursor: Timestamp,
}

impl<'a> Reader<'a> {
    fn new(platform: &Platform, job: &'a Definition, runs: &'a [Run]) -> Self {
        let began = runs.iter().filter_map(|run| run.created_at).min();
        Self {
            client: platform.client.failing_fast(),
            job,
            runs,
            source: None,
            token: platform.cockpit_token().cloned(),
            temporary: None,
            seen: BTreeSet::new(),
            cursor: began.unwrap_or_else(Timestamp::now),
        }
    }

    fn hurry(&mut self) {
        self.client.clock = self.client.clock.within(TIME_LIMIT);
    }

    fn is_wanted(&self, line: &Line) -> bool {
        self.runs.iter().any(|run| Some(run.id) == line.run)
    }

    /// No query may span more than 30 days, so ended runs are read only up to their end.
    fn end(&self) -> Timestamp {
        let ends = self.runs.iter().map(|run| match run.updated_at {
            Some(at) if run.has_ended() => at,
            _ => shift(
                self.cursor.max(Timestamp::now()),
                SignedDuration::from_hours(24),
            ),
        });
        shift(ends.max().unwrap_or(self.cursor), SLACK * 10)
    }

    /// One page of all the job's lines, oldest first.
    async fn page(&mut self, start: Timestamp, end: Timestamp, forward: bool) -> Result<Vec<Line>> {
        let project = self.job.project_id;
        if self.source.is_none() {
            self.source = self
                .client
                .log_source(project)
                .await
                .during("find the project's logs")?;
        }
        if self.source.is_some() && self.token.is_none() {
            let name = format!("scwjobs-logs-{}", nonce());
            self.temporary = Some((name.clone(), None));
            let token = self.client.create_log_token(project, &name).await;
            if token.as_ref().is_err_and(|error| !error.is_uncertain()) {
                self.temporary = None;
            }
            let token = token
                .during("create a token to read logs")
                .map_err(|error| {
                    error
                        .and("With `cockpit_token` in the provider block, no token has to be made.")
                })?;
            (self.temporary, self.token) = (Some((name, Some(token.id))), Some(token.secret_key));
        }
        let Some((source, token)) = self.source.as_ref().zip(self.token.as_ref()) else {
            return Ok(Vec::new());
        };
        let name = Json::from(self.job.name.as_str());
        let query = &format!("{{resource_type=\"serverless_job\", job_definition_name={name}}}");
        let streams = self
            .client
            .query_logs(
                source,
                token,
                &LogQuery {
                    query,
                    start,
                    end,
                    limit: PAGE,
                    forward,
                },
            )
            .await;
        let mut lines = Vec::new();
        let mut is_newest_first = false;
        for stream in streams.during("read the logs")? {
            let of_stream: Vec<_> = lines_of(&stream).collect();
            is_newest_first |= !of_stream.is_sorted_by_key(|line| line.at);
            lines.extend(of_stream);
        }
        if forward && is_newest_first && lines.len() == PAGE {
            let detail = format!(
                "The log host gives the newest lines first whatever is asked, so a log of over \
                 {PAGE} lines cannot be read from its start. Read it in Grafana."
            );
            return Err(Error::new("Cannot read the logs", detail));
        }
        lines.sort_by_key(|line| line.at);
        Ok(lines)
    }

    async fn last(&mut self, count: usize) -> Result<Vec<String>> {
        let (start, mut end) = (shift(self.cursor, -SLACK), self.end());
        let mut last = Vec::new();
        for _ in 0..TAIL_PAGES {
            let page = self.page(start, end, false).await?;
            let own = page.iter().rev().filter(|line| self.is_wanted(line));
            last.extend(
                own.take(count - last.len())
                    .map(|line| self.client.clean_line(&line.text)),
            );
            match page.first() {
                Some(oldest) if page.len() == PAGE && last.len() < count => end = oldest.at,
                _ => break,
            }
        }
        last.reverse();
        Ok(last)
    }

    /// Passes on the lines that have come since the last call, and tells whether there were any.
    async fn pass_on(&mut self, listener: Listener<'_>) -> Result<bool> {
        let (mut start, mut any) = (shift(self.cursor, -SLACK), false);
        self.seen.retain(|line| line.at >= start);
        loop {
            let page = self.page(start, self.end(), true).await?;
            let (is_full, newest) = (
                page.len() == PAGE,
                page.last().map_or(start, |line| line.at),
            );
            for line in page {
                if self.is_wanted(&line) && self.seen.insert(line.clone()) {
                    any = true;
                    listener(Event::Output(self.client.clean_line(&line.text)));
                }
            }
            self.cursor = self.cursor.max(newest);
            if !is_full || newest <= start {
                return Ok(any);
            }
            start = newest;
        }
    }

    /// Tells whether there was any line.
    async fn follow(&mut self, over: &CancellationToken, listener: Listener<'_>) -> Result<bool> {
        let mut any = false;
        while !over.is_cancelled() {
            any |= self.pass_on(listener).await?;
            let pause = over
                .run_until_cancelled(self.client.clock.sleep(2 * POLL))
                .await;
            pause.transpose().during("read the logs")?;
        }
        self.hurry();
        let mut quiet = 0;
        for _ in 0..LATE_POLLS {
            let more = self.pass_on(listener).await?;
            (any, quiet) = (any || more, if more { 0 } else { quiet + 1 });
            if any && quiet == 2 {
                break;
            }
            self.client
                .clock
                .sleep(POLL)
                .await
                .during("read the logs")?;
        }
        Ok(any)
    }

    /// Deletes the temporary token, even after Ctrl-C and even if its answer was lost.
    async fn close(self, listener: Listener<'_>) {
        let Some((name, id)) = self.temporary else {
            return;
        };
        let client = self.client.for_cleanup(TIME_LIMIT);
        let deleted: scaleway::Result<()> = async {
            let (mut id, mut looks) = (id, 0..LATE_POLLS);
            while id.is_none() && looks.next().is_some() {
                client.clock.sleep(POLL).await?;
                let mut tokens = client.tokens(self.job.project_id).await?.into_iter();
                id = tokens
                    .find(|token| token.name == name)
                    .map(|token| token.id);
            }
            match id {
                Some(id) => client.delete_token(id).await,
                None => Err(scaleway::Error::NeverListed(POLL * LATE_POLLS as u32)),
            }
        }
        .await;
        if let Err(error) = deleted.during("delete a temporary Cockpit token") {
            listener(Event::Warning(error.and(format!(
                "If there is a token named {name}, delete it by hand."
            ))));
        }
    }
}

/// The last `count` lines of a run that has ended.
pub async fn tail(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
    listener: Listener<'_>,
) -> Result<Vec<String>> {
    let mut reader = Reader::new(platform, job, std::slice::from_ref(run));
    reader.hurry();
    let settled = async {
        let mut lines = reader.last(count).await?;
        for _ in 0..LATE_POLLS {
            reader
                .client
                .clock
                .sleep(POLL)
                .await
                .during("read the logs")?;
            let earlier = std::mem::replace(&mut lines, reader.last(count).await?);
            if !lines.is_empty() && lines == earlier {
                break;
            }
        }
        Ok(lines)
    };
    let lines = settled.await;
    reader.close(listener).await;
    lines
}

/// What came of [`stream`].
#[derive(PartialEq)]
pub enum Streamed {
    Lines,
    Nothing,
}

/// Passes on the runs' lines as they come until `over`, and then the late ones. Without `over`,
/// passes on what is there now. Warns if there is none.
pub async fn stream(
    platform: &Platform,
    job: &Definition,
    runs: &[Run],
    over: Option<&CancellationToken>,
    listener: Listener<'_>,
) -> Result<Streamed> {
    let mut reader = Reader::new(platform, job, runs);
    let result = match over {
        Some(over) => reader.follow(over, listener).await,
        None => reader.pass_on(listener).await,
    };
    reader.close(listener).await;
    if result? {
        return Ok(Streamed::Lines);
    }
    let detail = format!(
        "Cockpit has no line of it under the name {}. The job may have printed nothing or been \
             renamed since, the lines may be late or have expired, or Scaleway may label them otherwise.",
        job.name
    );
    listener(Event::Warning(Error::new("No log was found", detail)));
    Ok(Streamed::Nothing)
}
