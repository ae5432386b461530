//! The data source `scwjobs_job_runs`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plugin::{DataSource, Literal, Nested, Nesting, Object, Result, Schema};
use scaleway::{
    Id,
    runs::{Scope, state},
};

use super::{keywords::expected_one_of, outputs};
use crate::{
    platform::Platform,
    rules,
    run::history,
    terraform::{
        Attribute, Context, OrFail, SEARCH_PROJECT_ID, SEARCH_REGION, Time, search_location,
    },
};

static JOB: Attribute<Option<Id>> = Attribute::optional(
    "job_definition_id",
    "The job whose runs to read. Without it, those of the whole project.",
);
static STATES: Attribute<Vec<String>> = Attribute::<Vec<String>>::optional(
    "states",
    "Keeps only the runs in these states in `runs`, such as `[\"running\"]`.",
)
.rule(|name| known_state(name));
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

/// Reads the runs of a job or of a project.
pub struct History;

#[async_trait]
impl DataSource<Platform> for History {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn read(&self, cx: &Context, mut values: Object) -> Result<Object> {
        let (mut platform, project) = search_location(cx, &values)?;
        let scope = match values.get(&JOB)? {
            Some(job) => {
                platform = platform.at(&job);
                Scope::Job(job.uuid)
            }
            None => Scope::Project(project.or_fail()?),
        };
        let states = values.get(&STATES)?;
        let limit = usize::try_from(values.get(&LIMIT)?).unwrap_or_default();
        let summary = history::summarize(&platform, scope, &states, limit)
            .await
            .or_fail()?;

        let runs = summary
            .runs
            .iter()
            .map(|run| outputs::object(&platform, run));
        values.set_nested(&RUNS, runs);
        values.set(&COUNTS, summary.counts);
        values.set(&LAST_SUCCEEDED_AT, summary.last_succeeded_at.map(Time));
        Ok(values)
    }
}

fn known_state(name: &str) -> rules::Verdict {
    let known = [state::UNFINISHED.as_slice(), &state::ENDED].concat();
    rules::require(known.contains(&name), || expected_one_of(&known, name))
}
