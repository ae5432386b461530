//! Deleting a job. The definition goes last, so that a destroy cut short can be finished, unless
//! Scaleway refuses to switch its schedule off or to delete a secret that it references.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use scaleway::{
    Kind, LIST_LAG, PROTECTED,
    jobs::{CronSchedule, Definition, DefinitionFields},
    secrets::SecretInfo,
};
use uuid::Uuid;

use super::{Prior, Settings, patch};
use crate::{
    legacy::{During, Result},
    platform::{Freshness, Lookup, Platform},
    run, secret_store as wiring,
    secret_store::{Attempt, Owner, Search, Stored},
};

/// How often the delete is tried while new runs keep it from going through.
const TRIES: u32 = 30;
/// Longer than a create takes, even by a clock that is well off.
const LONG_AGO: SignedDuration = SignedDuration::from_mins(30);

pub async fn destroy(platform: &Platform, prior: &Prior) -> Result<()> {
    remove(platform, prior.project, prior.id, Some(prior)).await
}

pub(super) async fn remove(
    platform: &Platform,
    project: Uuid,
    id: Uuid,
    prior: Option<&Prior>,
) -> Result<()> {
    let job = match platform.look_up_job(project, id).await? {
        Lookup::Found(job) => Some(*job),
        Lookup::Deleted => None,
        Lookup::ProbablyDeleted => {
            platform
                .client
                .delete_definition(id)
                .await
                .during("delete the job")?;
            None
        }
    };
    let token = job
        .as_ref()
        .and_then(|job| Attempt::token_in(&job.description));
    let mut remaining = job.as_ref();
    if let Some(job) = &job {
        if token.is_some() {
            wait_for_lists(platform, job).await?;
        }
        match switch_off(platform, job).await {
            Ok(()) => run::stop_all(platform, job).await?,
            // Updates may be refused once the job's image is gone. Deleting it ends its schedule too.
            Err(error) if error.is(Kind::NotFound) || error.is(Kind::Other) => {
                delete(platform, job).await?;
                remaining = None;
            }
            Err(error) => return Err(error),
        }
    }

    let delete_job_and_references = async {
        if let Some(job) = remaining {
            delete(platform, job).await?;
        }
        if prior.is_none_or(|prior| prior.holds_values || !prior.borrowed.is_empty()) {
            delete_orphaned_references(platform, id).await?;
        }
        Ok(())
    };
    let secrets = own_secrets(platform, project, id, prior, token).await?;
    match wiring::delete_secrets(platform, secrets.clone()).await {
        Ok(()) => delete_job_and_references.await,
        // Scaleway may hold on to a secret for as long as a job references it.
        Err(error) if error.is(Kind::Other) && !error.mentions(PROTECTED) => {
            delete_job_and_references.await?;
            wiring::delete_secrets(platform, secrets).await
        }
        Err(error) => Err(error),
    }
}

/// The secrets of an unfinished create are found through a list alone, which may lag.
async fn wait_for_lists(platform: &Platform, job: &Definition) -> Result<()> {
    let age = job.created_at.map(|at| Timestamp::now().duration_since(at));
    if age.is_some_and(|age| age > LONG_AGO) {
        return Ok(());
    }
    let waited = platform.clock().sleep(LIST_LAG).await;
    waited.during("wait for the job's secrets to be listed")
}

/// Whether a job takes its references with it is not documented.
async fn delete_orphaned_references(platform: &Platform, job: Uuid) -> Result<()> {
    let client = platform.client.failing_fast();
    let orphans = match client.references(job).await {
        Err(error)
            if error.is(Kind::NotFound) || error.is(Kind::Denied) || error.is(Kind::Other) =>
        {
            return Ok(());
        }
        listed => listed.during("list the deleted job's secret references")?,
    };
    for orphan in orphans {
        let deleted = client.delete_reference(orphan.id).await;
        deleted.during(format!("take the {} off the deleted job", orphan.target))?;
    }
    Ok(())
}

async fn switch_off(platform: &Platform, job: &Definition) -> Result<()> {
    if Settings::from(job).schedule.is_some() {
        let off = DefinitionFields {
            cron_schedule: Some(CronSchedule::default()),
            ..Default::default()
        };
        patch(platform, job.id, &off).await?;
    }
    Ok(())
}

async fn delete(platform: &Platform, job: &Definition) -> Result<()> {
    let mut tries = 1..TRIES;
    loop {
        match platform.client.delete_definition(job.id).await {
            // A trigger or a person has started another run meanwhile.
            Err(error) if error.is(Kind::RunsUnfinished) && tries.next().is_some() => {
                run::stop_all(platform, job).await?;
                platform
                    .clock()
                    .sleep(Duration::from_secs(1))
                    .await
                    .during("delete the job")?;
            }
            done => break done.during("delete the job")?,
        }
    }
    platform.note_deleted_job(job.project_id, job.id).await;
    Ok(())
}

/// `token` is that of the job's create, if it never finished.
async fn own_secrets(
    platform: &Platform,
    project: Uuid,
    id: Uuid,
    prior: Option<&Prior>,
    token: Option<&str>,
) -> Result<Vec<SecretInfo>> {
    // A job that never had secrets may be managed with a key that cannot even list them.
    let expected = prior.is_some_and(|prior| prior.holds_values);
    let platform = &if expected {
        platform.clone()
    } else {
        platform.failing_fast()
    };
    let owner = Owner::Job(id);
    let recorded = prior.iter().flat_map(|prior| prior.record.secrets.values());
    let recorded = recorded.map(Stored::place).collect();

    let found = match token {
        None => {
            Search {
                project,
                owner: &owner,
                recorded,
                freshness: Freshness::Fresh,
            }
            .secrets(platform)
            .await
        }
        Some(token) => {
            let is_own = |secret: &SecretInfo| {
                owner.owns(secret)
                    || Attempt::that_left(secret).is_some_and(|attempt| attempt.token == token)
            };
            platform.secrets(project, Freshness::Fresh, is_own).await
        }
    };
    match found {
        Err(error) if !expected && error.is(Kind::Denied) => Ok(Vec::new()),
        found => found.during("list the job's secrets"),
    }
}
