//! A job definition.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::schedule::Schedule;
use crate::wire::{Region, Seconds, with};

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Serialize)]
pub struct Definition {
    pub id: Uuid,
    pub project_id: Uuid,
    pub region: Region,
    pub name: String,
    pub description: String,
    pub image_uri: String,
    pub cpu_limit: u32,
    pub memory_limit: u32,
    pub local_storage_capacity: u32,
    pub job_timeout: Seconds,
    pub command: String,
    pub startup_command: Vec<String>,
    pub args: Vec<String>,
    pub environment_variables: Variables,
    pub cron_schedule: Option<Schedule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_policy: Option<RetryPolicy>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RetryPolicy {
    pub max_retries: Option<u32>,
}

impl Definition {
    pub fn json(&self) -> Value {
        let srn = srn(self.region, "job-definitions", self.id);
        with(json!(self), json!({ "srn": srn }))
    }

    pub fn max_retries(&self) -> u32 {
        let policy = self.retry_policy.as_ref();
        policy.and_then(|it| it.max_retries).unwrap_or(0)
    }

    pub fn uses_scaleway_registry(&self) -> bool {
        let registry = self.image_uri.split_once('/');
        registry.is_some_and(|(host, _)| host.starts_with("rg.") && host.ends_with(".scw.cloud"))
    }
}

pub fn srn(region: Region, collection: &str, id: Uuid) -> String {
    format!("srn://jobs.scw.eu/regions/{region}/{collection}/{id}")
}
