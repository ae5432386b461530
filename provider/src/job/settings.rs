//! The plain fields of a definition, to and from the API's form.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::{
    GoDuration,
    jobs::{CronSchedule, Definition, DefinitionFields, RetryPolicy},
};
use uuid::Uuid;

use super::credentials::Identity;
use crate::{
    platform::{job_key::JobKey, note, rebased},
    schedule::DEFAULT_TIMEZONE,
};

/// The defaults that the resource and workloads have in common.
pub mod defaults {
    /// In thousandths of a vCPU.
    pub const CPU: i64 = 1000;
    /// In MiB.
    pub const MEMORY: i64 = 2048;
}

/// When a job runs by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub cron: String,
    pub timezone: String,
}

impl Schedule {
    /// `None` if the API's form has none.
    pub(super) fn of(cron: &CronSchedule) -> Option<Self> {
        let CronSchedule { schedule, timezone } = cron.clone();
        Some(Self {
            cron: schedule.filter(|cron| !cron.is_empty())?,
            timezone: timezone.unwrap_or_else(|| DEFAULT_TIMEZONE.to_owned()),
        })
    }
}

impl From<Schedule> for CronSchedule {
    fn from(Schedule { cron, timezone }: Schedule) -> Self {
        Self {
            schedule: Some(cron),
            timezone: Some(timezone),
        }
    }
}

/// All of a job but its secrets, under the names of the resource's arguments.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub name: String,
    pub description: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub cpu: i64,
    pub memory: i64,
    pub storage: i64,
    pub timeout: GoDuration,
    pub retries: i64,
    pub schedule: Option<Schedule>,
    pub env: BTreeMap<String, String>,
    pub identity: Option<Identity>,
}

/// Leaves out the command, the arguments and the variables' values, which may hold secrets.
impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings")
            .field("name", &self.name)
            .field("image", &self.image)
            .field("schedule", &self.schedule)
            .field("env", &self.env.keys())
            .finish_non_exhaustive()
    }
}

impl From<&Definition> for Settings {
    fn from(job: &Definition) -> Self {
        Self {
            name: job.name.clone(),
            description: job.description.clone(),
            image: job.image_uri.clone(),
            command: job.startup_command.clone(),
            args: job.args.clone(),
            cpu: job.cpu_limit,
            memory: job.memory_limit,
            storage: job.local_storage_capacity,
            timeout: job.timeout(),
            retries: job.retries(),
            schedule: Schedule::of(&job.cron_schedule),
            env: note::own_variables(job),
            identity: note::job_key(job)
                .map(|key| Identity::among(key, &job.environment_variables)),
        }
    }
}

impl Settings {
    /// All the plain variables: those of `env`, and those of the identity.
    pub(super) fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.env.clone();
        variables.extend(self.identity.iter().flat_map(|it| it.variables.clone()));
        variables
    }

    /// What the job's note has to say of its identity.
    pub(super) fn key(&self) -> Option<JobKey> {
        self.identity.as_ref().map(|identity| identity.key)
    }

    /// The request that makes a job with these settings.
    pub(super) fn fields_to_create(&self, project: Uuid) -> DefinitionFields {
        DefinitionFields {
            project_id: Some(project),
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            image_uri: Some(self.image.clone()),
            command: None,
            startup_command: Some(self.command.clone()),
            args: Some(self.args.clone()),
            cpu_limit: Some(self.cpu),
            memory_limit: Some(self.memory),
            local_storage_capacity: Some(self.storage),
            job_timeout: Some(self.timeout),
            retry_policy: (self.retries > 0).then(|| self.retry_policy()),
            cron_schedule: self.schedule.is_some().then(|| self.cron_schedule()),
            environment_variables: Some(self.variables()),
        }
    }

    /// The request that turns `current` into these settings.
    pub(super) fn changes_from(&self, current: &Self) -> DefinitionFields {
        DefinitionFields {
            project_id: None,
            name: if_changed(&self.name, &current.name),
            description: if_changed(&self.description, &current.description),
            image_uri: if_changed(&self.image, &current.image),
            command: None,
            startup_command: if_changed(&self.command, &current.command),
            args: if_changed(&self.args, &current.args),
            cpu_limit: if_changed(&self.cpu, &current.cpu),
            memory_limit: if_changed(&self.memory, &current.memory),
            local_storage_capacity: if_changed(&self.storage, &current.storage),
            job_timeout: if_changed(&self.timeout, &current.timeout),
            retry_policy: if_changed(&self.retry_policy(), &current.retry_policy()),
            cron_schedule: if_changed(&self.cron_schedule(), &current.cron_schedule()),
            environment_variables: (self.env != current.env || self.identity != current.identity)
                .then(|| self.variables()),
        }
    }

    /// `current`, with only the changes from `prior` to these settings. What the plan did not show stays, such
    /// as an ignored image or variable that CI set after the plan was made.
    pub(super) fn rebased(&self, prior: &Self, current: &Self) -> Self {
        let schedule = match (&self.schedule, &prior.schedule, &current.schedule) {
            (Some(wanted), Some(prior), Some(current)) => Some(Schedule {
                cron: rebased(&wanted.cron, &prior.cron, &current.cron),
                timezone: rebased(&wanted.timezone, &prior.timezone, &current.timezone),
            }),
            (wanted, prior, current) => rebased(wanted, prior, current),
        };
        let mut env = BTreeMap::new();
        let names: BTreeSet<&String> = self.env.keys().chain(current.env.keys()).collect();
        for name in names {
            if let Some(value) = rebased(
                &self.env.get(name),
                &prior.env.get(name),
                &current.env.get(name),
            ) {
                env.insert(name.clone(), value.clone());
            }
        }
        Self {
            name: rebased(&self.name, &prior.name, &current.name),
            description: rebased(&self.description, &prior.description, &current.description),
            image: rebased(&self.image, &prior.image, &current.image),
            command: rebased(&self.command, &prior.command, &current.command),
            args: rebased(&self.args, &prior.args, &current.args),
            cpu: rebased(&self.cpu, &prior.cpu, &current.cpu),
            memory: rebased(&self.memory, &prior.memory, &current.memory),
            storage: rebased(&self.storage, &prior.storage, &current.storage),
            timeout: rebased(&self.timeout, &prior.timeout, &current.timeout),
            retries: rebased(&self.retries, &prior.retries, &current.retries),
            schedule,
            env,
            identity: rebased(&self.identity, &prior.identity, &current.identity),
        }
    }

    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy {
            max_retries: (self.retries > 0).then_some(self.retries),
        }
    }

    fn cron_schedule(&self) -> CronSchedule {
        self.schedule.clone().map(Into::into).unwrap_or_default()
    }
}

fn if_changed<T: Clone + PartialEq>(wanted: &T, current: &T) -> Option<T> {
    if wanted == current {
        None
    } else {
        Some(wanted.clone())
    }
}
