//! The endpoints for job definitions.

use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::{PAGE_SIZES, not_found, variables};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::clock::DAY;
use crate::cloud::Cloud;
use crate::cloud::definition::{Definition, RetryPolicy, Variables};
use crate::cloud::schedule::Schedule;
use crate::wire::check::{Pattern, pattern};
use crate::wire::{Answer, ApiError, Region, Result, Seconds, check, patch};

pub const QUOTA: usize = 1000;

static NAME: Pattern = pattern!("^[A-Za-z0-9_-]{3,50}$");
static IMAGE: Pattern = pattern!(
    r"(?x)^
    ( ( [A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?                 # registry, by its name
      | \[[A-Fa-f0-9:]+\] ) (:[0-9]+)? / )?                     # or its IPv6 address
    [a-z0-9]+ ( (\.|__?|-+|/) [a-z0-9]+ )*                      # path
    ( : [A-Za-z0-9_][A-Za-z0-9_.-]{0,127} )?                    # tag
    ( @ [A-Za-z][A-Za-z0-9+._-]* : [0-9A-Fa-f]{32,} )?          # digest
    $"
);

/// The body of a create or an update.
#[derive(Deserialize)]
struct Fields {
    project_id: Option<String>,
    name: Option<String>,
    description: Option<String>,
    image_uri: Option<String>,
    cpu_limit: Option<u32>,
    memory_limit: Option<u32>,
    local_storage_capacity: Option<u32>,
    job_timeout: Option<Seconds>,
    command: Option<String>,
    startup_command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    environment_variables: Option<Variables>,
    cron_schedule: Option<ScheduleFields>,
    retry_policy: Option<RetryPolicy>,
}

#[derive(Deserialize)]
struct ScheduleFields {
    schedule: Option<String>,
    timezone: Option<String>,
}

impl Definition {
    fn blank(project_id: Uuid, region: Region, now: Timestamp) -> Self {
        Self {
            id: Uuid::new_v4(),
            project_id,
            region,
            name: String::new(),
            description: String::new(),
            image_uri: String::new(),
            cpu_limit: 0,
            memory_limit: 0,
            local_storage_capacity: 0,
            job_timeout: Seconds(DAY),
            command: String::new(),
            startup_command: Vec::new(),
            args: Vec::new(),
            environment_variables: Variables::new(),
            cron_schedule: None,
            retry_policy: None,
            created_at: now,
            updated_at: now,
        }
    }

    /// The definition with `fields` applied, if that is a valid one.
    fn edited(mut self, fields: Fields, cloud: &Cloud) -> Result<Self> {
        patch(&mut self.name, fields.name);
        patch(&mut self.description, fields.description);
        patch(&mut self.image_uri, fields.image_uri);
        patch(&mut self.cpu_limit, fields.cpu_limit);
        patch(&mut self.memory_limit, fields.memory_limit);
        patch(
            &mut self.local_storage_capacity,
            fields.local_storage_capacity,
        );
        patch(&mut self.job_timeout, fields.job_timeout);
        patch(&mut self.command, fields.command);
        patch(&mut self.startup_command, fields.startup_command);
        patch(&mut self.args, fields.args);
        match fields.environment_variables {
            None => {}
            Some(given) if cloud.reads(Reading::MergedVariables) => {
                self.environment_variables.extend(given)
            }
            Some(given) if given.is_empty() && cloud.reads(Reading::IgnoredEmptyVariables) => {}
            Some(given) => self.environment_variables = given,
        }
        if let Some(policy) = fields.retry_policy {
            self.retry_policy = policy.max_retries.is_some().then_some(policy);
        }
        if let Some(cron) = fields.cron_schedule {
            self.cron_schedule = match (cron.schedule, cron.timezone) {
                (None, None) => None,
                (schedule, timezone) => Some(Schedule::parse(
                    "cron_schedule",
                    &schedule.unwrap_or_default(),
                    &timezone.unwrap_or_default(),
                    cloud,
                )?),
            };
        }
        if cloud.reads(Reading::DroppedSchedule) {
            self.cron_schedule = None;
        }
        self.updated_at = cloud.now;
        self.check(cloud)?;
        Ok(self)
    }

    fn check(&self, cloud: &Cloud) -> Result<()> {
        check::matches("name", &self.name, &NAME)?;
        check::length("description", &self.description, 0..=255)?;
        if !IMAGE.is_match(&self.image_uri) {
            return Err(ApiError::format(
                "image_uri",
                "must be a container image reference",
            ));
        }
        if self.uses_scaleway_registry() && cloud.reads(Reading::CheckedImages) {
            return Err(not_found("image"));
        }
        let most_storage = if cloud.reads(Reading::SmallerDisks) {
            10_000
        } else {
            10_240
        };
        check::range("cpu_limit", self.cpu_limit, 1..=6000)?;
        check::range("memory_limit", self.memory_limit, 1..=16384)?;
        check::range(
            "local_storage_capacity",
            self.local_storage_capacity,
            1..=most_storage,
        )?;
        check::range("retry_policy.max_retries", self.max_retries(), 0..=5)?;
        if self.job_timeout.0.is_zero() || self.job_timeout.0 > DAY {
            return Err(ApiError::constraint(
                "job_timeout",
                "must be above 0s and at most 86400s",
            ));
        }
        variables::check_plain(cloud, self.id, &self.environment_variables)
    }
}

/// The definition with this id in the request's region, if the caller has `right` on it.
pub fn find<'a>(
    cloud: &'a Cloud,
    request: &Request,
    id: &str,
    right: Right,
) -> Result<&'a Definition> {
    let id = check::id("job_definition_id", id)?;
    if !cloud.definitions.contains_key(&id) {
        return Err(not_found("job definition"));
    }
    parent(cloud, request, id, "job definition", right)
}

