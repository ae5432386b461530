//! The resource `scwjobs_job_run`.

use async_trait::async_trait;
use plugin::{
    AttributePath, Declared, Diagnostics, Failure, Literal, Object, Plan, Resource, Result, Schema,
    State, warning,
};
use scaleway::runs::Run;

use super::{
    arguments::{
        self, ARGS, COMMAND, CREATE_TIMEOUT, DELETE_TIMEOUT, ENV, EXCLUSIVE, IDEMPOTENCY_KEY,
        INPUTS, JOB, LOG_LINES, REPLICAS, STOP_ON_CANCEL, SUCCESS_EXIT_CODES, TIMEOUTS, TRIGGERS,
        WAIT, WAIT_UNTIL,
    },
    keywords::RunOn,
    listener,
    outputs::{self, EXIT_CODE, ID, RUNS, STATE},
    private::Private,
};
use crate::{
    message::{Audience, Explain},
    platform::{self, Partial, Platform},
    run::{self, Error, Options, Resume, Unsettled, Warning, history, stop},
    terraform::{self, Attribute, Context, OrFail},
};

static RUN_ON: Attribute<RunOn> = Attribute::defaulted(
    "run_on",
    Literal::Text(RunOn::Create.keyword()),
    RunOn::DESCRIPTION,
);

// Version 1 has the attributes of version 0. Its private state holds the last attempt, which a release
// that reads only version 0 would drop, and then run the job twice.
static SCHEMA: Schema = Schema {
    name: "scwjobs_job_run",
    version: 1,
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

/// Runs a job when it is created, when an input changes, or when it is destroyed.
pub struct JobRun;

#[async_trait]
impl Resource<Platform> for JobRun {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        arguments::validate(config, diagnostics);
        if config.peek(&RUN_ON) == Some(RunOn::Destroy) && config.peek(&WAIT) == Some(false) {
            diagnostics.add_warning(warning(
                "A destroy run that is not waited for",
                "If the job is destroyed next, that stops this run. Leave `wait` on.",
                WAIT.path(),
            ));
        }
    }

    async fn plan(&self, _: &Context, plan: &mut Plan) -> Result<()> {
        let Some(prior) = &plan.prior else {
            return Ok(());
        };
        let may_run = matches!(plan.planned.peek(&RUN_ON), None | Some(RunOn::Create));
        if may_run && inputs_differ(prior, &plan.planned) {
            outputs::set_unknown(&mut plan.planned);
        }
        Ok(())
    }

    fn plan_destroy(&self, cx: &Context, prior: &State) {
        if prior.values.peek(&RUN_ON) == Some(RunOn::Destroy)
            && let Some(job) = prior.values.peek(&JOB)
        {
            let detail = format!(
                "This resource has `run_on = \"{}\"`, so destroying it runs the job {job}. To skip the \
                 run, first apply `run_on = \"{}\"`.",
                RunOn::Destroy.keyword(),
                RunOn::Never.keyword()
            );
            cx.warn(warning(
                "Destroying this resource runs a job",
                detail,
                AttributePath::root(),
            ));
        }
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let platform = terraform::platform(cx)?.at(&planned.get(&JOB)?);
        if planned.get(&RUN_ON)? != RunOn::Create {
            return Ok(with_runs(&platform, planned, &[]));
        }
        // Terraform drops private state with a tainted resource, so a create can record no attempt.
        let options = Options {
            resume: Resume::Unfinished,
            ..arguments::options(&planned, &CREATE_TIMEOUT)?
        };
        let inputs = arguments::inputs(&planned)?;
        let mut unsettled = Unsettled::default();
        let outcome =
            run::execute(&platform, &inputs, &options, &mut unsettled, &listener(cx)).await;

        let state = |runs: Vec<Run>| Ok(with_runs(&platform, planned.clone(), &runs));
        terraform::outcome(outcome, state, state)
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        let open = outputs::open_runs(&state.values);
        if open.is_empty() || terraform::configured(cx).is_none() {
            return Ok(Some(state));
        }
        let platform = locate(cx, &state.values, &state)?;
        let job = state.values.get(&JOB)?.uuid;
        let ids: Vec<_> = open.iter().map(|id| id.uuid).collect();
        let current = history::refresh(&platform, job, &ids).await.or_fail()?;
        outputs::refresh(&platform, &mut state.values, &current);
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if !inputs_differ(&prior, &planned) {
            return Ok(prior.with_values(planned));
        }
        let mut private = Private::of(&prior)?;
        if planned.get(&RUN_ON)? != RunOn::Create {
            // Inputs are recorded after the attempt's, so a return to those is a change like any other.
            if let Some(attempt) = &mut private.attempt {
                attempt.inputs = None;
            }
            return Ok(prior.with_values(planned).with_private(&private));
        }

        let platform = locate(cx, &planned, &prior)?;
        let options = Options {
            resume: Resume::LastAttempt,
            ..arguments::options(&planned, &CREATE_TIMEOUT)?
        };
        let inputs = arguments::inputs(&planned)?;
        let mut unsettled = private.unsettled(&prior);
        let outcome =
            run::execute(&platform, &inputs, &options, &mut unsettled, &listener(cx)).await;
        match outcome {
            Ok(runs) => Ok(with_runs(&platform, planned, &runs)),
            // The prior inputs stay, so that the next plan proposes the run again.
            Err(Partial { error, .. }) => {
                private.attempt = unsettled.attempt;
                let diagnostic = terraform::diagnostic(error.explain(Audience::Terraform));
                Err(Failure::from(diagnostic).reaching(prior.with_private(&private)))
            }
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let values = &prior.values;
        let platform = locate(cx, values, &prior)?;
        let options = Options {
            resume: Resume::Unfinished,
            ..arguments::options(values, &DELETE_TIMEOUT)?
        };
        let unsettled = Private::of(&prior)?.unsettled(&prior);
        stop::stop_unsettled(&platform, &unsettled, options.timeout)
            .await
            .or_fail()?;
        if values.get(&RUN_ON)? != RunOn::Destroy {
            return Ok(());
        }

        let inputs = arguments::inputs(values)?;
        let mut unsettled = Unsettled::default();
        let outcome =
            run::execute(&platform, &inputs, &options, &mut unsettled, &listener(cx)).await;
        match outcome.map_err(|failed| failed.error) {
            Ok(_) => Ok(()),
            Err(Error::UnreadableJob(platform::Error::NoSuchJob { .. })) => {
                let job = values.get(&JOB)?;
                terraform::warn(cx, &Warning::JobGone { job });
                Ok(())
            }
            Err(error) => Err(error).or_fail(),
        }
    }
}

fn inputs_differ(prior: &State, planned: &Object) -> bool {
    INPUTS
        .iter()
        .any(|input| !planned.agrees_with(&prior.values, *input))
}

/// The platform in the job's region. For a bare UUID, that is where the job has run before.
fn locate(cx: &Context, values: &Object, prior: &State) -> Result<Platform> {
    let platform = terraform::platform(cx)?;
    let job = values.get(&JOB)?;
    if job.region.is_none()
        && values.agrees_with(&prior.values, &JOB)
        && let Some(earlier_run) = prior.values.peek(&ID).flatten()
    {
        return Ok(platform.at(&earlier_run));
    }
    Ok(platform.at(&job))
}

fn with_runs(platform: &Platform, mut values: Object, runs: &[Run]) -> State {
    outputs::set(platform, &mut values, runs);
    values.into()
}
