//! Deleting an identity, which revokes all its keys.

use std::collections::BTreeSet;

use scaleway::{LIST_LAG, Optional, iam::Entities};
use uuid::Uuid;

use super::{
    Record,
    error::{Error, Result},
    observe,
};
use crate::{
    platform::{During, Freshness, Platform},
    runner::{self, Lookup, Spec},
    secret_store::{self, Warning},
};

/// Deletes an identity that no job uses.
///
/// # Errors
/// [`Error::InUse`], with nothing deleted, if one does.
pub async fn destroy(platform: &Platform, spec: &Spec, record: &Record) -> Result<Vec<Warning>> {
    let secrets = observe::secrets(platform, spec, record, Freshness::Fresh).await?;
    if !secrets.is_empty() {
        let freshness = platform.wait_for_earlier_applies().await?;
        let users = secrets.users(platform, freshness).await?;
        let mut jobs = Vec::new();
        for id in BTreeSet::from_iter(users.iter().map(|reference| reference.job)) {
            let job = platform.client.definition(id).await.optional();
            jobs.extend(
                job.during("read a job that has the identity")?
                    .map(|job| job.name),
            );
        }
        if !jobs.is_empty() {
            return Err(Error::InUse {
                name: spec.name.clone(),
                jobs,
            });
        }
    }
    delete_from_iam(platform, spec, record).await?;
    Ok(secret_store::destroy(platform, &secrets).await?)
}

/// Deletes an identity that is being replaced. Its secret goes with the last job that moves on from it.
pub async fn revoke(platform: &Platform, spec: &Spec, record: &Record) -> Result<Vec<Warning>> {
    let mut record = record.clone();
    if record.policy.is_none()
        && let Lookup::Found(found) = runner::look_up(
            &platform.client,
            &runner::Record::bare(spec, record.application),
        )
        .await?
    {
        record.policy = found.policy.map(|policy| policy.entity.id);
    }
    // That takes all its keys at once, so no fault leaves some of them working.
    let deleted = platform
        .client
        .delete_entity(Entities::Applications, record.application)
        .await;
    deleted.during("delete the identity's application")?;
    delete_from_iam(platform, spec, &record).await?;
    let secrets = observe::secrets(platform, spec, &record, Freshness::Fresh).await?;
    let mut warnings = secret_store::destroy(platform, &secrets).await?;
    warnings.retain(|warning| !matches!(warning, Warning::StillReferenced { .. }));
    Ok(warnings)
}

/// Deletes what an unfinished create left. Only its application leads to its secret, and only through a list.
pub async fn remove_leftover(platform: &Platform, spec: &Spec, application: Uuid) -> Result<()> {
    let record = Record::bare(application);
    let waited = platform.clock().sleep(LIST_LAG).await;
    waited.during("wait for an earlier create's secret to be listed")?;
    let secrets = observe::secrets(platform, spec, &record, Freshness::Fresh).await?;
    secret_store::destroy(platform, &secrets).await?;
    delete_from_iam(platform, spec, &record).await
}

async fn delete_from_iam(platform: &Platform, spec: &Spec, record: &Record) -> Result<()> {
    let ids = runner::Record {
        policy: record.policy,
        ..runner::Record::bare(spec, record.application)
    };
    Ok(runner::destroy(platform, &ids).await?)
}
