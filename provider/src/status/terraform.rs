//! The data source `scwjobs_job_status`.

use async_trait::async_trait;
use plugin::{DataSource, Literal, Nested, Nesting, Object, Result, Schema};
use scaleway::{GoDuration, Id};

use super::{
    Criteria, DEFAULT_GRACE, DEFAULT_SINCE, JobStatus, Problem, check, is_healthy, messages,
};
use crate::{
    job,
    platform::Platform,
    rules,
    terraform::{
        Attribute, Context, OrFail, SEARCH_PROJECT_ID, SEARCH_REGION, search_location, warn_of_all,
    },
};

static JOB: Attribute<Option<Id>> = Attribute::optional(
    "job_definition_id",
    "The job to judge. Without it, all jobs of the project.",
);
static SINCE: Attribute<GoDuration> = Attribute::<GoDuration>::defaulted(
    "since",
    Literal::Text(DEFAULT_SINCE),
    "How long the failure of a run counts if no schedule started it. That of a schedule counts until a success follows.",
)
.rule(|&period| rules::period(period))
.advice(|&period| rules::history_advice(period));
static GRACE: Attribute<GoDuration> = Attribute::defaulted(
    "grace",
    Literal::Text(DEFAULT_GRACE),
    "How late a firing may be before it counts as missed.",
);
static MAX_PAUSE: Attribute<Option<GoDuration>> = Attribute::optional(
    "max_pause",
    "How long a job may be paused before that is a problem. By default, for ever.",
);
static HEALTHY: Attribute<bool> =
    Attribute::output("healthy", "Whether there is a job, and no problem.");
static JOB_NAME: Attribute<String> = Attribute::output("job_name", "The job that has the problem.");
static KIND: Attribute<String> = Attribute::output(
    "kind",
    "`failed`, `missed`, `overlap`, `stuck`, `paused`, `unfinished`, `unchecked`, `expiring` or `skipped`.",
);
static TRIGGER: Attribute<Option<String>> = Attribute::output(
    "trigger",
    "The name of the trigger. Null for the job's own schedule, and for a run that no schedule started.",
);
static RUN_ID: Attribute<Option<Id>> = Attribute::output(
    "run_id",
    "The run, as `<region>/<uuid>`. Of two that overlap, the older. Null unless the problem is one of a run.",
);
static PROBLEMS: Nested = Nested::new(
    "problems",
    Nesting::OutputList,
    "The problems, in the order of their jobs' names.",
    &[&JOB_NAME, &KIND, &TRIGGER, &RUN_ID],
);

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_status",
    version: 0,
    description: "Whether a job, or every job of a project, runs as its schedules say. It judges as `scwjobs status` \
                  does: see [what that reports](../guides/commands.md#scwjobs-status).",
    attributes: &[
        &JOB,
        &SINCE,
        &GRACE,
        &MAX_PAUSE,
        &SEARCH_PROJECT_ID,
        &SEARCH_REGION,
        &HEALTHY,
        &PROBLEMS,
    ],
};

/// Judges a job, or those of a project.
pub struct Status;

#[async_trait]
impl DataSource<Platform> for Status {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn read(&self, cx: &Context, mut values: Object) -> Result<Object> {
        let (mut platform, project) = search_location(cx, &values)?;
        let jobs = match values.get(&JOB)? {
            Some(id) => {
                platform = platform.at(&id);
                vec![platform.job(id.uuid).await.or_fail()?]
            }
            None => {
                let (project, region) = (project.or_fail()?, platform.region().clone());
                let jobs = job::list(&platform, project).await.or_fail()?;
                if jobs.is_empty() {
                    warn_of_all(cx, &[messages::NoJob { project, region }]);
                }
                jobs
            }
        };
        let jobs = jobs
            .into_iter()
            .map(|job| (platform.region().clone(), job))
            .collect();
        let criteria = Criteria {
            since: values.get(&SINCE)?.0,
            grace: values.get(&GRACE)?.0,
            max_pause: values.get(&MAX_PAUSE)?.map(|limit| limit.0),
        };
        let statuses = check(&platform, jobs, criteria, &|| {}).await.or_fail()?;
        warn_of_all(cx, &messages::overlapped(&statuses));

        let mut problems = Vec::new();
        for job in &statuses {
            problems.extend(job.problems.iter().map(|problem| object(job, problem)));
        }
        values.set(&HEALTHY, is_healthy(&statuses));
        values.set_nested(&PROBLEMS, problems);
        Ok(values)
    }
}

fn object(job: &JobStatus, problem: &Problem) -> Object {
    let mut object = Object::default();
    object.set(&JOB_NAME, job.name.clone());
    object.set(&KIND, problem.kind.name());
    object.set(&TRIGGER, problem.trigger.clone());
    object.set(&RUN_ID, job.run_id(problem));
    object
}
