//! `scwjobs_job_run`: the resource, the action of that name, and the data source of past runs.

mod action;
mod history;
mod outputs;
mod schema;

pub use action::RunAction;
use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Failure, Literal, Nested, Nesting, Object, Plan, Resource, Result,
    Schema, State, warning,
};
use scaleway::{
    GoDuration, Id, Kind,
    runs::{Run, state},
};
use schema::*;
use serde::{Deserialize, Serialize};

use super::{Event, Failed, Options};
use crate::{
    platform::Platform,
    run,
    terraform::{self, Attribute, Context, configured, platform},
};

pub use history::History;

static RUN_ON: Attribute<String> = Attribute::<String>::defaulted(
    "run_on",
    Literal::Text("create"),
    "`\"create\"` runs on create and when an input changes. `\"destroy\"` runs only when the \
     resource is destroyed. `\"never\"` only records the inputs, for work done elsewhere.",
)
.rule(|text| one_of(text, &["create", "destroy", "never"]));
static ID: Attribute<Option<Id>> = terraform::ID
    .as_output("`<region>/<uuid>` of the first replica's run. Null if nothing has run.");
static STATE: Attribute<String> = outputs::STATE
    .as_output("The state of the first replica that has not succeeded, or else `succeeded`.");
static EXIT_CODE: Attribute<Option<i64>> =
    outputs::EXIT_CODE.as_output("The exit code of that same replica.");
static RUNS: Nested = Nested::new(
    "runs",
    Nesting::OutputList,
    "One run for each replica.",
    &outputs::RUN,
);
static OUTPUTS: [&dyn Declared; 4] = [&ID, &STATE, &EXIT_CODE, &RUNS];

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_run",
    version: 0,
    description: "Runs a job once, and again when its inputs change. A failed run fails the apply, holds back what depends on it, and is proposed again.",
    attributes: &[
        &JOB,
        &COMMAND,
        &ARGS,
        &ENV,
        &REPLICAS,
        &TRIGGERS,
        &IDEMPOTENCY_KEY,
        &WAIT,
        &WAIT_UNTIL,
        &EXCLUSIVE,
        &STOP_ON_CANCEL,
        &SUCCESS_EXIT_CODES,
        &RUN_ON,
        &LOG_LINES,
        &TIMEOUTS,
        &ID,
        &STATE,
        &EXIT_CODE,
        &RUNS,
    ],
};

#[derive(Default, Serialize, Deserialize)]
struct Private {
    /// Unfinished runs of failed updates. The outputs stay those of the last success.
    strays: Vec<String>,
}

fn listen(cx: &Context) -> impl Fn(Event) + Sync {
    move |event| match event {
        Event::Status(line) | Event::Output(line) => (cx.progress)(line),
        Event::Warning(cause) => cx.warn(crate::legacy::diagnostic(cause)),
    }
}

fn set_runs(values: &mut Object, runs: Vec<Object>) {
    let has_succeeded = |run: &&Object| run.peek(&STATE).is_some_and(|now| now == state::SUCCEEDED);
    let none = Object::default();
    let first = runs.first().unwrap_or(&none);
    let telling = runs.iter().find(|run| !has_succeeded(run)).unwrap_or(first);
    values.copy(&ID, first);
    values.copy(&STATE, telling);
    values.copy(&EXIT_CODE, telling);
    values.set_nested(&RUNS, runs);
}

/// Whether a run in this state may still change. A failed one may be about to be retried.
fn is_open(now: &str) -> bool {
    now != state::SUCCEEDED && now != state::INTERRUPTED
}

fn open_runs(values: &Object) -> Vec<Id> {
    let runs = values
        .nested(&RUNS)
        .into_iter()
        .filter(|run| run.peek(&STATE).is_some_and(|now| is_open(&now)));
    runs.filter_map(|run| run.peek(&outputs::ID)).collect()
}

fn runs_to_stop(prior: &State) -> Result<Vec<Id>> {
    let strays = prior.private::<Private>()?.unwrap_or_default().strays;
    Ok([
        open_runs(&prior.values),
        strays.iter().filter_map(|id| id.parse().ok()).collect(),
    ]
    .concat())
}

fn inputs_differ(prior: &State, planned: &Object) -> bool {
    INPUTS
        .iter()
        .any(|input| !planned.agrees_with(&prior.values, *input))
}

/// The platform in the job's region. For a bare UUID, that is where the job has run before.
fn locate(cx: &Context, values: &Object, prior: Option<&State>) -> Result<Platform> {
    let job = values.get(&JOB)?;
    let same_job =
        prior.filter(|prior| job.region.is_none() && values.agrees_with(&prior.values, &JOB));
    Ok(platform(cx)?.at(&same_job
        .and_then(|prior| prior.values.peek(&ID)?)
        .unwrap_or(job)))
}

