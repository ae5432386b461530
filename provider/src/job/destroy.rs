//! Deleting a job. The definition goes last, so that a destroy cut short can be finished, unless
//! Scaleway refuses to switch its schedule off or to delete a secret that it references.

use std::time::Duration;

use scaleway::{
    Kind, LIST_LAG, Optional, PROTECTED,
    jobs::{CronSchedule, Definition, DefinitionFields},
};
use uuid::Uuid;

use super::{Error, Job, Result, Settings, Warning, definition, noting, unfinished};
use crate::{
    job_secrets::{Record, Scope},
    platform::{During, Freshness, Lookup, Platform},
    run,
    secret_store::{self, Expectation, OwnSecrets, Owner},
};

/// How often the delete is tried while new runs keep it from going through.
const MOST_DELETES: u32 = 30;
/// Longer than a create takes.
const LONG_AGO: Duration = Duration::from_mins(30);

/// The claim that the list of a deleted job's references has answered 404, as then any other's will.
#[derive(Clone, PartialEq, Eq, Hash)]
struct DeletedJobsHaveNoList;

/// Switches the schedule off, stops the runs, and deletes the job's own secrets and the job. One that is
/// already gone is no error.
pub async fn destroy(platform: &Platform, job: &Job, warnings: &mut Vec<Warning>) -> Result<()> {
    let expectation = if job.has_values {
        Expectation::Likely
    } else {
        Expectation::Possible
    };
    let removal = remove(platform, job.scope(expectation), &job.secrets, warnings);
    platform.giving_up_name(job.id, removal).await
}

/// Like [`destroy`], for a job that an unfinished create left and no state records.
pub async fn remove_leftover(
    platform: &Platform,
    project: Uuid,
    job: Uuid,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let scope = Scope {
        project,
        job,
        owner: Owner::Job(job),
        expectation: Expectation::Possible,
    };
    remove(platform, scope, &Record::default(), warnings).await
}

async fn remove(
    platform: &Platform,
    scope: Scope,
    record: &Record,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let mut job = match platform.look_up_job(scope.project, scope.job).await? {
        Lookup::Found(job) => Some(*job),
        Lookup::Deleted => None,
        Lookup::ProbablyDeleted => {
            platform
                .client
                .delete_definition(scope.job)
                .await
                .during("delete the job")?;
            None
        }
    };
    if let Some(job) = &job {
        clear_up_after_create(platform, job, scope.expectation).await?;
    }
    let observed = scope.before_destroy(platform, record).await?;

    if let Some(found) = &mut job {
        match switch_off(platform, found).await {
            Ok(()) => stop_runs(platform, found, warnings).await?,
            // Updates may be refused once the job's image is gone. Deleting it ends its schedule too.
            Err(Error::Platform(error)) if error.is(Kind::NotFound) || error.is(Kind::Other) => {
                delete(platform, found, warnings).await?;
                job = None;
            }
            Err(error) => return Err(error),
        }
    }

    let is_held = match destroy_secrets(platform, &observed.secrets, warnings).await {
        Ok(()) => false,
        // Scaleway may hold on to a secret for as long as a job references it.
        Err(secret_store::Error::Platform(error))
            if error.is(Kind::Other) && !error.mentions(PROTECTED) =>
        {
            true
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(job) = &job {
        delete(platform, job, warnings).await?;
    }
    if observed.references.all().next().is_some() {
        delete_orphaned_references(platform, scope.job).await?;
    }
    if is_held {
        destroy_secrets(platform, &observed.secrets, warnings).await?;
    }
    Ok(())
}

async fn destroy_secrets(
    platform: &Platform,
    secrets: &OwnSecrets,
    warnings: &mut Vec<Warning>,
) -> Result<(), secret_store::Error> {
    let released = secret_store::destroy(platform, secrets).await?;
    warnings.extend(released.into_iter().map(Warning::Store));
    Ok(())
}

/// The secrets of an unfinished create are found through a list alone, so that is given its time. Those that
/// have no owner yet are deleted here.
async fn clear_up_after_create(
    platform: &Platform,
    job: &Definition,
    expectation: Expectation,
) -> Result<()> {
    let Some(token) = unfinished::token_of(job) else {
        return Ok(());
    };
    let age = platform.client.age_of(job.created_at);
    let is_old = age.is_some_and(|age| age > LONG_AGO);
    if !is_old {
        platform
            .clock()
            .sleep(LIST_LAG)
            .await
            .during("wait for the job's secrets to be listed")?;
    }
    let failing_fast = platform.failing_fast();
    let listed = secret_store::list_unclaimed(
        &failing_fast,
        job.project_id,
        Freshness::Fresh,
        |_, attempt| attempt.token == token,
    );
    match listed.await {
        // A key that may not list secrets cannot have made any.
        Err(error) if error.is(Kind::Denied) && expectation != Expectation::Likely => Ok(()),
        listed => Ok(secret_store::delete_unclaimed(platform, &listed?).await?),
    }
}

async fn switch_off(platform: &Platform, job: &mut Definition) -> Result<()> {
    if Settings::from(&*job).schedule.is_none() {
        return Ok(());
    }
    let off = DefinitionFields {
        cron_schedule: Some(CronSchedule::default()),
        ..DefinitionFields::default()
    };
    let off = noting::with_note(off, Some(job), &noting::before_destroy(job), platform.now());
    definition::patch(platform, job, &off).await
}

async fn stop_runs(
    platform: &Platform,
    job: &Definition,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let warn = &mut |warning| warnings.push(Warning::Run(warning));
    Ok(run::stop_all(platform, job, warn).await.map_err(Box::new)?)
}

async fn delete(platform: &Platform, job: &Definition, warnings: &mut Vec<Warning>) -> Result<()> {
    let mut deletes = 0;
    loop {
        deletes += 1;
        match platform.client.delete_definition(job.id).await {
            // A trigger or a person has started another run meanwhile.
            Err(error) if error.is(Kind::RunsUnfinished) && deletes < MOST_DELETES => {
                stop_runs(platform, job, warnings).await?;
                platform
                    .clock()
                    .sleep(Duration::from_secs(1))
                    .await
                    .during("delete the job")?;
            }
            deleted => break deleted.during("delete the job")?,
        }
    }
    platform.note_deleted_job(job.project_id, job.id).await;
    Ok(())
}

/// Whether a job takes its references with it is not documented.
async fn delete_orphaned_references(platform: &Platform, job: Uuid) -> Result<()> {
    if platform.is_claimed(&DeletedJobsHaveNoList) {
        return Ok(());
    }
    let client = platform.client.failing_fast();
    let orphans = match client.references(job).await.optional() {
        Err(error) if error.is(Kind::Denied) || error.is(Kind::Other) => return Ok(()),
        listed => listed.during("list the deleted job's secret references")?,
    };
    let Some(orphans) = orphans else {
        platform.claim(DeletedJobsHaveNoList);
        return Ok(());
    };
    for orphan in orphans {
        let deleted = client.delete_reference(orphan.id).await;
        deleted.during(format!("take the {} off the deleted job", orphan.target))?;
    }
    Ok(())
}
