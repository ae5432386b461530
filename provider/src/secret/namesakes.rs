//! What earlier creates of a shared secret have left. A name is only a label, which any number of resources may
//! have, so a create is never refused one.

use scaleway::{LIST_LAG, secrets::SecretInfo};
use uuid::Uuid;

use super::error::{Result, Warning};
use crate::{
    platform::{During, Freshness, Platform},
    secret_store::{self, Attempt, MadeSecret, Owner, Slot},
};

/// Deletes the secrets of this name that no resource has claimed, and warns of the claimed ones that no job uses.
/// An apply that was killed before it saved its state leaves such a one, and so does another resource.
pub async fn make_way(platform: &Platform, project: Uuid, name: &str) -> Result<Option<Warning>> {
    let is_namesake = |secret: &SecretInfo| {
        secret.description == name
            && Slot::only().is_on(secret)
            && !platform.is_claimed(&MadeSecret(secret.id))
    };
    let listed = platform
        .secrets(project, Freshness::Cached, is_namesake)
        .await
        .during("list the secrets")?;
    let mut unclaimed = Vec::new();
    let mut unused = Vec::new();
    for secret in listed {
        let Some(secret) = secret_store::look_up(platform, secret.id).await? else {
            continue;
        };
        let is_claimed = Owner::all_on(&secret).any(|owner| matches!(owner, Owner::Shared(_)));
        if Attempt::on(&secret).is_some() {
            unclaimed.push(secret);
        } else if is_claimed && !secret_store::may_be_referenced(platform, &secret).await? {
            unused.push(platform.id(secret.id));
        }
    }
    if !unclaimed.is_empty() {
        // Another apply may be making it right now.
        platform
            .clock()
            .sleep(LIST_LAG)
            .await
            .during("wait for another create of the secret")?;
        secret_store::delete_unclaimed(platform, &unclaimed).await?;
    }
    if unused.is_empty() {
        return Ok(None);
    }
    Ok(Some(Warning::Double {
        name: name.to_owned(),
        others: unused,
    }))
}
