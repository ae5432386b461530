//! One job of a name in a project and region. The API itself allows any number.

use jiff::SignedDuration;
use scaleway::{jobs::Definition, runs::Scope, secrets::SecretInfo};
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use super::{Prior, Spec, destroy::remove};
use crate::{
    legacy::{During, Error, Result, import_block},
    platform::{Freshness, Lookup, Platform},
    rules::did_you_mean,
    secret_store::{Attempt, FOLDER, Wire},
};

/// The project's jobs, oldest first.
pub async fn list(platform: &Platform, project: Uuid) -> Result<Vec<Definition>> {
    let all = platform.jobs(project, Freshness::Cached, |_| true).await;
    all.during("list the project's jobs")
}

/// The one job of that name.
pub async fn find_by_name(platform: &Platform, project: Uuid, name: &str) -> Result<Definition> {
    let mut found = named(platform, project, name, Freshness::Fresh).await?;
    let place = format!("the project {project} in {}", platform.region());
    if found.len() > 1 {
        let ids: Vec<_> = found
            .iter()
            .map(|job| format!("\n  - {}", platform.id(job.id)))
            .collect();
        let detail = format!(
            "Several jobs in {place} are named {name:?}. Give the id of one:{}",
            ids.concat()
        );
        return Err(Error::new("Ambiguous job name", detail).at("name"));
    }
    match found.pop() {
        Some(job) => Ok(job),
        None => {
            let all = list(platform, project).await?;
            let hint = did_you_mean(name, all.iter().map(|job| job.name.as_str()));
            let detail = format!(
                "No job in {place} is named {name:?}.{hint} Check the name, the project and the region, and that the job has been applied."
            );
            Err(Error::new("No such job", detail).at("name"))
        }
    }
}

async fn named(
    platform: &Platform,
    project: Uuid,
    name: &str,
    freshness: Freshness,
) -> Result<Vec<Definition>> {
    let found = platform
        .jobs(project, freshness, |job| job.name == name)
        .await;
    found.during("list the project's jobs")
}

/// The first of `jobs` that a create cut short did not leave behind.
async fn first_finished(platform: &Platform, jobs: &[Definition]) -> Result<Option<Uuid>> {
    for job in jobs {
        if Attempt::token_in(&job.description).is_none() {
            return Ok(Some(job.id));
        }
        let runs = platform
            .client
            .runs(Scope::Job(job.id), &[], 1, |_| true)
            .await;
        if !runs
            .during("list the runs of a job with the same name")?
            .is_empty()
        {
            return Ok(Some(job.id));
        }
    }
    Ok(None)
}

fn clash(platform: &Platform, name: &str, holder: Uuid) -> Error {
    let id = platform.id(holder);
    let detail = format!(
        "The project already has a job named {name:?}: {id}. Unless this apply destroys that job \
         first, no second one is made. To manage the existing job, import it:\n\n{}\n\nIf it is in this \
         state under another address or as a scaleway_job_definition, use a `moved` block \
         instead. To have two jobs of one name, as a replacement under `create_before_destroy` \
         needs, set `allow_duplicate_name = true`.",
        import_block("scwjobs_job_definition", &id)
    );
    Error::new("A job with this name already exists", detail).at("name")
}

/// What the apply would say if it gave a job this name now. `own` is that job, if it exists.
pub async fn name_clash(
    platform: &Platform,
    project: Uuid,
    name: &str,
    own: Option<Uuid>,
) -> Result<Option<Error>> {
    let mut others = named(platform, project, name, Freshness::Cached).await?;
    others.retain(|job| Some(job.id) != own);
    let holder = first_finished(platform, &others).await?;
    Ok(holder.map(|holder| clash(platform, name, holder)))
}

/// A warning if a job of the same name was made just before this one, which the rule on names
/// would have refused had a list shown it: the two most likely come from one block.
pub async fn double_of(platform: &Platform, job: &Prior) -> Result<Option<Error>> {
    let name = &job.settings.name;
    let namesakes = named(platform, job.project, name, Freshness::Cached).await?;
    let Some(made_at) = namesakes
        .iter()
        .find(|each| each.id == job.id)
        .and_then(|own| own.created_at)
    else {
        return Ok(None);
    };
    let came_just_before = |other: &&Definition| {
        other.created_at.is_some_and(|at| {
            at < made_at && made_at.duration_since(at) < SignedDuration::from_mins(2)
        })
    };
    for other in namesakes.iter().filter(came_just_before) {
        if let Lookup::Found(_) = platform.look_up_job(job.project, other.id).await? {
            let detail = format!(
                "The job {} is named {name:?} too, and was made just before this one, as by an \
                 apply that was killed. Both may be running on schedule. Delete it if nothing \
                 manages it, or else set `allow_duplicate_name = true`.",
                platform.id(other.id)
            );
            return Ok(Some(
                Error::new("The job may exist twice", detail).at("name"),
            ));
        }
    }
    Ok(None)
}

