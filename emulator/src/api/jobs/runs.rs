//! The endpoints that start, read and stop runs.

use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{PAGE_SIZES, definitions, not_found, variables};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::definition::Definition;
use crate::cloud::run::{Overrides, Run, State};
use crate::cloud::script::Outcome;
use crate::wire::{Answer, ApiError, Result, check};

/// The product's own limit of runs in parallel. More replicas are refused, unless the quota is above it.
const MOST_REPLICAS: usize = 400;
const STATES: [&str; 9] = [
    "initialized",
    "validated",
    "queued",
    "running",
    "succeeded",
    "failed",
    "interrupting",
    "interrupted",
    "retrying",
];
const FINAL_STATES: [&str; 3] = ["succeeded", "failed", "interrupted"];
const REASONS: [&str; 13] = [
    "invalid_request",
    "timeout",
    "cancellation",
    "technical_error",
    "image_not_found",
    "invalid_image",
    "memory_usage_exceeded",
    "storage_usage_exceeded",
    "exited_with_error",
    "secret_disabled",
    "secret_not_found",
    "quota_exceeded",
    "application_not_started",
];

#[derive(Deserialize)]
struct Replicas {
    replicas: Option<u32>,
}

pub fn start(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let definition = definitions::find(cloud, request, id, Right::WriteJobs)?;
    check_may_start(cloud, request, definition)?;
    let mut overrides: Overrides = request.body()?;
    if overrides.args.is_some() && cloud.reads(Reading::ArgsDropCommand) {
        overrides.startup_command.get_or_insert_default();
        overrides.command.get_or_insert_default();
    }
    variables::check_plain(cloud, definition.id, &overrides.environment_variables)?;
    let mut replicas = request.body::<Replicas>()?.replicas.unwrap_or(1) as usize;
    if replicas == 0 {
        return Err(ApiError::constraint("replicas", "must be above 0"));
    }
    let (quota, current) = (cloud.settings.run_quota, cloud.runs_in_quota());
    let most = match cloud.reads(Reading::QuotaRefusesStart) {
        true => quota.saturating_sub(current),
        false => quota.max(MOST_REPLICAS),
    };
    if replicas > most {
        return Err(cloud.over_quota("job_runs", quota, current));
    }
    if cloud.reads(Reading::SingleReplica) {
        replicas = 1;
    }

    let ids = cloud.start_runs(definition.id, overrides, replicas);
    let runs = ids.into_iter().filter_map(|id| cloud.runs.get(id));
    let runs: Vec<_> = runs.map(|run| run.json(cloud)).collect();
    Ok(Answer::ok(json!({ "job_runs": runs })))
}

/// Whoever starts a job must be able to read its secrets and pull its image.
fn check_may_start(cloud: &Cloud, request: &Request, definition: &Definition) -> Result<()> {
    request.caller.require_spread_grant()?;
    for reference in cloud.references_of(definition.id) {
        let secret = cloud.secrets.get(&reference.secret_manager_id);
        let project_id = secret.map_or(definition.project_id, |secret| secret.project_id);
        request.caller.require(Right::AccessSecrets, project_id)?;
    }
    if definition.uses_scaleway_registry() {
        // There is no registry here to say which project the image is in.
        request.caller.require_anywhere(Right::PullImages)?;
    }
    Ok(())
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["created_at"])?;
    let state = request.query.filter("state", &STATES)?;
    let states = request.query.filter("states", &STATES)?;
    let reasons = request.query.filter("reasons", &REASONS)?;
    let definition_ids = listed_definitions(cloud, request)?;

    let state_is_wanted = |name: &str| {
        state.admits(name) && (states.admits(name) || cloud.reads(Reading::IgnoredStateFilter))
    };
    let wanted = |run: &Run| {
        state_is_wanted(run.state.name())
            && listing.shows(run.created_at)
            && reasons.admits(run.ending.reason.as_deref().unwrap_or_default())
    };
    let found = if FINAL_STATES.into_iter().any(state_is_wanted) {
        cloud.runs.of(definition_ids, wanted)
    } else {
        let unfinished = cloud.runs.unfinished();
        unfinished
            .filter(|run| wanted(run) && definition_ids.contains(&run.job.id))
            .collect()
    };
    let listed = |run: &&Run| {
        let mut json = run.json(cloud);
        if cloud.reads(Reading::VariablesHiddenInLists) {
            json["environment_variables"] = json!({});
        }
        json
    };
    Ok(listing.answer("job_runs", found, listed))
}

/// The definitions whose runs a list covers. One that is gone is no error: it has no runs.
fn listed_definitions(cloud: &Cloud, request: &Request) -> Result<Vec<Uuid>> {
    let (caller, query) = (&request.caller, &request.query);
    let in_region = |definition: &&Definition| definition.region == request.region;
    let (candidates, scope): (Vec<_>, _) = match query.id("job_definition_id")? {
        Some(id) => {
            let definition = cloud.definitions.get(&id).filter(in_region);
            if let Some(definition) = definition {
                caller.require(Right::ReadJobs, definition.project_id)?;
            }
            let scope = match cloud.reads(Reading::JobFilterSuffices) {
                true => caller.filter_scope(query)?,
                false => caller.list_scope(Right::ReadJobs, query)?,
            };
            (definition.into_iter().collect(), scope)
        }
        None => (
            cloud.definitions.values().filter(in_region).collect(),
            caller.list_scope(Right::ReadJobs, query)?,
        ),
    };
    let covered = candidates
        .into_iter()
        .filter(|it| scope.covers(it.project_id));
    Ok(covered.map(|it| it.id).collect())
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    let run = find(cloud, request, id, Right::ReadJobs)?;
    Ok(Answer::ok(run.json(cloud)))
}

pub fn stop(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let run = find(cloud, request, id, Right::WriteJobs)?;
    let refuse = |status| {
        let state = run.state.name();
        Err(ApiError::untyped(
            status,
            format!("a job run that is {state} cannot be stopped"),
        ))
    };
    match run.state {
        State::Queued | State::Running { .. } | State::FailedForNow | State::Retrying => {
            let reason = "cancellation".to_owned();
            cloud.end_attempt(run.id, Outcome::Interrupted { reason }, None, cloud.now);
        }
        State::Interrupting => {}
        _ if cloud.reads(Reading::IgnoredStop) => {}
        State::Validated { .. } => return refuse(409),
        State::Succeeded | State::Failed | State::Interrupted => return refuse(412),
    }
    Ok(Answer::ok(
        find(cloud, request, id, Right::WriteJobs)?.json(cloud),
    ))
}

fn find<'a>(cloud: &'a Cloud, request: &Request, id: &str, right: Right) -> Result<&'a Run> {
    let run = cloud.runs.get(check::id("job_run_id", id)?);
    let run = run.ok_or_else(|| not_found("job run"))?;
    definitions::parent(cloud, request, run.job.id, "job run", right)?;
    Ok(run)
}
