//! From started runs to an outcome: waiting, judging, and giving up.

use std::time::Duration;

use scaleway::{jobs::Definition, runs::Run};
use tokio_util::sync::CancellationToken;

use super::{
    Error, Listener, Result, WaitUntil, Warning,
    error::{Abandoned, Fate, Log, Output, Purpose, WaitError},
    execution::{Execution, Outcome},
    logs::{self, Streamed},
    verdict,
    watch::Watch,
};
use crate::{
    platform::{Partial, Platform},
    run::claims::Claim,
};

/// How long the runs are still attended to after an interruption.
const STOPPING: Duration = Duration::from_secs(8);
/// And how much longer for each run, since stops go out one by one under the rate limit.
const STOPPING_EACH: Duration = Duration::from_millis(50);
/// Scaleway's quota of runs in parallel.
const MOST_RUNS: usize = 400;

/// Whose the runs are, which decides whether Ctrl-C or a timeout may stop them.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// This execution started them, or the resource's last attempt did.
    Own,
    /// They were found going, and somebody else may be waiting for them too.
    PickedUp,
}

impl Execution<'_> {
    /// Waits for the runs as the options ask, until the clock of `platform` halts, and judges them.
    pub(super) async fn follow(
        &self,
        platform: &Platform,
        runs: Vec<Run>,
        origin: Origin,
    ) -> Outcome {
        if runs.len() < self.inputs.run_count() {
            let error = Error::TooFewReplicas {
                wanted: self.inputs.replicas,
                started: runs.iter().map(|run| self.platform.id(run.id)).collect(),
            };
            return Partial::of(runs, Err(error));
        }
        let Some(goal) = self.options.wait else {
            return Ok(runs);
        };
        if !self.options.stream_logs {
            return self.wait(platform, runs, goal, origin).await;
        }

        // A slow log host must not hold up a stop, so the two go side by side to their ends.
        let wait_is_over = CancellationToken::new();
        let waiting = async {
            let outcome = self.wait(platform, runs.clone(), goal, origin).await;
            wait_is_over.cancel();
            outcome
        };
        let streaming = self.stream_logs(platform, &runs, &wait_is_over);
        let (mut outcome, streamed) = tokio::join!(waiting, streaming);
        if let Err(failed) = &mut outcome
            && streamed == Some(Streamed::Nothing)
        {
            self.add_kept_output(failed).await;
        }
        outcome
    }

    async fn wait(
        &self,
        platform: &Platform,
        runs: Vec<Run>,
        goal: WaitUntil,
        origin: Origin,
    ) -> Outcome {
        let mut watch = Watch::new(platform, runs, self.job.retries());
        let codes = &self.options.success_exit_codes;
        match watch.until(goal, codes, self.listener).await {
            Ok(()) => self.judge(&watch).await,
            Err(error) => self.abandon(watch.runs(), error, origin).await,
        }
    }

    async fn judge(&self, watch: &Watch<'_>) -> Outcome {
        let runs = watch.runs();
        let phases: Vec<_> = watch.phases().collect();
        let codes = &self.options.success_exit_codes;
        let Some((mut failure, first)) = verdict::failure(self.platform, &self.job, &phases, codes)
        else {
            return Ok(runs);
        };
        failure.log = self.log_of(first).await;
        Partial::of(runs, Err(Error::Failed(Box::new(failure))))
    }

    /// Gives up waiting: on Ctrl-C, at the time limit, or because the API stopped answering.
    async fn abandon(&self, runs: Vec<Run>, source: Box<WaitError>, origin: Origin) -> Outcome {
        let platform = self.for_cleanup(self.time_to_stop(&runs));
        let mut watch = Watch::new(&platform, runs, self.job.retries());
        let must_stop = source.halt.is_some()
            && origin == Origin::Own
            && self.options.stop_on_cancel
            && !self.platform.is_claimed(&Claim::HungUp);
        let fate = if must_stop {
            match watch.stop().await {
                Ok(()) => Fate::Stopped,
                Err(error) if watch.is_stopping() => Fate::Stopping(error),
                Err(error) => Fate::NotStopped(error),
            }
        } else {
            Fate::LeftGoing {
                last_look: watch.poll().await.err(),
            }
        };
        // The work may have been done since the last poll, and must then not be proposed again.
        if watch.has_succeeded(&self.options.success_exit_codes) {
            return Ok(watch.runs());
        }

        // Replacing a tainted resource stops its runs. So a start that goes on whole is not recorded, and one
        // that is stopped in part is.
        let runs = watch.runs();
        let reached = match fate {
            Fate::LeftGoing { .. } => None,
            Fate::NotStopped(_) if !runs.iter().any(Run::is_cancelled) => None,
            Fate::Stopped | Fate::Stopping(_) | Fate::NotStopped(_) => Some(Box::new(runs)),
        };
        let error = Error::Abandoned(Box::new(Abandoned {
            job: self.job.name.clone(),
            source,
            fate,
            next_try: self.next_try(),
            kept: Output::default(),
        }));
        Err(Partial { error, reached })
    }

    /// Ctrl-C reaches every resource of the process at once, and their stops share the rate limit.
    fn time_to_stop(&self, runs: &[Run]) -> Duration {
        let started = self
            .platform
            .run_claims(|claim| matches!(claim, Claim::StartedRun(_)).then_some(()));
        time_to_stop(started.len().max(runs.len()))
    }

    /// Passes on the log until `over`. Its failure is only a warning. `None` if no output may be shown.
    async fn stream_logs(
        &self,
        platform: &Platform,
        runs: &[Run],
        over: &CancellationToken,
    ) -> Option<Streamed> {
        match logs::follow(platform, &self.job, runs, over, self.listener).await {
            Ok(streamed) => Some(streamed),
            // The wait reports the halt.
            Err(_) if platform.clock().check().is_err() => Some(Streamed::Nothing),
            Err(error) => {
                let is_withheld = matches!(error, Error::Withheld(_));
                self.warn(Warning::LogUnreadable(error));
                (!is_withheld).then_some(Streamed::Nothing)
            }
        }
    }

    /// As much of a failed run's log as was asked for.
    async fn log_of(&self, run: &Run) -> Log {
        if self.options.stream_logs {
            return Log::Streamed;
        }
        let count = self.options.log_lines;
        log_of_failure(self.platform, &self.job, run, count, self.listener).await
    }

    /// Lets what Scaleway keeps with a run stand in for a stream that gave nothing.
    async fn add_kept_output(&self, failed: &mut Partial<Vec<Run>, Error>) {
        let runs = failed.reached.as_deref().map_or(&[][..], Vec::as_slice);
        let Some(run) = runs.iter().find(|run| run.keeps_output()) else {
            return;
        };
        let platform = self.for_cleanup(STOPPING);
        let lines = match logs::kept(&platform, &self.job, run, usize::MAX).await {
            Ok(lines) => lines,
            Err(error) => return self.warn(Warning::LogUnreadable(error)),
        };
        match &mut failed.error {
            Error::Failed(failure) => failure.log = Log::Kept(Output(lines)),
            Error::Abandoned(abandoned) => abandoned.kept = Output(lines),
            _ => {}
        }
    }
}

