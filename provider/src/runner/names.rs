//! A project has one runner of a name.

use scaleway::{
    Client, Optional,
    iam::{Entities, Entity},
};
use uuid::Uuid;

use super::{
    Purpose, Runner,
    error::{Result, Warning},
    spec::Spec,
    tags,
};
use crate::platform::{self, During, Namesake, Platform, Reservation, UniqueName};

/// Whether the application is a runner with the spec's name, on the spec's project.
pub fn has_name(application: &Entity, spec: &Spec) -> bool {
    application.name == spec.name && tags::is_owned_by(application, spec.purpose, spec.project)
}

/// The applications that a list shows with the spec's name, oldest first. The list may lag.
pub async fn listed(client: &Client, spec: &Spec) -> scaleway::Result<Vec<Entity>> {
    let mut applications = client
        .entities(
            Entities::Applications,
            spec.organization,
            "name",
            &spec.name,
        )
        .await?;
    applications.retain(|application| has_name(application, spec));
    Ok(applications)
}

/// Reserves the spec's name for a new runner, or for the application `own`.
///
/// # Errors
/// If another finished runner keeps the name.
pub async fn reserve(platform: &Platform, spec: &Spec, own: Option<Uuid>) -> Result<Reservation> {
    let (project, name) = (spec.project, spec.name.clone());
    let name = match spec.purpose {
        Purpose::Runner => UniqueName::Runner { project, name },
        Purpose::Identity => UniqueName::Identity { project, name },
    };
    let list = || namesakes(&platform.client, spec, own);
    Ok(platform.reserve(name, list).await?)
}

/// Reserves the spec's name for the application, unless that has it already.
pub async fn reserve_if_renamed(
    platform: &Platform,
    spec: &Spec,
    application: &Entity,
) -> Result<Option<Reservation>> {
    if has_name(application, spec) {
        return Ok(None);
    }
    reserve(platform, spec, Some(application.id))
        .await
        .map(Some)
}

/// Looks for a second runner of this name, which [`reserve`] would have refused or cleared away had a
/// list shown it.
pub async fn check_for_double(platform: &Platform, runner: &Runner) -> Result<Option<Warning>> {
    let others = namesakes(&platform.client, &runner.actual, Some(runner.application)).await?;
    let Some(&(Namesake::Finished(other) | Namesake::Unfinished(other))) = others.first() else {
        return Ok(None);
    };
    Ok(Some(Warning::Double {
        name: runner.actual.name.clone(),
        other,
    }))
}

/// The runners other than `own` that have the name now.
async fn namesakes(
    client: &Client,
    spec: &Spec,
    own: Option<Uuid>,
) -> platform::Result<Vec<Namesake>> {
    let mut namesakes = Vec::new();
    for Entity { id, .. } in listed(client, spec).await.during("list the applications")? {
        if Some(id) == own {
            continue;
        }
        // A lagging list shows one that was deleted or renamed, and a finished one as unfinished.
        let current = client
            .entity(Entities::Applications, id)
            .await
            .optional()
            .during("read an application of the same name")?;
        let Some(application) = current.filter(|application| has_name(application, spec)) else {
            continue;
        };
        if tags::is_unfinished(&application) {
            namesakes.push(Namesake::Unfinished(id));
        } else {
            namesakes.push(Namesake::Finished(id));
        }
    }
    Ok(namesakes)
}