/// A warning if a create of this job's name left secrets that the next one did not find listed.
pub async fn leftovers_of(platform: &Platform, job: &Prior) -> Result<Option<Error>> {
    if !job.holds_values {
        return Ok(None);
    }
    let name = &job.settings.name;
    let mut left = left_by_creates(platform, job.project, name, Freshness::Cached).await?;
    if left.is_empty() {
        return Ok(None);
    }
    // A job whose create is unfinished takes its secrets with it.
    for namesake in named(platform, job.project, name, Freshness::Cached).await? {
        if let Some(token) = Attempt::token_in(&namesake.description) {
            left.retain(|secret| Attempt::that_left(secret).is_some_and(|by| by.token != token));
        }
    }
    if left.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = left
        .iter()
        .map(|secret| format!("\n  - {FOLDER}/{}", secret.name))
        .collect();
    let detail = format!(
        "These were made for a job named {name:?} by an apply that did not finish, and no job owns \
         them. Delete them:{}",
        names.concat()
    );
    Ok(Some(Error::new(
        "An earlier create left secrets behind",
        detail,
    )))
}

/// The secrets that creates of a job of that name have made, and not claimed for their job.
async fn left_by_creates(
    platform: &Platform,
    project: Uuid,
    name: &str,
    freshness: Freshness,
) -> Result<Vec<SecretInfo>> {
    let is_left = |secret: &SecretInfo| {
        Attempt::that_left(secret).is_some_and(|attempt| attempt.was_for(name))
    };
    let left = platform.secrets(project, freshness, is_left).await;
    left.during("list the secrets")
}

/// Takes the turn on a name once no finished job holds it. Also gives the unfinished ones.
pub(super) async fn reserve(
    platform: &Platform,
    project: Uuid,
    spec: &Spec,
    own: Option<Uuid>,
) -> Result<(OwnedMutexGuard<()>, Vec<Definition>)> {
    let name = &spec.settings.name;
    let check = || async {
        if spec.allow_duplicate_name
            || named(platform, project, name, Freshness::Cached)
                .await?
                .is_empty()
        {
            return Ok(Ok(Vec::new()));
        }
        let mut others = named(platform, project, name, Freshness::Fresh).await?;
        others.retain(|job| Some(job.id) != own);
        let holder = first_finished(platform, &others).await?;
        Ok(holder.map_or(Ok(others), |holder| Err(clash(platform, name, holder))))
    };
    crate::legacy::reserve(
        platform,
        crate::platform::UniqueName::Job {
            project,
            name: name.clone(),
        },
        check,
    )
    .await
}

/// Reserves the name for a create, and deletes what earlier creates of it left behind.
pub(super) async fn make_way(
    platform: &Platform,
    project: Uuid,
    spec: &Spec,
) -> Result<OwnedMutexGuard<()>> {
    let name = spec.settings.name.as_str();
    let stores_values = spec.wires.values().any(|wire| matches!(wire, Wire::Own(_)));
    let ownerless = |freshness| async move {
        if spec.allow_duplicate_name || !stores_values {
            return Ok(Vec::new());
        }
        left_by_creates(platform, project, name, freshness).await
    };
    let ((turn, leftovers), suspects) = tokio::try_join!(
        reserve(platform, project, spec, None),
        ownerless(Freshness::Cached)
    )?;

    for job in leftovers {
        tracing::info!(id = %job.id, "deleting a job that an earlier create left unfinished");
        remove(platform, project, job.id, None).await?;
    }
    if !suspects.is_empty() {
        for secret in ownerless(Freshness::Fresh).await? {
            let deleted = platform.client.delete_secret(secret.id).await;
            deleted.during("delete a secret that an earlier create left behind")?;
        }
    }
    Ok(turn)
}
