//! `scwjobs_secret`.

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Failure, Identity, Import, Object, Plan, Resource, Result, Schema, State,
};
use scaleway::{Id, jobs::Pointer};
use serde::{Deserialize, Serialize};

use super::{Report, SharedSecret, Versions, apply, read};
use crate::{
    platform::Platform,
    rules,
    secret_store::terraform::{
        self as value, Repair, VALUE, VALUE_BASE64, VALUE_WO, VALUE_WO_VERSION,
    },
    terraform::{
        self, Attribute, BareId, Context, ID, OrFail, PROJECT_ID, REGION, REGIONAL_IDENTITY,
        check_at_most_one, configured, import_id, locate, outcome, own_id, platform, warn_of_all,
    },
};

static NAME: Attribute<String> = Attribute::<String>::required(
    "name",
    "A label. The stored name is made from it and a random suffix, so it never clashes.",
)
.rule(|name| rules::secret_label(name))
.advice(|name| rules::secret_label_advice(name));
static SECRET_ID: Attribute<Option<Id>> = Attribute::output(
    "secret_id",
    "The Secret Manager secret that holds the value, for `secret_reference`. Unlike `id`, it \
     changes when a secret reaches its quota of 20 versions.",
);
static REVISION: Attribute<Option<i64>> = Attribute::output(
    "revision",
    "The version that holds the value, for `secret_version`.",
);

static SCHEMA: Schema = Schema {
    name: "scwjobs_secret",
    version: 1,
    description: "One secret value that many jobs share through `secret_reference`. Its previous value stays readable until the next change.",
    attributes: &[
        &NAME,
        &VALUE,
        &VALUE_BASE64,
        &VALUE_WO,
        &VALUE_WO_VERSION,
        &PROJECT_ID,
        &REGION,
        &ID,
        &SECRET_ID,
        &REVISION,
    ],
};
static CHOICES: [&dyn Declared; 3] = [&VALUE, &VALUE_BASE64, &VALUE_WO];

#[derive(Default, Serialize, Deserialize)]
struct Private {
    versions: Versions,
    #[serde(flatten)]
    repair: Repair,
}

/// The shared secret that a state records. Without private state, its outputs say where its value is.
fn shared_secret(state: &State) -> Result<SharedSecret> {
    let values = &state.values;
    let versions = match (
        state.private::<Private>()?,
        values.get(&SECRET_ID)?,
        values.get(&REVISION)?,
    ) {
        (Some(private), ..) => private.versions,
        (None, Some(secret), Some(revision)) => Versions {
            current: None,
            kept: vec![Pointer {
                secret: secret.uuid,
                version: revision.to_string(),
            }],
        },
        (None, ..) => Versions::default(),
    };
    Ok(SharedSecret {
        id: own_id(values)?.uuid,
        project: values.get(&PROJECT_ID)?.0,
        name: values.get(&NAME)?,
        versions,
    })
}

/// The state of a secret as reported, with the value that `values` have.
fn state(platform: &Platform, mut values: Object, report: Report) -> State {
    let Report { secret, damage } = report;
    let current = secret.versions.current.as_ref();
    values.set(&ID, platform.id(secret.id));
    values.set(&NAME, secret.name);
    values.set(&PROJECT_ID, BareId(secret.project));
    values.set(&REGION, platform.region().clone());
    values.set(&SECRET_ID, current.map(|stored| platform.id(stored.secret)));
    values.set(&REVISION, current.map(|stored| i64::from(stored.revision)));
    State::from(values).with_private(&Private {
        versions: secret.versions,
        repair: Repair::of(damage),
    })
}

/// `scwjobs_secret`.
pub struct Secret;

#[async_trait]
impl Resource<Platform> for Secret {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        if let Err(mistake) = check_at_most_one(config, &CHOICES) {
            diagnostics.add_error(mistake);
        }
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let private = plan
            .prior
            .as_ref()
            .map(State::private::<Private>)
            .transpose()?;
        let Private { versions, repair } = private.flatten().unwrap_or_default();
        let stored = versions.current.as_ref();
        value::check_choice(plan, &CHOICES, stored, repair)?;
        if !plan.config.is_null(&VALUE_WO) {
            value::warn_of_kept_values(cx, plan, &NAME, &VALUE_WO_VERSION);
        }
        if repair.needs_the_value() || value::may_change(&plan.planned, stored) {
            plan.planned.set_unknown(&SECRET_ID);
            plan.planned.set_unknown(&REVISION);
        } else if repair.is_needed {
            // Some output has to show the update, and the jobs that use the other two need none.
            plan.planned.set_unknown(&ID);
        }
        terraform::plan_location(cx, plan)
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let (platform, project) = locate(cx, &planned)?;
        let value =
            value::value(&planned)?.ok_or_else(|| Failure::bug("A new secret has no value."))?;
        let mut warnings = Vec::new();
        let created = apply::create(
            &platform,
            project,
            &planned.get(&NAME)?,
            &value,
            &mut warnings,
        )
        .await;
        warn_of_all(cx, &warnings);
        let state = |report| Ok(state(&platform, planned.clone(), report));
        outcome(created, state, state)
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let platform = platform.at(&own_id(&prior.values)?);
        let Some(report) = read::read(&platform, &shared_secret(&prior)?)
            .await
            .or_fail()?
        else {
            return Ok(None);
        };
        value::warn_of_damage(
            cx,
            &format!("The secret {}", report.secret.name),
            report.damage,
        );
        Ok(Some(state(&platform, prior.values, report)))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        let (platform, _) = locate(cx, &planned)?;
        // Jobs were planned against the outputs, so the value stays put unless those are unknown.
        let value = if planned.is_known(&REVISION) {
            None
        } else {
            value::value(&planned)?
        };
        let mut warnings = Vec::new();
        let updated = apply::update(
            &platform,
            &shared_secret(&prior)?,
            &planned.get(&NAME)?,
            value.as_ref(),
            &mut warnings,
        )
        .await;
        warn_of_all(cx, &warnings);
        outcome(
            updated,
            |report| Ok(state(&platform, planned.clone(), report)),
            |report| {
                let mut values = prior.values;
                value::take_if_stored(
                    &mut values,
                    &planned,
                    report.secret.versions.current.as_ref(),
                );
                Ok(state(&platform, values, report))
            },
        )
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (platform, _) = locate(cx, &prior.values)?;
        let warnings = apply::destroy(&platform, &shared_secret(&prior)?)
            .await
            .or_fail()?;
        warn_of_all(cx, &warnings);
        Ok(())
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let id = import_id(&import)?;
        let platform = platform(cx)?.at(&id);
        let report = read::adopt(&platform, id.uuid).await.or_fail()?;
        value::warn_of_import(cx, &format!("the secret {}", report.secret.name));
        Ok(state(&platform, Object::default(), report))
    }
}
