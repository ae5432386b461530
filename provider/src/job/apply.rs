//! Creating and updating a job.

use scaleway::jobs::Definition;
use uuid::Uuid;

use super::{
    Error, Job, Report, Result, Settings, Spec, Warning, decide, definition,
    fingerprint::Basis,
    leftovers, names, new_key,
    noting::{self, Intent},
    serial_of,
};
use crate::{
    job_secrets::{Change, Record},
    platform::{JobPlan, Partial, Platform},
    references,
    secret_store::Expectation,
};

/// Creates the job, then its secrets, and last its schedule.
///
/// # Errors
/// Once the job exists, it is reported beside the error.
pub async fn create(
    platform: &Platform,
    project: Uuid,
    spec: &Spec,
    warnings: &mut Vec<Warning>,
) -> Result<Report, Partial<Report, Error>> {
    if !spec.entries.is_empty() {
        let has_room =
            references::check_count(spec.entries.len(), platform.reference_limit().await);
        has_room.map_err(|error| Error::Secrets(error.into()))?;
    }
    let _reservation = leftovers::make_way(platform, project, spec, warnings).await?;
    let first = decide::first_settings(spec);
    let intent = noting::of_create(spec);
    let unfinished = Intent {
        to_restore: spec.settings.schedule.clone(),
        ..intent.clone()
    };
    let fields = first.fields_to_create(project);
    let fields = noting::with_note(fields, None, &unfinished, platform.now());
    let mut definition = definition::post(platform, project, &fields).await?;
    let plan = JobPlan {
        has_change: true,
        is_paused: Some(spec.is_paused),
        command: Some(spec.settings.command.clone()),
        args: Some(spec.settings.args.clone()),
        ..JobPlan::default()
    };
    platform.note_job_plan(definition.id, plan);

    let mut job = Job::starting_from(&definition, Record::default());
    job.basis = Basis::new(&spec.settings, &spec.existing_secrets());
    let scope = job.scope(Expectation::Likely);
    let observed = scope.nothing();
    let mut change = Change::new(
        platform,
        scope,
        &spec.settings.name,
        &spec.entries,
        Record::default(),
        observed,
    );
    let result = async {
        definition::check_taken(&fields, &definition)?;
        // Existing secrets go first, so that a mistyped id is refused before any secret is made.
        change.rewire().await?;
        change.store_values().await?;
        change.rewire().await?;
        definition::set(platform, &mut definition, &first, &spec.settings, &intent).await
    }
    .await;

    job.serial = serial_of(&definition);
    job.secretless_at = if spec.has_values() {
        None
    } else {
        definition.updated_at
    };
    let status = change.end(&result).await;
    Partial::of(Report::new(job, &definition, status), result)
}

/// Makes the changes from `prior` to `spec`, and repairs the job's secrets. A new name is never refused.
///
/// # Errors
/// After the first write, the job as far as it got is reported beside the error.
pub async fn update(
    platform: &Platform,
    prior: &Job,
    spec: &Spec,
    warnings: &mut Vec<Warning>,
) -> Result<Report, Partial<Report, Error>> {
    if spec.settings.name == prior.settings.name {
        return converge(platform, prior, spec).await;
    }
    let renaming = converge(platform, prior, spec);
    let report = platform.giving_up_name(prior.id, renaming).await?;
    if !spec.allow_duplicate_name {
        warnings.extend(names::watch_rename(platform, &report.job).await);
    }
    Ok(report)
}

