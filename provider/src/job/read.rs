//! Refreshing a job, and taking one under management.

use scaleway::Optional;
use uuid::Uuid;

use super::{Job, Report, Result, Settings};
use crate::{
    job_secrets::{Observed, Record},
    platform::{self, During, Freshness, Lookup, Platform},
    secret_store::Expectation,
};

/// What a refresh finds.
pub enum Reading {
    Present(Box<Report>),
    /// It was deleted elsewhere, and a destroy has still to clear up after it.
    Remains(Remains),
    Gone,
}

/// Why a deleted job stays in the state.
#[derive(Clone, Copy)]
pub enum Remains {
    /// Secrets of its own are still there.
    Secrets,
    /// It is denied and not listed. Only a delete can make sure.
    Doubt,
}

/// Refreshes a job. One that has never had a secret costs no request beside the list that all share, and needs
/// no right on Secret Manager.
pub async fn read(platform: &Platform, prior: &Job) -> Result<Reading> {
    let (lookup, observed) = observe(platform, prior).await?;
    Ok(match lookup {
        Lookup::Found(definition) => {
            let status = observed.status(platform, &prior.secrets).await?;
            Reading::Present(Box::new(Report::new(prior.clone(), &definition, status)))
        }
        Lookup::Deleted if observed.secrets.surely_ours().next().is_none() => Reading::Gone,
        Lookup::Deleted => Reading::Remains(Remains::Secrets),
        Lookup::ProbablyDeleted => Reading::Remains(Remains::Doubt),
    })
}

async fn observe(platform: &Platform, prior: &Job) -> platform::Result<(Lookup, Observed)> {
    if prior.has_values {
        let scope = prior.scope(Expectation::Likely);
        return tokio::try_join!(
            find(platform, prior),
            scope.refresh(platform, &prior.secrets)
        );
    }
    let lookup = find(platform, prior).await?;
    let scope = prior.scope(prior.expectation(lookup.found()));
    Ok((lookup, scope.refresh(platform, &prior.secrets).await?))
}

/// The list is believed where it agrees with the state. It may lag, so any news is read again.
async fn find(platform: &Platform, prior: &Job) -> platform::Result<Lookup> {
    let listed = platform
        .jobs(prior.project, Freshness::Cached, |job| job.id == prior.id)
        .await;
    let agrees = |job: &scaleway::jobs::Definition| {
        Settings::from(job) == prior.settings
            && prior
                .secretless_at
                .is_none_or(|at| job.updated_at >= Some(at))
    };
    match listed.during("list the project's jobs")?.pop() {
        Some(job) if agrees(&job) => Ok(Lookup::Found(Box::new(job))),
        _ => platform.look_up_job(prior.project, prior.id).await,
    }
}

/// Builds a job's record from the account alone, as an import must. `None` if there is no such job.
///
/// Its own secrets come back under management, a wiring's are left to the wiring, and all other references
/// count as references to existing secrets.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<Option<Report>> {
    let Some(definition) = platform
        .client
        .definition(id)
        .await
        .optional()
        .during("read the job")?
    else {
        return Ok(None);
    };
    let scope = Job::starting_from(&definition, Record::default()).scope(Expectation::Likely);
    let (record, observed) = scope.adopt(platform, |_| true).await?;
    let status = observed.status(platform, &record).await?;
    Ok(Some(Report::new(
        Job::starting_from(&definition, record),
        &definition,
        status,
    )))
}
