//! The list resource, through which `terraform query` finds a project's jobs.

use async_trait::async_trait;
use futures::future::try_join_all;
use plugin::{Found, ListResource, Object, Result, Schema};
use scaleway::jobs::Definition;

use super::{adopt, model};
use crate::{
    job::{self, names},
    platform::Platform,
    terraform::{Context, OrFail, SEARCH_PROJECT_ID, SEARCH_REGION, search_location},
};

/// How many jobs are read at once.
const BATCH: usize = 10;

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_definition",
    version: 0,
    description: "Lists the jobs of a project, for `terraform query` to find and import.",
    attributes: &[&SEARCH_PROJECT_ID, &SEARCH_REGION],
};

/// The list resource `scwjobs_job_definition`.
pub struct Query;

#[async_trait]
impl ListResource<Platform> for Query {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn list(
        &self,
        cx: &Context,
        config: Object,
        limit: usize,
        whole: bool,
    ) -> Result<Vec<Found>> {
        let (platform, project) = search_location(cx, &config)?;
        let mut jobs = names::list(&platform, project.or_fail()?).await.or_fail()?;
        jobs.truncate(limit);
        if !whole {
            return Ok(jobs.iter().map(|job| identified(&platform, job)).collect());
        }
        let mut found = Vec::new();
        for batch in jobs.chunks(BATCH) {
            found.extend(try_join_all(batch.iter().map(|job| adopted(&platform, job))).await?);
        }
        Ok(found)
    }
}

/// A result with enough for the job's identity.
fn identified(platform: &Platform, job: &Definition) -> Found {
    let mut values = Object::default();
    model::set_place(&mut values, platform.region(), job.id, job.project_id);
    Found {
        label: job.name.clone(),
        values,
    }
}

/// A result with the job's whole state.
async fn adopted(platform: &Platform, definition: &Definition) -> Result<Found> {
    let mut found = identified(platform, definition);
    if let Some(report) = job::adopt(platform, definition.id).await.or_fail()? {
        found.values = adopt::state(&report, platform.region(), &found.values)?.values;
    }
    Ok(found)
}
