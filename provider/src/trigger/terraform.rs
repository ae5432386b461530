//! `scwjobs_job_trigger`.

use async_trait::async_trait;
use plugin::{
    Diagnostics, Identity, Import, Literal, Object, Plan, Resource, Result, Schema, State,
};
use scaleway::{
    Id, Optional,
    jobs::{CronConfig, TriggerFields},
};

use super::{inheritance, pause};
use crate::{
    platform::{During, Platform},
    rules,
    schedule::{self, terraform::TIMEZONE},
    terraform::{
        self, Attribute, Context, JOB_DEFINITION_ID, OrFail, REGIONAL_IDENTITY, configured,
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

static PAUSED: Attribute<bool> = Attribute::defaulted(
    "paused",
    Literal::Bool(false),
    "Keeps it from firing. Scaleway has no such switch, so a paused trigger does not exist there.",
);
static ID: Attribute<Option<Id>> = terraform::ID
    .as_output("`<region>/<uuid>`. Null while it is paused, and a new one afterwards.");

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_trigger",
    version: 1,
    description: "A further schedule for a job, with its own command and arguments.",
    attributes: &[
        &JOB_DEFINITION_ID,
        &NAME,
        &SCHEDULE,
        &TIMEZONE,
        &COMMAND,
        &ARGS,
        &PAUSED,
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

fn is_paused(state: &State) -> bool {
    state.values.peek(&PAUSED) == Some(true)
}

/// `scwjobs_job_trigger`.
pub struct JobTrigger;

#[async_trait]
impl Resource<Platform> for JobTrigger {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        terraform::check_command(config, diagnostics);
    }

    async fn plan(&self, _: &Context, plan: &mut Plan) -> Result<()> {
        let exists = plan
            .prior
            .as_ref()
            .is_some_and(|prior| !prior.values.is_null(&ID));
        match plan.planned.peek(&PAUSED) {
            Some(true) => plan.planned.set(&ID, None),
            Some(false) if exists => {}
            Some(false) | None => plan.planned.set_unknown(&ID),
        }
        Ok(())
    }

    async fn create(&self, cx: &Context, mut planned: Object) -> Result<State> {
        if planned.get(&PAUSED)? {
            return Ok(planned.into());
        }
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
        if is_paused(&state) {
            let (job, name) = (
                state.values.get(&JOB_DEFINITION_ID)?,
                state.values.get(&NAME)?,
            );
            warn_of_check(cx, pause::check(&platform.at(&job), job.uuid, name).await);
            return Ok(Some(state));
        }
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
        if is_paused(&prior) {
            return self.create(cx, planned).await;
        }
        if planned.get(&PAUSED)? {
            self.delete(cx, prior).await?;
        } else if !SCHEMA.agree(&prior.values, &planned) {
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
        if is_paused(&prior) {
            return Ok(());
        }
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
