//! The provider block, and the catalog of everything that the provider offers.

use plugin::{Catalog, Object, Provider, Result, Schema};
use scaleway::{
    Client,
    credentials::{Credentials, process_environment},
};

use crate::{
    batch, identity, image, job,
    platform::Platform,
    run, runner, schedule, secret, status,
    terraform::{Attribute, Context, OrFail, warn},
    trigger, wiring, workload,
};

type Setting = Attribute<Option<String>>;

static ACCESS_KEY: Setting = Attribute::optional(
    "access_key",
    "The API key's access key. `SCW_ACCESS_KEY` overrides it.",
);
static SECRET_KEY: Setting = Attribute::optional(
    "secret_key",
    "The API key's secret key. `SCW_SECRET_KEY` overrides it.",
)
.sensitive();
static PROJECT_ID: Setting = Attribute::optional(
    "project_id",
    "The project for new resources. `SCW_DEFAULT_PROJECT_ID` overrides it.",
);
static ORGANIZATION_ID: Setting = Attribute::optional(
    "organization_id",
    "The organization for new runners and identities. `SCW_DEFAULT_ORGANIZATION_ID` overrides it.",
);
static REGION: Setting = Attribute::optional(
    "region",
    "The region for new resources and for bare UUIDs: `fr-par` unless a profile says otherwise. \
     `SCW_DEFAULT_REGION` overrides it.",
);
static PROFILE: Setting = Attribute::optional(
    "profile",
    "A profile of Scaleway's `config.yaml`, which fills in what this block leaves out.",
);
static API_URL: Setting = Attribute::optional(
    "api_url",
    "The API's address. Plain `http` is accepted for loopback only. `SCW_API_URL` overrides it.",
);
static COCKPIT_TOKEN: Setting = Attribute::optional(
    "cockpit_token",
    "A Cockpit token that may read logs. Without it, a temporary one is made whenever logs are \
     asked for, and then deleted. `SCW_COCKPIT_TOKEN` overrides it.",
)
.sensitive();

static SCHEMA: Schema = Schema {
    name: "scwjobs",
    version: 0,
    description: "Scaleway Serverless Jobs as native resources: a job, its schedule, its secrets and its runs.",
    attributes: &[
        &ACCESS_KEY,
        &SECRET_KEY,
        &PROJECT_ID,
        &ORGANIZATION_ID,
        &REGION,
        &PROFILE,
        &API_URL,
        &COCKPIT_TOKEN,
    ],
};

/// The provider. Its session is the [`Platform`] that all resources of a process share.
#[derive(Clone, Copy)]
pub struct Scwjobs;

impl Provider for Scwjobs {
    type Session = Platform;

    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn catalog(&self) -> Catalog<Platform> {
        Catalog {
            resources: vec![
                Box::new(job::terraform::JobDefinition::default()),
                Box::new(run::terraform::JobRun),
                Box::new(batch::terraform::JobBatch {
                    witness: batch::terraform::Nobody,
                }),
                Box::new(runner::terraform::JobRunner),
                Box::new(identity::terraform::JobIdentity),
                Box::new(trigger::terraform::JobTrigger),
                Box::new(secret::terraform::Secret),
                Box::new(wiring::terraform::SecretWiring),
            ],
            data_sources: vec![
                Box::new(image::terraform::Image),
                Box::new(job::terraform::Lookup),
                Box::new(run::terraform::History),
                Box::new(status::terraform::Status),
            ],
            actions: vec![Box::new(run::terraform::RunAction)],
            lists: vec![Box::new(job::terraform::Query)],
            functions: vec![
                ("next_runs", Box::new(schedule::terraform::NextRuns)),
                ("workload", Box::new(workload::terraform::ReadWorkload)),
            ],
        }
    }

    fn logged_crates(&self) -> &'static [&'static str] {
        &[env!("CARGO_CRATE_NAME"), "scaleway"]
    }

    fn configure(&self, cx: &Context, config: &Object) -> Result<Platform> {
        let arguments = |name: &str| config.text(name).map(str::to_owned);
        let credentials = Credentials::resolve(&arguments, &process_environment).or_fail()?;
        for surprise in &credentials.surprises {
            warn(cx, surprise);
        }
        let client = Client::connect(&credentials).or_fail()?;
        Ok(Platform::new(client, &credentials))
    }
}
