//! `scwjobs_job_runner`.

use std::collections::BTreeSet;

use async_trait::async_trait;
use jiff::Timestamp;
use plugin::{
    AttributePath, Declared, Identity, Import, Literal, Object, Plan, Resource, Result, Schema,
    State, error, warning,
};
use scaleway::Secret;
use serde::{Deserialize, Serialize};

use super::{Report, Runner, Spec};
use crate::{
    legacy::outcome,
    platform::Platform,
    rules, runner,
    terraform::{
        self, Attribute, BareId, Context, IDENTITY_ID, Time, configured, import_id, platform,
    },
};

static NAME: Attribute<String> = Attribute::<String>::defaulted(
    "name",
    Literal::Text("job-runner"),
    "The name of the application and of its policy. A project has one runner of a name.",
)
.rule(|name| rules::runner_name(name));
static PROJECT_ID: Attribute<BareId> = Attribute::sticky(
    "project_id",
    "The project whose jobs the key may start. If left out: the provider's when the runner is \
     created, and unchanged from then on.",
);
static ORGANIZATION_ID: Attribute<BareId> = Attribute::sticky(
    "organization_id",
    "The project's organization. The provider's if left out.",
)
.replaces();
static EXPIRES_AT: Attribute<Option<Time>> = Attribute::sticky(
    "expires_at",
    "When the key expires, in RFC 3339. A change makes a new key. If left out, the key has no \
     expiry unless the organization sets one. An organization can also demand one.",
);
static EXTRA_PERMISSION_SETS: Attribute<BTreeSet<String>> =
    Attribute::<BTreeSet<String>>::optional(
        "extra_permission_sets",
        "More permission sets on the project. Those of the whole organization, such as \
         `IAMReadOnly`, cannot be among them. Starting a job that has secrets needs \
         `SecretManagerSecretAccess`, which can read all the project's secrets.",
    )
    .rule(|name| rules::permission_set(name))
    .advice(|name| rules::permission_set_advice(name));
static REGISTRY_PROJECT_ID: Attribute<Option<BareId>> = Attribute::optional(
    "registry_project_id",
    "Grants `ContainerRegistryReadOnly` on this project. Starting a job whose image is in \
     Scaleway's registry needs it.",
);
static ID: Attribute<BareId> = Attribute::output("id", "The application's UUID.");
static APPLICATION_ID: Attribute<BareId> =
    Attribute::output("application_id", "The application's UUID.");
static POLICY_ID: Attribute<Option<BareId>> = Attribute::output("policy_id", "The policy's UUID.");
static ACCESS_KEY: Attribute<Option<String>> =
    Attribute::output("access_key", "The key's access key.");
static SECRET_KEY: Attribute<Option<Secret>> = Attribute::output(
    "secret_key",
    "The key's secret key. It is in the Terraform state, and null after an import.",
)
.sensitive();

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_runner",
    version: 0,
    description: "An IAM application, policy and API key that can start the jobs of one project. Scaleway has no narrower set than `ServerlessJobsFullAccess`, so the key can also edit and delete those jobs.",
    attributes: &[
        &NAME,
        &PROJECT_ID,
        &ORGANIZATION_ID,
        &EXPIRES_AT,
        &EXTRA_PERMISSION_SETS,
        &REGISTRY_PROJECT_ID,
        &ID,
        &APPLICATION_ID,
        &POLICY_ID,
        &ACCESS_KEY,
        &SECRET_KEY,
    ],
};

static IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_ID],
    of: |values| {
        let mut identity = Object::default();
        identity.set(&IDENTITY_ID, values.get(&ID)?);
        Ok(identity)
    },
};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Private {
    /// Whether the key's expiry was configured, rather than set by the organization.
    expiry_was_asked: bool,
    needs_repair: bool,
    application_gone: bool,
}

fn spec(values: &Object) -> Result<Spec> {
    Ok(Spec {
        name: values.get(&NAME)?,
        organization: values.get(&ORGANIZATION_ID)?.0,
        project: values.get(&PROJECT_ID)?.0,
        extra_permission_sets: values.get(&EXTRA_PERMISSION_SETS)?,
        registry_project: values.get(&REGISTRY_PROJECT_ID)?.map(|id| id.0),
        expires_at: values.peek(&EXPIRES_AT).flatten().map(|time| time.0),
    })
}

fn ids(values: &Object) -> Result<Runner> {
    Ok(Runner {
        application: values.get(&ID)?.0,
        policy: values.get(&POLICY_ID)?.map(|id| id.0),
        access_key: values.get(&ACCESS_KEY)?,
    })
}

