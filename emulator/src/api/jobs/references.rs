//! The endpoints for a job's secret references.

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{definitions, not_found, variables};
use crate::Reading;
use crate::api::access::Right;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::reference::{Reference, Target};
use crate::cloud::version::{Revision, Status};
use crate::wire::{Answer, ApiError, Result, check, patch};

/// How many references a definition takes.
pub fn limit(cloud: &Cloud) -> usize {
    if cloud.reads(Reading::MoreReferences) {
        50
    } else if cloud.reads(Reading::FewerReferences) {
        5
    } else {
        20
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Batch {
    job_definition_id: String,
    secrets: Vec<Fields>,
}

#[derive(Deserialize)]
struct Fields {
    secret_manager_id: Option<String>,
    secret_manager_version: Option<String>,
    env_var_name: Option<String>,
    path: Option<String>,
}

impl Fields {
    fn target(&self, cloud: &Cloud) -> Result<Target> {
        match (&self.env_var_name, &self.path) {
            (None, None) => Err(ApiError::required("env_var_name")),
            (Some(name), None) => {
                variables::check_name(cloud, "env_var_name", name)?;
                Ok(Target::Variable(name.clone()))
            }
            (None, Some(path)) if path.starts_with('/') && !path.ends_with('/') => {
                Ok(Target::File(path.clone()))
            }
            (None, Some(_)) => Err(ApiError::format(
                "path",
                "must be the absolute path of a file",
            )),
            (Some(_), Some(_)) => Err(ApiError::constraint("path", "cannot go with env_var_name")),
        }
    }

    fn into_reference(self, cloud: &Cloud, job_definition_id: Uuid) -> Result<Reference> {
        let secret_id = self.secret_manager_id.as_deref().unwrap_or_default();
        let reference = Reference {
            id: Uuid::new_v4(),
            job_definition_id,
            secret_manager_id: check::id("secret_manager_id", secret_id)?,
            target: self.target(cloud)?,
            secret_manager_version: self.secret_manager_version.unwrap_or_default(),
        };
        reference.revision()?;
        Ok(reference)
    }
}

/// A malformed batch changes nothing. A well-formed one is by default not atomic: the references
/// before the one that is refused stay.
pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let batch: Batch = request.body()?;
    let id = definitions::find(cloud, request, &batch.job_definition_id, Right::WriteJobs)?.id;
    if batch.secrets.is_empty() {
        return Err(ApiError::required("secrets"));
    }
    let references = batch
        .secrets
        .into_iter()
        .map(|it| it.into_reference(cloud, id));
    let references: Vec<_> = references.collect::<Result<_>>()?;
    let current = cloud.references_of(id).count();
    if current + references.len() > limit(cloud) {
        return Err(cloud.over_quota("secrets_per_job_definition", limit(cloud), current));
    }
    let before = cloud.references.len();
    let stored = references.into_iter().map(|it| store(cloud, request, it));
    let stored: Result<Vec<_>> = stored.collect();
    if stored.is_err() && cloud.reads(Reading::AtomicBatches) {
        cloud.references.truncate(before);
    }
    Ok(Answer::ok(json!({ "secrets": stored? })))
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let id = definitions::listed_parent(cloud, request)?;
    let mut found: Vec<_> = cloud.references_of(id).map(Reference::json).collect();
    found.reverse();
    Ok(Answer::ok(
        json!({ "total_count": found.len(), "secrets": found }),
    ))
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadJobs)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let mut reference = find(cloud, request, id, Right::WriteJobs)?.clone();
    let fields: Fields = request.body()?;
    match (fields.target(cloud)?, &reference.target) {
        (Target::File(_), Target::Variable(_)) => {
            return Err(ApiError::constraint(
                "path",
                "a variable cannot become a file",
            ));
        }
        (Target::Variable(_), Target::File(_)) => {
            return Err(ApiError::constraint(
                "env_var_name",
                "a file cannot become a variable",
            ));
        }
        (target, _) => reference.target = target,
    }
    patch(
        &mut reference.secret_manager_version,
        fields.secret_manager_version,
    );
    store(cloud, request, reference).map(Answer::ok)
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let id = find(cloud, request, id, Right::WriteJobs)?.id;
    cloud.references.shift_remove(&id);
    Ok(Answer::deleted())
}

fn find<'a>(cloud: &'a Cloud, request: &Request, id: &str, right: Right) -> Result<&'a Reference> {
    let reference = cloud.references.get(&check::id("secret_id", id)?);
    let reference = reference.ok_or_else(|| not_found("secret"))?;
    definitions::parent(cloud, request, reference.job_definition_id, "secret", right)?;
    Ok(reference)
}

fn store(cloud: &mut Cloud, request: &Request, reference: Reference) -> Result<Value> {
    check_secret(cloud, request, &reference)?;
    check_target_is_free(cloud, &reference)?;
    let json = reference.json();
    cloud.references.insert(reference.id, reference);
    Ok(json)
}

fn check_secret(cloud: &Cloud, request: &Request, reference: &Reference) -> Result<()> {
    let secret = cloud
        .secrets
        .get(&reference.secret_manager_id)
        .filter(|it| it.region == request.region && it.deletion_requested_at.is_none())
        .ok_or_else(|| not_found("secret"))?;
    request
        .caller
        .require(Right::ReadSecrets, secret.project_id)?;
    request
        .caller
        .require(Right::AccessSecrets, secret.project_id)?;
    if cloud.reads(Reading::StricterReferenceRights) {
        request
            .caller
            .require(Right::WriteSecrets, secret.project_id)?;
    }
    let revision = reference.revision()?;
    if matches!(revision, Revision::LatestEnabled) && cloud.reads(Reading::NoLatestEnabled) {
        return Err(ApiError::format(
            "secret_manager_version",
            "must be a number or latest",
        ));
    }
    match secret.version(revision).map(|it| it.status()) {
        Some(Status::Enabled | Status::Disabled) => Ok(()),
        _ => Err(not_found("secret version")),
    }
}

fn check_target_is_free(cloud: &Cloud, reference: &Reference) -> Result<()> {
    let mut siblings = cloud.references_of(reference.job_definition_id);
    let taken = siblings.any(|other| other.id != reference.id && other.target == reference.target);
    if taken && !cloud.reads(Reading::DuplicateReferences) {
        return Err(ApiError::untyped(
            409,
            "secret path or env_var_name is duplicated",
        ));
    }
    if let Target::Variable(name) = &reference.target
        && let Some(definition) = cloud.definitions.get(&reference.job_definition_id)
        && definition.environment_variables.contains_key(name)
        && !cloud.reads(Reading::ShadowedVariables)
    {
        let help = format!("{name} is already a plain variable of the job");
        return Err(ApiError::constraint("env_var_name", help));
    }
    Ok(())
}
