//! Refreshing a shared secret, and taking one under management.

use scaleway::{Optional, secrets::SecretInfo};
use uuid::Uuid;

use super::{
    Report, SharedSecret, Versions,
    error::{Error, Result},
};
use crate::{
    platform::{During, Freshness, Platform},
    secret_store::Owner,
};

/// `None` once none of its secrets is left.
pub async fn read(platform: &Platform, prior: &SharedSecret) -> Result<Option<Report>> {
    let secrets = prior.observe(platform, Freshness::Cached).await?;
    if secrets.surely_ours().next().is_none() {
        return Ok(None);
    }
    Ok(Some(prior.clone().report(&secrets)))
}

/// Takes a shared secret under management again, by its id or that of one of its secrets.
///
/// # Errors
/// If there is no such secret, or a `scwjobs_secret` did not make it.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<Report> {
    let found = platform
        .client
        .secret(id)
        .await
        .optional()
        .during("read the secret")?;
    let (id, project) = match &found {
        Some(found) => (shared_id(found).ok_or(Error::NotShared)?, found.project_id),
        // Its first secret is gone once it has moved to another.
        None => (id, platform.default_project()?),
    };
    let mut secret = SharedSecret {
        id,
        project,
        name: String::new(),
        versions: Versions::default(),
    };
    let secrets = secret.observe(platform, Freshness::Fresh).await?;

    let mut kept = secrets.history();
    let current = kept.pop().and_then(|newest| secrets.recover(&newest));
    let Some(holder) = current
        .as_ref()
        .and_then(|stored| secrets.get(stored.secret))
    else {
        return Err(Error::NoSuchSecret {
            id: platform.id(id),
        });
    };
    secret.name = holder.description.clone();
    secret.versions = Versions { current, kept };
    Ok(secret.report(&secrets))
}

fn shared_id(secret: &SecretInfo) -> Option<Uuid> {
    Owner::all_on(secret).find_map(|owner| match owner {
        Owner::Shared(id) => Some(id),
        _ => None,
    })
}
