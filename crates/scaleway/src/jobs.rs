//! Serverless Jobs: definitions, their secret references and their triggers.

use std::{collections::BTreeMap, fmt, time::Duration};

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    Client, GoDuration, Identified, Result, answer::Flaw, or_default, paging::Page,
    request::Product::Jobs,
};

/// The documented limit on one attempt, which also holds for a job with no timeout.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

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
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

impl Definition {
    /// How long one attempt may run.
    pub fn timeout(&self) -> GoDuration {
        self.job_timeout.unwrap_or(GoDuration(LONGEST_TIMEOUT))
    }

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

    /// The field of a request that gives it.
    fn field(&self) -> &'static str {
        match self {
            Self::Variable(_) => "env_var_name",
            Self::File(_) => "path",
        }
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pointer {
    #[serde(rename = "secret_manager_id")]
    pub secret: Uuid,
    #[serde(rename = "secret_manager_version")]
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "NestedReference")]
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
    secret_manager_id: Uuid,
    secret_manager_version: String,
    env_var: Option<NestedVariable>,
    file: Option<NestedFile>,
}

#[derive(Deserialize)]
struct NestedVariable {
    name: String,
}

#[derive(Deserialize)]
struct NestedFile {
    path: String,
}

impl TryFrom<NestedReference> for Reference {
    type Error = serde::de::value::Error;

    fn try_from(nested: NestedReference) -> Result<Self, Self::Error> {
        let target = match (nested.file, nested.env_var) {
            (Some(file), _) => Target::File(file.path),
            (None, Some(variable)) => Target::Variable(variable.name),
            (None, None) => return Err(serde::de::Error::missing_field("env_var")),
        };
        Ok(Self {
            id: nested.secret_id,
            job: nested.job_definition_id,
            target,
            pointer: Pointer {
                secret: nested.secret_manager_id,
                version: nested.secret_manager_version,
            },
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Trigger {
    pub id: Uuid,
    pub job_definition_id: Uuid,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub cron_config: CronConfig,
    pub updated_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TriggerFields {
    pub name: String,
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

impl Identified for Definition {
    fn identifier(&self) -> String {
        self.id.to_string()
    }
}

impl Identified for Trigger {
    fn identifier(&self) -> String {
        self.id.to_string()
    }
}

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
        self.list_by_age(request.query("project_id", project), "job_definitions")
            .await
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
            let mut entry = json!(pointer);
            entry[target.field()] = target.as_str().into();
            entry
        });
        let body = json!({ "job_definition_id": job, "secrets": secrets.collect::<Vec<_>>() });
        let request = self
            .request(Jobs, Method::POST, &["secrets"])
            .needs(TO_REFERENCE);
        let decode = |body: &[u8]| {
            let made: Vec<Reference> = Page::decode_whole(body, "secrets")?;
            if made.len() < wanted.len() {
                return Err(Flaw::Missing(format!("secrets[{}]", made.len())));
            }
            Ok(made)
        };
        self.send_decoding(request.json(&body), decode).await
    }

    pub async fn reference(&self, id: Uuid) -> Result<Reference> {
        self.send(self.request(Jobs, Method::GET, &["secrets", &id.to_string()]))
            .await
    }

    pub async fn references(&self, job: Uuid) -> Result<Vec<Reference>> {
        let request = self
            .request(Jobs, Method::GET, &["secrets"])
            .query("job_definition_id", job);
        self.send_decoding(request, |body| Page::decode_whole(body, "secrets"))
            .await
    }

    /// How many references a job takes, if the answer says.
    pub async fn reference_limit(&self) -> Result<Option<usize>> {
        let limits: Json = self
            .send(
                self.request(Jobs, Method::GET, &["job-limits"])
                    .dispensable(),
            )
            .await?;
        let limit = limits["secrets_per_job_definition"].as_u64();
        Ok(limit
            .and_then(|limit| limit.try_into().ok())
            .filter(|&limit| limit > 0))
    }

    /// Points a reference at another version of the same secret.
    pub async fn repoint_reference(
        &self,
        id: Uuid,
        target: &Target,
        version: &str,
    ) -> Result<Reference> {
        let request = self.request(Jobs, Method::PATCH, &["secrets", &id.to_string()]);
        let body = json!({ "secret_manager_version": version, target.field(): target.as_str() });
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
        self.list_by_age(request.query("job_definition_id", job), "triggers")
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
