//! Asking the log host for a page of some runs' lines.

use std::{cmp::Reverse, ops::Range};

use jiff::Timestamp;
use scaleway::{Client, Kind, cockpit::LogQuery, jobs::Definition, runs::Run};
use serde_json::Value as Json;
use url::Url;

use super::{line::Line, token::Token};
use crate::{
    platform::{During, Platform},
    run::{Error, Result, Warning},
};

/// Loki's limit for one query.
pub const PAGE: usize = 5000;
/// The ids of more runs than this would make too long a query.
const MOST_NAMED: usize = 50;

/// Which lines a page holds when there are more than fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Oldest,
    Newest,
}

/// The lines of some runs of one job, and maybe of others. [`Source::close`] must be called.
pub struct Source<'a> {
    job: &'a Definition,
    /// The ways to ask for the lines. Once one has given any, it is the only one.
    queries: Vec<String>,
    /// A project has no log host until something has been logged.
    host: Option<Url>,
    token: Token,
}

/// A run's id may be a label, or be inside each line. The lines go by the name that the job had then, so the
/// last query does without it.
fn queries(job: &Definition, runs: &[Run]) -> Vec<String> {
    const OF_JOBS: &str = r#"resource_type="serverless_job""#;

    let named = format!(
        "{{{OF_JOBS}, job_definition_name={}}}",
        Json::from(job.name.as_str())
    );
    if runs.len() > MOST_NAMED {
        return vec![named];
    }
    let ids: Vec<_> = runs.iter().map(|run| run.id.to_string()).collect();
    let (matcher, filter) = if ids.len() == 1 {
        ("=", "|=")
    } else {
        ("=~", "|~")
    };
    let ids = ids.join("|");
    vec![
        format!(r#"{{{OF_JOBS}, resource_id{matcher}"{ids}"}}"#),
        format!(r#"{named} {filter} "{ids}""#),
        format!(r#"{{{OF_JOBS}}} {filter} "{ids}""#),
    ]
}

impl<'a> Source<'a> {
    /// Makes no request yet.
    pub fn new(platform: &Platform, job: &'a Definition, runs: &[Run]) -> Self {
        Self {
            job,
            queries: queries(job, runs),
            host: None,
            token: Token::new(job.project_id, platform.cockpit_token().cloned()),
        }
    }

    /// Up to `limit` of the lines in `span`, oldest first.
    ///
    /// # Errors
    /// If a request fails, or if the host keeps the newest lines where the oldest were asked for.
    pub async fn page(
        &mut self,
        client: &Client,
        span: Range<Timestamp>,
        keep: Keep,
        limit: usize,
    ) -> Result<Vec<Line>> {
        if self.host.is_none() {
            let host = client.log_source(self.job.project_id).await;
            self.host = host.during("find the project's logs")?;
        }
        let Some(host) = &self.host else {
            return Ok(Vec::new());
        };
        let token = self.token.secret(client).await?;

        let mut refusals = 0;
        for (index, text) in self.queries.iter().enumerate() {
            let query = LogQuery {
                query: text,
                start: span.start,
                end: span.end,
                limit,
                forward: keep == Keep::Oldest,
            };
            let streams = match client.query_logs(host, &token, &query).await {
                // The host may not take every form of query.
                Err(error) if error.is(Kind::Other) && refusals + 1 < self.queries.len() => {
                    refusals += 1;
                    continue;
                }
                answered => answered.during("read the logs")?,
            };
            let mut lines = Vec::new();
            let mut is_newest_first = false;
            for stream in streams {
                let mut of_stream = Line::all_of(&stream);
                let is_rising = of_stream.is_sorted_by_key(|line| line.at);
                let is_falling = of_stream.is_sorted_by_key(|line| Reverse(line.at));
                is_newest_first |= !is_rising;
                // Only their places tell the order of the lines of one instant.
                if is_falling && (keep == Keep::Newest || !is_rising) {
                    of_stream.reverse();
                }
                lines.extend(of_stream);
            }
            if keep == Keep::Oldest && is_newest_first && lines.len() == limit {
                return Err(Error::LogNewestFirst { page: limit });
            }
            if !lines.is_empty() {
                self.queries = vec![self.queries.swap_remove(index)];
                lines.sort_by_key(|line| line.at);
                return Ok(lines);
            }
        }
        Ok(Vec::new())
    }

    /// Deletes a temporary token. Gives a warning if one may be left.
    pub async fn close(self, client: &Client) -> Option<Warning> {
        self.token.release(client).await
    }
}
