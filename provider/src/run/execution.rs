//! The steps from inputs to an outcome, in their order.

use std::{sync::atomic::AtomicBool, time::Duration};

use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};

use super::{
    Error, Event, Inputs, Listener, Options, Refusal, Result, Resume, Unsettled, Warning,
    attempt::Attempt,
    contest::Settled,
    error::{Cause, NextTry},
    follow::Origin,
    key::Holder,
    marker::Marker,
    refusal, stop,
    turn::Turn,
    variables,
};
use crate::platform::{During, Guard, Lock, Partial, Platform};

/// How often an execution decides anew because of rivals. Each time, one of them has had its turn.
const MOST_ROUNDS: usize = 100;
/// Allowed for each of a run's tries to be scheduled and to pull its image.
const QUEUEING: Duration = Duration::from_secs(15 * 60);

/// One run for each replica, or an error beside the runs to record.
pub type Outcome = Result<Vec<Run>, Partial<Vec<Run>, Error>>;

/// Makes sure that the job runs once with these inputs, and waits as `options` ask.
///
/// Whatever is `unsettled` is first stopped or, if it is this same work, taken over. Afterwards its
/// attempt is the last start that was or may have been made, which is worth keeping after an error.
///
/// # Errors
/// If the run did not succeed, or its outcome is unknown. Runs that were left going for the next try
/// to find are not among those `reached`.
pub async fn execute(
    platform: &Platform,
    inputs: &Inputs,
    options: &Options,
    unsettled: &mut Unsettled,
    listener: Listener<'_>,
) -> Outcome {
    let job = platform.job(inputs.job).await;
    let job = job.map_err(Error::UnreadableJob)?;
    let mut execution = Execution {
        platform,
        marker: Marker::new(inputs, options, &job.image_uri),
        limit: options.timeout.unwrap_or_else(|| default_limit(&job)),
        job,
        inputs,
        options,
        listener,
        has_warned_of_overlap: AtomicBool::new(false),
    };
    // The steps together are too large for the stack.
    Box::pin(execution.run(unsettled)).await
}

/// The one step of an execution that makes a run: a start with `marker`, which is not doubled if its answer is
/// lost. `before` has the job's newest run.
///
/// # Errors
/// [`Error::Platform`] if it surely made no run, and another if it may have.
pub async fn start_once(
    platform: &Platform,
    job: &Definition,
    inputs: &Inputs,
    options: &Options,
    marker: Marker,
    before: Vec<Run>,
) -> Result<Vec<Run>> {
    let execution = Execution {
        platform,
        marker,
        limit: options.timeout.unwrap_or_else(|| default_limit(job)),
        job: job.clone(),
        inputs,
        options,
        listener: &|_| {},
        has_warned_of_overlap: AtomicBool::new(false),
    };
    let started = execution.start(before, &mut None).await?;
    for run in &started.runs {
        platform.withdraw(&execution.unlisted_claim(run));
    }
    Ok(started.runs)
}

/// The variables and paths that the job gets as secrets, and that a run therefore cannot set.
///
/// # Errors
/// If the job's references cannot be listed.
pub async fn secret_names(platform: &Platform, job: &Definition) -> Result<Vec<String>> {
    let references = platform.client_for(job.id).references(job.id).await;
    let references = references.during("list the job's secret references")?;
    Ok(references
        .into_iter()
        .map(|reference| reference.target.into())
        .collect())
}

/// How long a run can take with all its retries.
pub fn default_limit(job: &Definition) -> Duration {
    let tries = u32::try_from(job.retries()).unwrap_or(0).saturating_add(1);
    let one_try = job.timeout().0.saturating_add(QUEUEING);
    one_try.saturating_mul(tries)
}

/// One call of [`execute`]. Each of its steps has a file.
pub struct Execution<'a> {
    pub platform: &'a Platform,
    pub job: Definition,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
    /// The marker of the start, should one be needed.
    pub marker: Marker,
    pub listener: Listener<'a>,
    pub has_warned_of_overlap: AtomicBool,
    limit: Duration,
}

