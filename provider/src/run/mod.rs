//! Running a job once and telling the truth about it. The resource, the action and the command
//! line all come through [`execute`].

mod confirm;
mod follow;
mod history;
pub mod logs;
mod marker;
mod start;
pub mod terraform;
#[cfg(test)]
mod tests;
mod verdict;
mod watch;

use std::{collections::BTreeMap, time::Duration};

use confirm::Confirmed;
use marker::Marker;
use scaleway::{
    Id,
    jobs::Definition,
    runs::{Run, state},
};
use uuid::Uuid;
use watch::Watch;

use crate::{
    job::Settings,
    legacy::{During, Error, Result},
    platform::{Lock, Platform},
};

pub(super) use history::stop_all;
pub use history::{refresh, stop, summarize};
pub use marker::MARKER_VARIABLE;

/// Allowed for each attempt to be scheduled and to pull its image.
const QUEUEING: Duration = Duration::from_secs(15 * 60);

/// What makes one run differ from another.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub job: Uuid,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub replicas: i64,
    pub triggers: BTreeMap<String, String>,
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    Running,
    Ended,
}

/// How a run is started, waited for and judged.
#[derive(Clone, Debug)]
pub struct Options {
    pub wait: Option<Until>,
    /// Whether an unfinished run with the same inputs is taken for this one, left by an apply
    /// that was killed.
    pub resume: bool,
    pub exclusive: bool,
    pub stop_on_cancel: bool,
    pub success_exit_codes: Vec<i64>,
    /// How many of a failed run's last lines end the error.
    pub log_lines: usize,
    /// Whether the log is passed on as progress while the run goes.
    pub stream_logs: bool,
    pub timeout: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wait: Some(Until::Ended),
            resume: false,
            exclusive: false,
            stop_on_cancel: true,
            success_exit_codes: vec![0],
            log_lines: 0,
            stream_logs: false,
            timeout: None,
        }
    }
}

pub enum Event {
    /// What the engine or a run is doing now.
    Status(String),
    /// A line of a run's log.
    Output(String),
    Warning(Error),
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

#[derive(Debug)]
pub struct Failed {
    pub error: Error,
    /// The runs to record. Those left for the next try to pick up are not among them.
    pub runs: Vec<Run>,
}

impl From<crate::platform::Error> for Failed {
    fn from(error: crate::platform::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self {
            error,
            runs: Vec::new(),
        }
    }
}

/// Makes sure that the job runs once with these inputs, after stopping the `superseded` runs.
pub async fn execute(
    platform: &Platform,
    inputs: &Inputs,
    options: &Options,
    superseded: &[Id],
    listener: Listener<'_>,
) -> Result<Vec<Run>, Failed> {
    let job = platform
        .job(inputs.job)
        .await
        .map_err(|error| Error::from(error).at("job_definition_id"))?;
    let settings = Settings::from(&job);
    let attempts = u32::try_from(settings.retries)
        .unwrap_or(0)
        .saturating_add(1);
    let execution = Execution {
        platform,
        marker: Marker::new(inputs, options),
        limit: options
            .timeout
            .unwrap_or((settings.timeout.0 + QUEUEING).saturating_mul(attempts)),
        job,
        inputs,
        options,
        listener,
    };
    execution.run(superseded).await
}

/// Waits for a run that somebody else started, whatever its outcome.
pub async fn await_end(platform: &Platform, job: &Definition, run: Run) -> Result<Vec<Run>> {
    let mut watch = Watch::new(platform, vec![run], job.retries());
    watch.until_over().await.during("wait for the run")?;
    Ok(watch.runs())
}

struct Execution<'a> {
    platform: &'a Platform,
    job: Definition,
    inputs: &'a Inputs,
    options: &'a Options,
    marker: Marker,
    limit: Duration,
    listener: Listener<'a>,
}

impl Execution<'_> {
    fn say(&self, status: impl Into<String>) {
        (self.listener)(Event::Status(status.into()));
    }

    /// The platform, with the whole time limit ahead.
    fn timed(&self) -> Platform {
        self.platform
            .with_clock(self.platform.clock().within(self.limit))
    }

    async fn run(&self, superseded: &[Id]) -> Result<Vec<Run>, Failed> {
        self.check_variables().await?;
        let _key_turn = match self.marker.is_key() {
            true => Some(
                self.platform
                    .lock(Lock::IdempotencyKey {
                        job: self.job.id,
                        family: self.marker.family().to_owned(),
                    })
                    .await?,
            ),
            false => None,
        };
        history::stop_except(&self.timed(), superseded, |run| {
            self.marker.is_key() && self.marker.is_kin(run) && run.state != state::INTERRUPTING
        })
        .await?;
        if let Some(runs) = self.pick_up().await? {
            return self.follow(runs, false).await;
        }
        if let Some(run) = self.done_before().await? {
            return Ok(vec![run]);
        }

        let _job_turn = match self.options.exclusive {
            true => Some(
                self.platform
                    .lock(Lock::ExclusiveRuns { job: self.job.id })
                    .await?,
            ),
            false => None,
        };
        if self.options.exclusive {
            self.wait_until_idle().await?;
            if let Some(run) = self.done_before().await? {
                return Ok(vec![run]);
            }
        }
        let started = self.start().await?;
        match self.confirm(started).await? {
            Confirmed::Own(runs) => self.follow(runs, true).await,
            Confirmed::Earlier(runs) => self.follow(runs, false).await,
        }
    }

    /// Refuses a plain variable that the job gets as a secret: which would win is not known.
    async fn check_variables(&self) -> Result<()> {
        if self.inputs.env.is_empty() {
            return Ok(());
        }
        let references = self
            .platform
            .client_for(self.job.id)
            .references(self.job.id)
            .await;
        for reference in references.during("list the job's secret references")? {
            if self.inputs.env.contains_key(reference.target.as_str()) {
                let detail = format!(
                    "The job {} gets the {} as a secret, so a run cannot set it. Remove it from the run.",
                    self.job.name, reference.target
                );
                return Err(Error::new("Variable or path given twice", detail).at("env"));
            }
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
            self.say(format!(
                "Waiting for {} other run(s) of {} to end, such as {}",
                others.len(),
                self.job.name,
                first.id
            ));
            let mut watch = Watch::new(&platform, others, self.job.retries());
            watch
                .until_over()
                .await
                .during("wait for the job's other runs")
                .map_err(|error| {
                    error.and(format!(
                        "Nothing was started: `exclusive` waits for {}.",
                        watch.describe()
                    ))
                })?;
        }
    }
}
