//! Serverless Jobs: definitions, their secret references and their triggers.

use std::{collections::BTreeMap, fmt};

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Client, GoDuration, Result, or_default, request::Product::Jobs};

#[derive(Clone, Debug, Deserialize)]
pub struct Definition {
    pub id: Uuid,
    pub project_id: Uuid,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    pub image_uri: String,
    /// The deprecated single string, which `startup_command` overrides.
    #[serde(default, deserialize_with = "or_default")]
    pub command: String,
    #[serde(default, deserialize_with = "or_default")]
    pub startup_command: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub args: Vec<String>,
    pub cpu_limit: i64,
    pub memory_limit: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub local_storage_capacity: i64,
    pub job_timeout: Option<GoDuration>,
    #[serde(default, deserialize_with = "or_default")]
    pub retry_policy: RetryPolicy,
    #[serde(default, deserialize_with = "or_default")]
    pub cron_schedule: CronSchedule,
    #[serde(default, deserialize_with = "or_default")]
    pub environment_variables: BTreeMap<String, String>,
}

impl Definition {
    /// How often a failed run is retried. No policy means never.
    pub fn retries(&self) -> i64 {
        self.retry_policy.max_retries.unwrap_or(0)
    }
}

/// A null `max_retries` removes the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RetryPolicy {
    pub max_retries: Option<i64>,
}

/// Two nulls remove the schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CronSchedule {
    pub schedule: Option<String>,
    pub timezone: Option<String>,
}

/// The fields of a create or an update. Those left out are not sent.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct DefinitionFields {
    pub project_id: Option<Uuid>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub image_uri: Option<String>,
    pub command: Option<String>,
    pub startup_command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub cpu_limit: Option<i64>,
    pub memory_limit: Option<i64>,
    pub local_storage_capacity: Option<i64>,
    pub job_timeout: Option<GoDuration>,
    pub retry_policy: Option<RetryPolicy>,
    pub cron_schedule: Option<CronSchedule>,
    pub environment_variables: Option<BTreeMap<String, String>>,
}

/// Where a run finds a secret. Its text form tells which: only a path begins with a slash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Target {
    Variable(String),
    File(String),
}

impl From<String> for Target {
    fn from(text: String) -> Self {
        match text.starts_with('/') {
            true => Self::File(text),
            false => Self::Variable(text),
        }
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.as_str().to_owned()
    }
}

impl Target {
    pub fn as_str(&self) -> &str {
        let (Self::Variable(text) | Self::File(text)) = self;
        text
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "variable {name}"),
            Self::File(path) => write!(f, "file {path}"),
        }
    }
}

/// A version of a Secret Manager secret: a revision number, `latest` or `latest_enabled`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointer {
    #[serde(rename = "secret_manager_id")]
    pub secret: Uuid,
    #[serde(rename = "secret_manager_version")]
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "NestedReference")]
pub struct Reference {
    pub id: Uuid,
    pub job: Uuid,
    pub target: Target,
    pub pointer: Pointer,
}

#[derive(Deserialize)]
struct NestedReference {
    /// The reference's own id, despite the name.
    secret_id: Uuid,
    job_definition_id: Uuid,
    #[serde(flatten)]
    pointer: Pointer,
    #[serde(default)]
    env_var: serde_json::Value,
    #[serde(default)]
    file: serde_json::Value,
}

impl From<NestedReference> for Reference {
    fn from(nested: NestedReference) -> Self {
        let target = match (
            nested.file["path"].as_str(),
            nested.env_var["name"].as_str(),
        ) {
            (Some(path), _) => Target::File(path.to_owned()),
            (_, name) => Target::Variable(name.unwrap_or_default().to_owned()),
        };
        Self {
            id: nested.secret_id,
            job: nested.job_definition_id,
            target,
            pointer: nested.pointer,
        }
    }
}

