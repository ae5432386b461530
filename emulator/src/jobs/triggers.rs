//! Triggers: further schedules of a job, independent of its own.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::cron::Schedule;
use super::definitions::Definition;
use super::run::Overrides;
use super::{PAGE_SIZES, definitions, not_found, srn};
use crate::Reading;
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

    /// A definition's own schedule, in the form of a trigger.
    fn of_schedule(definition: &Definition) -> Option<Self> {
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
            schedule: Schedule::parse("cron_config", &schedule, &timezone, cloud)?,
            startup_command: cron.startup_command.unwrap_or_default(),
            args: cron.args.unwrap_or_default(),
        },
        created_at: cloud.now,
        updated_at: cloud.now,
    };
    store(cloud, trigger)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["created_at"])?;
    let id = definitions::listed_parent(cloud, request)?;
    let mut own_schedule = None;
    if cloud.reads(Reading::ScheduleAmongTriggers) {
        own_schedule = cloud.definitions.get(&id).and_then(Trigger::of_schedule);
    }
    let triggers = own_schedule.iter().chain(cloud.triggers.values());
    let found = triggers.filter(|it| it.job_definition_id == id && listing.shows(it.created_at));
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
        config.schedule = Schedule::parse("cron_config", schedule, timezone, cloud)?;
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
    let siblings: Vec<_> = cloud
        .triggers
        .values()
        .filter(|other| {
            other.id != trigger.id && other.job_definition_id == trigger.job_definition_id
        })
        .collect();
    if !siblings.is_empty() && cloud.reads(Reading::SingleTrigger) {
        return Err(ApiError::quota(
            cloud,
            "triggers_per_job_definition",
            1,
            siblings.len(),
        ));
    }
    let taken = siblings.iter().any(|other| other.name == trigger.name);
    if taken && !cloud.reads(Reading::DuplicateTriggerNames) {
        return Err(ApiError::untyped(
            409,
            "the job already has a trigger of that name",
        ));
    }
    let answer = Answer::ok(trigger.json());
    cloud.triggers.insert(trigger.id, trigger);
    Ok(answer)
}
