//! A further schedule for a job.

pub mod terraform;

use scaleway::{
    self, Client, Optional,
    jobs::{Trigger, TriggerFields},
    runs::Scope,
};
use uuid::Uuid;

use crate::{
    legacy::{During, Error, Result, import_block},
    platform::Platform,
    rules::MARKER_VARIABLE,
};

/// How many of the job's newest runs are searched for one of the trigger's.
const RECENT_RUNS: usize = 20;

async fn named(client: Client, job: Uuid, name: &str) -> scaleway::Result<Vec<Trigger>> {
    let mut all = client.triggers(job).await?;
    all.retain(|trigger| trigger.name == name);
    Ok(all)
}

/// Creates a trigger or, given its id, updates it.
///
/// Names are kept unique within a job: a name is all that tells a trigger whose create was cut
/// short from a new one, and a second copy would run the job twice.
pub async fn apply(
    platform: &Platform,
    job: Uuid,
    own: Option<Uuid>,
    fields: &TriggerFields,
) -> Result<Trigger> {
    let (name, client) = (&fields.name, platform.client_for(job));
    let check = || async {
        let holders = named(client.clone(), job, name)
            .await
            .during("list the job's triggers")?;
        let Some(holder) = holders.iter().find(|holder| Some(holder.id) != own) else {
            return Ok(Ok(()));
        };
        let detail = format!(
            "The job already has a trigger named {name:?}. Choose another name, or import that \
             trigger:\n\n{}",
            import_block("scwjobs_job_trigger", platform.id(holder.id))
        );
        Ok(Err(Error::new(
            "A trigger with this name already exists",
            detail,
        )
        .at("name")))
    };
    let _turn = crate::legacy::reserve(
        platform,
        crate::platform::UniqueName::Trigger {
            job,
            name: name.clone(),
        },
        check,
    )
    .await?;
    match own {
        Some(id) => client
            .update_trigger(id, fields)
            .await
            .during("update the trigger"),
        None => {
            let created = client.create_once(
                || client.create_trigger(job, fields),
                |client| named(client, job, name),
                |client, copy| async move { client.delete_trigger(copy.id).await },
            );
            created.await.during("create the trigger")
        }
    }
}

/// A warning if the trigger leaves its command or arguments to the job, and has fired a run that
/// got none. That an empty list stands for the job's is not documented, and shows only in a run.
pub async fn missed_inheritance(platform: &Platform, trigger: &Trigger) -> Result<Option<Error>> {
    let (client, job) = (&platform.client, trigger.job_definition_id);
    let (command, args) = (
        &trigger.cron_config.startup_command,
        &trigger.cron_config.args,
    );
    if !command.is_empty() && !args.is_empty() {
        return Ok(None);
    }
    let runs = client
        .runs(Scope::Job(job), &[], RECENT_RUNS, |_| true)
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
    let Some(job) = client
        .definition(job)
        .await
        .optional()
        .during("read the job")?
    else {
        return Ok(None);
    };
    let lacks_the_jobs = (command.is_empty() && !job.startup_command.is_empty())
        || (args.is_empty() && !job.args.is_empty());
    if !lacks_the_jobs || run.created_at <= job.updated_at.max(trigger.updated_at) {
        return Ok(None);
    }
    let detail = format!(
        "The run {} of {} got none of the job's `command` or `args` where the trigger {} leaves \
         them out. If that trigger fired it, give the trigger both.",
        platform.id(run.id),
        job.name,
        trigger.name
    );
    Ok(Some(Error::new(
        "A trigger may not run the job's command",
        detail,
    )))
}
