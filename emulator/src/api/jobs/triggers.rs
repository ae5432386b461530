//! The endpoints for triggers.

use serde::Deserialize;
use uuid::Uuid;

use super::{PAGE_SIZES, definitions, not_found};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::schedule::Schedule;
use crate::cloud::trigger::{CronConfig, Trigger};
use crate::wire::check::{Pattern, pattern};
use crate::wire::{Answer, ApiError, Result, check, patch};

static NAME: Pattern = pattern!("^[A-Za-z0-9_-]{1,50}$");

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
        return Err(cloud.over_quota("triggers_per_job_definition", 1, siblings.len()));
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
