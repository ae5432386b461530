//! Following runs until they have started or ended.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use scaleway::{
    Client, Halt, Kind, Optional, Result,
    runs::{Run, state},
};
use uuid::Uuid;

use super::{Event, Listener, Marker, Until, history, verdict::succeeded};
use crate::platform::Platform;

/// How long a run with retries left may show `failed` before its retry does.
pub const RETRY_SETTLING: Duration = Duration::from_secs(5);
/// How long a run may answer 404 before its outcome is unknown.
const MISSING: Duration = Duration::from_secs(30);
/// How many polls in a row may fail, each after the client's own retries.
const OUTAGE_POLLS: u32 = 20;
/// How many times a stop may be refused before that is an error.
const STOP_REFUSALS: u32 = 30;
/// With more runs than this, one list is cheaper than a request for each.
const FEW: usize = 2;

/// Whether `attempts` counts from 0 or from 1 is not known, so the last try is doubted too.
pub fn may_be_retried(run: &Run, retries: i64) -> bool {
    run.state == state::FAILED && retries > 0 && run.attempts.is_none_or(|n| n <= retries)
}

/// Whether `run` can be the retry of `failed`, where a retry is a run of its own.
pub fn is_retry_of(run: &Run, failed: &Run, retries: i64) -> bool {
    may_be_retried(failed, retries)
        && Marker::on(failed).is_some_and(|marker| Marker::on(run) == Some(marker))
        && run.created_at > failed.started_at.or(failed.updated_at)
}

/// The pause before the next poll: a second at most in the first minute, and then up to 30.
fn pause_after(waited: Duration) -> Duration {
    let quick = (waited / 4).clamp(Duration::from_millis(200), Duration::from_secs(1));
    let slow = waited.saturating_sub(Duration::from_secs(60)) / 10;
    slow.clamp(quick, Duration::from_secs(30))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Going,
    /// Failed or missing, but not yet for long enough to be sure.
    Doubtful,
    Ended,
    Vanished,
}

struct Tracked {
    run: Run,
    missing: bool,
    /// How long it has looked as it does now.
    unchanged_for: Duration,
}

pub struct Watch<'a> {
    platform: &'a Platform,
    tracked: Vec<Tracked>,
    retries: i64,
    /// The sum of the pauses so far.
    waited: Duration,
    failed_polls: u32,
    /// The failed runs whose place a retry has taken.
    retried: HashSet<Uuid>,
}

impl<'a> Watch<'a> {
    /// The runs are those of one job, which allows `retries`.
    pub fn new(platform: &'a Platform, runs: Vec<Run>, retries: i64) -> Self {
        let tracked = runs.into_iter().map(|run| Tracked {
            run,
            missing: false,
            unchanged_for: Duration::ZERO,
        });
        Self {
            platform,
            tracked: tracked.collect(),
            retries,
            waited: Duration::ZERO,
            failed_polls: 0,
            retried: HashSet::new(),
        }
    }

    pub fn runs(&self) -> Vec<Run> {
        self.tracked.iter().map(|each| each.run.clone()).collect()
    }

    pub fn halt(&self) -> Option<Halt> {
        self.platform.clock().check().err()
    }

    pub fn standings(&self) -> impl Iterator<Item = (&Run, Standing)> {
        self.tracked.iter().map(
            |Tracked {
                 run,
                 missing,
                 unchanged_for,
             }| {
                let standing = match *missing {
                    true if *unchanged_for >= MISSING => Standing::Vanished,
                    true => Standing::Doubtful,
                    false
                        if may_be_retried(run, self.retries) && *unchanged_for < RETRY_SETTLING =>
                    {
                        Standing::Doubtful
                    }
                    false if run.has_ended() => Standing::Ended,
                    false => Standing::Going,
                };
                (run, standing)
            },
        )
    }

    fn pending(&self) -> impl Iterator<Item = &Run> {
        let pending = self
            .standings()
            .filter(|(_, now)| matches!(now, Standing::Going | Standing::Doubtful));
        pending.map(|(run, _)| run)
    }

    /// The runs that are still awaited, for a message.
    pub fn describe(&self) -> String {
        let mut named: Vec<_> = (self.pending())
            .map(|run| {
                format!(
                    "run {} ({})",
                    self.platform.id(run.id),
                    self.platform.client.clean(&run.state)
                )
            })
            .collect();
        if named.len() > 5 {
            let more = named.split_off(5).len();
            named.push(format!("{more} more"));
        }
        named.join(", ")
    }

    fn status(&self) -> String {
        let status = match &self.tracked[..] {
            [Tracked { run, .. }] => format!("Run {}: {}", self.platform.id(run.id), run.state),
            all => {
                let mut counts = BTreeMap::<&str, usize>::new();
                all.iter()
                    .for_each(|each| *counts.entry(&each.run.state).or_default() += 1);
                let counts: Vec<_> = counts
                    .iter()
                    .map(|(state, n)| format!("{n} {state}"))
                    .collect();
                format!("{} replicas: {}", all.len(), counts.join(", "))
            }
        };
        self.platform.client.clean(&status)
    }

    /// Waits until every run has ended or vanished.
    pub async fn until_over(&mut self) -> Result<()> {
        self.until(Until::Ended, &[], &|_| {}).await
    }

