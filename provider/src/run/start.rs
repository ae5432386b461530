//! Sending one start.

use std::{collections::HashMap, sync::Arc, time::Duration};

use engine::StartFailure;
use parking_lot::Mutex;
use scaleway::{
    Kind,
    jobs::Definition,
    runs::{Overrides, Run},
};
use tokio::time::Instant;

use super::{Error, Inputs, Refusal, Result, claims::Started, feed::Feed, marker::Marker};
use crate::{
    platform::{self, Platform},
    rules::MARKER_VARIABLE,
};

/// A start relies on a reading of its job that is at most this old. Its marker names the job's image, and it repeats
/// the job's command or arguments.
const JOB_IS_FRESH_FOR: Duration = Duration::from_secs(2);

/// Sends the starts of one engine.
pub struct Starter<'a> {
    platform: &'a Platform,
    feed: &'a Feed,
    /// With the time at which it was read.
    job: tokio::sync::Mutex<(Instant, Arc<Definition>)>,
    /// The task and the number of each start, by its marker.
    sent: Mutex<HashMap<String, (usize, u32)>>,
}

impl<'a> Starter<'a> {
    /// For a `job` that was read at `read_at`.
    pub fn new(platform: &'a Platform, feed: &'a Feed, job: &Definition, read_at: Instant) -> Self {
        Self {
            platform,
            feed,
            job: (read_at, Arc::new(job.clone())).into(),
            sent: Mutex::default(),
        }
    }

    /// The job as it is now.
    pub async fn job(&self) -> Result<Arc<Definition>> {
        let mut job = self.job.lock().await;
        if self.platform.clock().unscaled(job.0.elapsed()) > JOB_IS_FRESH_FOR {
            let read = self.platform.job(job.1.id).await;
            *job = (
                Instant::now(),
                Arc::new(read.map_err(Error::UnreadableJob)?),
            );
        }
        Ok(job.1.clone())
    }

    /// Sends the start with this task and number, and never sends it again if it may have arrived.
    pub async fn send(
        &self,
        id: (usize, u32),
        job: &Definition,
        marker: &Marker,
        inputs: &Inputs,
        replicas: usize,
    ) -> Result<Vec<Run>> {
        let marker = marker.to_string();
        self.sent.lock().insert(marker.clone(), id);
        let overrides = overrides(job, inputs, marker.clone(), replicas);
        let answer = self
            .platform
            .client_for(job.id)
            .start(job.id, &overrides)
            .await;
        let runs = answer.map_err(|error| platform::Error::Request {
            step: format!("start the job {}", job.name),
            source: Box::new(error),
        })?;
        for run in &runs {
            self.platform.claim(Started(run.id));
            self.feed.note_start(run.id, marker.clone());
        }
        Ok(runs)
    }

    /// The task and the number of the start that made the run, if it is one of these.
    pub fn start_of(&self, run: &Run) -> Option<(usize, u32)> {
        self.sent.lock().get(Marker::on(run)?).copied()
    }
}

/// What the error of a start means for its task and the others.
pub fn failure(error: &Error) -> StartFailure {
    let cause = match error {
        Error::Platform(cause) | Error::UnreadableJob(cause) => cause,
        Error::Refused(Refusal::JobChanged { .. }) => return StartFailure::Denied,
        _ => return StartFailure::Refused,
    };
    match cause.api() {
        Some(scaleway::Error::Halted(_)) => StartFailure::NeverSent,
        _ if matches!(error, Error::UnreadableJob(_)) => StartFailure::Denied,
        Some(api) if api.is_uncertain() => StartFailure::Lost,
        Some(api) if api.is(Kind::Quota) => StartFailure::OverQuota,
        Some(api) if api.is(Kind::Other) => StartFailure::Refused,
        _ => StartFailure::Denied,
    }
}

fn overrides(job: &Definition, inputs: &Inputs, marker: String, replicas: usize) -> Overrides {
    let mut environment_variables = inputs.env.clone();
    environment_variables.insert(MARKER_VARIABLE.to_owned(), marker);
    let mut overrides = Overrides {
        command: inputs.deprecated_command.clone(),
        startup_command: inputs.command.clone(),
        args: inputs.args.clone(),
        environment_variables,
        replicas: replicas as i64,
    };
    // It is not known whether a start that sets one of these keeps the job's others.
    if !overrides.startup_command.is_empty()
        || !overrides.args.is_empty()
        || !overrides.command.is_empty()
    {
        overrides.startup_command = inputs.command_on(job).to_vec();
        overrides.args = inputs.args_on(job).to_vec();
        if overrides.startup_command.is_empty() && overrides.command.is_empty() {
            overrides.command.clone_from(&job.command);
        }
    }
    overrides
}
