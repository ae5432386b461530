//! Serverless Jobs: definitions, their secret references and their triggers.

use std::{collections::BTreeMap, fmt, time::Duration};

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    Client, GoDuration, Identified, Result,
    answer::Flaw,
    or_default,
    paging::Page,
    request::{Product::Jobs, Request},
};

/// The documented limit on one attempt, which also holds for a job with no timeout.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A job. `Debug` leaves out the command, the arguments and the variables, which may hold secrets.
#[derive(Clone, Default, Deserialize)]
pub struct Definition {
    /// Within the client's region.
    pub id: Uuid,
    /// It never changes.
    pub project_id: Uuid,
    /// Not unique: the API lets a project have several jobs of one name.
    pub name: String,
    /// Free text. Empty if there is none.
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    /// The container image.
    pub image_uri: String,
    /// The deprecated single string, which `startup_command` overrides.
    #[serde(default, deserialize_with = "or_default")]
    pub command: String,
    /// Replaces the image's entry point, unless it is empty.
    #[serde(default, deserialize_with = "or_default")]
    pub startup_command: Vec<String>,
    /// Replace the image's arguments, unless there are none.
    #[serde(default, deserialize_with = "or_default")]
    pub args: Vec<String>,
    /// In thousandths of a vCPU.
    pub cpu_limit: i64,
    /// In MiB.
    pub memory_limit: i64,
    /// In MiB. 0 if the answer does not say.
    #[serde(default, deserialize_with = "or_default")]
    pub local_storage_capacity: i64,
    /// Read through [`timeout`](Self::timeout), which knows the default.
    pub job_timeout: Option<GoDuration>,
    /// Read through [`retries`](Self::retries), which knows the default.
    #[serde(default, deserialize_with = "or_default")]
    pub retry_policy: RetryPolicy,
    /// The job's own schedule, apart from its triggers.
    #[serde(default, deserialize_with = "or_default")]
    pub cron_schedule: CronSchedule,
    /// The plain ones. Secrets come through [`Reference`]s.
    #[serde(default, deserialize_with = "or_default")]
    pub environment_variables: BTreeMap<String, String>,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    /// By the server's clock.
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

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Definition")
            .field("id", &self.id)
            .field("name", &self.name)
            .field("image_uri", &self.image_uri)
            .field("cron_schedule", &self.cron_schedule)
            .finish_non_exhaustive()
    }
}

/// What happens after a failed attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RetryPolicy {
    /// How many more attempts follow. Sending `None` removes the policy.
    pub max_retries: Option<i64>,
}

/// A job's own schedule. Sending `None` in both fields removes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CronSchedule {
    /// Five cron fields.
    pub schedule: Option<String>,
    /// An IANA time zone.
    pub timezone: Option<String>,
}

/// The fields of a create or an update of a [`Definition`]. Those that are `None` are not sent, and
/// an update leaves them as they are. `Debug` leaves out the command, the arguments and the
/// variables.
#[serde_with::skip_serializing_none]
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct DefinitionFields {
    /// For a create only.
    pub project_id: Option<Uuid>,
    /// A create needs it.
    pub name: Option<String>,
    /// An empty one removes it.
    pub description: Option<String>,
    /// A create needs it.
    pub image_uri: Option<String>,
    /// The deprecated single string. An empty one removes it.
    pub command: Option<String>,
    /// An empty one gives the image's entry point back.
    pub startup_command: Option<Vec<String>>,
    /// An empty list gives the image's arguments back.
    pub args: Option<Vec<String>>,
    /// In thousandths of a vCPU. A create needs it.
    pub cpu_limit: Option<i64>,
    /// In MiB. A create needs it.
    pub memory_limit: Option<i64>,
    /// In MiB.
    pub local_storage_capacity: Option<i64>,
    /// For one attempt, up to [`LONGEST_TIMEOUT`].
    pub job_timeout: Option<GoDuration>,
    /// The default one removes it.
    pub retry_policy: Option<RetryPolicy>,
    /// The default one removes it. Any other is live as soon as it is stored.
    pub cron_schedule: Option<CronSchedule>,
    /// Replaces all the plain variables.
    pub environment_variables: Option<BTreeMap<String, String>>,
}

