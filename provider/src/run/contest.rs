//! Settling a keyed or exclusive start with its rivals from other processes, by the rules of `rivals`.

use std::time::Duration;

use futures::future::join_all;
use scaleway::{Clock, runs::Run};
use tokio::time::{Instant, sleep_until};

use super::{
    Error, Result, Warning,
    error::RunStatus,
    execution::Execution,
    history::{self, Search, contains},
    polling::Polling,
    rivals::{Field, Standing},
    start::Started,
    watch::Watch,
};
use crate::{
    platform::{Platform, RunList},
    run::claims::Claim,
};

/// How long the looks go on for a run that is not waited for.
const UNWAITED: Duration = Duration::from_secs(5);
/// How long a list is given to show the start's own run.
const LISTING: Duration = Duration::from_secs(120);
/// The pause between looks while an earlier rival may yet show. What is left of the queue may be short.
pub const QUICK_LOOK: Duration = Duration::from_millis(250);
/// How many looks may fail, each after the client's own retries.
const FAILED_LOOKS: u32 = 2;
/// How long a run that gives way is given to stop.
pub const GIVING_WAY: Duration = Duration::from_secs(60);

/// How far the list of runs was seen to lag behind a start.
#[derive(Clone, Copy)]
pub struct Lag {
    pub listed_at: Instant,
    /// With a margin.
    pub length: Duration,
}

/// The pace of one contest's looks.
struct Looks<'a> {
    clock: &'a Clock,
    began: Instant,
    /// Whether the run is waited for.
    is_awaited: bool,
    failures: u32,
    /// Known once a list has shown the start.
    lag: Option<Lag>,
}

impl Looks<'_> {
    fn waited(&self) -> Duration {
        self.clock.unscaled(self.began.elapsed())
    }

    fn limit(&self) -> Duration {
        if self.is_awaited { LISTING } else { UNWAITED }
    }

    fn is_time_up(&self) -> bool {
        self.waited() + QUICK_LOOK > self.limit()
    }

    fn next_pause(&self) -> Duration {
        let is_hurried = self.lag.is_none() || !self.is_awaited;
        if is_hurried && self.waited() < UNWAITED {
            return QUICK_LOOK;
        }
        Polling::default().next_pause(self.waited())
    }

    /// Whether there is no more to look for, given the start's `runs`.
    fn are_over(&self, runs: &[Run]) -> bool {
        if self.lag.is_none() {
            return self.is_time_up();
        }
        let has_left_queue = runs.iter().any(|run| run.has_begun() || run.has_ended());
        has_left_queue || (!self.is_awaited && self.is_time_up())
    }
}

/// What came of a start.
pub enum Settled {
    /// These runs of its own do the work. The lag is not known if no list has shown them.
    Won { runs: Vec<Run>, lag: Option<Lag> },
    /// It was stopped before it began, and this run under its key does the work.
    Lost(Box<Run>),
    /// It was stopped before it began, and the work is still to be done.
    GaveWay,
}

