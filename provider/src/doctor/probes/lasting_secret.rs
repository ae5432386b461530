//! The secret that lasts for the whole trial, for references to point at.

use std::time::Duration;

use scaleway::{Optional, Secret, secrets::SecretInfo};
use uuid::Uuid;

use super::{Trial, share};
use crate::{
    doctor::{
        check::{Doubt, not_checked},
        wait::{Wait, seconds},
    },
    platform::During,
};

/// The end of the lasting secret's name.
pub const LASTING: &str = "lasting";
/// How long a new secret is given to be found.
const SPREADING: Duration = Duration::from_secs(45);

/// A secret with the version 1, which is not changed any more.
pub struct LastingSecret {
    pub info: SecretInfo,
    /// How long it took to be found, unless it was at once.
    pub delay: Option<Duration>,
}

pub async fn lasting<'t>(trial: &'t Trial<'_>) -> Result<&'t LastingSecret, Doubt> {
    let make = async {
        trial.room.for_secrets.clone()?;
        let info = trial.throwaways.secret(LASTING).await;
        let info = info.during("create a secret")?;
        let delay = add_first_version(trial, info.id).await?;
        Ok(LastingSecret { info, delay })
    };
    share(&trial.lasting_secret, make).await
}

/// Gives how long the new secret took to be found, unless it was at once.
pub async fn add_first_version(trial: &Trial<'_>, secret: Uuid) -> Result<Option<Duration>, Doubt> {
    let mut wait = Wait::up_to(SPREADING, trial.clock());
    loop {
        let read = trial.client().secret(secret).await.optional();
        if read.during("read a new secret")?.is_some() {
            break;
        }
        if !wait.pause().await? {
            let limit = seconds(SPREADING);
            return not_checked(format!("A new secret still answered 404 after {limit}."));
        }
    }
    let delay = wait.delay();
    let added = add_version(trial, secret, 1).await;
    added.during("store a value")?;
    Ok(delay)
}

/// Stores a value of `size` bytes that means nothing, and gives its revision.
pub async fn add_version(trial: &Trial<'_>, secret: Uuid, size: usize) -> scaleway::Result<u32> {
    let value = Secret::new(vec![b'~'; size]);
    let added = trial.client().add_version(secret, &value, "").await;
    added.map(|version| version.revision)
}
