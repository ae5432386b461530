//! One run of a job with its replicas, as work for the engine: a batch of one.

use std::time::Duration;

use engine::{Goal, Role, Timing, Wanted};
use scaleway::{jobs::Definition, runs::Run};

use super::{
    Event, Inputs, Listener, Options, Refusal, Result, Resume, WaitUntil, Warning,
    driver::{Work, time_to_stop},
    earlier::{Earlier, Next},
    error::NextTry,
    key::Keyed,
    marker::Marker,
    refusal,
    retry::longest_run,
    success::is_try,
};
use crate::platform::Platform;

/// How long a quota may turn every run away, unless a time limit is sooner.
pub const QUOTA_PATIENCE: Duration = Duration::from_mins(15);
/// How long a duplicate is given to stop.
pub const DUPLICATE_WINDOW: Duration = Duration::from_secs(60);

pub struct Single<'a> {
    pub platform: &'a Platform,
    pub job: &'a Definition,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
    pub listener: Listener<'a>,
    /// Each start renews it.
    pub marker: Marker,
    pub earlier: Earlier,
    /// Whether the job's history shows that lists hide markers.
    pub are_markers_hidden: bool,
}

impl<'a> Single<'a> {
    /// The work, for the requests that come before the engine. Each call gives those the whole time limit.
    pub fn timed(&self) -> Next<'a> {
        let clock = self.platform.clock().within(self.limit());
        Next {
            platform: self.platform.with_clock(clock),
            job: self.job,
            inputs: self.inputs,
            options: self.options,
            listener: self.listener,
        }
    }

    pub fn wanted(&self) -> Wanted {
        // A user's limits and the time that requests take are real, however fast the clock goes.
        let real = |limit| self.platform.clock().unscaled(limit);
        Wanted {
            replicas: self.inputs.run_count(),
            goal: match self.options.wait {
                None => Goal::Started,
                Some(WaitUntil::Running) => Goal::Running,
                Some(WaitUntil::Ended) => Goal::Succeeded,
            },
            is_shared: self.marker.is_keyed() || self.marker.is_update(),
            needs_markers: self.marker.is_keyed(),
            is_exclusive: self.options.exclusive,
            has_lost_start: self.earlier.has_lost_start(),
            stops_on_give_up: self.options.stop_on_cancel,
            task_limit: Some(real(self.limit())),
            renews_limit: self.options.timeout.is_none() && self.inputs.replicas > 1,
            quota_patience: Some(QUOTA_PATIENCE.min(real(self.limit()))),
            timing: Timing {
                stop_window: real(self.stop_window()),
                duplicate_window: real(DUPLICATE_WINDOW),
                ..Timing::default()
            },
            ..Wanted::default()
        }
    }

    /// The limit of each wait.
    pub fn limit(&self) -> Duration {
        self.options
            .timeout
            .unwrap_or_else(|| longest_run(self.job))
    }

    /// How long the runs are given to stop once the wait for them is over.
    pub fn stop_window(&self) -> Duration {
        time_to_stop(self.inputs.run_count())
    }

    /// This work under its key.
    pub fn keyed<'k>(&'k self, platform: &'k Platform) -> Keyed<'k> {
        Keyed {
            platform,
            work_id: &self.marker.work_id,
            inputs: self.inputs,
            options: self.options,
        }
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

    pub fn warn(&self, warning: Warning) {
        (self.listener)(Event::Warning(warning));
    }
}

impl Work for Single<'_> {
    fn role(&self, run: &Run, is_history: bool) -> Role {
        if self.earlier.includes(run) {
            return Role::Same(0);
        }
        if !self.marker.shares_key_with(run) || !is_try(run, self.success_exit_codes(), is_history)
        {
            Role::Unrelated
        } else if self.marker.is_keyed() && self.keyed(self.platform).check_same_work(run).is_err()
        {
            Role::Clashing(0)
        } else {
            Role::Same(0)
        }
    }

    fn is_inherited(&self, run: &Run) -> bool {
        // Only earlier attempts of a pipeline's run share its firing.
        let is_own_step = self.options.firing.is_some() && self.marker.shares_key_with(run);
        is_own_step || self.earlier.is_inherited(run)
    }

    fn success_exit_codes(&self) -> &[i64] {
        &self.options.success_exit_codes
    }

    fn prepare_start(&self, _task: usize, job: &Definition) -> Result<(Marker, Inputs)> {
        refusal::check_unchanged(self.job, job)?;
        refusal::check(job, self.inputs)?;
        if self.options.firing.is_some() {
            refusal::check_step(job)?;
        }
        if self.marker.is_keyed() && self.are_markers_hidden {
            return Err(Refusal::MarkersHidden { begun: None }.into());
        }
        if self.options.marker.is_some() && !self.marker.has_image(&job.image_uri) {
            return Err(Refusal::JobChanged {
                job: job.name.clone(),
            }
            .into());
        }
        if let Some(advice) = refusal::unseen_arguments(job, self.inputs)
            && self.options.refuses_unseen_arguments
        {
            return Err(Refusal::UnseenArguments(advice).into());
        }
        Ok((self.marker.renewed(&job.image_uri), self.inputs.clone()))
    }
}
