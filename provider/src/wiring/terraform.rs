//! `scwjobs_secret_wiring`.

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Failure, Identity, Import, Object, Plan, Resource, Result, Schema,
    State, error, warning,
};
use scaleway::{
    Id,
    jobs::{Pointer, Target},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Attachment, Report};
use crate::{
    job::terraform::{
        model::{set_target, target},
        schema::{environment, file},
    },
    legacy::{During, check_choice, check_secret_region, outcome},
    platform::Platform,
    rules,
    secret_store::{
        Stored, Wire, terraform as secret_value,
        terraform::{VALUE, VALUE_BASE64, VALUE_WO, VALUE_WO_VERSION},
    },
    terraform::{
        self, Attribute, BareId, Context, IDENTITY_REGION, JOB_DEFINITION_ID, configured,
        import_id, own_id, platform,
    },
    wiring as attachment,
};

const LATEST: &str = "latest";

static ENVIRONMENT: Attribute<Option<String>> = environment().replaces();
static FILE: Attribute<Option<String>> = file().replaces();
static SECRET_ID: Attribute<Option<Id>> = Attribute::optional(
    "secret_id",
    "An existing secret in the job's region, in place of a value. It is never changed or deleted.",
);
static SECRET_VERSION: Attribute<Option<String>> = Attribute::<Option<String>>::optional(
    "secret_version",
    "The version of `secret_id`: a revision number, `latest_enabled`, or `latest` if left out.",
)
.rule(|version| rules::secret_version(version));
static ID: Attribute<Option<Id>> = terraform::ID.as_output(
    "`<region>/<uuid>` of the job's reference. It changes when the reference is made again.",
);
static REVISION: Attribute<Option<i64>> = Attribute::output(
    "revision",
    "The version that the job gets. Null for `latest`.",
);

static SCHEMA: Schema = Schema {
    name: "scwjobs_secret_wiring",
    version: 0,
    description: "One secret variable or file of a job that is defined elsewhere, such as in another unit or by the official provider.",
    attributes: &[
        &JOB_DEFINITION_ID,
        &ENVIRONMENT,
        &FILE,
        &VALUE,
        &VALUE_BASE64,
        &VALUE_WO,
        &VALUE_WO_VERSION,
        &SECRET_ID,
        &SECRET_VERSION,
        &ID,
        &REVISION,
    ],
};
static CHOICES: [&dyn Declared; 4] = [&VALUE, &VALUE_BASE64, &VALUE_WO, &SECRET_ID];

static IDENTITY_JOB: Attribute<BareId> =
    Attribute::required("job_definition_id", "The job's UUID.");
static IDENTITY_TARGET: Attribute<String> =
    Attribute::required("target", "The variable's name, or the file's path.");
static IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_JOB, &IDENTITY_TARGET, &IDENTITY_REGION],
    of: |values| {
        let mut identity = Object::default();
        identity.set(&IDENTITY_JOB, BareId(values.get(&JOB_DEFINITION_ID)?.uuid));
        identity.set(&IDENTITY_TARGET, known_target(values)?);
        identity.set(&IDENTITY_REGION, own_id(values)?.region);
        Ok(identity)
    },
};

#[derive(Serialize, Deserialize)]
struct Private {
    project: Uuid,
    stored: Option<Stored>,
    holds_value: bool,
    needs_repair: bool,
}

fn known_target(values: &Object) -> Result<Target> {
    target(values).ok_or_else(|| Failure::bug("A wiring has neither `environment` nor `file`."))
}

/// The platform in the job's region, which a bare `job_definition_id` leaves to the stored `id`.
fn locate(platform: Platform, values: &Object) -> Result<Platform> {
    let job = values.get(&JOB_DEFINITION_ID)?;
    let stored = values.peek(&ID).flatten().filter(|_| job.region.is_none());
    Ok(platform.at(&stored.unwrap_or(job)))
}

async fn attachment(platform: &Platform, state: &State) -> Result<Attachment> {
    let (job, target) = (
        state.values.get(&JOB_DEFINITION_ID)?.uuid,
        known_target(&state.values)?,
    );
    Ok(match state.private()? {
        Some(Private {
            project,
            stored,
            holds_value,
            ..
        }) => Attachment {
            job,
            project,
            target,
            stored,
            holds_value,
        },
        None => {
            Attachment::unrecorded(platform, job, target, state.values.is_null(&SECRET_ID)).await?
        }
    })
}

fn state(
    platform: &Platform,
    mut values: Object,
    Report {
        attachment,
        reference,
        entry,
    }: Report,
) -> State {
    if let Some(found) = &reference {
        values.set(&ID, platform.id(found.id));
        if attachment.stored.is_none() && entry.is_none() {
            let Pointer { secret, version } = found.pointer.clone();
            let is_implied = version == LATEST && values.is_null(&SECRET_VERSION);
            values.set(&SECRET_ID, platform.id(secret));
            values.set(&SECRET_VERSION, (!is_implied).then_some(version));
        }
    }
    values.set(
        &REVISION,
        reference.and_then(|found| found.pointer.version.parse().ok()),
    );
    State::from(values).with_private(&Private {
        project: attachment.project,
        stored: attachment.stored,
        holds_value: attachment.holds_value,
        needs_repair: entry.is_some_and(|entry| entry.damage.is_some()),
    })
}

