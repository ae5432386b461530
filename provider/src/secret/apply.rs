//! Creating, updating and destroying a shared secret.

use uuid::Uuid;

use super::{
    Report, SharedSecret, Versions, decide,
    error::{Error, Result, Warning},
    namesakes,
};
use crate::{
    platform::{Freshness, Partial, Platform},
    secret_store::{self, Label, SecretInUse, Store, Value},
};

/// Makes the secret, stores the value, and last tags it as its own. Until then it counts as unclaimed, and the next
/// create of this name may delete it.
///
/// # Errors
/// Once the secret exists, it is reported beside the error.
pub async fn create(
    platform: &Platform,
    project: Uuid,
    name: &str,
    value: &Value,
    warnings: &mut Vec<Warning>,
) -> Result<Report, Partial<Report, Error>> {
    warnings.extend(namesakes::make_way(platform, project, name).await?);
    let (store, id) = Store::for_new_shared_secret(platform, project, name)
        .await
        .map_err(Error::from)?;
    let mut secret = SharedSecret {
        id,
        project,
        name: name.to_owned(),
        versions: Versions::default(),
    };
    let result = converge(&store, &mut secret, name, Some(value), warnings).await;
    if result.is_err() {
        store.wait_until_listed().await;
    }
    Partial::of(secret.report(&store.secrets()), result)
}

/// Gives the secret this `name` and, unless it is to stay as it is, this `value`.
///
/// # Errors
/// After the first write, the secret as far as it got is reported beside the error.
pub async fn update(
    platform: &Platform,
    prior: &SharedSecret,
    name: &str,
    value: Option<&Value>,
    warnings: &mut Vec<Warning>,
) -> Result<Report, Partial<Report, Error>> {
    if let Some(current) = &prior.versions.current {
        // It may have been imported from a block that this apply destroys.
        platform.claim(SecretInUse(current.secret));
    }
    let secrets = prior
        .observe(platform, Freshness::Fresh)
        .await
        .map_err(Error::from)?;
    let store = Store::new(platform, secrets);
    let mut secret = prior.clone();
    let result = converge(&store, &mut secret, name, value, warnings).await;
    if result.is_err() {
        store.wait_until_listed().await;
    }
    Partial::of(secret.report(&store.secrets()), result)
}

/// Takes the steps, and keeps `secret` up to date with each.
async fn converge(
    store: &Store<'_>,
    secret: &mut SharedSecret,
    name: &str,
    value: Option<&Value>,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let label = Label::Shared(name);
    let versions = &mut secret.versions;
    if let Some(value) = value
        && let Some((into, _)) =
            decide::decide(Some(&value.stamp), versions, &store.secrets()).store
    {
        let outgoing = versions.current.as_ref();
        let kept = decide::kept_beside_new_value(outgoing, &store.secrets());
        let counter = outgoing.map_or(1, |stored| stored.counter_after(value));
        let current = store.put(label, value, counter, into).await?;
        *versions = Versions {
            current: Some(current),
            kept,
        };
    }

    let steps = decide::repairs(versions, &store.secrets());
    if let Some(id) = steps.tag {
        store.tag(label, id).await?;
    }
    if let Some(current) = &versions.current
        && store
            .secrets()
            .get(current.secret)
            .is_some_and(|info| info.description != name)
    {
        store.rename(label, current.secret).await?;
    }
    name.clone_into(&mut secret.name);

    match store.retire_all_but(&steps.keep).await {
        Err(error @ secret_store::Error::UsersUnknown { .. }) => {
            warnings.push(Warning::NotRetired(error))
        }
        retired => retired?,
    }
    // What is left is in use, or may be. It gets another chance to go at the next change.
    let survivors = decide::repairs(versions, &store.secrets()).retire;
    versions
        .kept
        .extend(survivors.into_iter().map(|retirement| retirement.pointer()));
    Ok(())
}

/// Deletes its secrets, but for any that a job still references. Those that are already gone are no error.
pub async fn destroy(
    platform: &Platform,
    prior: &SharedSecret,
) -> Result<Vec<secret_store::Warning>> {
    let secrets = prior.observe(platform, Freshness::Fresh).await?;
    Ok(secret_store::destroy(platform, &secrets).await?)
}