/// Waits for a run that somebody else started, and judges it. It is never stopped.
///
/// # Errors
/// Unless it succeeds.
pub async fn await_success(
    platform: &Platform,
    job: &Definition,
    run: Run,
    listener: Listener<'_>,
) -> Result<()> {
    const SUCCESS: &[i64] = &[0];

    let mut watch = Watch::new(platform, vec![run], job.retries());
    let ended = watch.until(WaitUntil::Ended, SUCCESS, listener).await;
    ended.map_err(|error| error.during(Purpose::Watch))?;
    let phases: Vec<_> = watch.phases().collect();
    match verdict::failure(platform, job, &phases, SUCCESS) {
        Some((failure, _)) => Err(Error::Failed(Box::new(failure))),
        None => Ok(()),
    }
}

/// How long `count` runs are still attended to after an interruption.
pub fn time_to_stop(count: usize) -> Duration {
    STOPPING + STOPPING_EACH * count.min(MOST_RUNS) as u32
}

/// The last `count` lines of a failed run's log, or why there are none.
pub async fn log_of_failure(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
    listener: Listener<'_>,
) -> Log {
    if count == 0 {
        return Log::NotRequested;
    }
    let unreadable = |cause, kept| Log::Unreadable {
        cause: Box::new(cause),
        kept: Output(kept),
    };
    let failure = match logs::tail(platform, job, run, count, listener).await {
        Ok(lines) if !lines.is_empty() => return Log::Tail(Output(lines)),
        Ok(_) => None,
        Err(cause @ Error::Withheld(_)) => return unreadable(cause, Vec::new()),
        Err(cause) => Some(cause),
    };
    match (logs::kept(platform, job, run, count).await, failure) {
        (Err(cause), _) => unreadable(cause, Vec::new()),
        (Ok(kept), Some(cause)) => unreadable(cause, kept),
        (Ok(kept), None) if kept.is_empty() => Log::Empty,
        (Ok(kept), None) => Log::Kept(Output(kept)),
    }
}
