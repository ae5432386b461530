//! Reading some runs' lines from either end, a page at a time.
//!
//! Lines may arrive out of order. So a log that is followed is read twice: at its head, as lines come, and again
//! half a minute behind, for those that came late.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    mem,
    ops::Range,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use scaleway::{Client, jobs::Definition, runs::Run};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    line::Line,
    mask::Mask,
    source::{Keep, PAGE, Source},
};
use crate::{
    platform::{During, Platform},
    run::{Error, Event, Listener, Result},
};

/// How far back, in pages, a run's last lines are sought.
const TAIL_PAGES: usize = 20;
/// The pause between polls while the run goes.
const POLL: Duration = Duration::from_secs(2);
/// The pause between polls for lines that arrive after their run has ended.
const LATE_POLL: Duration = Duration::from_secs(1);
/// They have to outlast a log that is 8 s late.
const LATE_POLLS: usize = 12;
/// After this many late polls in a row with no new line, a log that has lines is taken to be whole.
const QUIET_POLLS: usize = 2;
/// How long reading may take once the run has ended, so that a silent log host holds nothing up.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Allows for clocks that differ, and for lines that arrive out of order.
const SLACK: SignedDuration = SignedDuration::from_secs(30);
/// How many lines await their second reading at most. Scaleway takes 15,000 in the time of [`SLACK`].
const MOST_REMEMBERED: usize = 50_000;
const INSTANT: SignedDuration = SignedDuration::from_nanos(1);

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    First,
    Second,
}

/// Reads the logs of some runs of one job. [`Reader::close`] must be called.
pub struct Reader<'a> {
    client: Client,
    source: Source<'a>,
    mask: Mask<'a>,
    runs: &'a [Run],
    /// Where the lines that have not been read begin.
    head: Timestamp,
    /// Where those begin that have been read only once.
    read_twice_until: Timestamp,
    /// The time and a hash of each line since then that has been passed on.
    seen: BTreeSet<(Timestamp, u64)>,
    hasher: RandomState,
    /// Cancelled once the runs that are followed have ended.
    over: Option<&'a CancellationToken>,
    /// How long each page may take once the runs have ended.
    pub time_limit: Duration,
    is_time_limited: bool,
}

impl<'a> Reader<'a> {
    /// A reader at the start of the runs. It makes no request yet.
    pub fn new(platform: &Platform, job: &'a Definition, runs: &'a [Run]) -> Self {
        let began = runs.iter().filter_map(|run| run.created_at).min();
        let start = shift(began.or(platform.client.now()).unwrap_or_default(), -SLACK);
        Self {
            client: platform.client.failing_fast(),
            source: Source::new(platform, job, runs),
            mask: Mask::new(job, runs),
            runs,
            head: start,
            read_twice_until: start,
            seen: BTreeSet::new(),
            hasher: RandomState::new(),
            over: None,
            time_limit: TIME_LIMIT,
            is_time_limited: false,
        }
    }

    /// A reader that is about to [`follow`](Self::follow) the runs, which may only just have begun.
    pub fn for_following(
        platform: &Platform,
        job: &'a Definition,
        runs: &'a [Run],
        over: &'a CancellationToken,
    ) -> Self {
        let mut reader = Self::new(platform, job, runs);
        reader.over = Some(over);
        reader.mask.trust_if_fresh(platform, runs);
        reader
    }

    /// The last `count` lines of runs that have ended, once two polls agree on them.
    pub async fn final_tail(&mut self, count: usize) -> Result<Vec<String>> {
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
        self.pass_on(self.head..self.end(), Pass::First, listener)
            .await
    }

    /// Passes on the lines before `end` that came too late for the first reading, and counts them.
    async fn pass_on_late(&mut self, end: Timestamp, listener: Listener<'_>) -> Result<usize> {
        let end = end.min(self.head);
        let count = self
            .pass_on(self.read_twice_until..end, Pass::Second, listener)
            .await?;
        self.forget_before(end);
        Ok(count)
    }

    async fn pass_on(
        &mut self,
        mut span: Range<Timestamp>,
        pass: Pass,
        listener: Listener<'_>,
    ) -> Result<usize> {
        let mut count = 0;
        while !span.is_empty() {
            let page = self.next_page(span.clone(), listener).await?;
            let Some(newest) = page.last().map(|line| line.at) else {
                break;
            };
            let is_full = page.len() == PAGE;
            for line in page {
                if self.is_wanted(&line) && self.seen.insert((line.at, self.hasher.hash_one(&line)))
                {
                    listener(Event::Output(self.client.mask_line(&line.text)));
                    count += 1;
                }
            }
            self.await_listener(listener).await?;
            self.head = self.head.max(shift(newest, INSTANT));
            if pass == Pass::First {
                self.forget_excess();
            }
            if !is_full {
                break;
            }
            // The page may end among lines of one instant.
            span.start = if pass == Pass::First && newest > span.start {
                newest
            } else {
                shift(newest.max(span.start), INSTANT)
            };
        }
        Ok(count)
    }