async fn execute(
    cx: &Context,
    platform: &Platform,
    values: &Object,
    limit: &Attribute<Option<GoDuration>>,
    superseded: &[Id],
) -> Result<Result<Vec<Run>, Failed>> {
    let options = Options {
        resume: true,
        ..options(values, limit)?
    };
    Ok(run::execute(
        platform,
        &inputs(values)?,
        &options,
        superseded,
        &listen(cx),
    )
    .await)
}

fn with_runs(platform: &Platform, mut values: Object, runs: &[Run]) -> State {
    set_runs(
        &mut values,
        runs.iter()
            .map(|run| outputs::object(platform, run))
            .collect(),
    );
    values.into()
}

pub struct JobRun;

#[async_trait]
impl Resource<Platform> for JobRun {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        validate(config, diagnostics);
        if config.peek(&RUN_ON).is_some_and(|on| on == "destroy")
            && config.peek(&WAIT) == Some(false)
        {
            let detail = "If the job is destroyed next, that stops this run. Leave `wait` on.";
            diagnostics.add_warning(warning(
                "A destroy run that is not waited for",
                detail,
                WAIT.path(),
            ));
        }
    }

    async fn plan(&self, _: &Context, plan: &mut Plan) -> Result<()> {
        let may_run = plan.planned.peek(&RUN_ON).is_none_or(|on| on == "create");
        if may_run
            && plan
                .prior
                .as_ref()
                .is_some_and(|prior| inputs_differ(prior, &plan.planned))
        {
            OUTPUTS
                .iter()
                .for_each(|output| plan.planned.set_unknown(*output));
        }
        Ok(())
    }

    fn plan_destroy(&self, cx: &Context, prior: &State) {
        if prior.values.peek(&RUN_ON).is_some_and(|on| on == "destroy")
            && let Some(job) = prior.values.peek(&JOB)
        {
            let detail = format!(
                "This resource has `run_on = \"destroy\"`, so destroying it runs the job {job}. To \
                 skip the run, first apply `run_on = \"never\"`."
            );
            cx.warn(warning(
                "Destroying this resource runs a job",
                detail,
                Default::default(),
            ));
        }
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let platform = locate(cx, &planned, None)?;
        if planned.get(&RUN_ON)? != "create" {
            return Ok(with_runs(&platform, planned, &[]));
        }
        match execute(cx, &platform, &planned, &CREATE, &[]).await? {
            Ok(runs) => Ok(with_runs(&platform, planned, &runs)),
            Err(Failed { error, runs }) => {
                let tainted = (!runs.is_empty()).then(|| with_runs(&platform, planned, &runs));
                Err(Failure::from(error).reaching(tainted))
            }
        }
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        let open: Vec<_> = open_runs(&state.values).iter().map(|id| id.uuid).collect();
        if open.is_empty() || configured(cx).is_none() {
            return Ok(Some(state));
        }
        let platform = locate(cx, &state.values, Some(&state))?;
        let now = run::refresh(&platform, state.values.get(&JOB)?.uuid, &open).await?;
        let runs = state.values.nested(&RUNS).into_iter().map(|recorded| {
            let id = recorded.peek(&outputs::ID).map(|id| id.uuid);
            let found = now.iter().find(|run| Some(run.id) == id);
            found.map_or(recorded, |run| outputs::object(&platform, run))
        });
        set_runs(&mut state.values, runs.collect());
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if planned.get(&RUN_ON)? != "create" || !inputs_differ(&prior, &planned) {
            return Ok(prior.with_values(planned));
        }
        let platform = locate(cx, &planned, Some(&prior))?;
        match execute(cx, &platform, &planned, &CREATE, &runs_to_stop(&prior)?).await? {
            Ok(runs) => Ok(with_runs(&platform, planned, &runs)),
            Err(Failed { error, runs }) => {
                let mut private: Private = prior.private()?.unwrap_or_default();
                let unfinished = runs.iter().filter(|run| is_open(&run.state));
                private
                    .strays
                    .extend(unfinished.map(|run| platform.id(run.id).to_string()));
                Err(Failure::from(error).reaching(prior.with_private(&private)))
            }
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (values, platform) = (&prior.values, locate(cx, &prior.values, Some(&prior))?);
        run::stop(
            &platform,
            &runs_to_stop(&prior)?,
            options(values, &DELETE)?.timeout,
        )
        .await?;
        if values.get(&RUN_ON)? != "destroy" {
            return Ok(());
        }
        match execute(cx, &platform, values, &DELETE, &[]).await? {
            Err(Failed { error, .. })
                if error.is(Kind::NotFound) && error.field == Some(JOB.about().name) =>
            {
                let detail = format!(
                    "The job {} no longer exists, so its destroy run was skipped.",
                    values.get(&JOB)?
                );
                cx.warn(warning(
                    "The job is already gone",
                    detail,
                    Default::default(),
                ));
                Ok(())
            }
            ran => ran.map(drop).map_err(|failed| failed.error.into()),
        }
    }
}
