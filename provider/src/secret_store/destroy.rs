//! What becomes of an owner's secrets when the owner is destroyed.

use futures::future::join_all;
use scaleway::{Kind, secrets::SecretInfo};
use uuid::Uuid;

use super::{
    Error, OwnSecrets, Owner, Warning, is_released,
    tags::{Tag, tags},
};
use crate::platform::{During, Freshness, Platform, SECRET_FOLDER};

/// Deletes the secrets, side by side. One that another job still references is released instead: it stays,
/// and goes when this provider removes its last reference. Terraform destroys a removed secret before it
/// updates the jobs that used it, so this is what keeps them running in between.
///
/// Gives a warning for each secret that it has released. A key that may not read the project's jobs knows of no
/// reference, and deletes them all as it was told to.
pub async fn destroy(platform: &Platform, secrets: &OwnSecrets) -> Result<Vec<Warning>, Error> {
    if secrets.is_empty() {
        return Ok(Vec::new());
    }
    // A shared secret is there to be used by other jobs, and the last apply may have just made one.
    let freshness = if matches!(secrets.owner, Owner::Shared(_)) && !secrets.history().is_empty() {
        platform.wait_for_earlier_applies().await?
    } else {
        Freshness::Cached
    };
    let mut users = match secrets.users(platform, freshness).await {
        Err(error) if error.is(Kind::Denied) => Vec::new(),
        users => users?,
    };
    if let Owner::Job(job) = secrets.owner {
        users.retain(|reference| reference.job != job);
    }

    let mut disposals = Vec::new();
    for secret in secrets
        .secrets
        .values()
        .filter(|secret| secret.is_surely_ours())
    {
        let of_secret = users
            .iter()
            .filter(|reference| reference.pointer.secret == secret.info.id);
        disposals.push(dispose_of(
            platform,
            &secret.info,
            of_secret.map(|reference| reference.job).collect(),
        ));
    }
    let results = join_all(disposals).await;
    results.into_iter().filter_map(Result::transpose).collect()
}

async fn dispose_of(
    platform: &Platform,
    secret: &SecretInfo,
    mut jobs: Vec<Uuid>,
) -> Result<Option<Warning>, Error> {
    let name = format!("{SECRET_FOLDER}/{}", secret.name);
    if jobs.is_empty() {
        platform
            .client
            .delete_secret(secret.id)
            .await
            .during(format!("delete the secret {name}"))?;
        return Ok(None);
    }
    if is_released(secret) {
        return Ok(None);
    }
    let released = platform
        .client
        .tag_secret(secret.id, &tags(&[Tag::Released], &secret.tags))
        .await;
    released.during(format!("release the secret {name}"))?;
    jobs.sort();
    jobs.dedup();
    Ok(Some(Warning::StillReferenced {
        secret: name,
        jobs: jobs.into_iter().map(|job| platform.id(job)).collect(),
    }))
}