    /// The oldest lines of `span`. One who follows the runs waits out an outage.
    async fn next_page(
        &mut self,
        span: Range<Timestamp>,
        listener: Listener<'_>,
    ) -> Result<Vec<Line>> {
        let mut has_said_so = false;
        loop {
            let page = self.page(span.clone(), Keep::Oldest, PAGE).await;
            let Some(over) = self.over.filter(|_| page.as_ref().is_err_and(is_outage)) else {
                return page;
            };
            if over.is_cancelled() && !self.is_time_limited {
                self.limit_time();
            }
            if !mem::replace(&mut has_said_so, true) {
                listener(Event::Status(
                    "Waiting for the log host to answer".to_owned(),
                ));
            }
            if self.pause(POLL).await.is_err() {
                return page;
            }
        }
    }

    /// Waits until the listener has dealt with the lines so far. That time does not count against the log host.
    async fn await_listener(&mut self, listener: Listener<'_>) -> Result<()> {
        let (pause, over) = oneshot::channel();
        listener(Event::Pause(pause));
        let clock = match self.is_time_limited {
            true => self.client.clock.within(Duration::MAX),
            false => self.client.clock.clone(),
        };
        drop(clock.race(over).await.during("pass on the log")?);
        if self.is_time_limited {
            self.limit_time();
        }
        Ok(())
    }

    /// A page of lines, in which the client can then mask the job's secrets.
    async fn page(
        &mut self,
        span: Range<Timestamp>,
        keep: Keep,
        limit: usize,
    ) -> Result<Vec<Line>> {
        let page = self.source.page(&self.client, span, keep, limit).await?;
        if page.iter().any(|line| self.is_wanted(line)) {
            self.mask.prepare(&self.client).await?;
        }
        Ok(page)
    }

    /// Does without the second reading of the oldest lines, rather than remember ever more.
    fn forget_excess(&mut self) {
        let excess = self.seen.len().saturating_sub(MOST_REMEMBERED);
        if excess > 0
            && let Some(&(at, _)) = self.seen.iter().nth(excess)
        {
            self.forget_before(at);
        }
    }

    fn forget_before(&mut self, at: Timestamp) {
        self.read_twice_until = self.read_twice_until.max(at);
        self.seen = self.seen.split_off(&(at, 0));
    }

    /// Passes on lines until the runs have ended and then the late ones, and counts them.
    pub async fn follow(&mut self, listener: Listener<'_>) -> Result<usize> {
        // A quiet run may print a secret long after the job has lost it.
        self.mask.prepare(&self.client).await?;
        let mut count = 0;
        while let Some(over) = self.over.filter(|over| !over.is_cancelled()) {
            count += self.pass_on_new(listener).await?;
            let now = self.client.now().unwrap_or(self.head);
            if count > 0 {
                count += self.pass_on_late(shift(now, -SLACK), listener).await?;
            }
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
        Ok(count + self.pass_on_late(self.head, listener).await?)
    }

    /// Deletes a temporary token, and warns if one may be left.
    pub async fn close(self, listener: Listener<'_>) {
        if let Some(warning) = self.source.close(&self.client).await {
            listener(Event::Warning(warning));
        }
    }

    /// The last `count` lines so far.
    pub async fn tail(&mut self, count: usize) -> Result<Vec<String>> {
        let mut span = self.head..self.end();
        // The first page is enough, unless other runs' lines are among them.
        let mut limit = count.min(PAGE);
        let mut newest_first = Vec::new();
        for _ in 0..TAIL_PAGES {
            let page = self.page(span.clone(), Keep::Newest, limit).await?;
            let wanted = page.iter().rev().filter(|line| self.is_wanted(line));
            for line in wanted.take(count - newest_first.len()) {
                newest_first.push(self.client.mask_line(&line.text));
            }
            if page.len() != limit || newest_first.len() == count {
                break;
            }
            span.end = page[0].at;
            limit = PAGE;
        }
        newest_first.reverse();
        Ok(newest_first)
    }

    fn limit_time(&mut self) {
        self.is_time_limited = true;
        self.client = self
            .client
            .with_clock(self.client.clock.within(self.time_limit));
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
            self.head.max(self.client.now().unwrap_or_default()),
            SignedDuration::from_hours(24),
        );
        let ends = self.runs.iter().map(|run| match run.updated_at {
            Some(at) if run.has_ended() => at,
            _ => tomorrow,
        });
        shift(ends.max().unwrap_or(self.head), SLACK * 10)
    }
}

fn is_outage(error: &Error) -> bool {
    let Error::Platform(error) = error else {
        return false;
    };
    error
        .api()
        .is_some_and(|cause| cause.is_transient() || matches!(cause, scaleway::Error::Outage(_)))
}

fn shift(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}
