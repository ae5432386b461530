//! `data.scwjobs_job_runs`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plugin::{DataSource, Literal, Nested, Nesting, Object, Result, Schema};
use scaleway::{
    Id,
    runs::{Scope, state},
};

use super::{outputs, schema::one_of};
use crate::{
    platform::Platform,
    rules, run,
    terraform::{Attribute, Context, SEARCH_PROJECT_ID, SEARCH_REGION, Time, search_location},
};

static JOB: Attribute<Option<Id>> = Attribute::optional(
    "job_definition_id",
    "The job whose runs to read. Without it, those of the whole project.",
);
static STATES: Attribute<Vec<String>> = Attribute::<Vec<String>>::optional(
    "states",
    "Keeps only the runs in these states in `runs`, such as `[\"running\"]`.",
)
.rule(|name| one_of(name, &[&state::UNFINISHED[..], &state::ENDED].concat()));
static LIMIT: Attribute<i64> =
    Attribute::<i64>::defaulted("limit", Literal::Int(100), "The most that `runs` holds.")
        .rule(|&count| rules::within(count, 0, 100_000));
static RUNS: Nested = Nested::new(
    "runs",
    Nesting::OutputList,
    "The runs, newest first.",
    &outputs::RUN,
);
static COUNTS: Attribute<BTreeMap<String, i64>> = Attribute::output(
    "counts",
    "The number of runs in each state, whatever `states` and `limit` say. A state with no runs has 0.",
);
static LAST_SUCCEEDED_AT: Attribute<Option<Time>> = Attribute::output(
    "last_succeeded_at",
    "When a run last succeeded, in RFC 3339. Null if none has.",
);

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_runs",
    version: 0,
    description: "The runs of a job or of a project, over Scaleway's 60 days of history. Counting them takes one request for each 1000 runs.",
    attributes: &[
        &JOB,
        &STATES,
        &LIMIT,
        &SEARCH_PROJECT_ID,
        &SEARCH_REGION,
        &RUNS,
        &COUNTS,
        &LAST_SUCCEEDED_AT,
    ],
};

pub struct History;

#[async_trait]
impl DataSource<Platform> for History {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn read(&self, cx: &Context, mut values: Object) -> Result<Object> {
        let (platform, project) = search_location(cx, &values)?;
        let (platform, scope) = match values.get(&JOB)? {
            Some(job) => (platform.at(&job), Scope::Job(job.uuid)),
            None => (platform, Scope::Project(project?)),
        };
        let limit = usize::try_from(values.get(&LIMIT)?).unwrap_or_default();
        let summary = run::summarize(&platform, scope, &values.get(&STATES)?, limit).await?;
        values.set_nested(
            &RUNS,
            summary
                .runs
                .iter()
                .map(|run| outputs::object(&platform, run)),
        );
        values.set(&COUNTS, summary.counts);
        values.set(&LAST_SUCCEEDED_AT, summary.last_succeeded_at.map(Time));
        Ok(values)
    }
}