async fn converge(
    platform: &Platform,
    prior: &Job,
    spec: &Spec,
) -> Result<Report, Partial<Report, Error>> {
    let mut definition = platform.job(prior.id).await.map_err(Error::from)?;
    if decide::is_off_unseen(spec, prior, &definition) {
        return Err(Error::SwitchedOffSincePlan.into());
    }
    let current = Settings::from(&definition);
    let wanted = decide::last_settings(spec, prior, &current);
    let new_variables = decide::new_variables(&current, &wanted);

    let record = prior.record(Some(&definition));
    let was_secretless = prior.expectation(Some(&definition)) == Expectation::None;
    let scope = prior.scope(if spec.has_values() {
        Expectation::Likely
    } else {
        prior.expectation(Some(&definition))
    });
    let leaves_references_alone = was_secretless
        && spec.entries.is_empty()
        && new_variables.is_empty()
        && record == Record::default();
    let observed = if leaves_references_alone {
        scope.nothing()
    } else {
        scope
            .before_change(platform, &record, &spec.entries)
            .await
            .map_err(Error::from)?
    };
    let is_free = observed.references.check_free(&new_variables);
    is_free.map_err(|source| Error::VariableTaken { source })?;

    let old_key = new_key::key_to_leave(platform, &current, spec, &observed)
        .filter(|_| decide::changes_key(&current, &wanted));
    let mut intents = noting::of_update(prior, spec, &definition, &observed.references);
    let entries = decide::entries(spec, prior, &observed.references);
    let mut change = Change::new(platform, scope, &wanted.name, &entries, record, observed);
    change.make_room_for(&new_variables);
    change.check().await.map_err(Error::from)?;
    // A new image ends the job's deployment, so the short time of a few reads cannot lose one.
    if change.has_writes() || (!leaves_references_alone && wanted.image == current.image) {
        intents.note_other_requests();
    }
    let scheduled = definition.clone();
    let mut quiet = new_key::Quiet::new(platform, &scheduled, old_key);
    quiet.wait().await?;
    let result = async {
        if was_secretless && spec.has_values() {
            // After a kill, only this tells the next plan to look for a secret.
            definition::touch(platform, &mut definition, &intents.rewiring).await?;
        }
        change.store_values().await?;
        if change.loses_secret() {
            intents.note_lost_secret();
        }
        quiet.wait().await?;
        let leaves_a_gap = change.rewiring_leaves_a_gap() || decide::changes_key(&current, &wanted);
        let meanwhile = decide::settings_while_rewiring(&current, &entries, leaves_a_gap);
        definition::set(
            platform,
            &mut definition,
            &current,
            &meanwhile,
            &intents.rewiring,
        )
        .await?;
        if let Err(error) = quiet.wait().await {
            // Nothing has been rewired, so the job still works as it was. If this fails, the error says what is off.
            let platform = platform.with_client(platform.client.for_cleanup(new_key::TO_GO_BACK));
            definition::set(
                &platform,
                &mut definition,
                &meanwhile,
                &current,
                &intents.rewiring,
            )
            .await
            .ok();
            return Err(error);
        }
        change.rewire().await?;
        definition::set(
            platform,
            &mut definition,
            &meanwhile,
            &wanted,
            &intents.settings,
        )
        .await?;
        change.clean_up().await?;
        definition::set(platform, &mut definition, &wanted, &wanted, &intents.last).await
    }
    .await;

    let status = change.end(&result).await;
    let mut report = Report::new(prior.clone(), &definition, status);
    report.job.secretless_at = if was_secretless && !spec.has_values() {
        definition.updated_at
    } else {
        None
    };
    report.job.may_share_name |= wanted.name != current.name;
    if result.is_ok() {
        report.job.serial = prior.serial.max(serial_of(&definition));
    }
    report.job.has_stale_note = serial_of(&definition) > report.job.serial;
    report.job.basis = match result {
        Ok(()) => Basis::after(prior, spec),
        Err(_) => Basis::after_failure(prior, spec, &report.job),
    };
    Partial::of(
        report,
        result.map_err(|error| with_schedule_note(error, &current, &wanted, &definition)),
    )
}

/// Adds to `error` that the update has left the schedule off, if it has.
fn with_schedule_note(
    error: Error,
    before: &Settings,
    wanted: &Settings,
    now: &Definition,
) -> Error {
    let was_switched_off = before.schedule.is_some() && Settings::from(now).schedule.is_none();
    match &wanted.schedule {
        Some(schedule) if was_switched_off => Error::ScheduleLeftOff {
            schedule: schedule.clone(),
            source: Box::new(error),
        },
        _ => error,
    }
}