/// Writes the report over `values`, whose secret key stays for as long as it is the key's.
fn state(mut values: Object, report: Report, expiry_was_asked: bool) -> State {
    let Spec {
        name,
        organization,
        project,
        extra_permission_sets,
        registry_project,
        expires_at,
    } = report.actual;
    values.set(&NAME, name);
    values.set(&ORGANIZATION_ID, BareId(organization));
    values.set(&PROJECT_ID, BareId(project));
    values.set(&EXTRA_PERMISSION_SETS, extra_permission_sets);
    values.set(&REGISTRY_PROJECT_ID, registry_project.map(BareId));
    values.set(&EXPIRES_AT, expires_at.map(Time));
    values.set(&ID, BareId(report.application));
    values.set(&APPLICATION_ID, BareId(report.application));
    values.set(&POLICY_ID, report.policy.map(BareId));
    let (access_key, secret_key) = report
        .key
        .map(|key| (key.access_key, key.secret_key))
        .unzip();
    if values.peek(&ACCESS_KEY).as_ref() != Some(&access_key) {
        values.set(&ACCESS_KEY, access_key);
        values.set(&SECRET_KEY, secret_key.flatten());
    }
    State::from(values).with_private(&Private {
        expiry_was_asked,
        needs_repair: !report.drift.is_empty(),
        application_gone: report.application_gone,
    })
}

pub struct JobRunner;

#[async_trait]
impl Resource<Platform> for JobRunner {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let Plan {
            prior,
            config,
            planned,
            replace,
        } = plan;
        let mut needs_key = true;
        if let Some(prior) = prior {
            let private: Private = prior.private()?.unwrap_or_default();
            needs_key = prior.values.is_null(&ACCESS_KEY)
                || !planned.agrees_with(&prior.values, &EXPIRES_AT)
                || (private.expiry_was_asked && config.is_null(&EXPIRES_AT));
            if private.needs_repair {
                planned.set_unknown(&POLICY_ID);
            }
            if private.application_gone {
                planned.set_unknown(&ID);
                replace.push(ID.path());
            }
        } else if let Some(platform) = configured(cx) {
            if config.is_null(&PROJECT_ID) {
                planned.set(&PROJECT_ID, BareId(platform.default_project()?));
            }
            if config.is_null(&ORGANIZATION_ID) {
                planned.set(&ORGANIZATION_ID, BareId(platform.default_organization()?));
            }
        }
        if needs_key {
            planned.set_unknown(&ACCESS_KEY);
            planned.set_unknown(&SECRET_KEY);
            if config.is_null(&EXPIRES_AT) {
                planned.set_unknown(&EXPIRES_AT);
            }
        }
        match planned
            .peek(&EXPIRES_AT)
            .flatten()
            .filter(|time| time.0 <= Timestamp::now())
        {
            Some(time) if needs_key => {
                let detail = format!(
                    "{time} is in the past, so the new key would never work. Choose a later time."
                );
                return Err(error("Invalid expires_at", detail, EXPIRES_AT.path()).into());
            }
            Some(time) => {
                let detail = format!(
                    "The key expired at {time}. Set a later `expires_at` to get a new one."
                );
                cx.warn(warning(
                    "The runner's key has expired",
                    detail,
                    EXPIRES_AT.path(),
                ));
            }
            None => {}
        }
        Ok(())
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let spec = spec(&planned)?;
        let created = runner::create(&platform(cx)?, &spec).await;
        outcome(created, |report, _| {
            Ok(state(planned, report, spec.expires_at.is_some()))
        })
    }

    async fn read(&self, cx: &Context, prior: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(prior));
        };
        let private: Private = prior.private()?.unwrap_or_default();
        let report = runner::read(&platform, &spec(&prior.values)?, &ids(&prior.values)?).await?;
        if let Some(report) = &report {
            terraform::warn_of_check(cx, runner::double_of(&platform, report).await);
        }
        Ok(report.map(|report| {
            let lost_key = report.key.is_none().then(|| "It has no key.".to_owned());
            let findings: Vec<_> = report.drift.iter().cloned().chain(lost_key).collect();
            terraform::warn_of_drift(cx, &format!("The runner {}", report.actual.name), &findings);
            state(prior.values, report, private.expiry_was_asked)
        }))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        let (spec, runner) = (spec(&planned)?, ids(&prior.values)?);
        let mut expiry_was_asked = prior
            .private::<Private>()?
            .unwrap_or_default()
            .expiry_was_asked;
        let renew = !planned.is_known(&ACCESS_KEY);
        let updated = runner::update(&platform(cx)?, &spec, &runner, renew).await;
        outcome(updated, |report, _| {
            if report.key.as_ref().map(|key| &key.access_key) != runner.access_key.as_ref() {
                expiry_was_asked = spec.expires_at.is_some();
            }
            Ok(state(prior.values, report, expiry_was_asked))
        })
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let organization = prior.values.get(&ORGANIZATION_ID)?.0;
        Ok(runner::destroy(&platform(cx)?, organization, &ids(&prior.values)?).await?)
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        let report = runner::adopt(&platform(cx)?, import_id(&import)?.uuid).await?;
        cx.warn(warning(
            "The runner's secret key cannot be read back",
            "Scaleway shows a secret key only once, so `secret_key` is null. The key keeps \
             working. To get a new one, change `expires_at` or apply with -replace.",
            AttributePath::root(),
        ));
        Ok(state(Object::default(), report, false))
    }
}
