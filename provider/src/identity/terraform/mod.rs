//! `scwjobs_job_identity`.

mod model;
mod schema;

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Object, Plan, Resource, Result, Schema, State, error,
};
use scaleway::Kind;

use self::{model::Private, schema::*};
use super::{
    apply, destroy,
    error::Error,
    observe::{self, Reading},
    permissions,
};
use crate::{
    platform::{During, Freshness, Platform},
    runner,
    terraform::{
        self, BareId, Context, ID, OrFail, PROJECT_ID, REGION, REGIONAL_IDENTITY, configured,
        import_id, locate, outcome, own_id, platform, warn, warn_of_all, warn_of_drift,
    },
};

/// The resource `scwjobs_job_identity`.
pub struct JobIdentity;

#[async_trait]
impl Resource<Platform> for JobIdentity {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        if let (Some(Some(rotation)), Some(Some(life))) =
            (config.peek(&ROTATE_AFTER), config.peek(&EXPIRES_AFTER))
            && life.0 <= rotation.0
        {
            let detail = "A key would expire before it is replaced. Make `expires_after` longer than `rotate_after`, \
                by more than the time between two applies.";
            diagnostics.add_error(error("Invalid expires_after", detail, EXPIRES_AFTER.path()));
        }
        if !config.is_null(&PERMISSION_SETS)
            && config
                .peek(&PERMISSION_SETS)
                .is_some_and(|sets| sets.is_empty())
        {
            let detail = "Name at least one, such as ObjectStorageObjectsWrite.";
            diagnostics.add_error(error(
                "Invalid permission_sets",
                detail,
                PERMISSION_SETS.path(),
            ));
        }
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        terraform::plan_location(cx, plan)?;
        let keeps_key = match plan.prior.clone() {
            Some(prior) => plan_update(&prior, plan)?,
            None => {
                plan_create(cx, plan)?;
                false
            }
        };
        if !keeps_key {
            plan.planned.set_unknown(&ACCESS_KEY);
            plan.planned.set_unknown(&EXPIRES_AT);
        }
        model::plan_credentials(&mut plan.planned, keeps_key);
        match configured(cx) {
            Some(platform) => check_in_account(cx, &platform.failing_fast(), plan).await,
            None => Ok(()),
        }
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let (platform, _) = locate(cx, &planned)?;
        let (spec, key) = (model::spec(&planned)?, model::key_plan(&planned)?);
        let mut warnings = Vec::new();
        let created = apply::create(&platform, &spec, &key, &mut warnings).await;
        warn_of_all(cx, &warnings);
        let state =
            |observed| model::state(&platform, planned.clone(), &observed, Private::default());
        outcome(created, state, state)
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let platform = platform.at(&own_id(&prior.values)?);
        let (spec, record) = (model::spec(&prior.values)?, model::record(&prior.values)?);
        let subject = format!("The identity {}", spec.name);
        let observed = match observe::read(&platform, &spec, &record, Freshness::Cached)
            .await
            .or_fail()?
        {
            Reading::Present(observed) => observed,
            Reading::Remains => {
                warn_of_drift(
                    cx,
                    &subject,
                    &["Its application was deleted, and its keys with it.".to_owned()],
                );
                return Ok(Some(prior.with_private(&Private {
                    is_gone: true,
                    ..Private::default()
                })));
            }
            Reading::Gone => return Ok(None),
        };
        let spec = observed.iam.as_spec(&spec);
        let earlier = model::private(&prior)?;
        let findings = observed.findings(&spec, &record);
        warn_of_drift(cx, &subject, &findings);
        let has_missed_a_key = observed
            .current()
            .is_some_and(|(_, stored)| Some(stored.pointer()) != record.version);
        let private = Private {
            needs_repair: !findings.is_empty(),
            is_unfinished: has_missed_a_key || earlier.is_unfinished,
            must_be_replaced: earlier.is_replaced || earlier.must_be_replaced,
            ..Private::default()
        };
        let mut values = prior.values;
        values.set(&NAME, spec.name);
        values.set(&PERMISSION_SETS, spec.extra_permission_sets);
        if observed.has_lost(&record) {
            // Jobs get a new key, and never an older one.
            return Ok(Some(State::from(values).with_private(&private)));
        }
        model::state(&platform, values, &observed, private).map(Some)
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        let (platform, _) = locate(cx, &planned)?;
        let (spec, key) = (model::spec(&planned)?, model::key_plan(&planned)?);
        let record = model::record(&prior.values)?;
        let mut warnings = Vec::new();
        let updated = apply::update(
            &platform,
            &record,
            &model::spec(&prior.values)?,
            &spec,
            &key,
            planned.is_known(&POLICY_ID),
            &mut warnings,
        )
        .await;
        warn_of_all(cx, &warnings);
        outcome(
            updated,
            |observed| model::state(&platform, planned.clone(), &observed, Private::default()),
            |observed| {
                let mut values = prior.values;
                if observed.has_lost(&record) {
                    return Ok(State::from(values));
                }
                if observed
                    .current()
                    .is_some_and(|(_, stored)| Some(stored.pointer()) != record.version)
                {
                    values.copy(&EXPIRES_AFTER, &planned);
                }
                model::state(
                    &platform,
                    values,
                    &observed,
                    Private {
                        is_unfinished: true,
                        ..Private::default()
                    },
                )
            },
        )
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (platform, _) = locate(cx, &prior.values)?;
        let (spec, record) = (model::spec(&prior.values)?, model::record(&prior.values)?);
        let deleted = if model::private(&prior)?.is_replaced {
            destroy::revoke(&platform, &spec, &record).await
        } else {
            destroy::destroy(&platform, &spec, &record).await
        };
        warn_of_all(cx, &deleted.or_fail()?);
        Ok(())
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let id = import_id(&import)?;
        let platform = platform(cx)?.at(&id);
        let (spec, observed) = observe::adopt(&platform, id.uuid).await.or_fail()?;
        let mut values = Object::default();
        values.set(&NAME, spec.name);
        values.set(&PERMISSION_SETS, spec.extra_permission_sets);
        values.set(&S3, false);
        values.set(&PROJECT_ID, BareId(spec.project));
        values.set(&ORGANIZATION_ID, BareId(spec.organization));
        values.set(&REGION, platform.region().clone());
        model::state(&platform, values, &observed, Private::default())
    }
}

