//! Refreshing a job, and taking one under management.

use scaleway::Optional;
use uuid::Uuid;

use super::{Borrowed, Prior, Record, Report, Settings, Spec};
use crate::{
    legacy::{During, Result},
    platform::{Freshness, Lookup, Platform},
    secret_store as wiring,
    secret_store::{Observed, Owner, Search, Stored, Wire},
};

pub enum Reading {
    Present(Box<Report>),
    /// Deleted elsewhere, but a destroy has still to clear up after it or make sure. Says why.
    Remains(&'static str),
    Gone,
}

/// Reads as much of a job's wiring as `prior` and `spec` give reason to. A job with no secrets
/// costs no request, and needs no right on Secret Manager.
pub(super) async fn observe(
    platform: &Platform,
    prior: &Prior,
    spec: Option<&Spec>,
    freshness: Freshness,
) -> Result<Observed> {
    let recorded = &prior.record.secrets;
    let wires = || spec.into_iter().flat_map(|spec| &spec.wires);
    let has_own = prior.holds_values || wires().any(|(_, wire)| !matches!(wire, Wire::Existing(_)));
    let gains_variable = spec.is_some_and(|spec| {
        spec.settings
            .env
            .keys()
            .any(|name| !prior.settings.env.contains_key(name))
    });
    let has_references =
        has_own || gains_variable || !prior.borrowed.is_empty() || wires().next().is_some();

    let owner = Owner::Job(prior.id);
    let search = has_own.then(|| Search {
        project: prior.project,
        owner: &owner,
        recorded: recorded.values().map(Stored::place).collect(),
        freshness,
    });
    let mut seen = Observed::read(
        platform,
        search.as_ref(),
        has_references.then_some(prior.id),
    )
    .await?;
    seen.identify(platform, &owner, |found| {
        let stored = recorded.get(&found.target).map(|stored| stored.secret);
        let expected = stored.or(prior
            .borrowed
            .get(&found.target)
            .map(|pointer| pointer.secret));
        expected.is_some_and(|secret| secret != found.pointer.secret)
    })
    .await?;
    Ok(seen)
}

/// The list is believed where it agrees with the state. It may lag, so any news is read again.
async fn find(platform: &Platform, prior: &Prior) -> Result<Lookup> {
    let listed = platform
        .jobs(prior.project, Freshness::Cached, |job| job.id == prior.id)
        .await;
    match listed.during("list the project's jobs")?.pop() {
        Some(job) if Settings::from(&job) == prior.settings => Ok(Lookup::Found(Box::new(job))),
        _ => Ok(platform.look_up_job(prior.project, prior.id).await?),
    }
}

pub async fn read(platform: &Platform, prior: &Prior) -> Result<Reading> {
    let observed = observe(platform, prior, None, Freshness::Cached);
    let (job, seen) = tokio::try_join!(find(platform, prior), observed)?;
    Ok(match job {
        Lookup::Found(job) => {
            let record = Record {
                gone: false,
                ..prior.record.clone()
            };
            Reading::Present(Box::new(Report::new(
                &job,
                &seen,
                prior.borrowed.keys(),
                record,
            )))
        }
        Lookup::Deleted if seen.secrets.is_empty() => Reading::Gone,
        Lookup::Deleted => Reading::Remains("It was deleted, and secrets of its own remain."),
        Lookup::ProbablyDeleted => Reading::Remains(
            "It seems to have been deleted: Scaleway denies access to it, and does not list it.",
        ),
    })
}

/// Builds a record from the API alone. The job's own secrets come back under management, a
/// wiring's are left to it, and all other references count as borrowed.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<Option<Report>> {
    let Some(job) = platform
        .client
        .definition(id)
        .await
        .optional()
        .during("read the job")?
    else {
        return Ok(None);
    };
    let owner = Owner::Job(id);
    let mut seen = Observed::read(platform, None, Some(id)).await?;
    if !seen.references.is_empty() {
        let search = Search {
            project: job.project_id,
            owner: &owner,
            recorded: Default::default(),
            freshness: Freshness::Cached,
        };
        seen.secrets = search.held(platform).await?;
        seen.identify(platform, &owner, |_| true).await?;
    }

    let (mut secrets, mut borrowed) = (wiring::Record::new(), Borrowed::new());
    for found in seen
        .references
        .iter()
        .filter(|each| !seen.others.contains(&each.pointer.secret))
    {
        let target = found.target.clone();
        match seen.adopt(&target, &found.pointer) {
            Some(stored) => drop(secrets.insert(target, stored)),
            None => drop(borrowed.insert(target, found.pointer.clone())),
        }
    }
    let record = Record {
        secrets,
        ..Record::starting_from(&Settings::from(&job), &borrowed)
    };
    Ok(Some(Report::new(&job, &seen, borrowed.keys(), record)))
}
