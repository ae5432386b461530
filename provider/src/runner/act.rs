//! Takes a runner's steps.

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{
    Client,
    iam::{ApiKey, Entities, Entity, EntityFields, NewApiKey},
};
use uuid::Uuid;

use super::{
    error::{Error, Result},
    names,
    observe::{self, Observed, Policy},
    spec::Spec,
    step::{PolicyUpdate, Step},
    tags,
};
use crate::platform::{self, During};

/// How long deleting the key of a failed apply may take, after Ctrl-C too.
const ROLLBACK_TIME: Duration = Duration::from_secs(10);

/// Makes the application once, even if an answer is lost, and marks it as unfinished.
pub async fn create_application(client: &Client, spec: &Spec) -> Result<Entity> {
    let tags = tags::unfinished(spec.purpose, spec.project);
    let fields = EntityFields {
        organization_id: Some(spec.organization),
        name: &spec.name,
        description: Some(spec.purpose.description()),
        tags: &tags,
        ..EntityFields::default()
    };
    client
        .create_once(
            || client.create_entity(Entities::Applications, &fields),
            |client| async move { names::listed(&client, spec).await },
            |client, copy| async move { client.delete_entity(Entities::Applications, copy.id).await },
        )
        .await
        .during(format!("create the {}'s application", spec.purpose))
        .map_err(Error::of_write)
}

/// Takes the steps in order, and keeps `observed` current with each.
///
/// # Errors
/// That of the first step to fail. No later one is taken.
pub async fn perform(
    client: &Client,
    spec: &Spec,
    observed: &mut Observed,
    steps: Vec<Step>,
) -> Result<()> {
    for step in steps {
        match perform_step(client, spec, observed, step).await {
            Ok(()) => {}
            Err(Error::Platform(error)) => return Err(Error::of_write(error)),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Deletes and clears `key`, which an apply made before it met `failure`. Gives the error to report:
/// `failure`, or [`Error::KeyLeft`] around it.
pub async fn roll_back_key(client: &Client, key: &mut Option<ApiKey>, failure: Error) -> Error {
    let Some(ApiKey { access_key, .. }) = key else {
        return failure;
    };
    match delete_new_key(client, access_key).await {
        Ok(()) => {
            *key = None;
            failure
        }
        Err(source) => Error::KeyLeft {
            failure: Box::new(failure),
            access_key: access_key.clone(),
            source: Box::new(source),
        },
    }
}

/// Deletes a key that an apply has just made, after Ctrl-C too.
pub async fn delete_new_key(client: &Client, access_key: &str) -> scaleway::Result<()> {
    let client = client.for_cleanup(ROLLBACK_TIME).failing_fast();
    client.delete_api_key(access_key).await
}

async fn perform_step(
    client: &Client,
    spec: &Spec,
    observed: &mut Observed,
    step: Step,
) -> Result<()> {
    let application = observed.application.id;
    match step {
        Step::CreateKey => {
            let key = create_key(client, spec, observed).await?;
            if let Some(replaced) = observed.key.replace(key) {
                observed.old_keys.push(replaced.access_key);
            }
        }
        Step::MoveKey { access_key } => {
            let key = client
                .set_default_project(&access_key, spec.project)
                .await
                .during(format!("change the project of the {}'s key", spec.purpose))?;
            observed.key = Some(key);
        }
        Step::DeleteKey { access_key } => {
            client
                .delete_api_key(&access_key)
                .await
                .during(format!("delete the {}'s old key", spec.purpose))?;
            observed.old_keys.retain(|old| *old != access_key);
        }
        Step::CreatePolicy => {
            observed.policy = Some(create_policy(client, spec, application).await?);
        }
        Step::RenamePolicy(update) | Step::AttachPolicy(update) | Step::TagPolicy(update) => {
            let updated = update_policy(client, spec, &update, application).await?;
            if let Some(policy) = &mut observed.policy {
                policy.entity = updated;
            }
        }
        Step::SetRules { policy, .. } => {
            client
                .set_rules(policy, &spec.rules())
                .await
                .during(format!("set the {}'s permissions", spec.purpose))?;
            if let Some(policy) = &mut observed.policy {
                policy.rules = spec.rules();
            }
        }
        Step::UpdateApplication => {
            observed.application = update_application(client, spec, &observed.application).await?;
        }
    }
    Ok(())
}

async fn update_application(
    client: &Client,
    spec: &Spec,
    application: &Entity,
) -> platform::Result<Entity> {
    let tags = tags::finished(spec.purpose, spec.project, &application.tags);
    let fields = EntityFields {
        name: &spec.name,
        tags: &tags,
        ..EntityFields::default()
    };
    client
        .update_entity(Entities::Applications, application.id, &fields)
        .await
        .during(format!("update the {}'s application", spec.purpose))
}

async fn create_policy(
    client: &Client,
    spec: &Spec,
    application: Uuid,
) -> platform::Result<Policy> {
    let tags = tags::finished(spec.purpose, application, &[]);
    let rules = spec.rules();
    let fields = EntityFields {
        organization_id: Some(spec.organization),
        name: &spec.name,
        description: Some(spec.purpose.description()),
        tags: &tags,
        application_id: Some(application),
        rules: Some(&rules),
    };
    let entity = client
        .create_once(
            || client.create_entity(Entities::Policies, &fields),
            |client| async move {
                observe::tagged_policies_of(&client, spec.purpose, spec.organization, application)
                    .await
            },
            |client, copy| async move { client.delete_entity(Entities::Policies, copy.id).await },
        )
        .await
        .during(format!("create the {}'s policy", spec.purpose))?;
    Ok(Policy { entity, rules })
}

async fn update_policy(
    client: &Client,
    spec: &Spec,
    update: &PolicyUpdate,
    application: Uuid,
) -> platform::Result<Entity> {
    let fields = EntityFields {
        name: &update.name,
        tags: &update.tags,
        application_id: Some(application),
        ..EntityFields::default()
    };
    client
        .update_entity(Entities::Policies, update.id, &fields)
        .await
        .during(format!("update the {}'s policy", spec.purpose))
}

/// A key's secret is given only once, so one whose answer was lost is deleted and made again.
async fn create_key(client: &Client, spec: &Spec, observed: &Observed) -> Result<ApiKey> {
    let new_key = NewApiKey {
        application_id: observed.application.id,
        description: spec.purpose.description(),
        default_project_id: spec.project,
        expires_at: spec.expires_at,
    };
    let made = client
        .once(
            || client.create_api_key(&new_key),
            |client, _| async move {
                delete_unknown_keys(&client, spec, observed).await?;
                Ok(None)
            },
        )
        .await
        .during(format!("create the {}'s key", spec.purpose))?;
    let key = made.object;

    if let Some(asked) = spec.expires_at
        && key.expires_at.map(Timestamp::as_second) != Some(asked.as_second())
    {
        let failure = Error::ExpiryChanged {
            asked,
            given: key.expires_at,
        };
        return Err(roll_back_key(client, &mut Some(key), failure).await);
    }
    Ok(key)
}

/// Deletes the keys that this provider has made for the application since it was `observed`.
async fn delete_unknown_keys(
    client: &Client,
    spec: &Spec,
    observed: &Observed,
) -> scaleway::Result<()> {
    let in_use = observed.key.as_ref().map(|key| &key.access_key);
    for key in client
        .api_keys(spec.organization, observed.application.id)
        .await?
    {
        let is_known =
            in_use == Some(&key.access_key) || observed.old_keys.contains(&key.access_key);
        if key.description == spec.purpose.description() && !is_known {
            client.delete_api_key(&key.access_key).await?;
        }
    }
    Ok(())
}