fn plan_create(cx: &Context, plan: &mut Plan) -> Result<()> {
    // If this is the second half of a replacement, these notes go to the delete.
    plan.notes = State::default().with_private(&Private {
        is_replaced: true,
        ..Private::default()
    });
    if let Some(platform) = configured(cx)
        && plan.config.is_null(&ORGANIZATION_ID)
    {
        let organization = platform.default_organization().or_fail()?;
        plan.planned.set(&ORGANIZATION_ID, BareId(organization));
    }
    Ok(())
}

/// Turns what the refresh found into an update or a replacement. Gives whether the key stays.
fn plan_update(prior: &State, plan: &mut Plan) -> Result<bool> {
    let private = model::private(prior)?;
    let planned = &mut plan.planned;
    if private.is_gone || private.must_be_replaced || private.is_replaced {
        planned.set_unknown(&ID);
        plan.replace.push(ID.path());
    }
    if private.needs_repair || private.is_unfinished {
        // Terraform plans an update only if some attribute changes.
        planned.set_unknown(&POLICY_ID);
    }
    let (Some(age), Some(rotate_after), Some(expires_after)) = (
        private.age,
        planned.peek(&ROTATE_AFTER),
        planned.peek(&EXPIRES_AFTER),
    ) else {
        return Ok(false);
    };
    let has_wanted_life = match expires_after {
        Some(lifetime) => age.lives_for(lifetime.0),
        // The organization may have given it an expiry.
        None => prior.values.is_null(&EXPIRES_AFTER),
    };
    Ok(has_wanted_life && !age.is_due(rotate_after.map(|limit| limit.0)))
}

/// Refuses a key that may not look into IAM, and permission sets that Scaleway would refuse.
async fn check_in_account(cx: &Context, platform: &Platform, plan: &Plan) -> Result<()> {
    let planned = &plan.planned;
    if plan
        .prior
        .as_ref()
        .is_some_and(|prior| planned.agrees_with(&prior.values, &PERMISSION_SETS))
    {
        return Ok(());
    }
    let Ok(spec) = model::spec(planned) else {
        return Ok(());
    };
    match runner::listed(&platform.client, &spec).await {
        Err(denial) if denial.is(Kind::Denied) => Err(denial)
            .during("list the applications")
            .map_err(Error::IamDenied)
            .or_fail()?,
        // The apply asks again.
        _ => {}
    }
    match permissions::list(&platform.client, spec.organization).await {
        Ok(known) => permissions::check(&spec.extra_permission_sets, &known).or_fail(),
        Err(error) => {
            warn(cx, &error);
            Ok(())
        }
    }
}
