//! The steps from inputs to an outcome, in their order.

use std::time::Duration;

use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};

use super::{
    Error, Event, Inputs, Listener, Options, Result, Resume, Unsettled, Warning,
    attempt::Attempt,
    confirm::Confirmed,
    error::{NextTry, Purpose},
    follow::Origin,
    history,
    marker::Marker,
    stop,
    watch::Watch,
};
use crate::platform::{During, Guard, Lock, Partial, Platform};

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
    let execution = Execution {
        platform,
        marker: Marker::new(inputs, options),
        limit: options.timeout.unwrap_or_else(|| default_limit(&job)),
        job,
        inputs,
        options,
        listener,
    };
    execution.run(unsettled).await
}

/// How long a run can take with all its retries.
fn default_limit(job: &Definition) -> Duration {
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
    limit: Duration,
}

impl Execution<'_> {
    async fn run(&self, unsettled: &mut Unsettled) -> Outcome {
        self.check_variables().await?;
        let _key_lock = self.lock_key().await?;
        self.stop_superseded(unsettled).await?;

        let attempt = &mut unsettled.attempt;
        if let Some(runs) = self.resume_attempt(attempt.as_ref()).await? {
            *attempt = Some(Attempt::taken_over(self.platform, self.inputs, &runs));
            return self.follow(runs, Origin::Own).await;
        }
        if let Some(runs) = self.pick_up().await? {
            *attempt = Some(Attempt::taken_over(self.platform, self.inputs, &runs));
            return self.follow(runs, Origin::PickedUp).await;
        }
        if let Some(run) = self.done_before().await? {
            return Ok(vec![run]);
        }

        let _exclusive_lock = self.lock_exclusive().await?;
        if self.options.exclusive {
            self.wait_until_idle().await?;
            if let Some(run) = self.done_before().await? {
                return Ok(vec![run]);
            }
        }
        let started = self.start(attempt).await?;
        match self.confirm(started).await? {
            Confirmed::Own(runs) => self.follow(runs, Origin::Own).await,
            Confirmed::Earlier(run) => {
                let runs = vec![*run];
                *attempt = Some(Attempt::taken_over(self.platform, self.inputs, &runs));
                self.follow(runs, Origin::PickedUp).await
            }
        }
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

    async fn check_variables(&self) -> Result<()> {
        if self.inputs.env.is_empty() {
            return Ok(());
        }
        let client = self.platform.client_for(self.job.id);
        let references = client.references(self.job.id).await;
        for reference in references.during("list the job's secret references")? {
            let name = reference.target.as_str();
            if self.inputs.env.contains_key(name) {
                return Err(Error::VariableIsSecret {
                    job: self.job.name.clone(),
                    name: name.to_owned(),
                });
            }
        }
        Ok(())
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
                && self.marker.shares_family_with(run)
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

    async fn wait_until_idle(&self) -> Result<()> {
        let platform = self.timed();
        loop {
            let others = history::unfinished(&platform, &self.job).await?;
            let Some(first) = others.first() else {
                return Ok(());
            };
            self.report(format!(
                "Waiting for {} other run(s) of {} to end, such as {}",
                others.len(),
                self.job.name,
                first.id
            ));
            Watch::new(&platform, others, self.job.retries())
                .until_ended()
                .await
                .map_err(|error| error.during(Purpose::Exclusive))?;
        }
    }
}
