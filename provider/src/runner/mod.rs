//! An IAM application, policy and API key that may start jobs in one project.

mod act;
mod decide;
mod observe;
mod tags;
pub mod terraform;

use std::collections::BTreeSet;

use jiff::Timestamp;
use observe::Observed;
use scaleway::iam::{ApiKey, Entities, Entity, Rule};
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use crate::{
    legacy::{During, Error, Partial, Result, import_block},
    platform::Platform,
};

pub const JOBS_ACCESS: &str = "ServerlessJobsFullAccess";
const REGISTRY_ACCESS: &str = "ContainerRegistryReadOnly";
/// On all three objects. Only keys that carry it are ever cleared away.
const DESCRIPTION: &str = "Starts Serverless Jobs. Managed by Terraform (scwjobs).";

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub name: String,
    pub organization: Uuid,
    pub project: Uuid,
    pub extra_permission_sets: BTreeSet<String>,
    pub registry_project: Option<Uuid>,
    /// For a new key.
    pub expires_at: Option<Timestamp>,
}

impl Spec {
    /// The policy's rules, sorted.
    fn rules(&self) -> Vec<Rule> {
        let rule = |project, permission_set_names| Rule {
            permission_set_names,
            project_ids: BTreeSet::from([project]),
            condition: String::new(),
        };
        let mut sets = self.extra_permission_sets.clone();
        sets.insert(JOBS_ACCESS.to_owned());
        let registry = self
            .registry_project
            .map(|id| rule(id, BTreeSet::from([REGISTRY_ACCESS.to_owned()])));
        let mut rules: Vec<_> = registry
            .into_iter()
            .chain([rule(self.project, sets)])
            .collect();
        rules.sort();
        rules
    }
}

/// The ids of a runner as it was last seen.
#[derive(Clone, Debug)]
pub struct Runner {
    pub application: Uuid,
    pub policy: Option<Uuid>,
    pub access_key: Option<String>,
}

/// A runner as it is now.
#[derive(Debug)]
pub struct Report {
    pub application: Uuid,
    pub policy: Option<Uuid>,
    /// It has its secret only if it was just made.
    pub key: Option<ApiKey>,
    /// The spec, as far as what exists can be put in its terms.
    pub actual: Spec,
    pub application_gone: bool,
    /// What an apply would put right, other than the key.
    pub drift: Vec<String>,
}

pub async fn create(platform: &Platform, spec: &Spec) -> Result<Report, Partial<Report>> {
    let (_turn, leftovers) = reserve(platform, spec, None).await?;
    for leftover in leftovers {
        let runner = Runner {
            application: leftover.id,
            policy: None,
            access_key: None,
        };
        destroy(platform, spec.organization, &runner).await?;
    }
    act::converge(platform, spec, Observed::default(), true).await
}

/// With `renew`, a new key takes the place of the present one.
pub async fn update(
    platform: &Platform,
    spec: &Spec,
    runner: &Runner,
    renew: bool,
) -> Result<Report, Partial<Report>> {
    let seen = Observed::read(platform, spec.organization, runner).await?;
    if seen.application.is_none() || (!renew && seen.key.is_none()) {
        let detail =
            "The runner's application or key was deleted after the plan was made. Plan again.";
        return Err(Error::new("The runner has changed", detail).into());
    }
    let keeps_name =
        |found: &Entity| found.name == spec.name && tags::is_tagged(found, spec.project);
    let _turn = match seen.application.as_ref().is_some_and(keeps_name) {
        true => None,
        false => Some(reserve(platform, spec, Some(runner.application)).await?),
    };
    act::converge(platform, spec, seen, renew).await
}

/// `None` once neither the application nor its policy is left.
pub async fn read(platform: &Platform, spec: &Spec, runner: &Runner) -> Result<Option<Report>> {
    let seen = Observed::read(platform, spec.organization, runner).await?;
    let exists = seen.application.is_some() || seen.policy.is_some();
    Ok(exists.then(|| seen.report(runner.application, spec)))
}

