//! Secrets that a create made before it knew their owner's id, and that it never claimed.
//!
//! The create of a shared secret can leave one. So could that of a job, in releases that made a job and its
//! secrets side by side.

use scaleway::{Kind, jobs::Reference, secrets::SecretInfo};
use uuid::Uuid;

use super::{Attempt, Error, look_up};
use crate::platform::{During, Freshness, Platform, Result};

/// The project's unclaimed secrets that `wanted` picks.
pub async fn list_unclaimed(
    platform: &Platform,
    project: Uuid,
    freshness: Freshness,
    wanted: impl Fn(&SecretInfo, &Attempt) -> bool,
) -> Result<Vec<SecretInfo>> {
    let is_wanted =
        |secret: &SecretInfo| Attempt::on(secret).is_some_and(|attempt| wanted(secret, &attempt));
    platform
        .secrets(project, freshness, is_wanted)
        .await
        .during("list the secrets")
}

/// Deletes those of the `listed` secrets that are still unclaimed, and that no job references.
pub async fn delete_unclaimed(platform: &Platform, listed: &[SecretInfo]) -> Result<(), Error> {
    for secret in listed {
        let now = look_up(platform, secret.id).await?;
        if now.as_ref().and_then(Attempt::on).is_none() {
            continue;
        }
        if secret.version_count > 0 && may_be_referenced(platform, secret).await? {
            continue;
        }
        tracing::info!(secret = %secret.id, "deleting a secret that an earlier create left unclaimed");
        let deleted = platform.client.delete_secret(secret.id).await;
        deleted.during("delete a secret that an earlier create left behind")?;
    }
    Ok(())
}

/// Whether any job of the project references the secret. A key that may not read the jobs has to assume so.
pub async fn may_be_referenced(platform: &Platform, secret: &SecretInfo) -> Result<bool> {
    let points_at_it = |reference: &Reference| reference.pointer.secret == secret.id;
    match platform
        .failing_fast()
        .references(secret.project_id, Freshness::Cached, points_at_it)
        .await
    {
        Err(error) if error.is(Kind::Denied) => Ok(true),
        users => Ok(!users.during("check which jobs use a secret")?.is_empty()),
    }
}
