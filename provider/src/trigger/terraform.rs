//! `scwjobs_job_trigger`.

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Nested, Nesting, Object, Plan, Resource, Result,
    Schema, State, error,
};
use scaleway::{
    Id, Optional,
    jobs::{CronConfig, TriggerFields},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    following, inheritance, pause,
    words::{Mismatch, Words},
};
use crate::{
    message::{Audience, Explain},
    platform::{During, Platform},
    rules,
    schedule::{self, terraform::TIMEZONE},
    terraform::{
        self, Attribute, Context, JOB_DEFINITION_ID, OrFail, REGIONAL_IDENTITY, configured,
        diagnostic, if_given, import_by_id, own_id, platform, warn_of_check, words,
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

static PAUSED: Attribute<Option<bool>> = Attribute::sticky(
    "paused",
    "Keeps it from firing. If left out, it follows the job's `paused`, and `false` keeps it firing while the job \
     is paused. Scaleway has no such switch, so a paused trigger does not exist there.",
);
static ID: Attribute<Option<Id>> = terraform::ID
    .as_output("`<region>/<uuid>`. Null while it is paused, and a new one afterwards.");

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_trigger",
    version: 2,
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

fn is_paused(values: &Object) -> bool {
    values.peek(&PAUSED) == Some(Some(true))
}

/// What a refresh tells the plan.
#[derive(Default, Serialize, Deserialize)]
struct Private {
    is_job_paused: Option<bool>,
}

/// `state` with what is known of its job's pause.
async fn with_job_pause(platform: &Platform, state: State) -> Result<State> {
    let job = state.values.get(&JOB_DEFINITION_ID)?;
    let is_job_paused = following::is_job_paused(&platform.at(&job), job.uuid)
        .await
        .or_fail()?;
    Ok(state.with_private(&Private { is_job_paused }))
}

/// Plans `paused` for a trigger that leaves it out.
async fn follow_job(cx: &Context, plan: &mut Plan) -> Result<()> {
    let job = configured(cx).zip(plan.planned.peek(&JOB_DEFINITION_ID));
    let Some(prior) = &plan.prior else {
        if let Some((platform, job)) = job
            && let Some(refusal) = following::check_new(&platform.at(&job), job.uuid)
                .await
                .or_fail()?
        {
            return Err(diagnostic(refusal.explain(Audience::Terraform)).into());
        }
        return Ok(());
    };
    let planned = job.and_then(|(platform, job)| platform.job_change(job.uuid));
    let refreshed = prior
        .private::<Private>()?
        .and_then(|private| private.is_job_paused);
    let was_paused = is_paused(&prior.values);
    match following::decide(planned, refreshed, was_paused) {
        // It stays as stored, which is null after an import, so that generated configuration follows too.
        Some(paused) if paused == was_paused => {}
        Some(paused) => plan.planned.set(&PAUSED, Some(paused)),
        None => plan.planned.set_unknown(&PAUSED),
    }
    Ok(())
}

/// The claim to be the live trigger of this job and name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ConfiguredTrigger(Uuid, String);

/// Refuses a second resource for one trigger, of which each apply would replace the other.
fn check_name_is_own(cx: &Context, plan: &mut Plan) -> Result<()> {
    let notes = plan.notes.private::<Private>()?;
    let is_planned_again = plan.is_second_half();
    plan.notes = State::default().with_private(&notes.unwrap_or_default());
    if let (Some(platform), Some(job), Some(name)) = (
        configured(cx),
        plan.planned.peek(&JOB_DEFINITION_ID),
        plan.planned.peek(&NAME),
    ) && !is_planned_again
        && plan.config.is_known(&PAUSED)
        && !is_paused(&plan.planned)
        && !platform.claim(ConfiguredTrigger(job.uuid, name.clone()))
    {
        let detail = format!(
            "Another trigger of the job {job} is named {name:?} too. Rename one. If the id is a mock, give each job its own."
        );
        return Err(error("Two triggers have one name", detail, NAME.path()).into());
    }
    Ok(())
}

/// Refuses an empty list where the job has words, and warns of arguments that its script never sees.
async fn check_words(cx: &Context, platform: &Platform, values: &Object) -> Result<()> {
    let (Some(job), Ok(command), Ok(args)) = (
        values.peek(&JOB_DEFINITION_ID),
        if_given(values, &COMMAND),
        if_given(values, &ARGS),
    ) else {
        return Ok(());
    };
    let words = Words { command, args };
    if !words.depend_on_job() {
        return Ok(());
    }
    let of_job = platform.at(&job).job_words(job.uuid).await.or_fail()?;
    match of_job.and_then(|(command, args)| words.mismatch(&command, &args)) {
        Some(advice @ Mismatch::UnseenArguments(_)) => terraform::warn(cx, &advice),
        Some(refusal) => return Err(diagnostic(refusal.explain(Audience::Terraform)).into()),
        None => {}
    }
    Ok(())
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

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        if plan.config.is_null(&PAUSED) {
            follow_job(cx, plan).await?;
        }
        if let Some(platform) = configured(cx) {
            check_words(cx, &platform, &plan.config).await?;
        }
        check_name_is_own(cx, plan)?;
        let exists = plan
            .prior
            .as_ref()
            .is_some_and(|prior| !prior.values.is_null(&ID));
        match plan.planned.peek(&PAUSED) {
            Some(Some(true)) => plan.planned.set(&ID, None),
            Some(_) if exists => {}
            _ => plan.planned.set_unknown(&ID),
        }
        Ok(())
    }

    async fn create(&self, cx: &Context, mut planned: Object) -> Result<State> {
        let job = planned.get(&JOB_DEFINITION_ID)?;
        let platform = platform(cx)?.at(&job);
        if !planned.is_known(&PAUSED) {
            let followed = following::is_job_paused(&platform, job.uuid)
                .await
                .or_fail()?;
            planned.set(&PAUSED, Some(followed.unwrap_or(false)));
        }
        if is_paused(&planned) {
            planned.set(&ID, None);
            return Ok(planned.into());
        }
        let fields = fields(&planned)?;
        let mut created = super::create(&platform, job.uuid, &fields).await;
        if let Err(error) = &created
            && let Some(replaced) = super::delete_twin(&platform, error, &fields)
                .await
                .or_fail()?
        {
            terraform::warn(cx, &replaced);
            created = super::create(&platform, job.uuid, &fields).await;
        }
        planned.set(&ID, platform.id(created.or_fail()?.id));
        Ok(planned.into())
    }

    async fn read(&self, cx: &Context, mut state: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(state));
        };
        if is_paused(&state.values) {
            let job = state.values.get(&JOB_DEFINITION_ID)?;
            let name = state.values.get(&NAME)?;
            warn_of_check(cx, pause::check(&platform.at(&job), job.uuid, name).await);
            return with_job_pause(&platform, state).await.map(Some);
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
        with_job_pause(&platform, state).await.map(Some)
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        if is_paused(&prior.values) {
            return self.create(cx, planned).await;
        }
        if is_paused(&planned) {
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
        if is_paused(&prior.values) {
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

    fn move_from(&self, source_type: &str, stored: &Object) -> Option<Result<State>> {
        (source_type == "scaleway_job_trigger").then(|| from_official(stored))
    }
}

/// Converts the official provider's state.
fn from_official(stored: &Object) -> Result<State> {
    static CRON_CONFIG: Nested = Nested::new("cron_config", Nesting::Object, "", &[]);
    static STARTUP_COMMAND: Attribute<Vec<String>> = words("startup_command", "");

    let mut values = Object::default();
    values.set(&ID, own_id(stored)?);
    values.set(&JOB_DEFINITION_ID, stored.get(&JOB_DEFINITION_ID)?);
    values.set(&NAME, stored.get(&NAME)?);
    for cron in stored.nested(&CRON_CONFIG) {
        values.copy(&SCHEDULE, &cron);
        values.copy(&TIMEZONE, &cron);
        values.set(&COMMAND, cron.get(&STARTUP_COMMAND)?);
        values.set(&ARGS, cron.get(&ARGS)?);
    }
    Ok(values.into())
}
