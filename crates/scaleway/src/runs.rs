//! Serverless Jobs: runs.

use std::{collections::BTreeMap, fmt};

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Client, Identified, Result,
    answer::{self, Flaw},
    or_default,
    request::Product::Jobs,
};

/// The states are kept as text, since new ones appear without notice.
pub mod state {
    pub const RUNNING: &str = "running";
    pub const INTERRUPTING: &str = "interrupting";
    pub const SUCCEEDED: &str = "succeeded";
    pub const FAILED: &str = "failed";
    pub const INTERRUPTED: &str = "interrupted";

    pub const UNFINISHED: [&str; 6] = [
        "initialized",
        "validated",
        "queued",
        RUNNING,
        "retrying",
        INTERRUPTING,
    ];
    pub const ENDED: [&str; 3] = [SUCCEEDED, FAILED, INTERRUPTED];
}

/// `Debug` leaves out the command, the variables and the output, which may hold secrets.
#[derive(Clone, Default, Deserialize)]
pub struct Run {
    pub id: Uuid,
    pub job_definition_id: Uuid,
    pub state: String,
    pub reason: Option<String>,
    pub exit_code: Option<i64>,
    /// Read through [`Run::explanation`] and [`Client::output_kept_with`].
    pub error_message: Option<String>,
    pub attempts: Option<i64>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub terminated_at: Option<Timestamp>,
    pub memory_limit: Option<i64>,
    pub local_storage_capacity: Option<i64>,
    pub startup_command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    #[serde(default, deserialize_with = "or_default")]
    pub environment_variables: BTreeMap<String, String>,
}

impl Run {
    /// Whether it is in a final state, from which a `failed` run may still be retried.
    pub fn has_ended(&self) -> bool {
        state::ENDED.contains(&self.state.as_str())
    }

    /// Scaleway's own words on why the run never began. Once the program may have started, the
    /// message may be its output instead, or quote its command.
    pub fn explanation(&self) -> Option<&str> {
        const BEFORE_THE_PROGRAM: [&str; 5] = [
            "image_not_found",
            "invalid_image",
            "quota_exceeded",
            "secret_disabled",
            "secret_not_found",
        ];
        let never_began = self.started_at.is_none()
            && self.exit_code.is_none()
            && BEFORE_THE_PROGRAM.contains(&self.reason.as_deref()?);
        self.error_message
            .as_deref()
            .filter(|message| never_began && !message.is_empty())
    }

    /// A message that may be the end of the job's output, and so may hold secrets.
    fn output_tail(&self) -> Option<&str> {
        match self.explanation() {
            Some(_) => None,
            None => self.error_message.as_deref(),
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("id", &self.id)
            .field("state", &self.state)
            .field("reason", &self.reason)
            .field("exit_code", &self.exit_code)
            .finish_non_exhaustive()
    }
}

/// What a start changes about the definition.
#[derive(Clone, Debug, Serialize)]
pub struct Overrides {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_command: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    pub environment_variables: BTreeMap<String, String>,
    pub replicas: i64,
}

/// Whose runs to list.
#[derive(Clone, Copy)]
pub enum Scope {
    Job(Uuid),
    Project(Uuid),
}

impl Identified for Run {
    fn identifier(&self) -> String {
        self.id.to_string()
    }
}

impl Client {
    pub async fn start(&self, job: Uuid, overrides: &Overrides) -> Result<Vec<Run>> {
        #[derive(Deserialize)]
        struct Started {
            job_runs: Vec<Run>,
        }
        let request = self.request(
            Jobs,
            Method::POST,
            &["job-definitions", &job.to_string(), "start"],
        );
        let request = request.needs(
            "ServerlessJobsFullAccess, with SecretManagerSecretAccess if the job has secrets and \
             ContainerRegistryReadOnly if its image is in Scaleway's registry",
        );
        let decode = |body: &[u8]| {
            let Started { job_runs } = answer::decode(body)?;
            if job_runs.is_empty() {
                return Err(Flaw::Missing("job_runs[0]".to_owned()));
            }
            Ok(job_runs)
        };
        self.send_decoding(request.json(overrides), decode).await
    }

    /// The last `count` lines of output that Scaleway keeps with a failed run, fit to show. They
    /// are the job's own, so they are for those who asked for its log.
    pub fn output_kept_with(&self, run: &Run, count: usize) -> Vec<String> {
        let message = run.output_tail().unwrap_or_default();
        let output = match message.strip_prefix("[TRUNCATED MESSAGE]: ") {
            Some(cut) => self.scrubber().mask_cut_start(cut),
            None => message.to_owned(),
        };
        let mut lines = self.scrubber().mask_lines(&output);
        lines.split_off(lines.len().saturating_sub(count))
    }

    pub async fn run(&self, id: Uuid) -> Result<Run> {
        self.send(self.request(Jobs, Method::GET, &["job-runs", &id.to_string()]))
            .await
    }

    pub async fn stop(&self, id: Uuid) -> Result<Run> {
        let request = self.request(Jobs, Method::POST, &["job-runs", &id.to_string(), "stop"]);
        self.send(request.json(&json!({})).repeatable()).await
    }

    /// Runs in any of `states` (all, if there are none), newest first, until there are `enough`.
    pub async fn runs(
        &self,
        scope: Scope,
        states: &[&str],
        page_size: usize,
        enough: impl FnMut(&[Run]) -> bool,
    ) -> Result<Vec<Run>> {
        let request = self.request(Jobs, Method::GET, &["job-runs"]);
        let request = match scope {
            Scope::Job(id) => request.query("job_definition_id", id),
            Scope::Project(id) => request.query("project_id", id),
        };
        let request = request.query("order_by", "created_at_desc");
        let request = states
            .iter()
            .fold(request, |request, state| request.query("states", state));
        self.list(request, "job_runs", page_size, enough).await
    }
}
