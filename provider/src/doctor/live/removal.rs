//! Removing a doctor's objects.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use scaleway::{Client, Kind, LIST_LAG, Optional, iam::Entities};
use tokio::time::sleep_until;
use uuid::Uuid;

use crate::{
    doctor::{
        check::{Doubt, Finding, differs, in_one_line},
        inventory::{self, Inventory, Object, ObjectKind},
        throwaways::{Throwaways, job_deleted_whole},
    },
    job,
    platform::{self, During, Platform},
    run,
};

/// How long the removal of one doctor's objects may take.
pub const REMOVING: Duration = Duration::from_mins(2);
pub const NOTHING_MADE: &str = "Nothing was made.";
const REMEDY: &str = "The next `doctor --live` in this project and region removes what is left.";

/// Removes all that this doctor has made, even after Ctrl-C.
pub async fn remove_own(throwaways: &Throwaways<'_>) -> Finding {
    let made = throwaways.made().clone();
    let client = throwaways.platform.client.for_cleanup(REMOVING);
    let platform = throwaways.platform.with_client(client);

    let mut objects = made.objects;
    let mut failed_look = None;
    if let Some(last_doubt) = made.last_doubt {
        sleep_until(last_doubt + platform.clock().scaled(LIST_LAG)).await;
        let inventory = Inventory::take(&platform, throwaways.project).await;
        objects.extend(inventory.of(throwaways.name));
        failed_look = inventory.failure;
    }
    remove(&platform, throwaways.project, &objects).await?;
    if let Some(error) = failed_look {
        return differs(format!(
            "A request whose answer was lost may have made an object named {}*. {} {REMEDY}",
            throwaways.name,
            in_one_line(&error)
        ));
    }
    if objects.is_empty() {
        return Ok(NOTHING_MADE.to_owned());
    }
    Ok("All that was made has been removed.".to_owned())
}

/// Removes as many of one doctor's objects as it can.
///
/// # Errors
/// A difference that names what is left.
pub async fn remove(
    platform: &Platform,
    project: Uuid,
    objects: &BTreeSet<Object>,
) -> Result<(), Doubt> {
    let mut objects: Vec<&Object> = objects.iter().collect();
    let mut left = Vec::new();
    let mut first_cause = None;
    // These come first since they may hold on to a secret. Only the heart leads to them, so it stays if they do.
    if let Some(heart) = objects
        .iter()
        .find(|object| object.kind == ObjectKind::Heart)
        && let Err(error) = remove_orphans(platform, project, heart.id).await
    {
        left.push(*heart);
        first_cause = Some(error.into());
        objects.retain(|object| object.kind != ObjectKind::Heart);
    }
    for of_one_kind in objects.chunk_by(|a, b| a.kind == b.kind) {
        let removals = of_one_kind
            .iter()
            .map(|object| Box::pin(remove_one(platform, object)));
        for (object, removed) in of_one_kind.iter().zip(join_all(removals).await) {
            if let Err(error) = removed {
                left.push(*object);
                first_cause.get_or_insert(error);
            }
        }
    }
    let Some(cause) = first_cause else {
        return Ok(());
    };
    differs(format!(
        "These could not be removed: {}. {} {REMEDY}",
        inventory::describe(left),
        in_one_line(&cause)
    ))
}

async fn remove_one(platform: &Platform, object: &Object) -> job::Result<()> {
    let client = &platform.client;
    let id = object.id;
    let deleted = match object.kind {
        ObjectKind::Policy => client.delete_entity(Entities::Policies, id).await,
        ObjectKind::Application => client.delete_entity(Entities::Applications, id).await,
        ObjectKind::Token => client.delete_token(id).await,
        ObjectKind::Trigger => client.delete_trigger(id).await,
        ObjectKind::Secret => delete_secret(client, id).await,
        ObjectKind::Job | ObjectKind::Heart => return remove_job(platform, id).await,
    };
    Ok(deleted.during("delete it")?)
}

/// A secret that is only seconds old may answer 404, which a delete would take for done.
async fn delete_secret(client: &Client, id: Uuid) -> scaleway::Result<()> {
    match client.retrying_not_found().secret(id).await.optional()? {
        Some(secret) if secret.is_live() => client.delete_secret(id).await,
        _ => Ok(()),
    }
}

async fn remove_job(platform: &Platform, id: Uuid) -> job::Result<()> {
    let client = &platform.client;
    remove_parts(client, id).await?;
    loop {
        match client.delete_definition(id).await {
            Err(error) if error.is(Kind::RunsUnfinished) => {}
            deleted => return Ok(deleted.during("delete the job")?),
        }
        let job = platform.job(id).await?;
        // The wait for stopped runs would set a longer limit of its own.
        let stopped = client
            .clock
            .race(run::stop_all(platform, &job, &mut drop))
            .await;
        stopped.during("stop the job's runs")?.map_err(Box::new)?;
        // A list that lags may not have shown them all.
        let waited = client.clock.sleep(Duration::from_secs(1)).await;
        waited.during("stop the job's runs")?;
    }
}

/// Removes the triggers and references that have outlived the job that `heart` names, if it names one.
async fn remove_orphans(platform: &Platform, project: Uuid, heart: Uuid) -> platform::Result<()> {
    let heart = platform.look_up_job(project, heart).await?;
    let Some(job) = heart.found().and_then(job_deleted_whole) else {
        return Ok(());
    };
    if platform.look_up_job(project, job).await?.found().is_none() {
        remove_parts(&platform.client, job).await?;
    }
    Ok(())
}

/// Deletes a job's triggers and references, which might outlive it. The job may be gone.
async fn remove_parts(client: &Client, job: Uuid) -> platform::Result<()> {
    let triggers = none_if_gone(client.triggers(job).await);
    for trigger in triggers.during("list the job's triggers")? {
        let deleted = client.delete_trigger(trigger.id).await;
        deleted.during("delete a trigger")?;
    }
    let references = none_if_gone(client.references(job).await);
    for reference in references.during("list the job's secret references")? {
        let deleted = client.delete_reference(reference.id).await;
        deleted.during("delete a secret reference")?;
    }
    Ok(())
}

fn none_if_gone<T>(listed: scaleway::Result<Vec<T>>) -> scaleway::Result<Vec<T>> {
    match listed {
        Err(error) if error.says_job_is_gone() || error.is_not_implemented() => Ok(Vec::new()),
        listed => listed,
    }
}
