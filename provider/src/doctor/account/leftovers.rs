//! What the provider has left behind in the default project. Nothing is removed here.

use std::collections::BTreeSet;

use scaleway::{Kind, iam::Entities, secrets::SecretInfo};
use uuid::Uuid;

use super::Sequel;
use crate::{
    doctor::{
        check::{Finding, differs},
        inventory::{self, Inventory},
    },
    job,
    platform::{During, Freshness, Platform, Result},
    run::logs,
    runner,
    secret_store::{self, Owner},
};

/// How many objects a check names.
const MOST_NAMED: usize = 10;

/// Secrets of a job or a wiring whose job is gone, and released ones, that no job references.
pub async fn orphaned_secrets(platform: &Platform) -> Finding {
    let project = platform.default_project()?;
    let secrets = platform.secrets(project, Freshness::Cached, |_| true).await;
    let secrets = secrets.during("list the secrets")?;
    let jobs = platform.jobs(project, Freshness::Cached, |_| true).await;
    let jobs = jobs.during("list the jobs")?;
    let listed: BTreeSet<Uuid> = jobs.iter().map(|job| job.id).collect();

    let mut orphans = Vec::new();
    for secret in &secrets {
        let is_ownerless = secret_store::is_released(secret)
            || has_lost_its_job(platform, secret, &listed).await?;
        if is_ownerless && !secret_store::may_be_referenced(platform, secret).await? {
            orphans.push(describe(platform, "secret", &secret.name, secret.id));
        }
    }
    if orphans.is_empty() {
        return Ok("No secret has outlived its job.".to_owned());
    }
    differs(format!(
        "These have outlived their job, and no job of the project references them: {}. They are billed and \
         count toward the quota. Delete them in the console, unless a state still holds them.",
        some_of(&orphans)
    ))
}

async fn has_lost_its_job(
    platform: &Platform,
    secret: &SecretInfo,
    listed: &BTreeSet<Uuid>,
) -> Result<bool> {
    let Some(job) = Owner::all_on(secret).find_map(|owner| owner.job()) else {
        return Ok(false);
    };
    if listed.contains(&job) {
        return Ok(false);
    }
    let lookup = platform.look_up_job(secret.project_id, job).await?;
    Ok(lookup.found().is_none())
}

/// Jobs, secrets and runners that still carry the mark of a create.
pub async fn unfinished_creates(platform: &Platform) -> Finding {
    let project = platform.default_project()?;
    let jobs = platform
        .jobs(project, Freshness::Cached, job::is_unfinished)
        .await;
    let mut unfinished = Vec::new();
    for job in jobs.during("list the jobs")? {
        unfinished.push(describe(platform, "job", &job.name, job.id));
    }

    let mut unseen = String::new();
    match secret_store::list_unclaimed(platform, project, Freshness::Cached, |_, _| true).await {
        Err(error) if error.is(Kind::Denied) => unseen += " Secrets were not looked at.",
        listed => {
            for secret in listed? {
                unfinished.push(describe(platform, "secret", &secret.name, secret.id));
            }
        }
    }
    match unfinished_runners(platform, project).await? {
        Some(runners) => unfinished.extend(runners),
        None => unseen += " Runners were not looked at.",
    }

    if unfinished.is_empty() {
        return Ok(format!("No create was left unfinished.{unseen}"));
    }
    differs(format!(
        "The create of these has not finished: {}. Unless an apply is making them now, one was cut short. \
         Apply that configuration again, or delete them in the console.{unseen}",
        some_of(&unfinished)
    ))
}

/// `None` if IAM cannot be asked, for want of a right or of the organization.
async fn unfinished_runners(platform: &Platform, project: Uuid) -> Result<Option<Vec<String>>> {
    let Ok(organization) = platform.default_organization() else {
        return Ok(None);
    };
    let listed = platform
        .client
        .all_entities(Entities::Applications, organization)
        .await;
    let mut applications = match listed {
        Err(error) if error.is(Kind::Denied) => return Ok(None),
        listed => listed.during("list the applications")?,
    };
    applications.retain(|application| runner::is_unfinished(application, project));
    let described = applications
        .iter()
        .map(|each| describe(platform, "application", &each.name, each.id));
    Ok(Some(described.collect()))
}

/// Temporary Cockpit tokens that nobody can still be using.
pub async fn log_tokens(platform: &Platform) -> Finding {
    let tokens = platform.client.tokens(platform.default_project()?).await;
    let mut old = Vec::new();
    for token in tokens.during("list the tokens")? {
        if logs::is_abandoned(&platform.client, &token) {
            old.push(describe(platform, "token", &token.name, token.id));
        }
    }
    if old.is_empty() {
        return Ok("No old token for reading logs is left.".to_owned());
    }
    differs(format!(
        "A process that was killed has left these, which can read the project's logs: {}. The next reading \
         of a log deletes them, or you can in the console.",
        some_of(&old)
    ))
}

/// The objects of other doctors.
pub async fn doctor_objects(platform: &Platform, sequel: Sequel) -> Finding {
    let inventory = Inventory::take(platform, platform.default_project()?).await;
    let describe = |doctor| inventory::describe(&inventory.of(doctor));
    let doctors: Vec<String> = inventory.doctors().map(describe).collect();
    if doctors.is_empty() {
        let extent = if inventory.out_of_reach.is_empty() {
            ""
        } else {
            " in what the key may read"
        };
        return match inventory.failure {
            Some(error) => Err(error.into()),
            None => Ok(format!("No object of an earlier doctor was found{extent}.")),
        };
    }
    let seen = format!("There are {}.", some_of(&doctors));
    if sequel == Sequel::Probes {
        return Ok(format!(
            "{seen} They are removed unless their doctor is at work: see clean-up."
        ));
    }
    differs(format!(
        "{seen} Unless a doctor is at work or has just ended, one was killed. `doctor --live` removes what it \
         left, or you can in the console."
    ))
}

fn describe(platform: &Platform, kind: &str, name: &str, id: Uuid) -> String {
    format!("the {kind} {} ({id})", platform.client.clean(name))
}

fn some_of(all: &[String]) -> String {
    let (named, others) = all.split_at(all.len().min(MOST_NAMED));
    if others.is_empty() {
        return named.join(", ");
    }
    format!("{}, and {} more", named.join(", "), others.len())
}