/// The id in the `job_definition_id` of a list of references or triggers, which may outlive it.
pub fn listed_parent(cloud: &Cloud, request: &Request) -> Result<Uuid> {
    let id = request.query.required_id("job_definition_id")?;
    Ok(parent(cloud, request, id, "job definition", Right::ReadJobs)?.id)
}

/// Like [`find`], for the definition that a run, reference or trigger belongs to.
/// `what` names that object in the 404.
pub fn parent<'a>(
    cloud: &'a Cloud,
    request: &Request,
    id: Uuid,
    what: &str,
    right: Right,
) -> Result<&'a Definition> {
    let definition = cloud
        .definitions
        .get(&id)
        .or(cloud.deleted_definitions.get(&id))
        .filter(|definition| definition.region == request.region)
        .ok_or_else(|| not_found(what))?;
    request.caller.require(right, definition.project_id)?;
    Ok(definition)
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let project_id = check::id(
        "project_id",
        fields.project_id.as_deref().unwrap_or_default(),
    )?;
    request.caller.require(Right::WriteJobs, project_id)?;
    let definition =
        Definition::blank(project_id, request.region, cloud.now).edited(fields, cloud)?;
    if cloud.definitions.len() >= QUOTA {
        return Err(cloud.over_quota("job_definitions", QUOTA, cloud.definitions.len()));
    }
    Ok(store(cloud, definition))
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["created_at"])?;
    let scope = request.caller.list_scope(Right::ReadJobs, &request.query)?;
    // Of several forms of one definition, the oldest that lists still show comes first and stays.
    let outdated = cloud.outdated_definitions.iter().map(|(_, it)| it);
    let mut found: Vec<_> = outdated.chain(cloud.definitions.values()).collect();
    found.sort_by_key(|it| it.created_at);
    found.dedup_by_key(|it| it.id);
    found.retain(|it| {
        it.region == request.region && scope.covers(it.project_id) && listing.shows(it.created_at)
    });
    Ok(listing.answer("job_definitions", found, |it| it.json()))
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    let exists = cloud
        .definitions
        .contains_key(&check::id("job_definition_id", id)?);
    if !exists && cloud.reads(Reading::DeniedAfterDelete) {
        return Err(ApiError::denied("read", "serverless_jobs"));
    }
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadJobs)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let definition = find(cloud, request, id, Right::WriteJobs)?.clone();
    let definition = definition.edited(request.body()?, cloud)?;
    Ok(store(cloud, definition))
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let definition = find(cloud, request, id, Right::WriteJobs)?.clone();
    let id = definition.id;
    if cloud.runs.unfinished().any(|run| run.job.id == id) {
        return Err(ApiError::untyped(
            403,
            "one or more job runs are still running",
        ));
    }
    cloud.definitions.shift_remove(&id);
    if cloud.reads(Reading::OrphansAfterDelete) {
        cloud.deleted_definitions.insert(id, definition.clone());
    } else {
        cloud.references.retain(|_, it| it.job_definition_id != id);
        cloud.triggers.retain(|_, it| it.job_definition_id != id);
    }
    cloud.outdated_definitions.push((cloud.now, definition));
    cloud.runs.remove_all_of(id);
    Ok(Answer::deleted())
}

fn store(cloud: &mut Cloud, definition: Definition) -> Answer {
    let answer = Answer::ok(definition.json());
    if let Some(outdated) = cloud.definitions.insert(definition.id, definition) {
        cloud.outdated_definitions.push((cloud.now, outdated));
    }
    answer
}
