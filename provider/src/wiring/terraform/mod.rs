//! `scwjobs_secret_wiring`.

mod model;
mod schema;

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Object, Plan, Resource, Result, Schema, State, error,
    warning,
};
use scaleway::{
    Id,
    jobs::{Reference, Target},
};

use self::{model::Private, schema::*};
use super::{Wiring, apply, read};
use crate::{
    platform::{During, Platform, note::reference_mark},
    references::terraform::{check_region, set_target, target},
    rules,
    secret_store::terraform as value,
    terraform::{
        Context, IDENTITY_REGION, JOB_DEFINITION_ID, OrFail, check_at_most_one, check_exactly_one,
        configured, import_id, outcome, platform, warn_of_all,
    },
};

/// Whether this plan removes a `secret_reference` of the job that is the very reference of the wiring.
fn is_dropped_by_job(cx: &Context, planned: &Object) -> bool {
    let (Some(platform), Some(job), Some(Some(secret)), Some(target)) = (
        configured(cx),
        planned.peek(&JOB_DEFINITION_ID),
        planned.peek(&SECRET_ID),
        target(planned),
    ) else {
        return false;
    };
    let mark = reference_mark(&target, secret.uuid);
    let change = platform.job_change(job.uuid);
    change.is_some_and(|job| job.dropped_references.contains(&mark))
}

/// `scwjobs_secret_wiring`.
pub struct SecretWiring;

#[async_trait]
impl Resource<Platform> for SecretWiring {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        if let Err(mistake) = check_exactly_one(config, &[&ENVIRONMENT, &FILE]) {
            diagnostics.add_error(mistake);
        }
        if let Err(mistake) = check_at_most_one(config, &CHOICES) {
            diagnostics.add_error(mistake);
        }
        if config.is_null(&SECRET_ID) && config.peek(&SECRET_VERSION).flatten().is_some() {
            let detail = "`secret_version` belongs with `secret_id`. Remove it.";
            diagnostics.add_error(error(
                "Conflicting arguments",
                detail,
                SECRET_VERSION.path(),
            ));
        }
        if !config.is_null(&ENVIRONMENT)
            && let Ok(Some(value)) = value::value(config)
            && let Some(advice) = rules::multi_line_advice(value.bytes.expose())
        {
            diagnostics.add_warning(warning(
                "Doubtful value",
                advice.replace("`files`", "`file`"),
                ENVIRONMENT.path(),
            ));
        }
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let private = plan
            .prior
            .as_ref()
            .map(State::private::<Private>)
            .transpose()?
            .flatten();
        let repair = private
            .as_ref()
            .map(|private| private.repair)
            .unwrap_or_default();
        let stored = private.as_ref().and_then(|private| private.stored.as_ref());
        value::check_choice(plan, &CHOICES, stored, repair)?;

        let planned = &mut plan.planned;
        if let Some(platform) = configured(cx)
            && let Some(Some(secret)) = planned.peek(&SECRET_ID)
            && let Ok(platform) = locate(&platform, planned)
        {
            let subject =
                target(planned).map_or("this wiring".to_owned(), |target| format!("the {target}"));
            check_region(&secret, platform.region(), &subject, SECRET_ID.path())?;
        }
        let is_repointed = plan.prior.as_ref().is_some_and(|prior| {
            !planned.agrees_with(&prior.values, &SECRET_ID)
                || !planned.agrees_with(&prior.values, &SECRET_VERSION)
        });
        if repair.is_needed
            || is_repointed
            || is_dropped_by_job(cx, planned)
            || value::may_change(planned, stored)
        {
            planned.set_unknown(&ID);
            planned.set_unknown(&REVISION);
        }
        Ok(())
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let platform = locate(&platform(cx)?, &planned)?;
        let job = planned.get(&JOB_DEFINITION_ID)?.uuid;
        let created = apply::create(
            &platform,
            job,
            &known_target(&planned)?,
            model::entry(&planned)?,
        )
        .await;
        let state = |report| Ok(model::state(platform.region(), planned.clone(), report));
        outcome(created, state, state)
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let platform = locate(&platform, &prior.values)?;
        let Some(report) = read::read(&platform, &wiring(&platform, &prior).await?)
            .await
            .or_fail()?
        else {
            return Ok(None);
        };
        value::warn_of_damage(
            cx,
            &format!("The wiring of the {}", report.wiring.target),
            report.damage,
        );
        Ok(Some(model::state(platform.region(), prior.values, report)))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if planned.is_known(&ID) {
            // The plan promised that the outputs stay, so only a spelling has changed.
            return Ok(prior.with_values(planned));
        }
        let platform = locate(&platform(cx)?, &prior.values)?;
        let updated = apply::update(
            &platform,
            &wiring(&platform, &prior).await?,
            model::entry(&planned)?,
        )
        .await;
        outcome(
            updated,
            |report| Ok(model::state(platform.region(), planned.clone(), report)),
            |report| {
                let mut values = prior.values;
                value::take_if_stored(&mut values, &planned, report.wiring.stored());
                Ok(model::state(platform.region(), values, report))
            },
        )
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let platform = locate(&platform(cx)?, &prior.values)?;
        let warnings = apply::destroy(&platform, &wiring(&platform, &prior).await?)
            .await
            .or_fail()?;
        warn_of_all(cx, &warnings);
        Ok(())
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let (platform, reference) = reference_to_import(&platform(cx)?, &import).await?;
        let report = read::adopt(&platform, &reference).await.or_fail()?;
        if report.wiring.stored().is_some() {
            value::warn_of_import(cx, &format!("the {}", reference.target));
        }
        let mut values = Object::default();
        values.set(&JOB_DEFINITION_ID, platform.id(reference.job));
        set_target(&mut values, &reference.target);
        Ok(model::state(platform.region(), values, report))
    }
}

/// The platform in the job's region, which a bare `job_definition_id` leaves to the stored `id`.
fn locate(platform: &Platform, values: &Object) -> Result<Platform> {
    let job = values.get(&JOB_DEFINITION_ID)?;
    match values.peek(&ID).flatten() {
        Some(id) if job.region.is_none() => Ok(platform.at(&id)),
        _ => Ok(platform.at(&job)),
    }
}

/// The wiring that a state records. Without private state, its project has to be asked for.
async fn wiring(platform: &Platform, state: &State) -> Result<Wiring> {
    let private = match state.private()? {
        Some(private) => private,
        None => {
            let job = state.values.get(&JOB_DEFINITION_ID)?.uuid;
            Private::assumed(
                &state.values,
                read::project_of(platform, job).await.or_fail()?,
            )
        }
    };
    model::wiring(&state.values, private)
}

/// The reference that an import names, and the platform in its region.
async fn reference_to_import(
    platform: &Platform,
    import: &Import,
) -> Result<(Platform, Reference)> {
    match import {
        Import::Id(_) => {
            let id = import_id(import)?;
            let platform = platform.at(&id);
            let found = platform.client.reference(id.uuid).await;
            Ok((
                platform,
                found
                    .during(format!("read the secret reference {id}"))
                    .or_fail()?,
            ))
        }
        Import::Identity(identity) => {
            let job = Id {
                region: identity.get(&IDENTITY_REGION)?,
                uuid: identity.get(&IDENTITY_JOB)?.0,
            };
            let platform = platform.at(&job);
            let found = read::find(
                &platform,
                job.uuid,
                Target::from(identity.get(&IDENTITY_TARGET)?),
            )
            .await;
            Ok((platform, found.or_fail()?))
        }
    }
}