#[derive(Deserialize)]
struct References {
    #[serde(deserialize_with = "or_default")]
    secrets: Vec<Reference>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Trigger {
    pub id: Uuid,
    pub job_definition_id: Uuid,
    #[serde(flatten)]
    pub fields: TriggerFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TriggerFields {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub cron_config: CronConfig,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CronConfig {
    pub schedule: String,
    pub timezone: String,
    #[serde(default, deserialize_with = "or_default")]
    pub startup_command: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub args: Vec<String>,
}

const TO_REFERENCE: &str =
    "ServerlessJobsFullAccess, SecretManagerReadOnly and SecretManagerSecretAccess";

impl Client {
    pub async fn create_definition(&self, fields: &DefinitionFields) -> Result<Definition> {
        self.send(
            self.request(Jobs, Method::POST, &["job-definitions"])
                .json(fields),
        )
        .await
    }

    pub async fn definition(&self, id: Uuid) -> Result<Definition> {
        self.send(self.request(Jobs, Method::GET, &["job-definitions", &id.to_string()]))
            .await
    }

    pub async fn definitions(&self, project: Uuid) -> Result<Vec<Definition>> {
        let request = self.request(Jobs, Method::GET, &["job-definitions"]);
        let request = request
            .query("project_id", project)
            .query("order_by", "created_at_asc");
        self.list_all(request, "job_definitions").await
    }

    pub async fn update_definition(
        &self,
        id: Uuid,
        fields: &DefinitionFields,
    ) -> Result<Definition> {
        let request = self.request(Jobs, Method::PATCH, &["job-definitions", &id.to_string()]);
        self.send(request.json(fields)).await
    }

    pub async fn delete_definition(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["job-definitions", &id.to_string()])
            .await
    }

    pub async fn create_references(
        &self,
        job: Uuid,
        wanted: &[(Target, Pointer)],
    ) -> Result<Vec<Reference>> {
        let secrets = wanted.iter().map(|(target, pointer)| {
            let key = match target {
                Target::Variable(_) => "env_var_name",
                Target::File(_) => "path",
            };
            let mut entry = json!(pointer);
            entry[key] = target.as_str().into();
            entry
        });
        let body = json!({ "job_definition_id": job, "secrets": secrets.collect::<Vec<_>>() });
        let request = self
            .request(Jobs, Method::POST, &["secrets"])
            .needs(TO_REFERENCE);
        Ok(self.send::<References>(request.json(&body)).await?.secrets)
    }

    pub async fn reference(&self, id: Uuid) -> Result<Reference> {
        self.send(self.request(Jobs, Method::GET, &["secrets", &id.to_string()]))
            .await
    }

    pub async fn references(&self, job: Uuid) -> Result<Vec<Reference>> {
        let request = self
            .request(Jobs, Method::GET, &["secrets"])
            .query("job_definition_id", job);
        Ok(self.send::<References>(request).await?.secrets)
    }

    /// Points a reference at another version of the same secret.
    pub async fn repoint_reference(&self, id: Uuid, version: &str) -> Result<Reference> {
        let request = self.request(Jobs, Method::PATCH, &["secrets", &id.to_string()]);
        let body = json!({ "secret_manager_version": version });
        self.send(request.needs(TO_REFERENCE).json(&body)).await
    }

    pub async fn delete_reference(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["secrets", &id.to_string()]).await
    }

    pub async fn create_trigger(&self, job: Uuid, fields: &TriggerFields) -> Result<Trigger> {
        let mut body = json!(fields);
        body["job_definition_id"] = json!(job);
        self.send(self.request(Jobs, Method::POST, &["triggers"]).json(&body))
            .await
    }

    pub async fn trigger(&self, id: Uuid) -> Result<Trigger> {
        self.send(self.request(Jobs, Method::GET, &["triggers", &id.to_string()]))
            .await
    }

    pub async fn triggers(&self, job: Uuid) -> Result<Vec<Trigger>> {
        let request = self.request(Jobs, Method::GET, &["triggers"]);
        self.list_all(request.query("job_definition_id", job), "triggers")
            .await
    }

    pub async fn update_trigger(&self, id: Uuid, fields: &TriggerFields) -> Result<Trigger> {
        self.send(
            self.request(Jobs, Method::PATCH, &["triggers", &id.to_string()])
                .json(fields),
        )
        .await
    }

    pub async fn delete_trigger(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["triggers", &id.to_string()]).await
    }
}
