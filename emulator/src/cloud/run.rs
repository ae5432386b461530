//! A run and its states.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::Cloud;
use super::definition::{Definition, Variables};
use super::reference::Target;
use super::script::{Attempt, Outcome};
use crate::Reading;
use crate::wire::{Seconds, patch, with_optional};

pub struct Run {
    pub id: Uuid,
    /// The definition as it was at the start, with the overrides applied.
    pub job: Arc<Definition>,
    pub state: State,
    /// When `state` ends by itself.
    pub due: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub terminated_at: Option<Timestamp>,
    /// How many have begun, with those of the runs that this one retries.
    pub attempts: u32,
    /// How many of them were those other runs'.
    pub inherited_attempts: u32,
    /// When the latest of them began.
    pub attempt_began: Timestamp,
    pub ending: Ending,
    pub script: Vec<Attempt>,
    /// Set only under `Reading::SecretsReadOnce`.
    pub secrets: Option<Vec<(Target, Vec<u8>)>>,
}

pub enum State {
    Validated {
        over_quota: bool,
    },
    Queued,
    Running {
        /// How the attempt ends if it is still going when it is due.
        outcome: Outcome,
        /// Under `exec`, the attempt's process is killed when this is dropped.
        _process: Option<oneshot::Sender<()>>,
    },
    /// An attempt has failed and another will follow. A client cannot tell it from `Failed`.
    FailedForNow,
    Retrying,
    Interrupting,
    Succeeded,
    Failed,
    Interrupted,
}

/// What the last attempt left to say.
#[derive(Default)]
pub struct Ending {
    pub reason: Option<String>,
    pub exit_code: Option<i32>,
    pub error_message: Option<String>,
}

/// What a start or a trigger changes about the definition, for its own runs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub command: Option<String>,
    pub startup_command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub environment_variables: Variables,
}

impl Overrides {
    pub fn applied_to(self, definition: &Definition) -> Definition {
        let mut job = definition.clone();
        patch(&mut job.command, self.command);
        patch(&mut job.startup_command, self.startup_command);
        patch(&mut job.args, self.args);
        job.environment_variables.extend(self.environment_variables);
        job
    }
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Validated { .. } => "validated",
            Self::Queued => "queued",
            Self::Running { .. } => "running",
            Self::Retrying => "retrying",
            Self::Interrupting => "interrupting",
            Self::Succeeded => "succeeded",
            Self::FailedForNow | Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn is_final(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Interrupted)
    }
}

impl Run {
    pub fn new(job: Arc<Definition>, state: State, now: Timestamp) -> Self {
        Self {
            id: Uuid::new_v4(),
            job,
            state,
            due: None,
            created_at: now,
            updated_at: now,
            started_at: None,
            terminated_at: None,
            attempts: 0,
            inherited_attempts: 0,
            attempt_began: now,
            ending: Ending::default(),
            script: Vec::new(),
            secrets: None,
        }
    }

    pub fn json(&self, cloud: &Cloud) -> Value {
        let job = &self.job;
        let span = self.started_at.zip(self.terminated_at);
        let duration = span.map(|(start, end)| Seconds(end.duration_since(start).unsigned_abs()));
        let variables = if cloud.reads(Reading::HiddenVariables) {
            &Variables::new()
        } else {
            &job.environment_variables
        };
        let run = json!({
            "id": self.id,
            "job_definition_id": job.id,
            "region": job.region,
            "state": self.state.name(),
            "created_at": self.created_at,
            "updated_at": self.updated_at,
            "started_at": self.started_at,
            "terminated_at": self.terminated_at,
            "run_duration": duration,
            "cpu_limit": job.cpu_limit,
            "memory_limit": job.memory_limit,
            "local_storage_capacity": job.local_storage_capacity,
            "command": job.command,
            "startup_command": job.startup_command,
            "args": job.args,
            "environment_variables": variables,
        });
        let first = u32::from(!cloud.reads(Reading::AttemptsFromZero));
        let retries = (self.attempts - self.inherited_attempts).checked_sub(1);
        let run = with_optional(run, "attempts", retries.map(|retries| first + retries));
        let run = with_optional(run, "reason", self.ending.reason.as_ref());
        let run = with_optional(run, "exit_code", self.ending.exit_code);
        with_optional(run, "error_message", self.ending.error_message.as_ref())
    }
}
