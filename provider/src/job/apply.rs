//! Creating and updating a job.

use std::collections::BTreeSet;

use scaleway::{
    Kind,
    jobs::{Definition, DefinitionFields},
};
use uuid::Uuid;

use super::{
    Prior, Record, Report, Schedule, Settings, Spec, decide, fingerprint::Basis, names, read,
};
use crate::{
    legacy::{During, Error, Partial, Result},
    platform::{Claim, Freshness, Platform},
    secret_store as wiring,
    secret_store::{Attempt, Executor, Observed, Owner, Situation},
};

type Applied = Result<Report, Partial<Report>>;

pub async fn create(platform: &Platform, project: Uuid, spec: &Spec) -> Applied {
    let _turn = names::make_way(platform, project, spec).await?;
    converge(platform, project, spec, None, None, Observed::default()).await
}

pub async fn update(platform: &Platform, prior: &Prior, spec: &Spec) -> Applied {
    let _turn = match spec.settings.name == prior.settings.name {
        true => None,
        false => Some(
            names::reserve(platform, prior.project, spec, Some(prior.id))
                .await?
                .0,
        ),
    };
    let observed = read::observe(platform, prior, Some(spec), Freshness::Fresh);
    let (job, seen) = tokio::try_join!(async { Ok(platform.job(prior.id).await?) }, observed)?;
    converge(platform, prior.project, spec, Some(prior), Some(job), seen).await
}

async fn converge(
    platform: &Platform,
    project: Uuid,
    spec: &Spec,
    prior: Option<&Prior>,
    job: Option<Definition>,
    seen: Observed,
) -> Applied {
    let wanted = match prior.zip(job.as_ref()) {
        Some((prior, job)) => spec.settings.rebased(&prior.settings, &Settings::from(job)),
        None => spec.settings.clone(),
    };
    let was_scheduled = job
        .as_ref()
        .is_some_and(|job| Settings::from(job).schedule.is_some());
    let before = prior
        .map(|prior| prior.record.secrets.clone())
        .unwrap_or_default();
    let borrowed: BTreeSet<_> = prior
        .iter()
        .flat_map(|prior| prior.borrowed.keys().cloned())
        .collect();
    let owner = prior.map(|prior| Owner::Job(prior.id));
    let attempt = Attempt::new((!spec.allow_duplicate_name).then_some(&wanted.name));

    let situation = Situation {
        wires: &spec.wires,
        record: &before,
        borrowed: &borrowed,
        seen: &seen,
        owner: owner.as_ref(),
        attached: true,
        spare: &[],
    };
    let mut changes = wiring::decide(&situation)?;
    if changes.additions() > 0 {
        changes.keep_within(platform.reference_limit().await, seen.references.len())?;
    }
    let placements = changes.placements.clone();
    let stages = decide::stages(
        &wanted,
        project,
        job.as_ref(),
        &situation,
        changes,
        &attempt,
    )?;

    let mut executor = Executor {
        platform,
        project,
        label: &wanted.name,
        wires: &spec.wires,
        attempt,
        owner,
        job,
        attached: true,
        seen,
        placements,
    };
    let mut result = executor.run(stages).await;

    let report = executor.job.as_ref().map(|job| {
        let record = Record {
            secrets: executor.record(&before),
            basis: Basis::after(prior, spec, None),
            gone: false,
        };
        let now_borrowed = spec.borrowed();
        let mut report = Report::new(
            job,
            &executor.seen,
            borrowed.iter().chain(now_borrowed.keys()),
            record,
        );
        if result.is_err() {
            report.job.record.basis = Basis::after(prior, spec, Some(&report.job));
        }
        report
    });
    let is_off = report
        .as_ref()
        .is_some_and(|report| report.job.settings.schedule.is_none());
    if let Some(Schedule { cron, timezone }) =
        wanted.schedule.as_ref().filter(|_| was_scheduled && is_off)
    {
        result = result.map_err(|error| {
            error.and(format!(
                "The schedule ({cron}, {timezone}) is switched off, so that the job never runs \
                 without its secrets. A successful apply switches it on again, unless \
                 `ignore_changes` covers it."
            ))
        });
    }
    Partial::of(report, result)
}

/// Creates a definition exactly once. The caller holds the turn on its name.
pub async fn post(
    platform: &Platform,
    project: Uuid,
    fields: &DefinitionFields,
) -> Result<Definition> {
    let is_twin = &|job: &Definition| {
        fields.name.as_ref() == Some(&job.name)
            && fields.description.as_ref() == Some(&job.description)
    };
    let older = platform.jobs(project, Freshness::Cached, is_twin).await;
    let older = &older.during("list the project's jobs")?;
    let created = platform.client.create_once(
        || platform.client.create_definition(fields),
        |client| async move {
            let platform = platform.with_client(client);
            let mut twins = platform.jobs(project, Freshness::Fresh, is_twin).await?;
            twins.retain(|twin| older.iter().all(|old| old.id != twin.id));
            Ok(twins)
        },
        |client, copy| async move {
            client.delete_definition(copy.id).await?;
            platform.note_deleted_job(project, copy.id).await;
            Ok(())
        },
    );
    let job = created
        .await
        .during("create the job")
        .map_err(|error| with_remedy(error, fields))?;
    platform.claim(Claim::NewJob(job.id));
    platform.note_job(&job).await;
    Ok(job)
}

pub async fn patch(platform: &Platform, id: Uuid, fields: &DefinitionFields) -> Result<Definition> {
    let job = platform
        .client_for(id)
        .update_definition(id, fields)
        .await
        .during("update the job")
        .map_err(|error| with_remedy(error, fields))?;
    platform.note_job(&job).await;
    Ok(job)
}

/// Adds what to do about the refusals that Scaleway does not document.
fn with_remedy(error: Error, fields: &DefinitionFields) -> Error {
    if error.mentions("local_storage_capacity") {
        error.and("Set a lower `storage`, such as 10000.")
    } else if fields.image_uri.is_some() && error.is(Kind::NotFound) && error.mentions("image") {
        error
            .at("image")
            .and("Push the image before applying, and check that the key may read its registry.")
    } else {
        error
    }
}

/// Fails if Scaleway accepted `fields`, and `job` shows that it left out the variables or the
/// schedule. No recording shows how it treats the first, and it has deprecated the second.
pub fn check_taken(fields: &DefinitionFields, job: &Definition) -> Result<()> {
    if let Some(sent) = &fields.environment_variables {
        let stored = &job.environment_variables;
        let names: BTreeSet<_> = sent.keys().chain(stored.keys()).collect();
        let differing: Vec<_> = names
            .into_iter()
            .filter(|&name| sent.get(name) != stored.get(name))
            .collect();
        if !differing.is_empty() {
            let detail = format!(
                "Scaleway accepted the job's variables, but these are not as they were sent: \
                 {differing:?}. Change them in the console, or apply with -replace on the job."
            );
            return Err(Error::new("Scaleway did not take the variables", detail).at("env"));
        }
    }
    if let Some(sent) = &fields.cron_schedule
        && sent.schedule.is_some() != Settings::from(job).schedule.is_some()
    {
        let detail = "Scaleway accepted the change of `schedule`, and the job does not show it. \
                      Scaleway has deprecated that field: use a scwjobs_job_trigger instead.";
        return Err(Error::new("Scaleway did not take the schedule", detail).at("schedule"));
    }
    Ok(())
}
