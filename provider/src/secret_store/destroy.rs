//! What becomes of an owner's secrets when the owner is destroyed.

use futures::future::join_all;
use scaleway::{Kind, secrets::SecretInfo};
use uuid::Uuid;

use super::{
    Error, OwnSecrets, Owner, SecretInUse, Warning, is_released,
    tags::{Tag, tags},
};
use crate::platform::{During, Freshness, Platform, SECRET_FOLDER};

/// Deletes the secrets, side by side. One that another job still references is released instead: it stays,
/// and goes when this provider removes its last reference. Terraform destroys a removed secret before it
/// updates the jobs that used it, so this is what keeps them running in between.
///
/// Gives a warning for each secret that stays, unless another resource of this process has taken it over.
///
/// # Errors
/// [`Error::KeptUnchecked`], with nothing deleted, if the key may not read the project's jobs.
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
    let mut warnings = Vec::new();
    let mut users = match secrets.users(platform, freshness).await {
        Err(source) if source.is(Kind::Denied) => return Err(Error::KeptUnchecked { source }),
        users => users?,
    };
    if let Owner::Job(job) = secrets.owner {
        users.retain(|reference| reference.job != job);
    }

    let mut disposals = Vec::new();
    for secret in secrets.secrets.values() {
        if platform.is_claimed(&SecretInUse(secret.info.id)) {
            continue;
        }
        if !secret.is_surely_ours() {
            let secret = platform.id(secret.info.id);
            warnings.push(Warning::NotSurelyOurs { secret });
            continue;
        }
        let of_secret = users
            .iter()
            .filter(|reference| reference.pointer.secret == secret.info.id);
        disposals.push(dispose_of(
            platform,
            &secret.info,
            of_secret.map(|reference| reference.job).collect(),
        ));
    }
    for disposed in join_all(disposals).await {
        warnings.extend(disposed?);
    }
    Ok(warnings)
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
