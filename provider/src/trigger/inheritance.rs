//! Whether a trigger that leaves out its command or arguments runs the job's. That it does is not documented, and
//! shows only in a run.

use scaleway::{
    Id, Optional,
    jobs::{CronConfig, Trigger},
    runs::Scope,
};

use crate::{
    message::{Audience, Explain, Message},
    platform::{During, Platform, Result},
    rules::MARKER_VARIABLE,
};

/// How many of the job's newest runs are searched for one of the trigger's.
const RECENT_RUNS: usize = 20;

/// A run that the trigger seems to have fired, and that got nothing where the trigger gives nothing.
pub struct MissedInheritance {
    run: Id,
    job: String,
    trigger: String,
}

/// Looks for such a run among the job's newest.
pub async fn check(platform: &Platform, trigger: &Trigger) -> Result<Option<MissedInheritance>> {
    let CronConfig {
        startup_command: command,
        args,
        ..
    } = &trigger.cron_config;
    if !command.is_empty() && !args.is_empty() {
        return Ok(None);
    }
    let job = trigger.job_definition_id;
    let runs = platform
        .client
        .newest_runs(Scope::Job(job), &[], RECENT_RUNS)
        .await
        .optional();
    let runs = runs.during("list the job's runs")?.unwrap_or_default();
    let Some(run) = runs.iter().find(|run| {
        run.startup_command.as_ref() == Some(command)
            && run.args.as_ref() == Some(args)
            && !run.environment_variables.contains_key(MARKER_VARIABLE)
    }) else {
        return Ok(None);
    };
    let Some(job) = platform
        .client
        .definition(job)
        .await
        .optional()
        .during("read the job")?
    else {
        return Ok(None);
    };
    let lacks_the_jobs = (command.is_empty() && !job.startup_command.is_empty())
        || (args.is_empty() && !job.args.is_empty());
    let is_from_before_a_change = run.created_at <= job.updated_at.max(trigger.updated_at);
    if !lacks_the_jobs || is_from_before_a_change {
        return Ok(None);
    }
    Ok(Some(MissedInheritance {
        run: platform.id(run.id),
        job: job.name,
        trigger: trigger.name.clone(),
    }))
}

impl Explain for MissedInheritance {
    fn explain(&self, _: Audience) -> Message {
        let Self { run, job, trigger } = self;
        let detail = format!(
            "The run {run} of {job} got none of the job's `command` or `args` where the trigger \
             {trigger} leaves them out. If that trigger fired it, give the trigger both."
        );
        Message::new("A trigger may not run the job's command", detail)
    }
}
