//! Removing what creates that were cut short have left.

use scaleway::secrets::SecretInfo;
use uuid::Uuid;

use super::{Job, Result, Spec, Warning, destroy, names, unfinished::token_of};
use crate::{
    platform::{self, Freshness, Platform, Reservation},
    secret_store::{self, Attempt},
};

/// Reserves the name for a create, and deletes what earlier creates of it left behind.
pub async fn make_way(
    platform: &Platform,
    project: Uuid,
    spec: &Spec,
    warnings: &mut Vec<Warning>,
) -> Result<Reservation> {
    let name = &spec.settings.name;
    if spec.allow_duplicate_name {
        // An unfinished namesake may be another resource's, and still under way.
        return Ok(names::reserve_shared(platform, project, name).await?);
    }
    let unclaimed = async {
        if spec.has_values() {
            unclaimed_secrets(platform, project, name).await
        } else {
            Ok(Vec::new())
        }
    };
    let (reservation, unclaimed) =
        tokio::try_join!(names::reserve(platform, project, name), unclaimed)?;
    for &id in &reservation.unfinished {
        tracing::info!(%id, "deleting a job that an earlier create left unfinished");
        destroy::remove_leftover(platform, project, id, warnings).await?;
    }
    secret_store::delete_unclaimed(platform, &unclaimed).await?;
    Ok(reservation)
}

/// The secrets that creates of this name have left without an owner. Only the releases that made a job and its
/// secrets side by side could.
async fn unclaimed_secrets(
    platform: &Platform,
    project: Uuid,
    name: &str,
) -> platform::Result<Vec<SecretInfo>> {
    secret_store::list_unclaimed(platform, project, Freshness::Cached, |_, attempt| {
        attempt.was_for_job(name)
    })
    .await
}

/// Looks for unclaimed secrets that no list showed when the job was created.
pub async fn check_for_unclaimed_secrets(
    platform: &Platform,
    job: &Job,
) -> Result<Option<Warning>> {
    if !job.has_values {
        return Ok(None);
    }
    let name = &job.settings.name;
    let mut unclaimed = unclaimed_secrets(platform, job.project, name).await?;
    if unclaimed.is_empty() {
        return Ok(None);
    }
    // A job whose create is unfinished takes its secrets with it.
    let namesakes = names::listed(platform, job.project, name, Freshness::Cached).await?;
    let tokens: Vec<&str> = namesakes.iter().filter_map(token_of).collect();
    unclaimed.retain(|secret| {
        Attempt::on(secret).is_some_and(|attempt| !tokens.contains(&attempt.token.as_str()))
    });
    if unclaimed.is_empty() {
        return Ok(None);
    }
    let secrets = unclaimed.into_iter().map(|secret| secret.name).collect();
    Ok(Some(Warning::UnclaimedSecrets {
        name: name.clone(),
        secrets,
    }))
}
