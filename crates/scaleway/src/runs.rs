//! Serverless Jobs: runs.

use std::{collections::BTreeMap, fmt, ops::ControlFlow, time::Duration};

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Client, Kind, Result,
    answer::{self, Flaw},
    or_default,
    request::{Product::Jobs, Request},
};

/// How long Scaleway keeps a run.
pub const HISTORY: Duration = Duration::from_hours(60 * 24);

/// The states are kept as text, since new ones appear without notice.
pub mod state {
    /// It has been admitted, and waits for its first attempt.
    pub const QUEUED: &str = "queued";
    /// The program has been started.
    pub const RUNNING: &str = "running";
    /// It has been asked to stop, and may still be going.
    pub const INTERRUPTING: &str = "interrupting";
    /// The program exited with 0.
    pub const SUCCEEDED: &str = "succeeded";
    /// An attempt failed, or could not begin. A retry may follow.
    pub const FAILED: &str = "failed";
    /// It was stopped before its end.
    pub const INTERRUPTED: &str = "interrupted";

    /// The known states before the end, as a filter for a list. To judge one run, use
    /// [`Run::has_ended`](super::Run::has_ended), for which a new state is unfinished too.
    pub const UNFINISHED: [&str; 6] = [
        "initialized",
        "validated",
        QUEUED,
        RUNNING,
        "retrying",
        INTERRUPTING,
    ];
    /// The final states.
    pub const ENDED: [&str; 3] = [SUCCEEDED, FAILED, INTERRUPTED];
}

/// One run of a job, through all its attempts. `Debug` leaves out the command, the variables and
/// the output, which may hold secrets.
#[derive(Clone, Default, Deserialize)]
pub struct Run {
    /// Within the client's region.
    pub id: Uuid,
    /// The job that it is a run of.
    pub job_definition_id: Uuid,
    /// One of [`state`]'s, or a new one.
    pub state: String,
    /// Scaleway's code for why it ended, such as `image_not_found`.
    pub reason: Option<String>,
    /// The program's, if it has exited and Scaleway says.
    pub exit_code: Option<i64>,
    /// Read through [`Run::explanation`] and [`Client::output_kept_with`].
    pub error_message: Option<String>,
    /// Scaleway's count of its attempts.
    pub attempts: Option<i64>,
    /// When it was asked for. Every time here is by the server's clock.
    pub created_at: Option<Timestamp>,
    /// When it last changed.
    pub updated_at: Option<Timestamp>,
    /// When it left the queue, if it has.
    pub started_at: Option<Timestamp>,
    /// When it ended, if it has.
    pub terminated_at: Option<Timestamp>,
    /// In thousandths of a vCPU.
    pub cpu_limit: Option<i64>,
    /// In MiB.
    pub memory_limit: Option<i64>,
    /// In MiB.
    pub local_storage_capacity: Option<i64>,
    /// The deprecated single string, which `startup_command` overrides.
    #[serde(default, deserialize_with = "or_default")]
    pub command: String,
    /// As it was run, if the answer says.
    pub startup_command: Option<Vec<String>>,
    /// As it was run, if the answer says.
    pub args: Option<Vec<String>>,
    /// Its plain variables. They may include the job's beside those of its start.
    #[serde(default, deserialize_with = "or_default")]
    pub environment_variables: BTreeMap<String, String>,
}

impl Run {
    /// Whether it waits for an attempt to begin, the first or a later one.
    pub fn is_queued(&self) -> bool {
        let state = self.state.as_str();
        state::UNFINISHED.contains(&state)
            && ![state::RUNNING, state::INTERRUPTING].contains(&state)
    }

    /// Whether it has not been queued yet, so that a quota may still turn it away.
    pub fn awaits_admission(&self) -> bool {
        ["initialized", "validated"].contains(&self.state.as_str())
    }

    /// Whether it is in a final state, from which a `failed` run may still be retried.
    pub fn has_ended(&self) -> bool {
        state::ENDED.contains(&self.state.as_str())
    }

    /// Whether its program has been started, in this attempt or an earlier one. That of a run which a quota
    /// turned away has not, whatever times the run shows.
    pub fn has_begun(&self) -> bool {
        if self.is_over_quota() {
            return false;
        }
        self.started_at.is_some()
            || self.exit_code.is_some()
            || [state::RUNNING, state::SUCCEEDED].contains(&self.state.as_str())
    }

    /// Whether it is doing its work or is about to: it has not ended, and is not being stopped.
    pub fn is_going(&self) -> bool {
        !self.has_ended() && self.state != state::INTERRUPTING
    }

    /// Whether a quota has turned it away.
    pub fn is_over_quota(&self) -> bool {
        self.reason.as_deref() == Some("quota_exceeded")
    }

    /// Whether somebody has stopped it, as opposed to a timeout or a preemption. It may not have ended yet.
    pub fn is_cancelled(&self) -> bool {
        let is_stopped = [state::INTERRUPTING, state::INTERRUPTED].contains(&self.state.as_str());
        match self.reason.as_deref() {
            Some("cancellation") => is_stopped,
            None | Some("" | "unknown_reason") => is_stopped && !self.has_begun(),
            Some(_) => false,
        }
    }

    /// When it ended, if it has. A run that never began has no `terminated_at`.
    pub fn ended_at(&self) -> Option<Timestamp> {
        if !self.has_ended() {
            return None;
        }
        self.terminated_at.or(self.updated_at)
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
        if !never_began {
            return None;
        }
        self.error_message
            .as_deref()
            .filter(|message| !message.is_empty())
    }

