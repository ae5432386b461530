//! Takes an existing application under management.

use std::collections::BTreeSet;

use scaleway::{
    Client,
    iam::{Entities, Entity, Rule},
};
use uuid::Uuid;

use super::{
    Purpose, Runner,
    decide::Upkeep,
    error::{Error, Result},
    observe::{self, Observed, Policy},
    purpose::JOBS_ACCESS,
    spec::{REGISTRY_ACCESS, Spec},
};
use crate::platform::During;

/// Reads an application as a runner: with the oldest policy that lets it start jobs, and with the newest
/// key that this provider made, or else the newest of all. Nothing is written.
///
/// # Errors
/// [`Error::NotARunner`] if no policy lets it start the jobs of a project.
pub async fn import(client: &Client, id: Uuid) -> Result<Runner> {
    let application = client
        .entity(Entities::Applications, id)
        .await
        .during("read the application")?;
    let keys = client
        .api_keys(application.organization_id, id)
        .await
        .during("list the runner's keys")?;
    let newest_own_key = keys
        .iter()
        .rfind(|key| key.description == Purpose::Runner.description());
    let key = newest_own_key.or(keys.last()).cloned();
    let (policy, project) = policy_on_jobs(client, &application).await?;

    let spec = Spec {
        purpose: Purpose::Runner,
        name: application.name.clone(),
        organization: application.organization_id,
        project,
        extra_permission_sets: BTreeSet::new(),
        registry_project: registry_project(&policy.rules),
        expires_at: None,
    };
    let observed = Observed {
        application,
        policy: Some(policy),
        key,
        // The refresh that follows an import finds them.
        old_keys: Vec::new(),
    };
    Ok(Runner::new(observed, &spec, Upkeep::AsImported))
}

/// The oldest policy that lets the application start the jobs of a project, and that project.
async fn policy_on_jobs(client: &Client, application: &Entity) -> Result<(Policy, Uuid)> {
    let policies = observe::policies_of(client, application.organization_id, application.id)
        .await
        .during("list the runner's policies")?;
    for entity in policies {
        let mut rules = client
            .rules(entity.id)
            .await
            .during("read the runner's rules")?;
        if let Some(project) = jobs_project(&rules) {
            rules.sort();
            return Ok((Policy { entity, rules }, project));
        }
    }
    Err(Error::NotARunner {
        application: application.id,
    })
}

fn jobs_project(rules: &[Rule]) -> Option<Uuid> {
    rules
        .iter()
        .filter(|rule| rule.permission_set_names.contains(JOBS_ACCESS))
        .find_map(|rule| rule.project_ids.first().copied())
}

fn registry_project(rules: &[Rule]) -> Option<Uuid> {
    rules
        .iter()
        .filter(|rule| rule.permission_set_names.iter().eq([REGISTRY_ACCESS]))
        .find_map(|rule| rule.project_ids.first().copied())
}