async fn apply(cx: &Context, prior: Option<State>, planned: Object) -> Result<State> {
    let platform = locate(
        platform(cx)?,
        prior.as_ref().map_or(&planned, |prior| &prior.values),
    )?;
    let wire = match planned.get(&SECRET_ID)? {
        // The plan promised that the outputs stay, so only a spelling has changed.
        _ if planned.is_known(&ID) => Wire::Keep,
        Some(secret) => {
            let version = planned
                .get(&SECRET_VERSION)?
                .unwrap_or_else(|| LATEST.to_owned());
            Wire::Existing(Pointer {
                secret: secret.uuid,
                version,
            })
        }
        None => secret_value::content(&planned)?.map_or(Wire::Keep, Wire::Own),
    };
    let before = match &prior {
        Some(prior) if matches!(wire, Wire::Keep) => return Ok(prior.clone().with_values(planned)),
        Some(prior) => Some(attachment(&platform, prior).await?),
        None => None,
    };
    let (job, target) = (
        planned.get(&JOB_DEFINITION_ID)?.uuid,
        known_target(&planned)?,
    );
    let applied = attachment::apply(&platform, job, &target, wire, before.as_ref()).await;
    outcome(applied, |report, succeeded| {
        let mut values = prior
            .filter(|_| !succeeded)
            .map_or_else(|| planned.clone(), |prior| prior.values);
        if planned.is_null(&SECRET_ID) {
            secret_value::take_if_stored(&mut values, &planned, report.attachment.stored.as_ref());
        }
        Ok(state(&platform, values, report))
    })
}

pub struct SecretWiring;

#[async_trait]
impl Resource<Platform> for SecretWiring {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        diagnostics
            .errors
            .extend(check_choice(config, &[&ENVIRONMENT, &FILE], true).err());
        diagnostics
            .errors
            .extend(check_choice(config, &CHOICES, false).err());
        if config.is_null(&SECRET_ID) && config.peek(&SECRET_VERSION).flatten().is_some() {
            let detail = "`secret_version` belongs with `secret_id`. Remove it.";
            diagnostics.add_error(error(
                "Conflicting arguments",
                detail,
                SECRET_VERSION.path(),
            ));
        }
        if !config.is_null(&ENVIRONMENT)
            && let Ok(Some(content)) = secret_value::content(config)
            && let Some(advice) = rules::multi_line_advice(content.value.expose())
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
        let needs_repair = private.as_ref().is_some_and(|private| private.needs_repair);
        let stored = private.as_ref().and_then(|private| private.stored.as_ref());
        check_choice(
            &plan.config,
            &CHOICES,
            needs_repair || !secret_value::may_be_left_out(&plan.planned, stored),
        )?;

        let planned = &mut plan.planned;
        if let Some((platform, Some(secret))) = configured(cx).zip(planned.peek(&SECRET_ID))
            && let Ok(platform) = locate(platform, planned)
        {
            let subject =
                target(planned).map_or("this wiring".to_owned(), |target| format!("the {target}"));
            check_secret_region(&secret, platform.region(), &subject, SECRET_ID.path())?;
        }
        let is_repointed = plan.prior.as_ref().is_some_and(|prior| {
            !planned.agrees_with(&prior.values, &SECRET_ID)
                || !planned.agrees_with(&prior.values, &SECRET_VERSION)
        });
        if needs_repair || is_repointed || secret_value::may_change(planned, stored) {
            planned.set_unknown(&ID);
            planned.set_unknown(&REVISION);
        }
        Ok(())
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        apply(cx, None, planned).await
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let platform = locate(platform, &prior.values)?;
        let report = attachment::read(&platform, &attachment(&platform, &prior).await?).await?;
        Ok(report.map(|report| {
            let subject = format!("The wiring of the {}", report.attachment.target);
            terraform::warn_of_drift(cx, &subject, &secret_value::findings(report.entry.as_ref()));
            state(&platform, prior.values, report)
        }))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        apply(cx, Some(prior), planned).await
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let platform = locate(platform(cx)?, &prior.values)?;
        let reference = prior.values.get(&ID)?.map(|id| id.uuid);
        Ok(
            attachment::destroy(&platform, &attachment(&platform, &prior).await?, reference)
                .await?,
        )
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let (platform, reference) = match &import {
            Import::Id(_) => {
                let id = import_id(&import)?;
                let platform = platform(cx)?.at(&id);
                let found = platform.client.reference(id.uuid).await;
                (
                    platform,
                    found.during(format!("read the secret reference {id}"))?,
                )
            }
            Import::Identity(identity) => {
                let job = Id {
                    region: identity.get(&IDENTITY_REGION)?,
                    uuid: identity.get(&IDENTITY_JOB)?.0,
                };
                let (platform, target) = (
                    platform(cx)?.at(&job),
                    Target::from(identity.get(&IDENTITY_TARGET)?),
                );
                let found = attachment::find(&platform, job.uuid, &target).await?;
                let detail =
                    format!("The job {job} has no secret at the {target}. Check the identity.");
                (
                    platform,
                    found.ok_or_else(|| Failure::new("No such wiring", detail))?,
                )
            }
        };
        let report = attachment::adopt(&platform, &reference).await?;
        if report.attachment.stored.is_some() {
            secret_value::warn_of_import(cx, &format!("the {}", reference.target));
        }
        let mut values = Object::default();
        values.set(&JOB_DEFINITION_ID, platform.id(reference.job));
        set_target(&mut values, &reference.target);
        Ok(state(&platform, values, report))
    }
}
