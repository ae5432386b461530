//! `data.scwjobs_job_definition`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plugin::{DataSource, Diagnostics, Object, Result, Schema};
use scaleway::{GoDuration, Id};

use super::{model, schema as job};
use crate::{
    job as definition,
    job::Settings,
    legacy::check_choice,
    platform::Platform,
    terraform::{
        self, Attribute, Blankable, Context, SEARCH_PROJECT_ID, SEARCH_REGION, search_location,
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
static DESCRIPTION: Attribute<Blankable> = job::DESCRIPTION.as_output("The description, or null.");
static IMAGE: Attribute<String> = job::IMAGE.as_output("The container image.");
static COMMAND: Attribute<Vec<String>> =
    job::COMMAND.as_output("What replaces the image's entrypoint.");
static ARGS: Attribute<Vec<String>> =
    job::ARGS.as_output("What replaces the image's default arguments.");
static CPU: Attribute<i64> = job::CPU.as_output("Thousandths of a vCPU.");
static MEMORY: Attribute<i64> = job::MEMORY.as_output("Memory in MiB.");
static STORAGE: Attribute<i64> = job::STORAGE.as_output("Local disk in MiB.");
static TIMEOUT: Attribute<GoDuration> = job::TIMEOUT.as_output("How long one attempt may run.");
static RETRIES: Attribute<i64> = job::RETRIES.as_output("How often a failed run is retried.");
static SCHEDULE: Attribute<Option<String>> = job::SCHEDULE.as_output("The cron schedule, or null.");
static TIMEZONE: Attribute<String> =
    crate::schedule::terraform::TIMEZONE.as_output("The time zone of the schedule, or null.");
static ENV: Attribute<BTreeMap<String, String>> = job::ENV.as_output("The plain variables.");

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
        &job::RECURRING,
    ],
};

pub struct Lookup;

#[async_trait]
impl DataSource<Platform> for Lookup {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        diagnostics
            .errors
            .extend(check_choice(config, &[&ID, &NAME], true).err());
    }

    async fn read(&self, cx: &Context, config: Object) -> Result<Object> {
        let (mut platform, project) = search_location(cx, &config)?;
        let found = match config.get(&ID)? {
            Some(id) => {
                platform = platform.at(&id);
                platform
                    .job(id.uuid)
                    .await
                    .map_err(|error| crate::legacy::Error::from(error).at("id"))?
            }
            None => definition::find_by_name(&platform, project?, &config.get(&job::NAME)?).await?,
        };
        let mut values = Object::default();
        model::set_place(&mut values, platform.region(), found.id, found.project_id);
        model::set_settings(&mut values, Settings::from(&found));
        // Empty rather than null, so that they can be iterated over.
        values.set(&COMMAND, found.startup_command);
        values.set(&ARGS, found.args);
        values.set(&ENV, found.environment_variables);
        Ok(values)
    }
}
