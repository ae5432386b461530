//! The settings that probes give their jobs.

use scaleway::jobs::{CronSchedule, DefinitionFields};

pub fn scheduled(cron: &str) -> DefinitionFields {
    DefinitionFields {
        cron_schedule: Some(CronSchedule {
            schedule: Some(cron.to_owned()),
            timezone: Some("UTC".to_owned()),
        }),
        ..DefinitionFields::default()
    }
}

pub fn with_variables(variables: &[(&str, &str)]) -> DefinitionFields {
    let variables = variables
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    DefinitionFields {
        environment_variables: Some(variables.collect()),
        ..DefinitionFields::default()
    }
}
