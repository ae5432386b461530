//! `data.scwjobs_job_definition`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plugin::{DataSource, Diagnostics, Object, Result, Schema};
use scaleway::{GoDuration, Id};

use super::{model, schema as resource};
use crate::{
    job::{self, Settings},
    message::{Audience, Explain},
    platform::{Platform, note},
    terraform::{
        Attribute, Blankable, Context, OrFail, SEARCH_PROJECT_ID, SEARCH_REGION, check_exactly_one,
        diagnostic, search_location,
    },
};

static ID: Attribute<Option<Id>> = Attribute::sticky(
    "id",
    "The job, as `<region>/<uuid>` or a bare UUID. Give this or `name`.",
);
static NAME: Attribute<Option<String>> = Attribute::sticky(
    "name",
    "The job's name, which no other job of the project may have. Give this or `id`.",
);
static DESCRIPTION: Attribute<Blankable> =
    resource::DESCRIPTION.as_output("The description, or null.");
static IMAGE: Attribute<String> = resource::IMAGE.as_output("The container image.");
static COMMAND: Attribute<Vec<String>> =
    resource::COMMAND.as_output("What replaces the image's entrypoint.");
static ARGS: Attribute<Vec<String>> =
    resource::ARGS.as_output("What replaces the image's default arguments.");
static CPU: Attribute<i64> = resource::CPU.as_output("Thousandths of a vCPU.");
static MEMORY: Attribute<i64> = resource::MEMORY.as_output("Memory in MiB.");
static STORAGE: Attribute<i64> = resource::STORAGE.as_output("Local disk in MiB.");
static TIMEOUT: Attribute<GoDuration> =
    resource::TIMEOUT.as_output("How long one attempt may run.");
static RETRIES: Attribute<i64> = resource::RETRIES.as_output("How often a failed run is retried.");
static SCHEDULE: Attribute<Option<String>> =
    resource::SCHEDULE.as_output("The cron schedule, or null.");
static TIMEZONE: Attribute<String> =
    crate::schedule::terraform::TIMEZONE.as_output("The time zone of the schedule, or null.");
static RECURRING: Attribute<bool> =
    resource::RECURRING.as_output("Whether it has a schedule. A paused job has none at Scaleway.");
static ENV: Attribute<BTreeMap<String, String>> = resource::ENV.as_output("The plain variables.");

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_definition",
    version: 0,
    description: "Finds a job by id or by name.",
    attributes: &[
        &ID,
        &NAME,
        &SEARCH_PROJECT_ID,
        &SEARCH_REGION,
        &DESCRIPTION,
        &IMAGE,
        &COMMAND,
        &ARGS,
        &CPU,
        &MEMORY,
        &STORAGE,
        &TIMEOUT,
        &RETRIES,
        &SCHEDULE,
        &TIMEZONE,
        &ENV,
        &RECURRING,
    ],
};

/// `data.scwjobs_job_definition`.
pub struct Lookup;

#[async_trait]
impl DataSource<Platform> for Lookup {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        if let Err(mistake) = check_exactly_one(config, &[&ID, &NAME]) {
            diagnostics.add_error(mistake);
        }
    }

    async fn read(&self, cx: &Context, config: Object) -> Result<Object> {
        let (mut platform, project) = search_location(cx, &config)?;
        let found = match config.get(&ID)? {
            Some(id) => {
                platform = platform.at(&id);
                let found = platform.job(id.uuid).await;
                found.map_err(|error| diagnostic(error.explain(Audience::Terraform).at("id")))?
            }
            None => job::find_by_name(&platform, project.or_fail()?, &config.get(&resource::NAME)?)
                .await
                .or_fail()?,
        };
        let mut values = Object::default();
        model::set_place(&mut values, platform.region(), found.id, found.project_id);
        model::set_settings(&mut values, Settings::from(&found));
        // Empty rather than null, so that they can be iterated over.
        values.set(&ENV, note::plain_variables(&found));
        values.set(&COMMAND, found.startup_command);
        values.set(&ARGS, found.args);
        Ok(values)
    }
}