impl DefinitionFields {
    fn carried_by(&self, request: Request) -> Request {
        let request = request
            .carrying_words(self.command.as_slice())
            .carrying_words(self.startup_command.as_deref().unwrap_or_default())
            .carrying_words(self.args.as_deref().unwrap_or_default());
        match &self.environment_variables {
            Some(variables) => request.carrying_variables(variables),
            None => request,
        }
    }
}

impl fmt::Debug for DefinitionFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DefinitionFields")
            .field("name", &self.name)
            .field("image_uri", &self.image_uri)
            .field("cron_schedule", &self.cron_schedule)
            .finish_non_exhaustive()
    }
}

/// Where a run finds a secret. Its text form tells which: only a path begins with a slash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Target {
    /// An environment variable of this name.
    Variable(String),
    /// A file at this absolute path.
    File(String),
}

impl From<String> for Target {
    fn from(text: String) -> Self {
        if text.starts_with('/') {
            Self::File(text)
        } else {
            Self::Variable(text)
        }
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.as_str().to_owned()
    }
}

impl Target {
    /// The name or the path, unescaped. For a message, use `Display`.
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

/// As `variable NAME` or `file /path`, with every control character escaped.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable(_) => "variable ",
            Self::File(_) => "file ",
        })?;
        for character in self.as_str().chars() {
            if character.is_control() {
                write!(f, "{}", character.escape_default())?;
            } else {
                write!(f, "{character}")?;
            }
        }
        Ok(())
    }
}

/// A version of a Secret Manager secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pointer {
    /// The secret, which must be in the job's region.
    #[serde(rename = "secret_manager_id")]
    pub secret: Uuid,
    /// A revision number, `latest` or `latest_enabled`.
    #[serde(rename = "secret_manager_version")]
    pub version: String,
}

/// Gives the runs of a job one secret. The API calls this a job's "secret".
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "NestedReference")]
pub struct Reference {
    /// The reference's own id, not the secret's.
    pub id: Uuid,
    /// The job whose runs get the value.
    pub job: Uuid,
    /// Where they find it.
    pub target: Target,
    /// Where it comes from. The secret may since have been deleted.
    pub pointer: Pointer,
}

/// A [`Reference`] as the API gives it.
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

/// A further schedule of a job. `Debug` leaves out its command and arguments.
#[derive(Clone, Debug, Deserialize)]
pub struct Trigger {
    /// Within the client's region.
    pub id: Uuid,
    /// The job that it starts.
    pub job_definition_id: Uuid,
    /// As the console shows it.
    pub name: String,
    /// Empty for a trigger of another kind.
    #[serde(default, deserialize_with = "or_default")]
    pub cron_config: CronConfig,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    /// By the server's clock.
    pub updated_at: Option<Timestamp>,
}

/// The fields of a create or an update of a [`Trigger`]. All are sent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TriggerFields {
    /// As the console shows it.
    pub name: String,
    /// Replaces the whole of the former one.
    pub cron_config: CronConfig,
}

/// When a trigger fires, and what it runs. `Debug` leaves out the command and the arguments.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CronConfig {
    /// Five cron fields.
    pub schedule: String,
    /// An IANA time zone.
    pub timezone: String,
    /// Replaces the job's, unless it is empty.
    #[serde(default, deserialize_with = "or_default")]
    pub startup_command: Vec<String>,
    /// Replace the job's, unless there are none.
    #[serde(default, deserialize_with = "or_default")]
    pub args: Vec<String>,
}

impl CronConfig {
    fn carried_by(&self, request: Request) -> Request {
        request
            .carrying_words(&self.startup_command)
            .carrying_words(&self.args)
    }
}

impl fmt::Debug for CronConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CronConfig")
            .field("schedule", &self.schedule)
            .field("timezone", &self.timezone)
            .finish_non_exhaustive()
    }
}

