//! Refreshing a job, and taking one under management.

use scaleway::{Optional, jobs::Pointer};
use uuid::Uuid;

use super::{Job, Report, Result, Settings, serial_of};
use crate::{
    job_secrets::{Observed, Record},
    platform::{
        self, During, Freshness, Lookup, Platform,
        note::{Note, reference_mark},
    },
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
            let mut report = Report::new(prior.clone(), &definition, status);
            report.job.has_stale_note = false;
            if let Some(note) = prior.missed_note(&definition) {
                report.job.catch_up(&note);
            }
            report.job.inherit_drift();
            Reading::Present(Box::new(report))
        }
        Lookup::Deleted if observed.secrets.surely_ours().next().is_none() => Reading::Gone,
        Lookup::Deleted => Reading::Remains(Remains::Secrets),
        Lookup::ProbablyDeleted => Reading::Remains(Remains::Doubt),
    })
}

async fn observe(platform: &Platform, prior: &Job) -> platform::Result<(Lookup, Observed)> {
    let (lookup, early) = if prior.has_values {
        let scope = prior.scope(Expectation::Likely);
        let (lookup, observed) = tokio::try_join!(
            find(platform, prior),
            scope.refresh(platform, &prior.secrets)
        )?;
        (lookup, Some(observed))
    } else {
        (find(platform, prior).await?, None)
    };
    let record = prior.record(lookup.found());
    if let Some(observed) = early.filter(|_| record == prior.secrets) {
        return Ok((lookup, observed));
    }
    let scope = prior.scope(prior.expectation(lookup.found()));
    Ok((lookup, scope.refresh(platform, &record).await?))
}

/// The list is believed where it agrees with the state. It may lag, so any news is read again.
async fn find(platform: &Platform, prior: &Job) -> platform::Result<Lookup> {
    let listed = platform
        .jobs(prior.project, Freshness::Cached, |job| job.id == prior.id)
        .await;
    let agrees = |job: &scaleway::jobs::Definition| {
        Settings::from(job) == prior.settings
            && serial_of(job) == prior.serial
            && !prior.has_stale_note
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
/// Its own secrets come back under management, a wiring's are left to the wiring, and other references count as
/// references to existing secrets, unless the job's note says that they are not its resource's.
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
    let (mut record, mut observed) = scope.adopt(platform, |_| true).await?;
    let note = Note::of(&definition);
    if let Some(note) = note.as_ref().filter(|note| !note.fingerprint.is_empty()) {
        let is_theirs = |target: &_, pointer: &mut Pointer| {
            !note
                .references
                .contains(&reference_mark(target, pointer.secret))
        };
        for (target, _) in record.existing.extract_if(.., is_theirs) {
            observed.references.leave(&target);
        }
    }
    let status = observed.status(platform, &record).await?;
    let mut job = Job::starting_from(&definition, record);
    job.adopt_basis(&note.unwrap_or_default().fingerprint);
    Ok(Some(Report::new(job, &definition, status)))
}
