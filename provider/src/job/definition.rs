//! The writes to the definition itself.

use std::{collections::BTreeSet, time::Duration};

use scaleway::{
    Kind,
    jobs::{Definition, DefinitionFields},
};
use uuid::Uuid;

use super::{
    Error, Result, Settings, decide,
    noting::{self, Intent},
};
use crate::platform::{self, Deployment, During, Freshness, NewJob, Platform};

/// How long the look at a job may take after a write whose outcome is unknown.
const LAST_LOOK: Duration = Duration::from_secs(5);

/// Creates a definition exactly once. The caller holds the reservation of its name.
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
            let mut twins = platform
                .with_client(client)
                .jobs(project, Freshness::Fresh, is_twin)
                .await?;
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
        .map_err(|error| refusal(error, fields))?;
    platform.claim(NewJob(job.id));
    platform.note_job(&job);
    Ok(job)
}

/// Makes the changes `from` one set of settings `to` another, with no request if there are none and the note
/// holds. What somebody else has changed meanwhile stays. Afterwards `job` is as it is now, as far as that can be
/// known, even after an error.
pub async fn set(
    platform: &Platform,
    job: &mut Definition,
    from: &Settings,
    to: &Settings,
    intent: &Intent,
) -> Result<()> {
    let wanted = |job: &Definition| to.rebased(from, &Settings::from(job));
    let has_change = decide::update(job, &wanted(job)).is_some();
    let is_outdated = noting::is_outdated(job, &intent.towards(&wanted(job)), platform.now());
    if !has_change && !intent.is_news && !is_outdated {
        return Ok(());
    }
    catch_up(platform, job, intent).await?;
    let wanted = wanted(job);
    let fields = decide::update(job, &wanted).unwrap_or_default();
    let fields = noting::with_note(fields, Some(job), &intent.towards(&wanted), platform.now());
    patch(platform, job, &fields).await?;
    check_taken(&fields, job)
}

/// Moves the job's `updated_at`, and changes nothing else but its note.
pub async fn touch(platform: &Platform, job: &mut Definition, intent: &Intent) -> Result<()> {
    catch_up(platform, job, intent).await?;
    let nothing = DefinitionFields::default();
    let intent = intent.towards(&Settings::from(&*job));
    let fields = noting::with_note(nothing, Some(job), &intent, platform.now());
    patch(platform, job, &fields).await
}

/// The note is written together with the job's other variables and its deployment, which others may have changed.
async fn catch_up(platform: &Platform, job: &mut Definition, intent: &Intent) -> Result<()> {
    if intent.follows_other_requests {
        *job = platform.job(job.id).await?;
    }
    Ok(())
}

/// Changes the job's image, and nothing else but the `deployment` that it remembers.
///
/// # Errors
/// If Scaleway refuses, or its answer shows other variables than were sent.
pub async fn set_image(
    platform: &Platform,
    job: &mut Definition,
    image: String,
    deployment: Option<Deployment>,
) -> Result<()> {
    let fields = DefinitionFields {
        image_uri: Some(image),
        environment_variables: noting::with_deployment(job, deployment),
        ..DefinitionFields::default()
    };
    patch(platform, job, &fields).await?;
    check_taken(&fields, job)
}

/// Changes the given fields of `job`, here and at Scaleway.
pub async fn patch(
    platform: &Platform,
    job: &mut Definition,
    fields: &DefinitionFields,
) -> Result<()> {
    let patched = platform
        .client_for(job.id)
        .update_definition(job.id, fields)
        .await;
    let outcome = match patched {
        Ok(now) => {
            *job = now;
            Ok(())
        }
        Err(error) => {
            // A request may take effect although every answer to it is an error.
            match platform
                .client
                .for_cleanup(LAST_LOOK)
                .failing_fast()
                .definition(job.id)
                .await
            {
                Ok(now) => *job = now,
                Err(cause) => tracing::warn!(
                    "the job's settings are not known: {}",
                    scaleway::chain(&cause)
                ),
            }
            Err(error)
        }
    };
    platform.note_job(job);
    outcome
        .during("update the job")
        .map_err(|error| refusal(error, fields))
}

/// Tells apart the refusals that Scaleway does not document.
fn refusal(source: platform::Error, fields: &DefinitionFields) -> Error {
    if source.mentions("local_storage_capacity") {
        Error::StorageRefused { source }
    } else if fields.image_uri.is_some() && source.is(Kind::NotFound) && source.mentions("image") {
        Error::ImageNotFound { source }
    } else {
        Error::Platform(source)
    }
}

/// Fails if Scaleway accepted `fields`, and `job` shows that it left out the variables or the
/// schedule. No recording shows how it treats the first, and it has deprecated the second.
pub fn check_taken(fields: &DefinitionFields, job: &Definition) -> Result<()> {
    if let Some(sent) = &fields.environment_variables {
        let stored = &job.environment_variables;
        let all: BTreeSet<&String> = sent.keys().chain(stored.keys()).collect();
        let names: Vec<String> = all
            .into_iter()
            .filter(|&name| sent.get(name) != stored.get(name))
            .cloned()
            .collect();
        if !names.is_empty() {
            return Err(Error::VariablesNotTaken { names });
        }
    }
    if let Some(sent) = &fields.cron_schedule
        && sent.schedule.is_some() != Settings::from(job).schedule.is_some()
    {
        return Err(Error::ScheduleNotTaken);
    }
    Ok(())
}