/// The permission sets that it takes to make or change a reference.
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
    async fn send_for_job(&self, request: Request) -> Result<Definition> {
        let job = self.send(request).await?;
        self.seen_jobs().note(&job);
        Ok(job)
    }

    /// Creates a job. Send it through [`create_once`](Self::create_once).
    pub async fn create_definition(&self, fields: &DefinitionFields) -> Result<Definition> {
        let request = self.request(Jobs, Method::POST, &["job-definitions"]);
        self.send_for_job(fields.carried_by(request).json(fields))
            .await
    }

    /// Reads a job. One that is gone is [`NotFound`](crate::Kind::NotFound).
    pub async fn definition(&self, id: Uuid) -> Result<Definition> {
        self.send_for_job(self.request(Jobs, Method::GET, &["job-definitions", &id.to_string()]))
            .await
    }

    /// The project's jobs in this region, oldest first.
    pub async fn definitions(&self, project: Uuid) -> Result<Vec<Definition>> {
        let request = self.request(Jobs, Method::GET, &["job-definitions"]);
        let jobs = self
            .list_by_age(request.query("project_id", project), "job_definitions")
            .await?;
        for job in &jobs {
            self.seen_jobs().note(job);
        }
        Ok(jobs)
    }

    /// Changes the fields that are given, and gives the job as it is then.
    pub async fn update_definition(
        &self,
        id: Uuid,
        fields: &DefinitionFields,
    ) -> Result<Definition> {
        let mut request = self.request(Jobs, Method::PATCH, &["job-definitions", &id.to_string()]);
        request.overwrites = *fields != DefinitionFields::default();
        self.send_for_job(fields.carried_by(request).json(fields))
            .await
    }

    /// Deletes a job. One that is already gone is no error.
    ///
    /// # Errors
    /// Also [`RunsUnfinished`](crate::Kind::RunsUnfinished), while it has runs that have not ended.
    pub async fn delete_definition(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["job-definitions", &id.to_string()])
            .await
    }

    /// Adds references to a job in one request, and gives at least as many as are `wanted`. After
    /// an error, some may exist all the same.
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

    /// Reads a reference. One that is gone is [`NotFound`](crate::Kind::NotFound).
    pub async fn reference(&self, id: Uuid) -> Result<Reference> {
        self.send(self.request(Jobs, Method::GET, &["secrets", &id.to_string()]))
            .await
    }

    /// All the references of a job, whoever made them.
    pub async fn references(&self, job: Uuid) -> Result<Vec<Reference>> {
        let request = self
            .request(Jobs, Method::GET, &["secrets"])
            .query("job_definition_id", job);
        let decode = |body: &[u8]| Page::decode_whole(body, "secrets");
        let mut references: Vec<Reference> = self.send_decoding(request, decode).await?;
        references.retain(|reference| reference.job == job);
        Ok(references)
    }

    /// How many references a job takes, if the answer says. This gets few retries, and its failure
    /// counts as no outage.
    pub async fn reference_limit(&self) -> Result<Option<usize>> {
        let request = self.request(Jobs, Method::GET, &["job-limits"]);
        let limits: Json = self.send(request.dispensable()).await?;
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

    /// Deletes a reference, and not its secret. One that is already gone is no error.
    pub async fn delete_reference(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["secrets", &id.to_string()]).await
    }

    /// Creates a trigger, which is live at once. Send it through
    /// [`create_once`](Self::create_once).
    pub async fn create_trigger(&self, job: Uuid, fields: &TriggerFields) -> Result<Trigger> {
        let mut body = json!(fields);
        body["job_definition_id"] = json!(job);
        let request = self.request(Jobs, Method::POST, &["triggers"]);
        self.send(fields.cron_config.carried_by(request).json(&body))
            .await
    }

    /// Reads a trigger. One that is gone is [`NotFound`](crate::Kind::NotFound).
    pub async fn trigger(&self, id: Uuid) -> Result<Trigger> {
        self.send(self.request(Jobs, Method::GET, &["triggers", &id.to_string()]))
            .await
    }

    /// A job's triggers, oldest first.
    pub async fn triggers(&self, job: Uuid) -> Result<Vec<Trigger>> {
        let request = self.request(Jobs, Method::GET, &["triggers"]);
        let request = request.query("job_definition_id", job);
        let mut triggers: Vec<Trigger> = self.list_by_age(request, "triggers").await?;
        triggers.retain(|trigger| trigger.job_definition_id == job);
        Ok(triggers)
    }

    /// Replaces a trigger's fields, and gives it as it is then.
    pub async fn update_trigger(&self, id: Uuid, fields: &TriggerFields) -> Result<Trigger> {
        let request = self.request(Jobs, Method::PATCH, &["triggers", &id.to_string()]);
        self.send(fields.cron_config.carried_by(request).json(fields))
            .await
    }

    /// Deletes a trigger. One that is already gone is no error.
    pub async fn delete_trigger(&self, id: Uuid) -> Result<()> {
        self.delete(Jobs, &["triggers", &id.to_string()]).await
    }
}
