//! `scwjobs_job_runner`.

mod model;
mod schema;

use async_trait::async_trait;
use jiff::Timestamp;
use plugin::{Declared, Identity, Import, Object, Plan, Resource, Result, Schema, State};

use self::schema::{
    ACCESS_KEY, EXPIRES_AT, ID, IDENTITY, ORGANIZATION_ID, POLICY_ID, PROJECT_ID, SCHEMA,
    SECRET_KEY,
};
use super::{
    Runner,
    decide::KeyChange,
    error::{Error, Warning},
    import::import,
    names,
    observe::{self, Lookup},
};
use crate::{
    platform::Platform,
    runner,
    terraform::{
        BareId, Context, OrFail, Time, configured, import_id, outcome, platform, warn,
        warn_of_check,
    },
};

/// The resource `scwjobs_job_runner`.
pub struct JobRunner;

#[async_trait]
impl Resource<Platform> for JobRunner {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        plan_defaults(cx, plan)?;
        plan_repairs(plan)?;
        let key_change = match &plan.prior {
            Some(prior) => model::key_change(prior, &plan.config, &plan.planned)?,
            None => KeyChange::Renew,
        };
        if key_change == KeyChange::Renew {
            plan.planned.set_unknown(&ACCESS_KEY);
            plan.planned.set_unknown(&SECRET_KEY);
            if plan.config.is_null(&EXPIRES_AT) {
                // The organization may give the new key an expiry.
                plan.planned.set_unknown(&EXPIRES_AT);
            }
        }
        check_expiry(cx, &plan.planned, key_change)
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let created = runner::create(&platform(cx)?, &model::spec(&planned)?).await;
        let nothing = State::default();
        outcome(
            created,
            |runner| model::applied(&nothing, &planned, runner),
            |runner| model::reached(&nothing, &planned, runner),
        )
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let spec = model::spec(&prior.values)?;
        let record = model::record(&prior)?;
        let observed = match observe::look_up(&platform.client, &record)
            .await
            .or_fail()?
        {
            Lookup::Found(observed) => *observed,
            Lookup::OnlyPolicy(policy) => {
                warn(cx, &Warning::ApplicationDeleted { name: spec.name });
                return Ok(Some(model::without_application(&prior, policy)));
            }
            Lookup::Deleted => return Ok(None),
        };

        let runner = Runner::new(observed, &spec, model::upkeep(&prior)?);
        warn_of_check(cx, names::check_for_double(&platform, &runner).await);
        if !runner.repairs.is_empty() {
            let drifted = Warning::Drifted {
                name: runner.actual.name.clone(),
                repairs: runner.repairs.clone(),
            };
            warn(cx, &drifted);
        }
        model::refreshed(&prior, runner).map(Some)
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        let key_change = if planned.is_known(&ACCESS_KEY) {
            KeyChange::Keep
        } else {
            KeyChange::Renew
        };
        let updated = runner::update(
            &platform(cx)?,
            &model::record(&prior)?,
            &model::spec(&prior.values)?,
            &model::spec(&planned)?,
            key_change,
        )
        .await;
        outcome(
            updated,
            |runner| model::applied(&prior, &planned, runner),
            |runner| model::reached(&prior, &planned, runner),
        )
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        runner::destroy(&platform(cx)?, &model::record(&prior)?)
            .await
            .or_fail()
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&IDENTITY)
    }

    async fn import(&self, cx: &Context, request: Import) -> Result<State> {
        let application = import_id(&request)?.uuid;
        let runner = import(&platform(cx)?.client, application).await.or_fail()?;
        warn(cx, &Warning::SecretKeyUnreadable);
        model::refreshed(&State::default(), runner)
    }
}

/// Plans the provider's project and organization for a create that names none.
fn plan_defaults(cx: &Context, plan: &mut Plan) -> Result<()> {
    if plan.prior.is_some() {
        return Ok(());
    }
    let Some(platform) = configured(cx) else {
        return Ok(());
    };
    if plan.config.is_null(&PROJECT_ID) {
        let project = platform.default_project().or_fail()?;
        plan.planned.set(&PROJECT_ID, BareId(project));
    }
    if plan.config.is_null(&ORGANIZATION_ID) {
        let organization = platform.default_organization().or_fail()?;
        plan.planned.set(&ORGANIZATION_ID, BareId(organization));
    }
    Ok(())
}

/// Turns the drift that the refresh found into an update or a replacement.
fn plan_repairs(plan: &mut Plan) -> Result<()> {
    let Some(prior) = &plan.prior else {
        return Ok(());
    };
    let private = model::private(prior)?;
    if private.needs_repair {
        // Terraform plans an update only if some attribute changes.
        plan.planned.set_unknown(&POLICY_ID);
    }
    if private.application_gone {
        plan.planned.set_unknown(&ID);
        plan.replace.push(ID.path());
    }
    Ok(())
}

/// Refuses a new key that would be born expired, and warns of a kept one that has expired.
fn check_expiry(cx: &Context, planned: &Object, key_change: KeyChange) -> Result<()> {
    let Some(Time(expires_at)) = planned.peek(&EXPIRES_AT).flatten() else {
        return Ok(());
    };
    if expires_at > Timestamp::now() {
        return Ok(());
    }
    match key_change {
        KeyChange::Renew => Err(Error::ExpiryInThePast { expires_at }).or_fail(),
        KeyChange::Keep => {
            warn(cx, &Warning::KeyExpired { expires_at });
            Ok(())
        }
    }
}