    /// Whether [`Client::output_kept_with`] has anything to give.
    pub fn keeps_output(&self) -> bool {
        self.output_tail().is_some_and(|tail| !tail.is_empty())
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

/// What a start changes about the job. `Debug` leaves out the command, the arguments and the
/// variables, which may hold secrets.
#[derive(Clone, Serialize)]
pub struct Overrides {
    /// Replaces the job's deprecated single string, unless it is empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// Replaces the job's, unless it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_command: Vec<String>,
    /// Replace the job's, unless there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Plain variables, in addition to the job's.
    pub environment_variables: BTreeMap<String, String>,
    /// How many runs to start.
    pub replicas: i64,
}

impl fmt::Debug for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overrides")
            .field("replicas", &self.replicas)
            .finish_non_exhaustive()
    }
}

/// Whose runs to list.
#[derive(Clone, Copy)]
pub enum Scope {
    /// Those of one job. The request names its project too, since a key for one project may list no wider.
    Job(Uuid),
    /// Those of all the project's jobs in the region.
    Project(Uuid),
}

impl Client {
    /// Starts a job, and gives its new runs, of which there is at least one. After an error that
    /// [is uncertain](crate::Error::is_uncertain), look for them before sending it again.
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
        let request = request
            .json(overrides)
            .carrying_words(std::slice::from_ref(&overrides.command))
            .carrying_words(&overrides.startup_command)
            .carrying_words(&overrides.args)
            .carrying_variables(&overrides.environment_variables);
        self.send_decoding(request, decode).await
    }

    /// The last `count` lines of output that Scaleway keeps with a failed run, fit to show. They
    /// are the job's own, so they are for those who asked for its log, once its secrets are
    /// [concealed](Self::conceal).
    pub fn output_kept_with(&self, run: &Run, count: usize) -> Vec<String> {
        let message = run.output_tail().unwrap_or_default();
        let cut = message.strip_prefix("[TRUNCATED MESSAGE]: ");
        let mut lines = self.scrubber().clean_lines(cut.unwrap_or(message));
        if let (Some(_), Some(first)) = (cut, lines.first_mut()) {
            *first = self.scrubber().mask_cut_start(first);
        }
        lines.split_off(lines.len().saturating_sub(count))
    }

    /// Reads a run. One that has left the history is [`NotFound`](crate::Kind::NotFound).
    pub async fn run(&self, id: Uuid) -> Result<Run> {
        self.send(self.request(Jobs, Method::GET, &["job-runs", &id.to_string()]))
            .await
    }

    /// Asks a run to stop, without waiting for its end. The server may refuse for one that has
    /// ended.
    pub async fn stop(&self, id: Uuid) -> Result<Run> {
        let request = self.request(Jobs, Method::POST, &["job-runs", &id.to_string(), "stop"]);
        self.send(request.json(&json!({})).repeatable()).await
    }

    /// One page of the runs in any of `states` (all, if there are none), newest first.
    pub async fn newest_runs(
        &self,
        scope: Scope,
        states: &[&str],
        most: usize,
    ) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        let keep = |page| {
            runs = page;
            ControlFlow::Break(())
        };
        self.scan_runs(scope, states, most, keep).await?;
        Ok(runs)
    }

    /// One page of the job's runs, newest first, and whether they are known to be all that it has.
    pub async fn first_runs(&self, job: Uuid, most: usize) -> Result<(Vec<Run>, bool)> {
        let Some(request) = self.runs_request(Scope::Job(job), &[]).await? else {
            return Ok((Vec::new(), true));
        };
        let (mut runs, are_all): (Vec<Run>, _) =
            self.first_entries(&request, "job_runs", most).await?;
        runs.retain(|run| run.job_definition_id == job);
        Ok((runs, are_all))
    }

    /// Gives `visit` page after page of the runs in any of `states` (all, if there are none), newest
    /// first, until it breaks. A page lacks the runs of earlier ones, so it may be empty.
    pub async fn scan_runs(
        &self,
        scope: Scope,
        states: &[&str],
        page_size: usize,
        mut visit: impl FnMut(Vec<Run>) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(request) = self.runs_request(scope, states).await? else {
            return Ok(());
        };
        let visit_those_in_scope = |mut page: Vec<Run>| {
            if let Scope::Job(id) = scope {
                page.retain(|run| run.job_definition_id == id);
            }
            visit(page)
        };
        self.scan(request, "job_runs", page_size, visit_those_in_scope)
            .await
    }

    /// `None` if the job is gone.
    async fn runs_request(&self, scope: Scope, states: &[&str]) -> Result<Option<Request>> {
        let request = self.request(Jobs, Method::GET, &["job-runs"]);
        let request = match scope {
            Scope::Job(id) => {
                let request = request.query("job_definition_id", id);
                match self.seen_job(id).await {
                    Ok(job) => request.query("project_id", job.project_id),
                    // Its runs have gone with it.
                    Err(error) if error.is(Kind::NotFound) => return Ok(None),
                    // So may a deleted job answer. To guess at its project could hide its runs.
                    Err(error) if error.is(Kind::Denied) => request,
                    Err(error) => return Err(error),
                }
            }
            Scope::Project(id) => request.query("project_id", id),
        };
        let mut request = request.query("order_by", "created_at_desc");
        for state in states {
            request = request.query("states", state);
        }
        Ok(Some(request))
    }
}
