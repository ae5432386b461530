//! The list resource, through which `terraform query` finds a project's jobs.

use async_trait::async_trait;
use futures::future::try_join_all;
use plugin::{Failure, Found, ListResource, Object, Result, Schema};

use super::{adopt, model};
use crate::{
    job as definition,
    platform::Platform,
    terraform::{Context, SEARCH_PROJECT_ID, SEARCH_REGION, search_location},
};

/// How many jobs are read at once.
const BATCH: usize = 10;

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_definition",
    version: 0,
    description: "Lists the jobs of a project, for `terraform query` to find and import.",
    attributes: &[&SEARCH_PROJECT_ID, &SEARCH_REGION],
};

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
        let mut jobs = definition::list(&platform, project?).await?;
        jobs.truncate(limit);

        let mut found = Vec::new();
        for batch in jobs.chunks(BATCH) {
            let reads = batch.iter().map(|job| async {
                let mut values = Object::default();
                model::set_place(&mut values, platform.region(), job.id, job.project_id);
                if whole && let Some(report) = definition::adopt(&platform, job.id).await? {
                    values = adopt::state(&report, platform.region(), &values)?.values;
                }
                Ok::<_, Failure>(Found {
                    label: job.name.clone(),
                    values,
                })
            });
            found.extend(try_join_all(reads.collect::<Vec<_>>()).await?);
        }
        Ok(found)
    }
}
