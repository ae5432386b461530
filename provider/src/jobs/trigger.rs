//! A further schedule for a job.

use uuid::Uuid;

use super::{During, Error, Platform, Result, error::import_block};
use crate::scaleway::{
    self, Client,
    jobs::{Trigger, TriggerFields},
};

async fn named(client: Client, job: Uuid, name: &str) -> scaleway::Result<Option<Trigger>> {
    let mut all = client.triggers(job).await?.into_iter();
    Ok(all.find(|trigger| trigger.fields.name == name))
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
        let holder = named(client.clone(), job, name)
            .await
            .during("list the job's triggers")?;
        let Some(holder) = holder.filter(|holder| Some(holder.id) != own) else {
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
    let _turn = platform
        .reserve(format!("trigger {job} {name}"), check)
        .await?;
    match own {
        Some(id) => client
            .update_trigger(id, fields)
            .await
            .during("update the trigger"),
        None => {
            let created = client.once(
                || client.create_trigger(job, fields),
                |client, _| named(client, job, name),
            );
            created.await.during("create the trigger")
        }
    }
}
