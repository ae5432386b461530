//! The first part of a marker, which says what work its run does.

use std::{collections::BTreeMap, fmt};

use scaleway::runs::Run;
use uuid::Uuid;

use super::{
    digests::{composed, digest_without_key},
    text::marker_on,
    unchecked_forms,
};
use crate::{
    platform::{SlowDigest, digest, nonce},
    run::Inputs,
};

/// What all tries of one piece of work on one job have in common.
///
/// Anybody who can read a run sees its work id. So whatever the run does not show anyway, a key or a trigger,
/// goes into it through a slow digest.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkId {
    job: Uuid,
    text: String,
    /// What earlier releases wrote for the same work.
    older_texts: Vec<String>,
}

impl WorkId {
    /// That of the work under an idempotency key, however its accents are composed.
    pub fn of_key(slow: SlowDigest, job: Uuid, key: &str) -> Self {
        let text = |key: &str| format!("key2-{}", slow.of(&key, job));
        Self {
            job,
            text: text(&composed(key)),
            older_texts: unchecked_forms::texts_of_key(key, text),
        }
    }

    /// That of work without a key.
    pub fn of_inputs(slow: SlowDigest, inputs: &Inputs) -> Self {
        let fast = digest_without_key(inputs);
        if inputs.triggers.is_empty() {
            return Self::named(inputs.job, format!("inputs-{fast}"));
        }
        Self {
            job: inputs.job,
            text: format!("inputs2-{}", slow.of(&fast, inputs.job)),
            older_texts: unchecked_forms::texts_of_inputs(&fast),
        }
    }

    /// That of the run of a deployment.
    pub(super) fn of_deployment(job: Uuid, id: &str) -> Self {
        Self::named(job, format!("deploy-{id}"))
    }

    /// That of a step in one firing of a pipeline.
    pub fn of_step(job: Uuid, firing: Uuid) -> Self {
        Self::named(job, format!("step-{}", firing.simple()))
    }

    /// Whether a pipeline has started the run.
    pub fn is_of_step(run: &Run) -> bool {
        Self::text_on(run).is_some_and(|text| text.starts_with("step-"))
    }

    /// Whether a deploy has started the run.
    pub fn is_of_deploy(run: &Run) -> bool {
        Self::text_on(run).is_some_and(|text| text.starts_with("deploy-"))
    }

    /// One that no later try derives.
    pub(super) fn once(job: Uuid) -> Self {
        Self::named(job, format!("once-{}", nonce()))
    }

    pub(super) fn named(job: Uuid, text: String) -> Self {
        Self {
            job,
            text,
            older_texts: Vec::new(),
        }
    }

    /// The text of the run's work id, if the run has an idempotency key or is a batch's task.
    pub fn key_on(run: &Run) -> Option<&str> {
        Self::text_on(run).filter(|text| text.starts_with("key") || text.starts_with("batch-"))
    }

    /// The job whose work it is.
    pub fn job(&self) -> Uuid {
        self.job
    }

    /// The text of the run's work id, if it shows a marker.
    pub fn text_on(run: &Run) -> Option<&str> {
        Some(marker_on(run)?.split_once('.')?.0)
    }

    /// Whether the run comes from any try of this work.
    pub fn includes(&self, run: &Run) -> bool {
        let Some(text) = Self::text_on(run) else {
            return false;
        };
        run.job_definition_id == self.job
            && (text == self.text || self.older_texts.iter().any(|older| older == text))
    }
}

impl fmt::Display for WorkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What the tasks of one batch have in common. A task's work id is written `batch-<digest>-<digest>`: the first
/// stands for the batch's name, and the second for that, the triggers and the task's inputs.
#[derive(Clone)]
pub struct Series {
    job: Uuid,
    prefix: String,
    /// No run shows it, and each guess at it is slow.
    triggers: String,
}

impl Series {
    /// Has a task's key in each of its runs.
    pub const KEY_VARIABLE: &str = "TASK_KEY";

    /// That of the batch `name`.
    pub fn new(
        slow: SlowDigest,
        job: Uuid,
        name: &str,
        triggers: &BTreeMap<String, String>,
    ) -> Self {
        Self {
            job,
            prefix: format!("batch-{:.16}-", slow.of(&name, job)),
            triggers: slow.of(&(name, triggers), job),
        }
    }

    /// The job whose batch it is.
    pub fn job(&self) -> Uuid {
        self.job
    }

    /// That of the task with these overrides. It is done once, as that under a key is.
    pub fn work_id_of(&self, inputs: &Inputs) -> WorkId {
        let work = (&self.triggers, &inputs.command, &inputs.args, &inputs.env);
        WorkId::named(self.job, format!("{}{}", self.prefix, digest(&work)))
    }

    /// The key of the run's task, if a batch has started it.
    pub fn task_on(run: &Run) -> Option<&str> {
        Self::text_on(run)?;
        Some(run.environment_variables.get(Self::KEY_VARIABLE)?)
    }

    /// What stands for the run's batch in its marker, if it is a task of one.
    pub fn text_on(run: &Run) -> Option<&str> {
        let (series, _task) = WorkId::text_on(run)?
            .strip_prefix("batch-")?
            .split_once('-')?;
        Some(series)
    }

    /// Whether the run is of any task of the batch, under whatever triggers.
    pub fn includes(&self, run: &Run) -> bool {
        run.job_definition_id == self.job
            && marker_on(run).is_some_and(|text| text.starts_with(&self.prefix))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.prefix)
    }
}
