//! A further schedule of a job, independent of its own.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Cloud;
use super::definition::{Definition, srn};
use super::run::Overrides;
use super::schedule::Schedule;
use crate::Reading;
use crate::wire::{Region, with};

#[derive(Clone, Serialize)]
pub struct Trigger {
    pub id: Uuid,
    pub job_definition_id: Uuid,
    pub region: Region,
    pub name: String,
    pub cron_config: CronConfig,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize)]
pub struct CronConfig {
    #[serde(flatten)]
    pub schedule: Schedule,
    pub startup_command: Vec<String>,
    pub args: Vec<String>,
}

impl Trigger {
    pub fn json(&self) -> Value {
        let srn = srn(self.region, "triggers", self.id);
        with(json!(self), json!({ "srn": srn }))
    }

    /// A definition's own schedule, in the form of a trigger.
    pub fn of_schedule(definition: &Definition) -> Option<Self> {
        Some(Self {
            id: Uuid::from_u128(!definition.id.as_u128()),
            job_definition_id: definition.id,
            region: definition.region,
            name: definition.name.clone(),
            cron_config: CronConfig {
                schedule: definition.cron_schedule.clone()?,
                startup_command: Vec::new(),
                args: Vec::new(),
            },
            created_at: definition.created_at,
            updated_at: definition.created_at,
        })
    }
}

impl CronConfig {
    /// By default, an empty list inherits the definition's.
    pub fn overrides(&self, cloud: &Cloud) -> Overrides {
        let empty_overrides = cloud.reads(Reading::EmptyTriggerCommand);
        let given =
            |list: &Vec<String>| (empty_overrides || !list.is_empty()).then(|| list.clone());
        Overrides {
            startup_command: given(&self.startup_command),
            args: given(&self.args),
            ..Overrides::default()
        }
    }
}