    pub async fn until(
        &mut self,
        until: Until,
        success_exit_codes: &[i64],
        listener: Listener<'_>,
    ) -> Result<()> {
        let mut told = String::new();
        loop {
            let status = self.status();
            if status != told {
                told.clone_from(&status);
                listener(Event::Status(status));
            }
            let is_over = match until {
                Until::Ended => self.pending().next().is_none(),
                Until::Running => {
                    self.standings().all(|(run, now)| match now {
                        Standing::Going => run.state == state::RUNNING,
                        Standing::Doubtful => false,
                        Standing::Ended | Standing::Vanished => true,
                    }) || self.standings().any(|(run, now)| {
                        now == Standing::Ended && !succeeded(run, success_exit_codes)
                    })
                }
            };
            if is_over {
                return Ok(());
            }
            self.step().await?;
        }
    }

    async fn step(&mut self) -> Result<()> {
        let mut pause = pause_after(self.waited);
        if self.standings().any(|(_, now)| now == Standing::Doubtful) {
            pause = pause.min(Duration::from_secs(1));
        }
        self.platform.clock().sleep(pause).await?;
        self.waited += pause;

        // Giving up on a run risks running it twice, so even an odd refusal is ridden out.
        match self.look(pause).await {
            Ok(()) => self.failed_polls = 0,
            Err(error) if self.halt().is_some() || self.failed_polls == OUTAGE_POLLS => {
                return Err(error);
            }
            Err(error) => {
                tracing::warn!("a poll failed: {error}");
                self.failed_polls += 1;
            }
        }
        Ok(())
    }

    /// Polls once, `pause` after the last time.
    pub async fn look(&mut self, pause: Duration) -> Result<()> {
        let client = self.platform.client.ignoring_outages();
        let mut polled = self.poll(&client).await?;
        for each in &mut self.tracked {
            let Some(now) = polled.remove(&each.run.id) else {
                continue;
            };
            let look = |run: &Run| (run.state.clone(), run.attempts, run.updated_at);
            let unchanged = match &now {
                Some(run) => !each.missing && look(run) == look(&each.run),
                None => each.missing,
            };
            each.unchanged_for = if unchanged {
                each.unchanged_for + pause
            } else {
                Duration::ZERO
            };
            each.missing = now.is_none();
            if let Some(run) = now {
                each.run = run;
            }
        }
        self.follow_retries(&client).await
    }

    /// A retry may be a run of its own, under the same marker. It takes the failed one's place.
    async fn follow_retries(&mut self, client: &Client) -> Result<()> {
        let awaits_retry =
            |run: &Run| may_be_retried(run, self.retries) && Marker::on(run).is_some();
        let Some(failed) = self
            .pending()
            .filter(|run| awaits_retry(run))
            .min_by_key(|run| run.created_at)
        else {
            return Ok(());
        };
        let listed = history::back_to(client, failed.job_definition_id, failed, |_| false).await?;
        for retry in listed.into_iter().rev() {
            let is_known = self.retried.contains(&retry.id)
                || self.tracked.iter().any(|each| each.run.id == retry.id);
            let predecessor = self
                .tracked
                .iter_mut()
                .find(|each| is_retry_of(&retry, &each.run, self.retries));
            if !is_known && let Some(each) = predecessor {
                self.retried.insert(each.run.id);
                each.run = retry;
                each.unchanged_for = Duration::ZERO;
            }
        }
        Ok(())
    }

    /// The pending runs as they are now. `None` for one that answers 404.
    pub async fn poll(&self, client: &Client) -> Result<HashMap<Uuid, Option<Run>>> {
        let mut polled: HashMap<_, _> = self.pending().map(|run| (run.id, None)).collect();
        if polled.len() > FEW
            && let Some(oldest) = self.pending().min_by_key(|run| run.created_at)
        {
            let has_all = |runs: &[Run]| {
                runs.iter()
                    .filter(|run| polled.contains_key(&run.id))
                    .count()
                    >= polled.len()
            };
            for run in history::back_to(client, oldest.job_definition_id, oldest, has_all).await? {
                polled.entry(run.id).and_modify(|slot| *slot = Some(run));
            }
        }
        let unlisted = polled.iter().filter(|(_, run)| run.is_none());
        let reads: Vec<_> = unlisted
            .map(|(&id, _)| async move { client.run(id).await.optional().map(|run| (id, run)) })
            .collect();
        polled.extend(try_join_all(reads).await?);
        Ok(polled)
    }

    /// Whether every run has ended for good, and well.
    pub fn has_succeeded(&self, success_exit_codes: &[i64]) -> bool {
        self.standings()
            .all(|(run, now)| now == Standing::Ended && succeeded(run, success_exit_codes))
    }

    /// Whether every run that has not ended is on its way to.
    pub fn is_stopping(&self) -> bool {
        self.pending().all(|run| run.state == state::INTERRUPTING)
    }

    /// Stops the runs and waits for them to end. One that shows `failed` is stopped if it turns
    /// out to be retried.
    pub async fn stop(&mut self) -> Result<()> {
        let client = &self.platform.client.ignoring_outages();
        let mut refusals = 0..STOP_REFUSALS;
        while self.pending().next().is_some() {
            let going = self.tracked.iter_mut().filter(|each| {
                !each.missing && !each.run.has_ended() && each.run.state != state::INTERRUPTING
            });
            let stops = going.map(|each| async move {
                client.stop(each.run.id).await.map(|now| each.run = now)
            });
            let asked: Result<()> = join_all(stops.collect::<Vec<_>>())
                .await
                .into_iter()
                .collect();
            // A stop is refused if the run has just ended, or has not been queued yet.
            if let Err(error) = asked
                && (!(error.is(Kind::Other) || error.is(Kind::NotFound))
                    || refusals.next().is_none())
            {
                return Err(error);
            }
            self.step().await?;
        }
        Ok(())
    }
}
