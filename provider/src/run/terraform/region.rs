//! Where a run's job is. A bare UUID does not say, and the provider's own region may change.

use plugin::{Object, Result, State};
use scaleway::{Id, Region};

use super::{
    arguments::{JOB, RUN_ON},
    keywords::RunOn,
    outputs::ID,
    private::Private,
};
use crate::{
    platform::Platform,
    run::Error,
    terraform::{self, Context, OrFail},
};

/// Makes sure that the job of a run at destroy exists, and records its region. A destroy could not tell a
/// mistaken id from that of a job which has been deleted since.
pub async fn resolve_job(
    platform: &Platform,
    values: &Object,
    private: &mut Private,
) -> Result<()> {
    private.set_region(None);
    if values.get(&RUN_ON)? == RunOn::Destroy {
        let job = platform.job(values.get(&JOB)?.uuid).await;
        job.map_err(Error::UnreadableJob).or_fail()?;
        private.set_region(Some(platform.region()));
    }
    Ok(())
}

/// Whether `config` gives the job a region that the state does not know it to have. The two ids mean the same,
/// so nothing runs, but the region has to be stored.
pub fn gains_region(prior: &State, private: &Private, config: &Object) -> bool {
    let (Some(stored), Some(configured)) = (prior.values.peek(&JOB), config.peek(&JOB)) else {
        return false;
    };
    stored.region.is_none()
        && configured.region.is_some()
        && configured.region != known_region(prior, private)
}

/// Where the stored job was found, or else where the resource has run.
fn known_region(prior: &State, private: &Private) -> Option<Region> {
    private
        .region()
        .or_else(|| prior.values.peek(&ID).flatten()?.region)
}

/// The platform in the job's region. For a bare UUID, that is where the job was found before.
pub fn locate(cx: &Context, values: &Object, prior: &State) -> Result<Platform> {
    let platform = terraform::platform(cx)?;
    let job = values.get(&JOB)?;
    if job.region.is_none()
        && values.agrees_with(&prior.values, &JOB)
        && let Some(region) = known_region(prior, &Private::of(prior)?)
    {
        return Ok(platform.in_region(&region));
    }
    Ok(platform.at(&job))
}

/// Where a destroy looks for `job`, beginning with `platform`. Schema version 0 did not record where a bare UUID is.
pub fn places_to_look(platform: &Platform, job: &Id, private: &Private) -> Vec<Platform> {
    let mut places = vec![platform.clone()];
    if job.region.is_none() && private.region().is_none() {
        for region in Region::KNOWN.iter().filter_map(|name| name.parse().ok()) {
            if region != *platform.region() {
                places.push(platform.in_region(&region));
            }
        }
    }
    places
}