impl Execution<'_> {
    /// Looks for rivals until the start's own runs are listed and have begun, and gives way if it must. When
    /// the clock of `platform` halts, the start stands.
    ///
    /// # Errors
    /// If it had to give way and had already begun, or could not be stopped. A list that cannot be read is only
    /// a warning.
    pub(super) async fn contest(
        &self,
        platform: &Platform,
        mut started: Started,
    ) -> Result<Settled> {
        let mut looks = Looks {
            clock: platform.clock(),
            began: Instant::now(),
            is_awaited: self.options.wait.is_some(),
            failures: 0,
            lag: None,
        };
        // Without a wait there is no time limit, and an outage must not stretch the looks.
        let mut looking = platform.clone();
        if !looks.is_awaited {
            looking = platform.with_clock(platform.clock().within(UNWAITED + QUICK_LOOK));
        }
        while !looks.are_over(&started.runs) {
            let listed = match self
                .look_for_rivals(&looking, &started, looks.next_pause())
                .await
            {
                Ok(listed) => listed,
                Err(error)
                    if platform.clock().check().is_ok()
                        && looks.failures < FAILED_LOOKS
                        && !looks.is_time_up() =>
                {
                    tracing::warn!("a look for rivals failed: {}", scaleway::chain(&error));
                    looks.failures += 1;
                    continue;
                }
                Err(cause) => return Ok(self.stand_unchecked(platform, started, looks.lag, cause)),
            };
            self.catch_up(&mut started.runs, &listed);
            if let Some(settled) = self.act_on(&looking, &started, &listed).await? {
                return Ok(settled);
            }
            if looks.lag.is_none() && started.runs.iter().any(|own| contains(&listed, own)) {
                looks.lag = Some(Lag {
                    listed_at: Instant::now(),
                    length: started.sent_at.elapsed().mul_f64(1.25),
                });
                started.runs = self.check_against(&started, &listed).await?;
            }
        }
        if looks.lag.is_none() {
            let cause = scaleway::Error::NeverListed(looks.limit());
            return Ok(self.stand_unchecked(platform, started, None, cause));
        }
        Ok(Settled::Won {
            runs: started.runs,
            lag: looks.lag,
        })
    }

    /// Lets the start stand, although `cause` has ended the looks early.
    fn stand_unchecked(
        &self,
        platform: &Platform,
        started: Started,
        lag: Option<Lag>,
        cause: scaleway::Error,
    ) -> Settled {
        // The wait that comes next reports a halt.
        if platform.clock().check().is_ok() || self.options.wait.is_none() {
            self.warn(Warning::StartUnchecked { cause });
        }
        Settled::Won {
            runs: started.runs,
            lag,
        }
    }

    /// Does what the start's standing among the `listed` runs calls for. `None` if it is still in the contest.
    async fn act_on(
        &self,
        platform: &Platform,
        started: &Started,
        listed: &[Run],
    ) -> Result<Option<Settled>> {
        let own = &self.all_of_this_start(&started.runs, listed);
        match self.field(own, &started.before, listed).standing() {
            Standing::BehindOnKey(winner) => self.lose(started, own, winner).await.map(Some),
            Standing::StoppedByRival => Ok(Some(Settled::GaveWay)),
            Standing::BehindInTurn(other) => self.give_way(started, own, other).await,
            Standing::Ahead { to_stop } => {
                self.stop_later_rivals(platform, &to_stop).await;
                Ok(None)
            }
        }
    }

    /// This start among the `listed` runs.
    pub(super) fn field<'a>(
        &'a self,
        own: &'a [Run],
        before: &'a [Run],
        listed: &'a [Run],
    ) -> Field<'a> {
        Field {
            marker: &self.marker,
            options: self.options,
            retries: self.job.retries(),
            own,
            before,
            listed,
        }
    }

    /// After a pause, the job's runs since the start. The contests of one process on one job share a request.
    async fn look_for_rivals(
        &self,
        platform: &Platform,
        started: &Started,
        pause: Duration,
    ) -> scaleway::Result<Vec<Run>> {
        let job = self.job.id;
        let claim = Claim::Contest {
            job,
            marker: self.marker.to_string(),
            since: history::newest_time(&started.before),
        };
        let read = async {
            let horizons = platform.run_claims(|claim| match claim {
                Claim::Contest { job: of, since, .. } if *of == job => Some(*since),
                _ => None,
            });
            let search = Search::recent(job, horizons.into_iter().min().flatten());
            search
                .all(&platform.client.ignoring_outages(), |_| true)
                .await
        };
        let tick = platform.next_tick(pause);
        let look = async {
            platform.clock().race(sleep_until(tick)).await?;
            platform
                .runs(RunList::Recent, job, tick, read, |_| true)
                .await
        };
        platform.while_claiming(&[claim], Box::pin(look)).await
    }

    /// Brings the start's `own` runs up to date with a list, and reports a change.
    fn catch_up(&self, own: &mut [Run], listed: &[Run]) {
        for (index, run) in own.iter_mut().enumerate() {
            let Some(now) = listed.iter().find(|each| each.id == run.id) else {
                continue;
            };
            self.platform.withdraw(&self.unlisted_claim(now));
            if index == 0 && now.state != run.state && !now.has_begun() {
                let RunStatus { id, state } = RunStatus::of(self.platform, now);
                self.report(format!("Run {id}: {state}"));
            }
            run.clone_from(now);
        }
    }

    /// The claim by which the other resources of this process know of a run that no list shows yet.
    pub(super) fn unlisted_claim(&self, run: &Run) -> Claim {
        Claim::UnlistedRun {
            job: self.job.id,
            family: self.marker.family.to_string(),
            run: run.id,
        }
    }

    /// Stops the start's runs in favour of the `winner` under its key.
    async fn lose(&self, started: &Started, own: &[Run], winner: &Run) -> Result<Settled> {
        let mut stopped = self.stop_duplicates(own.to_vec(), winner).await;
        if let Some(hidden) = self.hidden_copies(started, own).await {
            stopped = stopped.and(self.stop_duplicates(hidden, winner).await);
        }
        stopped?;
        self.keyed(self.platform).check_same_work(winner)?;
        self.warn(Warning::SecondRunStopped {
            first: self.platform.id(winner.id),
        });
        Ok(Settled::Lost(Box::new(winner.clone())))
    }

    /// After a resend, the runs of the start beside those that are `known`, once a list has caught up.
    async fn hidden_copies(&self, started: &Started, known: &[Run]) -> Option<Vec<Run>> {
        if !started.was_resent {
            return None;
        }
        let mut copies = self.list_once_shown(started).await?;
        copies.retain(|run| self.marker.is_on(run) && !contains(known, run));
        Some(copies)
    }

    /// Stops the start's runs so that `other` goes first. `None` if none could be stopped, and they all go on.
    async fn give_way(
        &self,
        started: &Started,
        own: &[Run],
        other: &Run,
    ) -> Result<Option<Settled>> {
        let platform = self.for_cleanup(GIVING_WAY);
        let mut watch = Watch::new(&platform, own.to_vec(), self.job.retries());
        let stopped = watch.stop_unless_begun().await;
        let mut runs = watch.runs();
        if !runs.iter().any(Run::is_cancelled) {
            if let Err(error) = stopped {
                tracing::warn!("cannot give way: {}", scaleway::chain(&*error));
            }
            // With a wait, the last look reports an overlap that a failed stop lets happen.
            if runs.iter().any(Run::has_begun) || self.options.wait.is_none() {
                self.warn_of_overlap(other);
            }
            return Ok(None);
        }

        // A start is stopped as a whole.
        runs.extend(self.hidden_copies(started, &runs).await.unwrap_or_default());
        let platform = self.for_cleanup(GIVING_WAY);
        let mut watch = Watch::new(&platform, runs, self.job.retries());
        let stopped = watch.stop().await;
        if stopped.is_err() || watch.runs().iter().any(Run::has_begun) {
            return Err(Error::StoppedTooLate {
                job: self.job.name.clone(),
                other: self.platform.id(other.id),
                source: stopped.err(),
            });
        }
        self.warn_of_same_inputs(other);
        self.report(format!(
            "Giving way to the run {}",
            self.platform.id(other.id)
        ));
        Ok(Some(Settled::GaveWay))
    }

    /// A rival stops its own run, unless it was killed. A stop that is refused is sent again after the next look.
    async fn stop_later_rivals(&self, platform: &Platform, runs: &[&Run]) {
        let client = platform.client.failing_fast();
        for stopped in join_all(runs.iter().map(|run| client.stop(run.id))).await {
            if let Err(error) = stopped {
                tracing::info!("a later rival was not stopped: {}", scaleway::chain(&error));
            }
        }
    }
}
