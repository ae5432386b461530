//! The resource `scwjobs_job_batch`.

mod model;
mod preview;
mod schema;

use async_trait::async_trait;
use plugin::{Diagnostics, Failure, Object, Plan, Resource, Result, Schema, State};

use self::schema::{ID, INPUTS, RESULTS, SCHEMA};
use super::{Ledger, Spec, stop::stop_tasks, work::execute};
use crate::{
    message::{Audience, Explain},
    platform::{Claim, Platform},
    terraform::{self, Context, JOB_DEFINITION_ID, OrFail},
};

/// Runs each of its tasks once.
pub struct JobBatch;

#[async_trait]
impl Resource<Platform> for JobBatch {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        schema::validate(config, diagnostics);
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let ledger = match &plan.prior {
            Some(prior) => {
                if !inputs_differ(prior, &plan.planned) {
                    return Ok(());
                }
                plan.planned.set_unknown(&RESULTS);
                model::ledger(prior)?
            }
            None => Ledger::default(),
        };
        let platform = locate(cx, &plan.planned).ok();
        cx.warn(preview::tasks_to_run(platform, &plan.planned, ledger).await);
        Ok(())
    }

    async fn create(&self, cx: &Context, mut planned: Object) -> Result<State> {
        let platform = locate(cx, &planned)?;
        let spec = model::spec(&planned)?;
        let mut ledger = inherit(&platform, &spec);
        let outcome = run_tasks(cx, &platform, &spec, &mut ledger).await;

        planned.set(&ID, format!("{}/{}", platform.id(spec.job), spec.name));
        let has_done_any = ledger.receipts(&spec.tasks).iter().any(Option::is_some);
        let state = model::state(&platform, planned, &spec, ledger);
        let Err(error) = outcome else {
            return Ok(state);
        };
        // A tainted resource is replaced, which would stop the tasks that the next apply is to pick up.
        let is_worth_saving = has_done_any && !error.leaves_tasks_going();
        Err(failure(&error).reaching(is_worth_saving.then_some(state)))
    }

    /// Every task in the results is done, and stays so.
    async fn read(&self, _: &Context, state: State) -> Result<Option<State>> {
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if !inputs_differ(&prior, &planned) {
            return Ok(prior.with_values(planned));
        }
        let platform = locate(cx, &planned)?;
        let spec = model::spec(&planned)?;
        let mut ledger = model::ledger(&prior)?;
        match run_tasks(cx, &platform, &spec, &mut ledger).await {
            Ok(()) => Ok(model::state(&platform, planned, &spec, ledger)),
            // The prior inputs stay, so that the next plan proposes the rest.
            Err(error) => {
                let stored = model::spec(&prior.values)?;
                Err(failure(&error).reaching(prior.with_private(&ledger.beside(&stored.tasks))))
            }
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let platform = locate(cx, &prior.values)?;
        let spec = model::spec(&prior.values)?;
        let ledger = model::ledger(&prior)?;
        let limit = model::delete_limit(&prior.values)?;
        stop_tasks(&platform, &spec.series, &ledger, limit)
            .await
            .or_fail()?;
        bequeath(&platform, &spec, &ledger);
        Ok(())
    }
}

async fn run_tasks(
    cx: &Context,
    platform: &Platform,
    spec: &Spec,
    ledger: &mut Ledger,
) -> Result<(), super::Error> {
    let mut warnings = Vec::new();
    let outcome = Box::pin(execute(platform, spec, ledger, &mut warnings)).await;
    terraform::warn_of_all(cx, &warnings);
    outcome
}

fn failure(error: &super::Error) -> Failure {
    terraform::diagnostic(error.explain(Audience::Terraform)).into()
}

fn inputs_differ(prior: &State, planned: &Object) -> bool {
    INPUTS
        .iter()
        .any(|input| !planned.agrees_with(&prior.values, *input))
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
fn bequeath(platform: &Platform, spec: &Spec, ledger: &Ledger) {
    platform.claim(Claim::Bequest {
        heir: spec.series.to_string(),
        json: serde_json::to_string(ledger).expect("a ledger is plain data"),
    });
}

fn inherit(platform: &Platform, spec: &Spec) -> Ledger {
    let name = spec.series.to_string();
    let bequests = platform.claimed(|claim| match claim {
        Claim::Bequest { heir, json } if *heir == name => serde_json::from_str(json).ok(),
        _ => None,
    });
    bequests.into_iter().next().unwrap_or_default()
}
