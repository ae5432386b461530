//! Creating and updating an identity.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Record, destroy,
    error::{Error, Result},
    observe::{self, Observed, Reading, stored_keys},
};
use crate::{
    platform::{Freshness, Partial, Platform},
    runner::{self, Spec, Step},
    secret_store::{self, Label, OwnSecrets, Owner, Slot, Source, Store, Stored, Value},
};

/// What becomes of the current key.
#[derive(Clone)]
pub enum KeyPlan {
    /// Jobs were planned with this access key.
    Keep(String),
    /// A new one takes its place, and lives for so long.
    Renew(Option<Duration>),
}

/// Makes an identity, after deleting what unfinished creates of its name left.
///
/// # Errors
/// Once the application exists, it is reported beside the error.
pub async fn create(
    platform: &Platform,
    spec: &Spec,
    key: &KeyPlan,
    warnings: &mut Vec<secret_store::Error>,
) -> Result<Observed, Partial<Observed, Error>> {
    let reservation = runner::reserve(platform, spec, None)
        .await
        .map_err(Error::from)?;
    for &application in &reservation.unfinished {
        destroy::remove_leftover(platform, spec, application).await?;
    }
    let platform = &platform.with_client(platform.client.retrying_not_found());
    let application = runner::create_application(&platform.client, spec)
        .await
        .map_err(Error::from)?;
    let mut observed = Observed {
        secrets: OwnSecrets::none(spec.project, Owner::Identity(application.id)),
        iam: runner::Observed {
            application,
            policy: None,
            key: None,
            old_keys: Vec::new(),
        },
    };
    let result = converge(platform, spec, key, &mut observed, warnings).await;
    Partial::of(observed, result)
}

/// Makes the change from `prior` to `planned`, and repairs drift.
///
/// # Errors
/// After the first write, the identity as far as it got is reported beside the error.
pub async fn update(
    platform: &Platform,
    record: &Record,
    prior: &Spec,
    planned: &Spec,
    key: &KeyPlan,
    keeps_policy: bool,
    warnings: &mut Vec<secret_store::Error>,
) -> Result<Observed, Partial<Observed, Error>> {
    let Reading::Present(mut observed) =
        observe::read(platform, planned, record, Freshness::Fresh).await?
    else {
        return Err(Error::ChangedSincePlan.into());
    };
    if let KeyPlan::Keep(planned) = key
        && observed
            .current()
            .is_none_or(|(key, _)| key.access_key != *planned)
    {
        return Err(Error::ChangedSincePlan.into());
    }
    if keeps_policy && observed.iam.policy.as_ref().map(|it| it.entity.id) != record.policy {
        return Err(Error::ChangedSincePlan.into());
    }
    let spec = &planned.rebased(prior, &observed.iam.as_spec(prior));
    let reserved = runner::reserve_if_renamed(platform, spec, &observed.iam.application).await;
    let _reservation = reserved.map_err(Error::from)?;
    let result = converge(platform, spec, key, &mut observed, warnings).await;
    Partial::of(*observed, result)
}

/// Takes the steps, and keeps `observed` up to date.
async fn converge(
    platform: &Platform,
    spec: &Spec,
    key: &KeyPlan,
    observed: &mut Observed,
    warnings: &mut Vec<secret_store::Error>,
) -> Result<()> {
    let store = Store::new(platform, observed.secrets.clone());
    let mut result = converge_secret(platform, spec, key, &store, observed, warnings).await;
    observed.secrets = store.secrets();
    if result.is_ok() {
        result = converge_iam(platform, spec, observed).await;
    }
    if result.is_err() {
        store.wait_until_listed().await;
    }
    result
}

async fn converge_secret(
    platform: &Platform,
    spec: &Spec,
    key: &KeyPlan,
    store: &Store<'_>,
    observed: &mut Observed,
    warnings: &mut Vec<secret_store::Error>,
) -> Result<()> {
    let label = Label::OfIdentity(&spec.name);
    // Once the key is in another secret, only its tags lead to this one.
    for secret in observed.secrets.surely_ours() {
        store.tag(label, secret).await?;
    }
    if let KeyPlan::Renew(lifetime) = key {
        add_key(platform, spec, *lifetime, store, &mut observed.iam).await?;
        observed.secrets = store.secrets();
    }
    let kept = observed.last_two();
    if let Some(newest) = kept.first() {
        store.tag(label, newest.secret).await?;
    }
    let kept = Vec::from_iter(kept.iter().map(Stored::pointer));
    match store.retire_all_but(&kept).await {
        Err(error @ secret_store::Error::UsersUnknown { .. }) => warnings.push(error),
        retired => retired?,
    }
    Ok(())
}

async fn converge_iam(platform: &Platform, spec: &Spec, observed: &mut Observed) -> Result<()> {
    let mut steps = observed.steps(spec);
    // A version whose description was edited no longer says which key it holds.
    let unnamed = observed.secrets.foreign_versions();
    if !unnamed.is_empty() {
        let users = observed.secrets.users(platform, Freshness::Cached).await?;
        if users
            .iter()
            .any(|reference| unnamed.contains(&reference.pointer))
        {
            steps.retain(|step| !matches!(step, Step::DeleteKey { .. }));
        }
    }
    Ok(runner::perform(&platform.client, spec, &mut observed.iam, steps).await?)
}

/// Makes a key and stores its secret half. One that could not be stored is deleted.
async fn add_key(
    platform: &Platform,
    spec: &Spec,
    lifetime: Option<Duration>,
    store: &Store<'_>,
    iam: &mut runner::Observed,
) -> Result<()> {
    let expiry = |lifetime| {
        let at = platform
            .now()
            .checked_add(lifetime)
            .unwrap_or(Timestamp::MAX);
        Timestamp::from_second(at.as_second()).unwrap_or(at)
    };
    let spec = &Spec {
        expires_at: lifetime.map(expiry),
        ..spec.clone()
    };
    let mut with_key = iam.clone();
    runner::perform(&platform.client, spec, &mut with_key, vec![Step::CreateKey]).await?;
    let key = with_key.key.as_mut().expect("a key was just made");
    let value = Value {
        source: Source::Identity,
        stamp: key.access_key.clone(),
        bytes: key.secret_key.take().expect("a new key has its secret key"),
    };

    let secrets = store.secrets();
    let newest = stored_keys(&secrets).into_iter().next();
    let counter = newest.as_ref().map_or(1, |it| it.counter.saturating_add(1));
    let into = secrets.destination(&Slot::only(), newest.as_ref());
    let label = Label::OfIdentity(&spec.name);
    if let Err(failure) = store.put(label, &value, counter, into).await {
        // If this fails too, the next refresh finds the key.
        runner::delete_new_key(&platform.client, &value.stamp)
            .await
            .ok();
        return Err(failure.into());
    }
    *iam = with_key;
    Ok(())
}
