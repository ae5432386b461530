//! Picking some runs' lines out of their job's, from either end.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use scaleway::{Client, jobs::Definition, runs::Run};
use tokio_util::sync::CancellationToken;

use super::{
    line::Line,
    source::{Keep, PAGE, Source},
};
use crate::{
    platform::{During, Platform},
    run::{Event, Listener, Result},
};

/// How far back, in pages of the job's lines, a run's last lines are sought.
const TAIL_PAGES: usize = 20;
/// The pause between polls while the run goes.
const POLL: Duration = Duration::from_secs(2);
/// The pause between polls for lines that arrive after their run has ended.
const LATE_POLL: Duration = Duration::from_secs(1);
const LATE_POLLS: usize = 8;
/// After this many late polls in a row with no new line, a log that has lines is taken to be whole.
const QUIET_POLLS: usize = 2;
/// How long reading may take once the run has ended, so that a silent log host holds nothing up.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Allows for clocks that differ, and for lines that arrive out of order.
const SLACK: SignedDuration = SignedDuration::from_secs(30);

/// Reads the logs of some runs of one job. [`Reader::close`] must be called.
pub struct Reader<'a> {
    client: Client,
    source: Source<'a>,
    runs: &'a [Run],
    /// The lines already passed on that a later query may return again.
    seen: BTreeSet<Line>,
    /// How far the job's lines have been read.
    cursor: Timestamp,
}

impl<'a> Reader<'a> {
    /// A reader at the start of the runs. It makes no request yet.
    pub fn new(platform: &Platform, job: &'a Definition, runs: &'a [Run]) -> Self {
        let began = runs.iter().filter_map(|run| run.created_at).min();
        Self {
            client: platform.client.failing_fast(),
            source: Source::new(platform, job),
            runs,
            seen: BTreeSet::new(),
            cursor: began.unwrap_or_else(Timestamp::now),
        }
    }

    /// The last `count` lines of runs that have ended, once two polls agree on them.
    pub async fn settled_tail(&mut self, count: usize) -> Result<Vec<String>> {
        self.limit_time();
        let mut lines = self.tail(count).await?;
        for _ in 0..LATE_POLLS {
            self.pause(LATE_POLL).await?;
            let latest = self.tail(count).await?;
            if !latest.is_empty() && latest == lines {
                break;
            }
            lines = latest;
        }
        Ok(lines)
    }

    /// Passes on the lines that have come since the last call, and counts them.
    pub async fn pass_on_new(&mut self, listener: Listener<'_>) -> Result<usize> {
        let mut start = shift(self.cursor, -SLACK);
        self.seen.retain(|line| line.at >= start);
        let mut count = 0;
        loop {
            let span = start..self.end();
            let page = self.source.page(&self.client, span, Keep::Oldest).await?;
            let is_full = page.len() == PAGE;
            let newest = page.last().map_or(start, |line| line.at);
            for line in page {
                if self.is_wanted(&line) && !self.seen.contains(&line) {
                    listener(Event::Output(self.client.clean_line(&line.text)));
                    self.seen.insert(line);
                    count += 1;
                }
            }
            self.cursor = self.cursor.max(newest);
            if !is_full || newest <= start {
                return Ok(count);
            }
            start = newest;
        }
    }

    /// Passes on lines until `over` and then the late ones, and counts them.
    pub async fn follow(
        &mut self,
        over: &CancellationToken,
        listener: Listener<'_>,
    ) -> Result<usize> {
        let mut count = 0;
        while !over.is_cancelled() {
            count += self.pass_on_new(listener).await?;
            if let Some(paused) = over.run_until_cancelled(self.pause(POLL)).await {
                paused?;
            }
        }

        self.limit_time();
        let mut quiet_polls = 0;
        for _ in 0..LATE_POLLS {
            let new = self.pass_on_new(listener).await?;
            count += new;
            quiet_polls = if new == 0 { quiet_polls + 1 } else { 0 };
            if count > 0 && quiet_polls == QUIET_POLLS {
                break;
            }
            self.pause(LATE_POLL).await?;
        }
        Ok(count)
    }

    /// Deletes a temporary token, and warns if one may be left.
    pub async fn close(self, listener: Listener<'_>) {
        if let Some(warning) = self.source.close(&self.client).await {
            listener(Event::Warning(warning));
        }
    }

    async fn tail(&mut self, count: usize) -> Result<Vec<String>> {
        let mut span = shift(self.cursor, -SLACK)..self.end();
        let mut newest_first = Vec::new();
        for _ in 0..TAIL_PAGES {
            let page = self
                .source
                .page(&self.client, span.clone(), Keep::Newest)
                .await?;
            let wanted = page.iter().rev().filter(|line| self.is_wanted(line));
            for line in wanted.take(count - newest_first.len()) {
                newest_first.push(self.client.clean_line(&line.text));
            }
            if page.len() != PAGE || newest_first.len() == count {
                break;
            }
            span.end = page[0].at;
        }
        newest_first.reverse();
        Ok(newest_first)
    }

    fn limit_time(&mut self) {
        self.client = self.client.with_clock(self.client.clock.within(TIME_LIMIT));
    }

    async fn pause(&self, pause: Duration) -> Result<()> {
        let slept = self.client.clock.sleep(pause).await;
        Ok(slept.during("read the logs")?)
    }

    fn is_wanted(&self, line: &Line) -> bool {
        self.runs.iter().any(|run| Some(run.id) == line.run)
    }

    /// No query may span more than 30 days, so ended runs are read only up to their end.
    fn end(&self) -> Timestamp {
        let tomorrow = shift(
            self.cursor.max(Timestamp::now()),
            SignedDuration::from_hours(24),
        );
        let ends = self.runs.iter().map(|run| match run.updated_at {
            Some(at) if run.has_ended() => at,
            _ => tomorrow,
        });
        shift(ends.max().unwrap_or(self.cursor), SLACK * 10)
    }
}

fn shift(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}
