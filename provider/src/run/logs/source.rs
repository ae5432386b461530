//! Asking the log host for a page of one job's lines.

use std::ops::Range;

use jiff::Timestamp;
use scaleway::{Client, cockpit::LogQuery, jobs::Definition};
use serde_json::Value as Json;
use url::Url;

use super::{line::Line, token::Token};
use crate::{
    platform::{During, Platform},
    run::{Error, Result, Warning},
};

/// Loki's limit for one query.
pub const PAGE: usize = 5000;

/// Which lines a page holds when there are more than fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Oldest,
    Newest,
}

/// The lines of all jobs that have one job's name. [`Source::close`] must be called.
pub struct Source<'a> {
    job: &'a Definition,
    /// A project has no log host until something has been logged.
    host: Option<Url>,
    token: Token,
}

impl<'a> Source<'a> {
    /// Makes no request yet.
    pub fn new(platform: &Platform, job: &'a Definition) -> Self {
        Self {
            job,
            host: None,
            token: Token::new(job.project_id, platform.cockpit_token().cloned()),
        }
    }

    /// Up to a [`PAGE`] of the lines in `span`, oldest first.
    ///
    /// # Errors
    /// If a request fails, or if the host keeps the newest lines where the oldest were asked for.
    pub async fn page(
        &mut self,
        client: &Client,
        span: Range<Timestamp>,
        keep: Keep,
    ) -> Result<Vec<Line>> {
        if self.host.is_none() {
            let host = client.log_source(self.job.project_id).await;
            self.host = host.during("find the project's logs")?;
        }
        let Some(host) = &self.host else {
            return Ok(Vec::new());
        };
        let token = self.token.secret(client).await?;

        let quoted_name = Json::from(self.job.name.as_str());
        let query = LogQuery {
            query: &format!(
                "{{resource_type=\"serverless_job\", job_definition_name={quoted_name}}}"
            ),
            start: span.start,
            end: span.end,
            limit: PAGE,
            forward: keep == Keep::Oldest,
        };
        let streams = client.query_logs(host, &token, &query).await;

        let mut lines = Vec::new();
        let mut is_newest_first = false;
        for stream in streams.during("read the logs")? {
            let of_stream = Line::all_of(&stream);
            is_newest_first |= !of_stream.is_sorted_by_key(|line| line.at);
            lines.extend(of_stream);
        }
        if keep == Keep::Oldest && is_newest_first && lines.len() == PAGE {
            return Err(Error::LogNewestFirst { page: PAGE });
        }
        lines.sort_by_key(|line| line.at);
        Ok(lines)
    }

    /// Deletes a temporary token. Gives a warning if one may be left.
    pub async fn close(self, client: &Client) -> Option<Warning> {
        self.token.release(client).await
    }
}
