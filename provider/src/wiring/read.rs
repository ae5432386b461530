//! Refreshing a wiring, and taking one under management.

use scaleway::{
    Optional,
    jobs::{Reference, Target},
};
use uuid::Uuid;

use super::{
    Report, Wiring,
    error::{Error, Result},
};
use crate::{
    platform::{During, Platform},
    references,
};

/// `None` once neither the reference nor a secret of its own is left.
pub async fn read(platform: &Platform, prior: &Wiring) -> Result<Option<Report>> {
    let mut observed = prior.scope().refresh(platform, &prior.record).await?;
    if let Some(id) = prior.reference
        && observed
            .references
            .all()
            .all(|found| found.target != prior.target)
    {
        // A list is only a hint that it is gone.
        let unlisted = platform.client.reference(id).await.optional();
        observed
            .references
            .own
            .extend(unlisted.during("read the secret reference")?);
    }
    let reference = observed.references.own_at(&prior.target).cloned();
    if reference.is_none() && observed.secrets.surely_ours().next().is_none() {
        return Ok(None);
    }
    let status = observed.status(platform, &prior.record).await?;
    Ok(Some(prior.clone().report(reference, status)))
}

/// Takes an existing reference under management, with its secret if a wiring made that.
///
/// # Errors
/// If the job's own resource made it.
pub async fn adopt(platform: &Platform, reference: &Reference) -> Result<Report> {
    let project = project_of(platform, reference.job).await?;
    let wiring = Wiring {
        has_value: true,
        ..Wiring::new(reference.job, project, reference.target.clone())
    };
    let (record, observed) = wiring
        .scope()
        .adopt(platform, |found| found.id == reference.id)
        .await?;
    if observed.references.own_at(&reference.target).is_none() {
        return Err(Error::JobsOwnSecret {
            target: wiring.target,
        });
    }
    let status = observed.status(platform, &record).await?;
    Ok(wiring.report(Some(reference.clone()), status))
}

/// The reference that a job has at a variable or path.
///
/// # Errors
/// If it has none.
pub async fn find(platform: &Platform, job: Uuid, target: Target) -> Result<Reference> {
    let all = references::list(platform, job).await?;
    let found = all.into_iter().find(|found| found.target == target);
    found.ok_or_else(|| Error::NoSuchWiring {
        job: platform.id(job),
        target,
    })
}

/// The job's project or, if the job is gone, the default one.
pub async fn project_of(platform: &Platform, job: Uuid) -> Result<Uuid> {
    match platform
        .client
        .definition(job)
        .await
        .optional()
        .during("read the job")?
    {
        Some(job) => Ok(job.project_id),
        None => Ok(platform.default_project()?),
    }
}