impl Execution<'_> {
    async fn run(&mut self, unsettled: &mut Unsettled) -> Outcome {
        self.check_variables().await?;
        let _key_lock = self.lock_key().await?;
        self.stop_superseded(unsettled).await?;

        let attempt = &mut unsettled.attempt;
        let latest = self.latest_turn().await?;
        let is_overtaken = latest
            .as_ref()
            .is_some_and(|turn| !turn.is_of(&self.marker.family));
        if let Some(last) = attempt
            && !is_overtaken
            && let Some(runs) = self.resume_attempt(last).await?
        {
            last.runs = runs.iter().map(|run| run.id).collect();
            let origin = if last.was_picked_up {
                Origin::PickedUp
            } else {
                Origin::Own
            };
            let outcome = self.follow(&self.timed(), runs, origin).await;
            // The apply that started them may have reported the same, and must not fail for ever.
            return self.look_back(outcome, Origin::PickedUp, None).await;
        }
        if let Some(turn) = latest {
            if let Some(runs) = Box::pin(self.resume_turn(&turn)).await? {
                *attempt = Some(Attempt::taken_over(self.platform, self.inputs, &runs));
                let outcome = self.follow(&self.timed(), runs, Origin::PickedUp).await;
                return self.look_back(outcome, Origin::PickedUp, None).await;
            }
            self.marker.follow(turn.next);
        }
        if let Some(runs) = self.pick_up().await? {
            return self.take_over(runs, attempt).await;
        }

        let _exclusive_lock = self.lock_exclusive().await?;
        for _ in 0..MOST_ROUNDS {
            if let Some(runs) = Box::pin(self.round(attempt)).await? {
                return Ok(runs);
            }
            self.marker.renew();
        }
        Err(Error::NoTurn {
            job: self.job.name.clone(),
            rounds: MOST_ROUNDS,
        }
        .into())
    }

    /// Decides once who does the work, and sees that through. `None` if it has to be decided again.
    async fn round(
        &self,
        attempt: &mut Option<Attempt>,
    ) -> Result<Option<Vec<Run>>, Partial<Vec<Run>, Error>> {
        let before = match self.wait_for_turn().await? {
            Turn::Ours { before } => before,
            Turn::Taken(holder) => match *holder {
                Holder::Going(run) => return self.follow_winner(run, attempt).await,
                Holder::Succeeded(run) => {
                    self.warn_of_done(&run);
                    return Ok(Some(vec![run]));
                }
            },
        };
        self.check_start(&before)?;
        let started = self.start(before, attempt).await?;
        // The time in the queue counts toward the wait for the run.
        let platform = &self.timed();
        if !self.is_contested() {
            let runs = self.confirm(started).await?;
            return self.follow(platform, runs, Origin::Own).await.map(Some);
        }
        match self.contest(platform, started).await? {
            Settled::Won { runs, lag } => {
                let outcome = self.follow(platform, runs, Origin::Own).await;
                self.look_back(outcome, Origin::Own, lag).await.map(Some)
            }
            Settled::Lost(winner) => self.follow_winner(*winner, attempt).await,
            Settled::GaveWay => Ok(None),
        }
    }

    /// Follows the run that has the key. `None` if that is cancelled, and so leaves the work undone.
    async fn follow_winner(
        &self,
        winner: Run,
        attempt: &mut Option<Attempt>,
    ) -> Result<Option<Vec<Run>>, Partial<Vec<Run>, Error>> {
        let run = self.platform.id(winner.id);
        let runs = self.replicas_of(winner).await?;
        let outcome = self.take_over(runs, attempt).await;
        if let Err(Partial {
            error: Error::Failed(failure),
            ..
        }) = &outcome
            && failure.cause == Cause::Cancelled
        {
            self.warn(Warning::WinnerCancelled { run });
            return Ok(None);
        }
        outcome.map(Some)
    }

    /// Whether a start has to be settled with those of other processes.
    pub fn is_contested(&self) -> bool {
        self.marker.is_keyed() || self.marker.is_update() || self.options.exclusive
    }

    /// Tells the listener what is being done.
    pub fn report(&self, status: String) {
        (self.listener)(Event::Status(status));
    }

    /// Passes a warning to the listener.
    pub fn warn(&self, warning: Warning) {
        (self.listener)(Event::Warning(warning));
    }

    /// The platform, with the whole time limit ahead.
    pub fn timed(&self) -> Platform {
        self.platform
            .with_clock(self.platform.clock().within(self.limit))
    }

    /// The platform for cleaning up, which works for `limit` even after a halt.
    pub fn for_cleanup(&self, limit: Duration) -> Platform {
        self.platform
            .with_clock(self.platform.clock().for_cleanup(limit))
    }

    /// What another try of this work would make of a run that is left behind.
    pub fn next_try(&self) -> NextTry {
        if self.marker.is_keyed() || self.options.resume == Resume::LastAttempt {
            NextTry::Recognises
        } else if self.marker.is_resumable() {
            NextTry::PicksUpUnfinished
        } else {
            NextTry::RunsAgain
        }
    }

    /// Refuses a start that would not do what was asked for. `before` are the job's newest runs.
    fn check_start(&self, before: &[Run]) -> Result<()> {
        refusal::check(&self.job, self.inputs)?;
        if self.marker.is_keyed() && variables::are_hidden(&self.job, before) {
            return Err(Refusal::MarkersHidden { begun: None }.into());
        }
        match refusal::unseen_arguments(&self.job, self.inputs) {
            Some(advice) if self.options.refuses_unseen_arguments => {
                return Err(Refusal::UnseenArguments(advice).into());
            }
            Some(advice) => self.warn(Warning::UnseenArguments(advice)),
            None => {}
        }
        Ok(())
    }

    async fn check_variables(&self) -> Result<()> {
        let env = &self.inputs.env;
        if env.is_empty() {
            return Ok(());
        }
        let secrets = secret_names(self.platform, &self.job).await?;
        match secrets.into_iter().find(|name| env.contains_key(name)) {
            Some(name) => Err(Error::VariableIsSecret {
                job: self.job.name.clone(),
                name,
            }),
            None => Ok(()),
        }
    }

    async fn lock_key(&self) -> Result<Option<Guard>> {
        if !self.marker.is_keyed() {
            return Ok(None);
        }
        let lock = Lock::IdempotencyKey {
            job: self.job.id,
            family: self.marker.family.to_string(),
        };
        Ok(Some(self.platform.lock(lock).await?))
    }

    async fn lock_exclusive(&self) -> Result<Option<Guard>> {
        if !self.options.exclusive {
            return Ok(None);
        }
        let lock = Lock::ExclusiveRuns { job: self.job.id };
        Ok(Some(self.platform.lock(lock).await?))
    }

    /// Stops the runs of other inputs, except those that go on under this idempotency key.
    async fn stop_superseded(&self, unsettled: &Unsettled) -> Result<()> {
        let platform = self.timed();
        let has_same_key = |run: &Run| {
            self.marker.is_keyed()
                && self.marker.shares_key_with(run)
                && run.state != state::INTERRUPTING
        };
        stop::stop_by_id(&platform, &unsettled.superseded, has_same_key).await?;
        if let Some(attempt) = &unsettled.attempt
            && !attempt.is_for(self.inputs)
        {
            stop::stop_attempt(&platform, attempt, has_same_key).await?;
        }
        Ok(())
    }
}
