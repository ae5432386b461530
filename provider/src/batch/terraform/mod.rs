//! The resource `scwjobs_job_batch`.

mod commands;
mod model;
mod preview;
mod schema;
mod v0;

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use plugin::{Declared, Diagnostics, Failure, Object, Plan, Resource, Result, Schema, State};
use scaleway::runs::Run;
use uuid::Uuid;

use self::schema::{ID, INPUTS, NAME, SCHEMA};
use super::{
    Error, Ledger, Spec, Warning,
    execute::{Found, execute},
    stop::stop_tasks,
};
use crate::{
    message::{Audience, Explain},
    platform::{Platform, nonce},
    run,
    terraform::{self, Context, JOB_DEFINITION_ID},
};

/// The claim to be the batch of this job and name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct BatchName {
    job: Uuid,
    name: String,
}

/// The ledgers of the batches that this process has destroyed, by their series.
#[derive(Default)]
struct Handovers(Mutex<HashMap<String, Ledger>>);

/// Runs each of its tasks once.
pub struct JobBatch<W> {
    pub witness: W,
}

/// Is given the errors and warnings of an apply or a destroy. The model test judges them by their types, which a
/// diagnostic does not keep.
pub trait Witness: Send + Sync + 'static {
    fn error(&self, _error: Error) {}
    fn warning(&self, _warning: Warning) {}
}

pub struct Nobody;

impl Witness for Nobody {}

#[async_trait]
impl<W: Witness> Resource<Platform> for JobBatch<W> {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        schema::validate(config, diagnostics);
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        warn_of_duplicate_name(cx, plan);
        let ledger = match &plan.prior {
            Some(prior) if !plan.replace.is_empty() => {
                // The create is planned next, but Terraform shows none of its warnings.
                self.plan_destroy(cx, prior).await;
                Ledger::default()
            }
            Some(prior) if may_run_tasks(prior, &plan.planned) => {
                let slow = terraform::configured(cx).map(|platform| platform.slow_digest);
                model::ledger(slow.unwrap_or_default(), prior)?
            }
            Some(prior) => {
                v0::keep_idle_limit(&mut plan.planned, &plan.config, &prior.values);
                return Ok(());
            }
            None => Ledger::default(),
        };
        let platform = locate(cx, &plan.planned).ok();
        if plan.prior.is_some() && plan.replace.is_empty() {
            model::plan_results(platform.as_ref(), &mut plan.planned, &ledger);
        }
        if let Some(platform) = &platform
            && let Some(advice) = commands::unseen_arguments(platform, &plan.planned).await
        {
            cx.warn(advice);
        }
        if !cx.is_applying {
            cx.warn(preview::tasks_to_run(platform, &plan.planned, ledger).await);
        }
        Ok(())
    }

    async fn plan_destroy(&self, cx: &Context, prior: &State) {
        if let Ok(platform) = locate(cx, &prior.values)
            && let Ok(spec) = model::spec(platform.slow_digest, &prior.values)
            && let Ok(ledger) = model::ledger(platform.slow_digest, prior)
        {
            let subject = format!("The batch {}", spec.name);
            let is_own = |run: &Run| spec.series.includes(run) && ledger.owns(run);
            let checked = run::check_for_unfinished(
                &platform.failing_fast(),
                spec.job,
                None,
                subject,
                is_own,
            )
            .await;
            terraform::warn_of_check(cx, checked);
        }
    }

    async fn create(&self, cx: &Context, mut planned: Object) -> Result<State> {
        let platform = locate(cx, &planned)?;
        let spec = model::spec(platform.slow_digest, &planned)?;
        let mut ledger = take_over(&platform, &spec);
        ledger.sender = nonce();
        let has_done_any =
            |ledger: &Ledger| ledger.receipts(&spec.tasks).iter().any(Option::is_some);
        let has_inherited = has_done_any(&ledger);
        let outcome = self.run_tasks(cx, &platform, &spec, &mut ledger).await;
        if matches!(outcome, Ok(Found::AllDone)) && !spec.tasks.is_empty() {
            self.warn(cx, Warning::CreatedInVain);
        }

        planned.set(&ID, format!("{}/{}", platform.id(spec.job), spec.name));
        let has_results = has_done_any(&ledger);
        let state = model::state(&platform, planned, &spec, ledger);
        let Err(error) = outcome else {
            return Ok(state);
        };
        // A tainted resource is replaced, which would stop the tasks that the next apply is to pick up. That
        // is the lesser evil only beside forgetting results that may have left the history.
        let is_worth_saving = has_inherited || (has_results && !error.leaves_tasks_going());
        Err(self.fail(error).reaching(is_worth_saving.then_some(state)))
    }

    /// Every task in the results is done, and stays so.
    async fn read(&self, _: &Context, state: State) -> Result<Option<State>> {
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if !may_run_tasks(&prior, &planned) {
            return Ok(prior.with_values(planned));
        }
        let platform = locate(cx, &planned)?;
        let spec = model::spec(platform.slow_digest, &planned)?;
        let mut ledger = model::ledger(platform.slow_digest, &prior)?;
        match self.run_tasks(cx, &platform, &spec, &mut ledger).await {
            Ok(_) => Ok(model::state(&platform, planned, &spec, ledger)),
            // The prior inputs stay, so that the next plan proposes the rest.
            Err(error) => {
                let stored = model::spec(platform.slow_digest, &prior.values)?;
                Err(self
                    .fail(error)
                    .reaching(prior.with_private(&ledger.beside(&stored.tasks))))
            }
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let platform = locate(cx, &prior.values)?;
        let spec = model::spec(platform.slow_digest, &prior.values)?;
        let ledger = model::ledger(platform.slow_digest, &prior)?;
        let limit = model::delete_limit(&prior.values)?;
        let warn = &mut |warning| self.warn(cx, warning);
        let stopped = stop_tasks(&platform, &spec.series, &ledger, limit, warn).await;
        stopped.map_err(|error| self.fail(error.into()))?;
        hand_over(&platform, &spec, ledger);
        Ok(())
    }
}

