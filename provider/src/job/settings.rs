//! The plain fields of a definition, to and from the API's form.

use std::collections::BTreeMap;

use scaleway::{
    GoDuration,
    jobs::{CronSchedule, Definition, DefinitionFields, RetryPolicy},
};

use crate::schedule::DEFAULT_TIMEZONE;

/// The defaults that the resource and workloads have in common.
pub mod defaults {
    pub const CPU: i64 = 1000;
    pub const MEMORY: i64 = 2048;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub cron: String,
    pub timezone: String,
}

#[derive(Clone, Debug, PartialEq)]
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
}

impl From<&Definition> for Settings {
    fn from(job: &Definition) -> Self {
        let CronSchedule { schedule, timezone } = job.cron_schedule.clone();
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
            schedule: schedule
                .filter(|cron| !cron.is_empty())
                .map(|cron| Schedule {
                    cron,
                    timezone: timezone.unwrap_or_else(|| DEFAULT_TIMEZONE.to_owned()),
                }),
            env: job.environment_variables.clone(),
        }
    }
}

impl Settings {
    /// The fields that turn `current` into these settings, or that create them.
    pub(super) fn changes_from(&self, current: Option<&Self>) -> DefinitionFields {
        macro_rules! changed {
            ($field:ident) => {
                current
                    .is_none_or(|current| current.$field != self.$field)
                    .then(|| self.$field.clone())
            };
        }
        let creating = current.is_none();
        DefinitionFields {
            project_id: None,
            name: changed!(name),
            description: changed!(description),
            image_uri: changed!(image),
            command: None,
            startup_command: changed!(command),
            args: changed!(args),
            cpu_limit: changed!(cpu),
            memory_limit: changed!(memory),
            local_storage_capacity: changed!(storage),
            job_timeout: changed!(timeout),
            retry_policy: (changed!(retries).filter(|&count| count > 0 || !creating)).map(
                |count| RetryPolicy {
                    max_retries: (count > 0).then_some(count),
                },
            ),
            cron_schedule: (changed!(schedule).filter(|schedule| schedule.is_some() || !creating))
                .map(|schedule| {
                    let (schedule, timezone) =
                        schedule.map(|each| (each.cron, each.timezone)).unzip();
                    CronSchedule { schedule, timezone }
                }),
            environment_variables: changed!(env),
        }
    }

    /// `current`, with only the changes from `prior` to these settings. What the plan did not
    /// show stays, such as an ignored image that CI deployed after the plan was made.
    pub(super) fn rebased(&self, prior: &Self, current: &Self) -> Self {
        macro_rules! merged {
            ($($field:ident),+) => {
                Self { $($field: if self.$field == prior.$field { current } else { self }.$field.clone()),+ }
            };
        }
        merged!(
            name,
            description,
            image,
            command,
            args,
            cpu,
            memory,
            storage,
            timeout,
            retries,
            schedule,
            env
        )
    }
}
