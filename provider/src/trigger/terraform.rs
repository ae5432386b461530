//! `scwjobs_job_trigger`.

use async_trait::async_trait;
use plugin::{Identity, Import, Object, Resource, Result, Schema, State};
use scaleway::{
    Optional,
    jobs::{CronConfig, TriggerFields},
};

use crate::{
    legacy::During,
    platform::Platform,
    rules,
    schedule::{self, terraform::TIMEZONE},
    terraform::{
        Attribute, Context, ID, JOB_DEFINITION_ID, REGIONAL_IDENTITY, configured, import_by_id,
        own_id, platform, warn_of_check, words,
    },
    trigger,
};

static NAME: Attribute<String> = Attribute::<String>::required(
    "name",
    "1 to 50 letters, digits, `-` or `_`. A job has one trigger of a name.",
)
.rule(|name| rules::trigger_name(name));
static SCHEDULE: Attribute<String> =
    Attribute::<String>::required("schedule", "Five cron fields, such as `\"15 3 * * *\"`.")
        .rule(|text| schedule::grammar(text))
        .advice(|text| schedule::schedule_advice(text));
static COMMAND: Attribute<Vec<String>> =
    words("command", "Replaces the job's `command` in these runs.");
static ARGS: Attribute<Vec<String>> = words("args", "Replaces the job's `args` in these runs.");

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_trigger",
    version: 0,
    description: "A further schedule for a job, with its own command and arguments.",
    attributes: &[
        &JOB_DEFINITION_ID,
        &NAME,
        &SCHEDULE,
        &TIMEZONE,
        &COMMAND,
        &ARGS,
        &ID,
    ],
};

async fn apply(cx: &Context, mut planned: Object) -> Result<State> {
    let (job, own) = (
        planned.get(&JOB_DEFINITION_ID)?,
        planned.peek(&ID).flatten(),
    );
    let platform = platform(cx)?.at(own.as_ref().unwrap_or(&job));
    let fields = TriggerFields {
        name: planned.get(&NAME)?,
        cron_config: CronConfig {
            schedule: planned.get(&SCHEDULE)?,
            timezone: planned.get(&TIMEZONE)?,
            startup_command: planned.get(&COMMAND)?,
            args: planned.get(&ARGS)?,
        },
    };
    let applied = trigger::apply(&platform, job.uuid, own.map(|id| id.uuid), &fields).await?;
    planned.set(&ID, platform.id(applied.id));
    Ok(planned.into())
}

pub struct JobTrigger;

#[async_trait]
impl Resource<Platform> for JobTrigger {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        apply(cx, planned).await
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        let (Some(platform), id) = (configured(cx), own_id(&state.values)?) else {
            return Ok(Some(state));
        };
        let platform = platform.at(&id);
        let Some(found) = platform
            .client
            .trigger(id.uuid)
            .await
            .optional()
            .during("read the trigger")?
        else {
            return Ok(None);
        };
        warn_of_check(cx, trigger::missed_inheritance(&platform, &found).await);
        let (values, cron_config) = (&mut state.values, found.cron_config);
        values.set(&JOB_DEFINITION_ID, platform.id(found.job_definition_id));
        values.set(&NAME, found.name);
        values.set(&SCHEDULE, cron_config.schedule);
        values.set(&TIMEZONE, cron_config.timezone);
        values.set(&COMMAND, cron_config.startup_command);
        values.set(&ARGS, cron_config.args);
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        match SCHEMA.agree(&prior.values, &planned) {
            true => Ok(planned.into()),
            false => apply(cx, planned).await,
        }
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let id = own_id(&prior.values)?;
        let deleted = platform(cx)?.at(&id).client.delete_trigger(id.uuid).await;
        Ok(deleted.during("delete the trigger")?)
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        import_by_id(cx, &import)
    }
}