/// A warning if the project has a second runner of this name, which the rule on names would have
/// refused or cleared away had a list shown it.
pub async fn double_of(platform: &Platform, runner: &Report) -> Result<Option<Error>> {
    if runner.application_gone {
        return Ok(None);
    }
    let namesakes = observe::namesakes(&platform.client, &runner.actual).await;
    let other = namesakes
        .during("list the applications")?
        .into_iter()
        .find(|each| each.id != runner.application);
    Ok(other.map(|other| {
        let detail = format!(
            "The application {} is a runner named {:?} on the same project too, as after an apply \
             that was killed. If nothing manages it, delete it and its policy. Otherwise rename one.",
            other.id, other.name
        );
        Error::new("The runner may exist twice", detail).at("name")
    }))
}

/// Takes an application under management, with the policy that lets it start jobs and its key.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<Report> {
    let client = &platform.client;
    let application = client
        .entity(Entities::Applications, id)
        .await
        .during("read the application")?;
    let organization = application.organization_id;
    let keys = client
        .api_keys(organization, id)
        .await
        .during("list the runner's keys")?;
    let key = keys
        .iter()
        .rfind(|key| key.description == DESCRIPTION)
        .or(keys.last());
    for policy in observe::policies_of(client, organization, id)
        .await
        .during("list the runner's policies")?
    {
        let rules = client
            .rules(policy.id)
            .await
            .during("read the runner's rules")?;
        let on_jobs = rules
            .iter()
            .filter(|rule| rule.permission_set_names.contains(JOBS_ACCESS));
        let Some(&project) = on_jobs.flat_map(|rule| &rule.project_ids).next() else {
            continue;
        };
        let is_registry = |rule: &&Rule| rule.permission_set_names.iter().eq([REGISTRY_ACCESS]);
        let spec = Spec {
            name: application.name,
            organization,
            project,
            extra_permission_sets: BTreeSet::new(),
            registry_project: rules
                .iter()
                .find(is_registry)
                .and_then(|rule| rule.project_ids.first().copied()),
            expires_at: None,
        };
        let runner = Runner {
            application: id,
            policy: Some(policy.id),
            access_key: key.map(|key| key.access_key.clone()),
        };
        let seen = Observed::read(platform, organization, &runner).await?;
        return Ok(seen.report(id, &seen.report(id, &spec).actual));
    }
    let detail = format!(
        "No policy gives the application {id} {JOBS_ACCESS} on a project. Import the application of a runner."
    );
    Err(Error::new("Not a job runner", detail))
}

/// Deletes the key first and the application last, so that a destroy cut short can be finished.
pub async fn destroy(platform: &Platform, organization: Uuid, runner: &Runner) -> Result<()> {
    let (client, seen) = (
        &platform.client,
        Observed::read(platform, organization, runner).await?,
    );
    for key in seen.key.iter().chain(&seen.other_keys) {
        client
            .delete_api_key(&key.access_key)
            .await
            .during("delete the runner's key")?;
    }
    if let Some(policy) = seen.policy {
        client
            .delete_entity(Entities::Policies, policy.id)
            .await
            .during("delete the runner's policy")?;
    }
    let deleted = client
        .delete_entity(Entities::Applications, runner.application)
        .await;
    deleted.during("delete the runner's application")
}

/// Takes the turn on a runner's name, and gives what earlier creates of it left. A finished
/// runner other than `own` is never adopted or doubled.
async fn reserve(
    platform: &Platform,
    spec: &Spec,
    own: Option<Uuid>,
) -> Result<(OwnedMutexGuard<()>, Vec<Entity>)> {
    let check = || async {
        let mut found = observe::namesakes(&platform.client, spec)
            .await
            .during("list the applications")?;
        found.retain(|each| Some(each.id) != own);
        let Some(holder) = found.iter().find(|each| !tags::is_unfinished(each)) else {
            return Ok(Ok(found));
        };
        let detail = format!(
            "The project already has a runner named {:?}. Choose another name, or import that \
             runner:\n\n{}",
            spec.name,
            import_block("scwjobs_job_runner", holder.id)
        );
        Ok(Err(Error::new(
            "A runner with this name already exists",
            detail,
        )
        .at("name")))
    };
    crate::legacy::reserve(
        platform,
        crate::platform::UniqueName::Runner {
            project: spec.project,
            name: spec.name.clone(),
        },
        check,
    )
    .await
}
