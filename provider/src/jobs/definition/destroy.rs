//! Deleting a job. The definition goes last, so that a destroy cut short can be finished.

use std::{collections::BTreeSet, time::Duration};

use uuid::Uuid;

use super::{Prior, Settings, patch};
use crate::{
    jobs::{
        During, Platform, Result,
        inventory::Freshness,
        run,
        wiring::{self, Attempt, Owner, Search},
    },
    scaleway::{
        Kind, Optional,
        jobs::{CronSchedule, Definition, DefinitionFields},
        secrets::SecretInfo,
    },
};

/// How often the delete is tried while new runs keep it from going through.
const TRIES: u32 = 30;

pub async fn destroy(platform: &Platform, prior: &Prior) -> Result<()> {
    remove(platform, prior.project, prior.id, Some(prior)).await
}

pub(super) async fn remove(
    platform: &Platform,
    project: Uuid,
    id: Uuid,
    prior: Option<&Prior>,
) -> Result<()> {
    let job = platform
        .client
        .definition(id)
        .await
        .optional()
        .during("read the job")?;
    let token = job
        .as_ref()
        .and_then(|job| Attempt::token_in(&job.description));
    let mut remaining = job.as_ref();
    if let Some(job) = &job {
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
    wiring::delete_secrets(
        platform,
        own_secrets(platform, project, id, prior, token).await?,
    )
    .await?;
    match remaining {
        Some(job) => delete(platform, job).await,
        None => Ok(()),
    }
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
    platform.note_definition(job.project_id, job.id, None).await;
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
        platform.impatient()
    };
    let owner = Owner::Job(id);
    let recorded = prior.iter().flat_map(|prior| prior.record.secrets.values());
    let recorded: BTreeSet<_> = recorded.map(|stored| stored.secret).collect();

    let found = match token {
        None => {
            Search {
                project,
                owner: &owner,
                recorded,
                freshness: Freshness::Now,
            }
            .secrets(platform)
            .await
        }
        Some(token) => {
            let is_own = |secret: &SecretInfo| {
                owner.owns(secret)
                    || Attempt::that_left(secret).is_some_and(|(_, left_by)| left_by == token)
            };
            platform.secrets(project, Freshness::Now, is_own).await
        }
    };
    match found {
        Err(error) if !expected && error.is(Kind::Denied) => Ok(Vec::new()),
        found => found.during("list the job's secrets"),
    }
}
