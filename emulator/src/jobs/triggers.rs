//! Triggers: further schedules of a job, independent of its own.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::cron::Schedule;
use super::run::Overrides;
use super::{PAGE_SIZES, definitions, not_found, srn};
use crate::api::check::{self, Pattern, pattern};
use crate::api::{Answer, ApiError, Listing, Region, Request, Result, patch, with};
use crate::cloud::Cloud;
use crate::iam::access::Right;

static NAME: Pattern = pattern!("^[A-Za-z0-9_-]{1,50}$");

#[derive(Clone, Serialize)]
pub struct Trigger {
    id: Uuid,
    pub job_definition_id: Uuid,
    region: Region,
    name: String,
    pub cron_config: CronConfig,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Clone, Serialize)]
pub struct CronConfig {
    #[serde(flatten)]
    pub schedule: Schedule,
    startup_command: Vec<String>,
    args: Vec<String>,
}

#[derive(Deserialize)]
struct Fields {
    job_definition_id: Option<String>,
    name: Option<String>,
    cron_config: Option<CronFields>,
}

#[derive(Deserialize)]
struct CronFields {
    schedule: Option<String>,
    timezone: Option<String>,
    startup_command: Option<Vec<String>>,
    args: Option<Vec<String>>,
}

impl Trigger {
    pub fn json(&self) -> Value {
        let srn = srn(self.region, "triggers", self.id);
        with(json!(self), json!({ "srn": srn }))
    }
}

impl CronConfig {
    /// An empty list inherits the definition's.
    pub fn overrides(&self) -> Overrides {
        let unless_empty = |list: &Vec<String>| (!list.is_empty()).then(|| list.clone());
        Overrides {
            startup_command: unless_empty(&self.startup_command),
            args: unless_empty(&self.args),
            ..Overrides::default()
        }
    }
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let definition_id = fields.job_definition_id.unwrap_or_default();
    let definition = definitions::find(cloud, request, &definition_id, Right::WriteJobs)?;
    let cron = fields
        .cron_config
        .ok_or_else(|| ApiError::required("cron_config"))?;
    let schedule = cron.schedule.unwrap_or_default();
    let timezone = cron.timezone.unwrap_or_default();
    let trigger = Trigger {
        id: Uuid::new_v4(),
        job_definition_id: definition.id,
        region: request.region,
        name: fields.name.unwrap_or_default(),
        cron_config: CronConfig {
            schedule: Schedule::parse("cron_config", &schedule, &timezone, cloud.now)?,
            startup_command: cron.startup_command.unwrap_or_default(),
            args: cron.args.unwrap_or_default(),
        },
        created_at: cloud.now,
        updated_at: cloud.now,
    };
    store(cloud, trigger)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(&request.query, PAGE_SIZES, &["created_at"])?;
    let id = request.query.text("job_definition_id").unwrap_or_default();
    let id = definitions::find(cloud, request, id, Right::ReadJobs)?.id;
    let found = cloud
        .triggers
        .values()
        .filter(|it| it.job_definition_id == id);
    Ok(listing.answer("triggers", found.collect(), |it| it.json()))
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadJobs)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let mut trigger = find(cloud, request, id, Right::WriteJobs)?.clone();
    let fields: Fields = request.body()?;
    patch(&mut trigger.name, fields.name);
    if let Some(cron) = fields.cron_config {
        let config = &mut trigger.cron_config;
        let schedule = cron.schedule.as_ref().unwrap_or(&config.schedule.schedule);
        let timezone = cron.timezone.as_ref().unwrap_or(&config.schedule.timezone);
        config.schedule = Schedule::parse("cron_config", schedule, timezone, cloud.now)?;
        patch(&mut config.startup_command, cron.startup_command);
        patch(&mut config.args, cron.args);
    }
    trigger.updated_at = cloud.now;
    store(cloud, trigger)
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let id = find(cloud, request, id, Right::WriteJobs)?.id;
    cloud.triggers.shift_remove(&id);
    Ok(Answer::deleted())
}

fn find<'a>(cloud: &'a Cloud, request: &Request, id: &str, right: Right) -> Result<&'a Trigger> {
    let trigger = cloud.triggers.get(&check::id("trigger_id", id)?);
    let trigger = trigger.ok_or_else(|| not_found("trigger"))?;
    definitions::parent(cloud, request, trigger.job_definition_id, "trigger", right)?;
    Ok(trigger)
}

fn store(cloud: &mut Cloud, trigger: Trigger) -> Result {
    check::matches("name", &trigger.name, &NAME)?;
    let taken = cloud.triggers.values().any(|other| {
        other.id != trigger.id
            && other.job_definition_id == trigger.job_definition_id
            && other.name == trigger.name
    });
    if taken {
        return Err(ApiError::untyped(
            409,
            "the job already has a trigger of that name",
        ));
    }
    let answer = Answer::ok(trigger.json());
    cloud.triggers.insert(trigger.id, trigger);
    Ok(answer)
}
