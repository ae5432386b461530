//! The resource `scwjobs_job_run`.

use async_trait::async_trait;
use plugin::{
    AttributePath, Declared, Diagnostics, Failure, Object, Plan, Resource, Result, Schema, State,
    warning,
};
use scaleway::runs::Run;

use super::{
    arguments::{
        self, ARGS, COMMAND, CREATE_TIMEOUT, DELETE_TIMEOUT, ENV, EXCLUSIVE, IDEMPOTENCY_KEY,
        INPUTS, JOB, LOG_LINES, REPLICAS, RUN_ON, STOP_ON_CANCEL, SUCCESS_EXIT_CODES, TIMEOUTS,
        TRIGGERS, WAIT, WAIT_UNTIL,
    },
    handover,
    keywords::RunOn,
    listener,
    outputs::{self, EXIT_CODE, ID, RUNS, STATE},
    preview::{self, Key},
    private::Private,
    region::{gains_region, locate, places_to_look, resolve_job},
    v0,
};
use crate::{
    message::{Audience, Explain},
    platform::{self, During, Partial, Platform},
    run::{self, Error, Leftovers, Options, Resume, Warning, history, stop},
    terraform::{self, Context, OrFail},
};

// All versions have the same attributes. Each holds more in its private state, which an earlier release would drop.
static SCHEMA: Schema = Schema {
    name: "scwjobs_job_run",
    version: 2,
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

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let may_run = matches!(plan.planned.peek(&RUN_ON), None | Some(RunOn::Create));
        let Some(prior) = &plan.prior else {
            return plan_create(cx, plan, may_run).await;
        };
        let private = Private::of(prior)?;
        if gains_region(prior, &private, &plan.config) {
            plan.planned.copy(&JOB, &plan.config);
        }
        if may_run && inputs_differ(prior, &plan.planned) {
            outputs::set_unknown(&mut plan.planned);
            let platform = locate(cx, &plan.planned, prior).ok();
            preview::check_arguments(cx, platform.as_ref(), &plan.planned).await;
            let key = preview::check_key(platform, &plan.planned, private.own_runs()).await?;
            if !cx.is_applying {
                cx.warn(preview::update(
                    prior,
                    private.attempt.as_ref(),
                    &plan.planned,
                    &RUN_ON,
                    key,
                ));
                let keeps_job = plan.planned.agrees_with(&prior.values, &JOB);
                if !(keeps_job && preview::keeps_key(prior, &plan.planned)) {
                    warn_of_stops(cx, prior, &private);
                }
            }
        } else if may_run
            && let Ok(platform) = locate(cx, &plan.planned, prior)
            && let Some(warning) =
                preview::check_for_revert(&platform, &plan.planned, private.recorded(prior)).await?
        {
            outputs::set_unknown(&mut plan.planned);
            if !cx.is_applying {
                cx.warn(warning);
            }
        }
        // Under `-replace`, this is all that the second half of the plan gets.
        plan.notes = State::default().with_private(&private);
        Ok(())
    }

    async fn plan_destroy(&self, cx: &Context, prior: &State) {
        let private = Private::of(prior).unwrap_or_default();
        warn_of_stops(cx, prior, &private);
        let (Some(RunOn::Destroy), Some(job)) =
            (prior.values.peek(&RUN_ON), prior.values.peek(&JOB))
        else {
            return;
        };
        let platform = locate(cx, &prior.values, prior).ok();
        match preview::check_key(platform, &prior.values, private.own_runs()).await {
            Ok(Key::Free | Key::Unchecked) => {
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
            Ok(Key::Taken(skipped)) => cx.warn(skipped),
            // The destroy will fail with this.
            Err(clash) => clash.errors.into_iter().for_each(|error| cx.warn(error)),
        }
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let platform = terraform::platform(cx)?.at(&planned.get(&JOB)?);
        if planned.get(&RUN_ON)? != RunOn::Create {
            let mut private = Private::default();
            private.move_on(None);
            resolve_job(&platform, &planned, &mut private).await?;
            return Ok(with_runs(&platform, planned, &[]).with_private(&private));
        }
        // Terraform drops private state with a tainted resource, so a create can record no attempt.
        let mut private =
            Private::inheriting(handover::inherit(&platform, &planned).unwrap_or_default());
        let options = Options {
            resume: Resume::Unfinished,
            own_runs: private.own_runs(),
            ..arguments::options(&planned, &CREATE_TIMEOUT)?
        };
        let inputs = arguments::inputs(&planned)?;
        let mut leftovers = Leftovers::default();
        let outcome =
            run::execute(&platform, &inputs, &options, &mut leftovers, &listener(cx)).await;

        private.note_attempt(leftovers.attempt, &inputs);
        private.move_on(None);
        let state = |runs: Vec<Run>| {
            Ok(with_runs(&platform, planned.clone(), &runs)
                .with_private(&private.recording(&runs, &inputs)))
        };
        terraform::outcome(outcome, state, state)
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        if terraform::configured(cx).is_none() {
            return Ok(Some(state));
        }
        state = v0::check_recorded_run(cx, state).await?;
        let open = outputs::open_runs(&state.values);
        if open.is_empty() {
            return Ok(Some(state));
        }
        let platform = locate(cx, &state.values, &state)?;
        let job = state.values.get(&JOB)?.uuid;
        let ids: Vec<_> = open.iter().map(|id| id.uuid).collect();
        let current = history::current(&platform.client, job, &ids).await;
        let current = current.during("read the runs").or_fail()?;
        outputs::refresh(&platform, &mut state.values, &current);
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        let mut private = Private::of(&prior)?;
        let platform = locate(cx, &planned, &prior)?;
        // A revert has the recorded inputs, and is planned as new ones are.
        let has_new_inputs = inputs_differ(&prior, &planned) || !planned.is_known(&ID);
        if !has_new_inputs || planned.get(&RUN_ON)? != RunOn::Create {
            // Inputs are recorded after the attempt's, so a return to those is a change like any other.
            if let Some(attempt) = &mut private.attempt
                && has_new_inputs
            {
                attempt.inputs = None;
            }
            if has_new_inputs || private.recorded(&prior).is_none() {
                private.move_on(private.recorded(&prior));
            }
            let is_same_job =
                planned.text("job_definition_id") == prior.values.text("job_definition_id");
            if !is_same_job || !planned.agrees_with(&prior.values, &RUN_ON) {
                resolve_job(&platform, &planned, &mut private).await?;
            }
            return Ok(prior.with_values(planned).with_private(&private));
        }

        let options = Options {
            resume: Resume::LastAttempt,
            follows: private.recorded(&prior),
            own_runs: private.own_runs(),
            ..arguments::options(&planned, &CREATE_TIMEOUT)?
        };
        let inputs = arguments::inputs(&planned)?;
        let mut leftovers = private.leftovers(&prior);
        let outcome =
            run::execute(&platform, &inputs, &options, &mut leftovers, &listener(cx)).await;
        private.note_attempt(leftovers.attempt, &inputs);
        match outcome {
            Ok(runs) => {
                if let Some(run) = private.anothers_run(&prior)
                    && runs.iter().all(|taken| taken.id != run.uuid)
                {
                    terraform::warn(cx, &Warning::AnothersRunLeft { run });
                }
                private.move_on(options.follows);
                let private = private.recording(&runs, &inputs);
                Ok(with_runs(&platform, planned, &runs).with_private(&private))
            }
            // The prior inputs stay, so that the next plan proposes the run again.
            Err(Partial { error, .. }) => {
                let diagnostic = terraform::diagnostic(error.explain(Audience::Terraform));
                Err(Failure::from(diagnostic).reaching(prior.with_private(&private)))
            }
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let values = &prior.values;
        let platform = locate(cx, values, &prior)?;
        let mut private = Private::of(&prior)?;
        if let Some(run) = private.anothers_run(&prior) {
            terraform::warn(cx, &Warning::AnothersRunLeft { run });
        }
        let options = Options {
            resume: Resume::Unfinished,
            own_runs: private.own_runs(),
            ..arguments::options(values, &DELETE_TIMEOUT)?
        };
        let leftovers = private.leftovers(&prior);
        let (limit, warn) = (options.timeout, &mut |it| terraform::warn(cx, &it));
        let stopped = stop::stop_leftovers(&platform, &leftovers, limit, warn).await;
        stopped.or_fail()?;
        if let Some(recorded) = private.recorded(&prior) {
            let job = values.get(&JOB)?.uuid;
            let stopped = stop::stop_followers(&platform, job, &recorded, limit, warn).await;
            stopped.or_fail()?;
        }
        if values.get(&RUN_ON)? == RunOn::Destroy {
            run_at_destroy(cx, &platform, values, &options, &mut private).await?;
        }
        handover::hand_over(&platform, &private);
        Ok(())
    }
}

async fn run_at_destroy(
    cx: &Context,
    platform: &Platform,
    values: &Object,
    options: &Options,
    private: &mut Private,
) -> Result<()> {
    let inputs = arguments::inputs(values)?;
    let job = values.get(&JOB)?;
    for platform in &places_to_look(platform, &job, private) {
        let mut leftovers = Leftovers::default();
        let outcome = run::execute(platform, &inputs, options, &mut leftovers, &listener(cx)).await;
        private.note_attempt(leftovers.attempt, &inputs);
        match outcome.map_err(|failed| failed.error) {
            Ok(_) => return Ok(()),
            Err(Error::UnreadableJob(platform::Error::NoSuchJob { .. })) => {}
            Err(error) => return Err(error).or_fail(),
        }
    }
    terraform::warn(cx, &Warning::JobGone { job });
    Ok(())
}

/// Plans a create, which may be the second half of a replacement.
async fn plan_create(cx: &Context, plan: &mut Plan, may_run: bool) -> Result<()> {
    let job = plan.planned.peek(&JOB);
    let platform = terraform::configured(cx)
        .zip(job)
        .map(|(platform, job)| platform.at(&job));
    let mut private = Private::of(&plan.notes)?;
    if plan.is_second_half() {
        private.successor = handover::successor(&plan.planned);
        plan.notes = State::default().with_private(&private);
    } else if let Some(platform) = &platform
        && let Some(own_runs) = handover::inherit(platform, &plan.planned)
    {
        private = Private::inheriting(own_runs);
    }
    if may_run {
        preview::check_arguments(cx, platform.as_ref(), &plan.planned).await;
    }
    if may_run
        && let Key::Taken(warning) =
            preview::check_key(platform, &plan.planned, private.own_runs()).await?
    {
        cx.warn(warning);
    }
    Ok(())
}

fn warn_of_stops(cx: &Context, prior: &State, private: &Private) {
    let runs = outputs::going_runs(&prior.values);
    if !runs.is_empty() && private.anothers_run(prior).is_none() {
        let subject = "This resource".to_owned();
        terraform::warn(cx, &Warning::WillBeStopped { subject, runs });
    }
}

fn inputs_differ(prior: &State, planned: &Object) -> bool {
    INPUTS
        .iter()
        .any(|input| !planned.agrees_with(&prior.values, *input))
}

fn with_runs(platform: &Platform, mut values: Object, runs: &[Run]) -> State {
    outputs::set(platform, &mut values, runs);
    values.into()
}