impl<W: Witness> JobBatch<W> {
    async fn run_tasks(
        &self,
        cx: &Context,
        platform: &Platform,
        spec: &Spec,
        ledger: &mut Ledger,
    ) -> Result<Found, Error> {
        let mut warnings = Vec::new();
        let outcome = Box::pin(execute(platform, spec, ledger, &mut warnings)).await;
        for warning in warnings {
            self.warn(cx, warning);
        }
        outcome
    }

    fn warn(&self, cx: &Context, warning: Warning) {
        terraform::warn(cx, &warning);
        self.witness.warning(warning);
    }

    fn fail(&self, error: Error) -> Failure {
        let diagnostic = terraform::diagnostic(error.explain(Audience::Terraform));
        self.witness.error(error);
        diagnostic.into()
    }
}

/// Terraform plans each resource once in a process, or twice if it replaces it. Any further plan of a name is another's.
fn warn_of_duplicate_name(cx: &Context, plan: &Plan) {
    if let (Some(platform), Some(job), Some(name)) = (
        terraform::configured(cx),
        plan.planned.peek(&JOB_DEFINITION_ID),
        plan.planned.peek(&NAME),
    ) && !plan.is_second_half()
        && !platform.claim(BatchName {
            job: job.uuid,
            name: name.clone(),
        })
    {
        terraform::warn(cx, &Warning::SharedName(name));
    }
}

/// A failed create that has been untainted has the planned inputs, and lacks some results.
fn may_run_tasks(prior: &State, planned: &Object) -> bool {
    let differs = |input: &&dyn Declared| !planned.agrees_with(&prior.values, *input);
    INPUTS.iter().any(differs) || model::lacks_results(&prior.values)
}

/// The platform in the job's region. For a bare UUID, that is where the batch was created.
fn locate(cx: &Context, values: &Object) -> Result<Platform> {
    let platform = terraform::platform(cx)?;
    let job = values.get(&JOB_DEFINITION_ID)?;
    let id = values.peek(&ID).unwrap_or_default();
    let created_in = id
        .split_once('/')
        .and_then(|(region, _)| region.parse().ok());
    Ok(match job.region.or(created_in) {
        Some(region) => platform.in_region(&region),
        None => platform,
    })
}

/// Terraform gives the create of a replacement nothing of the resource before it. That is destroyed first, by
/// the same process, and so can hand over which tasks are done.
fn hand_over(platform: &Platform, spec: &Spec, ledger: Ledger) {
    let handovers = platform.singleton::<Handovers>();
    handovers.0.lock().insert(spec.series.to_string(), ledger);
}

fn take_over(platform: &Platform, spec: &Spec) -> Ledger {
    let handovers = platform.singleton::<Handovers>();
    let ledger = handovers.0.lock().get(&spec.series.to_string()).cloned();
    ledger.unwrap_or_default()
}
