//! The data source `scwjobs_job_runs`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plugin::{DataSource, Literal, Nested, Nesting, Object, Result, Schema};
use scaleway::{
    GoDuration, Id,
    runs::{Scope, state},
};

use super::{keywords::expected_one_of, outputs};
use crate::{
    platform::Platform,
    rules,
    run::{
        listing::{self, Filter},
        marker::Series,
    },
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
static SINCE: Attribute<Option<GoDuration>> = Attribute::<Option<GoDuration>>::optional(
    "since",
    "Reads only the runs that were made this recently, such as `\"24h\"`. It narrows every output.",
)
.rule(|&period| rules::period(period))
.advice(|&period| rules::history_advice(period));
static RUN_JOB: Attribute<Id> =
    Attribute::output("job_definition_id", "Its job, as `<region>/<uuid>`.");
static JOB_NAME: Attribute<Option<String>> = Attribute::output("job_name", "Its job's name.");
static TASK: Attribute<Option<String>> =
    Attribute::output("task", "The key of its task, if a batch has started it.");
static COMMAND: Attribute<Vec<String>> =
    Attribute::output("command", "What replaced the image's entrypoint.");
static ARGS: Attribute<Vec<String>> =
    Attribute::output("args", "What replaced the image's default arguments.");
static CREATED_AT: Attribute<Option<Time>> =
    Attribute::output("created_at", "When it was made, in RFC 3339.");
static RUNS: Nested = Nested::new(
    "runs",
    Nesting::OutputList,
    "The runs, newest first.",
    &[
        &outputs::RUN_ID,
        &RUN_JOB,
        &JOB_NAME,
        &TASK,
        &outputs::RUN_STATE,
        &outputs::REASON,
        &outputs::RUN_EXIT_CODE,
        &outputs::ATTEMPTS,
        &COMMAND,
        &ARGS,
        &CREATED_AT,
        &outputs::STARTED_AT,
        &outputs::TERMINATED_AT,
    ],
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
        &SINCE,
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
        let filter = Filter {
            states: &values.get(&STATES)?,
            since: values.get(&SINCE)?.map(|since| since.0),
            limit: usize::try_from(values.get(&LIMIT)?).unwrap_or_default(),
        };
        let read = tokio::try_join!(
            listing::summarize(&platform, scope, &filter),
            listing::job_names(&platform, scope)
        );
        let (summary, names) = read.or_fail()?;

        let runs = summary.runs.into_iter().map(|run| {
            let mut row = outputs::object(&platform, &run);
            row.set(&RUN_JOB, platform.id(run.job_definition_id));
            row.set(&JOB_NAME, names.get(&run.job_definition_id).cloned());
            row.set(&TASK, Series::task_on(&run).map(str::to_owned));
            row.set(&COMMAND, run.startup_command.unwrap_or_default());
            row.set(&ARGS, run.args.unwrap_or_default());
            row.set(&CREATED_AT, run.created_at.map(Time));
            row
        });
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
