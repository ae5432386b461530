//! A further schedule for a job.
//!
//! A job has one trigger of a name. A name is all that tells a trigger whose create was cut short from one that is
//! still to be made, and a second copy would run the job twice.

mod following;
mod inheritance;
mod pause;
pub mod terraform;
mod words;

use scaleway::{
    Client, Id, Optional,
    jobs::{CronConfig, Trigger, TriggerFields},
};
use uuid::Uuid;

use crate::{
    message::{Audience, Explain, Message},
    platform::{
        During, Error, Namesake, Platform, Reservation, Result, UniqueName, nonce, rebased,
    },
};

/// The claim to have created this trigger.
#[derive(Clone, PartialEq, Eq, Hash)]
struct NewTrigger(Uuid);

/// The claim to be renaming this trigger, which may itself be waiting for a name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TriggerRename(Uuid);

/// The claim to have given this trigger a temporary name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TriggerSteppedAside(Uuid);

/// Creates a trigger exactly once.
///
/// # Errors
/// If the job has another of that name.
async fn create(platform: &Platform, job: Uuid, fields: &TriggerFields) -> Result<Trigger> {
    let _reservation = reserve(platform, job, &fields.name, None).await?;
    let client = platform.client_for(job);
    let created = client.create_once(
        || client.create_trigger(job, fields),
        |client| async move { listed(&client, job, &fields.name).await },
        |client, copy| async move { client.delete_trigger(copy.id).await },
    );
    let created = created.await.during("create the trigger")?;
    platform.claim(NewTrigger(created.id));
    Ok(created)
}

/// Deletes the trigger that has made a create fail with `error`, if it is the very one that was to be created. Terraform
/// does not tell a create that it replaces another, which `create_before_destroy` leaves in its way.
async fn delete_twin(
    platform: &Platform,
    error: &Error,
    fields: &TriggerFields,
) -> Result<Option<Replaced>> {
    let Error::NameTaken { holder, .. } = error else {
        return Ok(None);
    };
    let twin = platform
        .client
        .trigger(holder.uuid)
        .await
        .during("read a trigger of the same name")?;
    if twin.cron_config != fields.cron_config || platform.is_claimed(&NewTrigger(twin.id)) {
        return Ok(None);
    }
    platform
        .client
        .delete_trigger(twin.id)
        .await
        .during("delete the trigger that is replaced")?;
    Ok(Some(Replaced(holder.clone())))
}

/// A trigger that has given way to an equal one.
struct Replaced(Id);

impl Explain for Replaced {
    fn explain(&self, _: Audience) -> Message {
        let detail = format!(
            "The job had {}, with this name and these settings. If another configuration manages that, rename one of them.",
            self.0
        );
        Message::new("A trigger was replaced by an equal one", detail)
    }
}

/// Makes the changes from `prior` to `wanted`. What somebody else has changed since the plan stays.
///
/// # Errors
/// If another trigger of the job keeps the new name.
async fn update(
    platform: &Platform,
    id: Uuid,
    prior: &TriggerFields,
    wanted: &TriggerFields,
) -> Result<()> {
    let current = platform
        .client
        .trigger(id)
        .await
        .during("read the trigger")?;
    let fields = merged(wanted, prior, &current);
    let mut _reservation = None;
    if fields.name != current.name {
        platform.claim(TriggerRename(id));
        _reservation = Some(
            reserve(
                platform,
                current.job_definition_id,
                &fields.name,
                Some(&current),
            )
            .await?,
        );
    }
    platform
        .client
        .update_trigger(id, &fields)
        .await
        .during("update the trigger")?;
    Ok(())
}

/// The API replaces a trigger's fields as a whole, so those that the plan did not change are sent as they are now.
fn merged(wanted: &TriggerFields, prior: &TriggerFields, current: &Trigger) -> TriggerFields {
    let name = rebased(&wanted.name, &prior.name, &current.name);
    let wanted = &wanted.cron_config;
    let prior = &prior.cron_config;
    let current = &current.cron_config;
    TriggerFields {
        name,
        cron_config: CronConfig {
            schedule: rebased(&wanted.schedule, &prior.schedule, &current.schedule),
            timezone: rebased(&wanted.timezone, &prior.timezone, &current.timezone),
            startup_command: rebased(
                &wanted.startup_command,
                &prior.startup_command,
                &current.startup_command,
            ),
            args: rebased(&wanted.args, &prior.args, &current.args),
        },
    }
}

/// Reserves a name for a new trigger, or for the one that is `renamed`.
async fn reserve(
    platform: &Platform,
    job: Uuid,
    name: &str,
    renamed: Option<&Trigger>,
) -> Result<Reservation> {
    let namesakes = || async {
        let mut holders = holders(platform, job, name).await?;
        holders.retain(|&holder| renamed.is_none_or(|own| own.id != holder));
        if let Some(own) = renamed
            && holders
                .iter()
                .any(|&holder| platform.is_claimed(&TriggerRename(holder)))
        {
            step_aside(platform, own).await?;
        }
        Ok(holders.into_iter().map(Namesake::Finished).collect())
    };
    platform
        .reserve(
            UniqueName::Trigger {
                job,
                name: name.to_owned(),
            },
            namesakes,
        )
        .await
}

/// Gives up the trigger's name for a temporary one, once. Two triggers that change places would otherwise each wait
/// for the other, and Scaleway may refuse them one name.
async fn step_aside(platform: &Platform, trigger: &Trigger) -> Result<()> {
    if platform.claim(TriggerSteppedAside(trigger.id)) {
        let fields = TriggerFields {
            name: format!("renaming-{}", nonce()),
            cron_config: trigger.cron_config.clone(),
        };
        platform
            .client
            .update_trigger(trigger.id, &fields)
            .await
            .during("rename the trigger")?;
    }
    Ok(())
}

/// The triggers that have the name now. A lagging list shows one that was renamed or deleted.
async fn holders(platform: &Platform, job: Uuid, name: &str) -> Result<Vec<Uuid>> {
    let listed = listed(&platform.client_for(job), job, name).await;
    let mut holders = Vec::new();
    for trigger in listed.during("list the job's triggers")? {
        let now = platform.client.trigger(trigger.id).await.optional();
        let now = now.during("read a trigger of the same name")?;
        holders.extend(now.filter(|now| now.name == name).map(|now| now.id));
    }
    Ok(holders)
}

async fn listed(client: &Client, job: Uuid, name: &str) -> scaleway::Result<Vec<Trigger>> {
    let mut all = client.triggers(job).await?;
    all.retain(|trigger| trigger.name == name);
    Ok(all)
}
