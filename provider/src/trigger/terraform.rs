//! `scwjobs_job_trigger`.

use async_trait::async_trait;
use plugin::{Identity, Import, Object, Resource, Result, Schema, State};
use scaleway::{
    Optional,
    jobs::{CronConfig, TriggerFields},
};

use super::inheritance;
use crate::{
    platform::{During, Platform},
    rules,
    schedule::{self, terraform::TIMEZONE},
    terraform::{
        Attribute, Context, ID, JOB_DEFINITION_ID, OrFail, REGIONAL_IDENTITY, configured,
        import_by_id, own_id, platform, warn_of_check, words,
    },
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

fn fields(values: &Object) -> Result<TriggerFields> {
    Ok(TriggerFields {
        name: values.get(&NAME)?,
        cron_config: CronConfig {
            schedule: values.get(&SCHEDULE)?,
            timezone: values.get(&TIMEZONE)?,
            startup_command: values.get(&COMMAND)?,
            args: values.get(&ARGS)?,
        },
    })
}

/// `scwjobs_job_trigger`.
pub struct JobTrigger;

#[async_trait]
impl Resource<Platform> for JobTrigger {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn create(&self, cx: &Context, mut planned: Object) -> Result<State> {
        let job = planned.get(&JOB_DEFINITION_ID)?;
        let platform = platform(cx)?.at(&job);
        let created = super::create(&platform, job.uuid, &fields(&planned)?)
            .await
            .or_fail()?;
        planned.set(&ID, platform.id(created.id));
        Ok(planned.into())
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(state));
        };
        let id = own_id(&state.values)?;
        let platform = platform.at(&id);
        let found = platform.client.trigger(id.uuid).await.optional();
        let Some(trigger) = found.during("read the trigger").or_fail()? else {
            return Ok(None);
        };
        warn_of_check(cx, inheritance::check(&platform, &trigger).await);
        let values = &mut state.values;
        values.set(&JOB_DEFINITION_ID, platform.id(trigger.job_definition_id));
        values.set(&NAME, trigger.name);
        values.set(&SCHEDULE, trigger.cron_config.schedule);
        values.set(&TIMEZONE, trigger.cron_config.timezone);
        values.set(&COMMAND, trigger.cron_config.startup_command);
        values.set(&ARGS, trigger.cron_config.args);
        Ok(Some(state))
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if !SCHEMA.agree(&prior.values, &planned) {
            let id = own_id(&prior.values)?;
            let platform = platform(cx)?.at(&id);
            super::update(
                &platform,
                id.uuid,
                &fields(&prior.values)?,
                &fields(&planned)?,
            )
            .await
            .or_fail()?;
        }
        Ok(planned.into())
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let id = own_id(&prior.values)?;
        let deleted = platform(cx)?.at(&id).client.delete_trigger(id.uuid).await;
        deleted.during("delete the trigger").or_fail()
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        import_by_id(cx, &import)
    }
}
