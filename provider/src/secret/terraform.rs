//! `scwjobs_secret`.

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Object, Plan, Resource, Result, Schema, State,
};
use scaleway::Id;
use serde::{Deserialize, Serialize};

use super::{Report, Shared, Versions};
use crate::{
    legacy::{check_choice, outcome},
    platform::Platform,
    rules, secret as shared_secret,
    secret_store::{
        Wire, terraform as secret_value,
        terraform::{VALUE, VALUE_BASE64, VALUE_WO, VALUE_WO_VERSION},
    },
    terraform::{
        self, Attribute, BareId, Context, ID, PROJECT_ID, REGION, REGIONAL_IDENTITY, configured,
        import_id, locate, own_id, platform,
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
    version: 0,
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
    needs_repair: bool,
}

fn shared(state: &State) -> Result<Shared> {
    Ok(Shared {
        id: own_id(&state.values)?.uuid,
        project: state.values.get(&PROJECT_ID)?.0,
        name: state.values.get(&NAME)?,
        versions: state.private::<Private>()?.unwrap_or_default().versions,
    })
}

fn state(platform: &Platform, mut values: Object, Report { shared, entry }: Report) -> State {
    let current = shared.versions.current.as_ref();
    values.set(&ID, platform.id(shared.id));
    values.set(&NAME, shared.name);
    values.set(&PROJECT_ID, BareId(shared.project));
    values.set(&REGION, platform.region().clone());
    values.set(&SECRET_ID, current.map(|stored| platform.id(stored.secret)));
    values.set(&REVISION, current.map(|stored| i64::from(stored.revision)));
    let needs_repair = entry.is_some_and(|entry| entry.damage.is_some());
    State::from(values).with_private(&Private {
        versions: shared.versions,
        needs_repair,
    })
}

async fn apply(cx: &Context, prior: Option<State>, planned: Object) -> Result<State> {
    let (platform, project) = locate(cx, &planned)?;
    let wire = secret_value::content(&planned)?.map_or(Wire::Keep, Wire::Own);
    let before = prior.as_ref().map(shared).transpose()?;
    // Jobs were planned against the outputs, so the value stays put unless those are unknown.
    let wire = if planned.is_known(&REVISION) {
        Wire::Keep
    } else {
        wire
    };
    let applied = shared_secret::apply(
        &platform,
        project,
        &planned.get(&NAME)?,
        wire,
        before.as_ref(),
    )
    .await;
    outcome(applied, |report, succeeded| {
        let mut values = prior
            .filter(|_| !succeeded)
            .map_or_else(|| planned.clone(), |prior| prior.values);
        secret_value::take_if_stored(
            &mut values,
            &planned,
            report.shared.versions.current.as_ref(),
        );
        Ok(state(&platform, values, report))
    })
}

pub struct SharedSecret;

#[async_trait]
impl Resource<Platform> for SharedSecret {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        diagnostics
            .errors
            .extend(check_choice(config, &CHOICES, false).err());
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let private = plan
            .prior
            .as_ref()
            .map(State::private::<Private>)
            .transpose()?;
        let Private {
            versions,
            needs_repair,
        } = private.flatten().unwrap_or_default();
        let stored = versions.current.as_ref();
        check_choice(
            &plan.config,
            &CHOICES,
            needs_repair || !secret_value::may_be_left_out(&plan.planned, stored),
        )?;
        if needs_repair || secret_value::may_change(&plan.planned, stored) {
            plan.planned.set_unknown(&SECRET_ID);
            plan.planned.set_unknown(&REVISION);
        }
        terraform::plan_location(cx, plan)
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        apply(cx, None, planned).await
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let platform = platform.at(&own_id(&prior.values)?);
        let report = shared_secret::read(&platform, &shared(&prior)?).await?;
        Ok(report.map(|report| {
            let subject = format!("The secret {}", report.shared.name);
            terraform::warn_of_drift(cx, &subject, &secret_value::findings(report.entry.as_ref()));
            state(&platform, prior.values, report)
        }))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        apply(cx, Some(prior), planned).await
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (platform, _) = locate(cx, &prior.values)?;
        Ok(shared_secret::destroy(&platform, &shared(&prior)?).await?)
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let id = import_id(&import)?;
        let platform = platform(cx)?.at(&id);
        let report = shared_secret::adopt(&platform, id.uuid).await?;
        secret_value::warn_of_import(cx, &format!("the secret {}", report.shared.name));
        Ok(state(&platform, Object::default(), report))
    }
}
