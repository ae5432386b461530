//! Carries out a runner's steps.

use std::time::Duration;

use uuid::Uuid;

use super::{
    CREATING_TAG, DESCRIPTION, RUNNER_TAG, Report, Spec,
    decide::{Step, decide},
    observe::{self, Observed},
};
use crate::{
    jobs::{During, Partial, Platform, Result},
    scaleway::{
        self, Client,
        iam::{ApiKey, Entities, Entity, EntityFields, NewApiKey},
    },
};

const ROLLBACK_TIME: Duration = Duration::from_secs(10);

pub async fn converge(
    platform: &Platform,
    spec: &Spec,
    mut seen: Observed,
    renew: bool,
) -> Result<Report, Partial<Report>> {
    let creating = seen.application.is_none();
    let client = if creating {
        platform.client.fresh()
    } else {
        platform.client.clone()
    };
    let mut result = Ok(());
    for step in decide(spec, &seen, renew) {
        result = perform(&client, spec, &mut seen, step).await;
        if result.is_err() {
            break;
        }
    }
    if creating
        && result.is_err()
        && let Some(key) = &seen.key
    {
        let deleted = client
            .overtime(ROLLBACK_TIME)
            .impatient()
            .delete_api_key(&key.access_key)
            .await;
        seen.key.take_if(|_| deleted.is_ok());
    }
    let report = seen
        .application
        .as_ref()
        .map(|application| seen.report(application.id, spec));
    Partial::of(report, result)
}

/// This provider's tags for `subject`, and whatever others have added to `existing`.
fn tags(subject: Uuid, existing: Option<&Entity>) -> Vec<String> {
    let theirs = existing.into_iter().flat_map(|entity| &entity.tags);
    let theirs = theirs.filter(|tag| !tag.starts_with("scwjobs:")).cloned();
    theirs.chain([format!("{RUNNER_TAG}{subject}")]).collect()
}

async fn perform(client: &Client, spec: &Spec, seen: &mut Observed, step: Step) -> Result<()> {
    let application = seen
        .application
        .as_ref()
        .map_or(Uuid::nil(), |found| found.id);
    let policy = seen.policy.as_ref().map_or(Uuid::nil(), |found| found.id);
    let rules = spec.rules();
    let new = EntityFields {
        organization_id: Some(spec.organization),
        name: &spec.name,
        description: Some(DESCRIPTION),
        ..Default::default()
    };
    match step {
        Step::CreateApplication => {
            let tags = [tags(spec.project, None), vec![CREATING_TAG.to_owned()]].concat();
            let fields = EntityFields { tags: &tags, ..new };
            let created = client.once(
                || client.create_entity(Entities::Applications, &fields),
                |client, _| async move { Ok(observe::namesakes(&client, spec).await?.pop()) },
            );
            seen.application = Some(created.await.during("create the runner's application")?);
        }
        Step::CreateKey => {
            let older: Vec<_> = seen.key.iter().chain(&seen.other_keys).cloned().collect();
            let key = create_key(client, spec, application, &older).await;
            let outgoing = seen.key.replace(key.during("create the runner's key")?);
            seen.other_keys.extend(outgoing);
        }
        Step::MoveKey => {
            if let Some(key) = &mut seen.key {
                let moved = client
                    .set_default_project(&key.access_key, spec.project)
                    .await;
                *key = moved.during("change the project of the runner's key")?;
            }
        }
        Step::DeleteKey(access_key) => {
            client
                .delete_api_key(&access_key)
                .await
                .during("delete the runner's old key")?;
            seen.other_keys.retain(|key| key.access_key != access_key);
        }
        Step::CreatePolicy => {
            let tags = tags(application, None);
            let fields = EntityFields {
                tags: &tags,
                application_id: Some(application),
                rules: Some(&rules),
                ..new
            };
            let created = client.once(
                || client.create_entity(Entities::Policies, &fields),
                |client, _| async move {
                    observe::own_policy(&client, spec.organization, application).await
                },
            );
            seen.policy = Some(created.await.during("create the runner's policy")?);
            seen.rules = rules;
        }
        Step::UpdatePolicy => {
            let tags = tags(application, seen.policy.as_ref());
            let fields = EntityFields {
                name: &spec.name,
                tags: &tags,
                application_id: Some(application),
                ..Default::default()
            };
            let updated = client
                .update_entity(Entities::Policies, policy, &fields)
                .await;
            seen.policy = Some(updated.during("update the runner's policy")?);
        }
        Step::SetRules => {
            client
                .set_rules(policy, &rules)
                .await
                .during("set the runner's permissions")?;
            seen.rules = rules;
        }
        Step::UpdateApplication => {
            let tags = tags(spec.project, seen.application.as_ref());
            let fields = EntityFields {
                name: &spec.name,
                tags: &tags,
                ..Default::default()
            };
            let updated = client
                .update_entity(Entities::Applications, application, &fields)
                .await;
            seen.application = Some(updated.during("update the runner's application")?);
        }
    }
    Ok(())
}

/// A key's secret is given only once, so one whose answer was lost is deleted and made again.
async fn create_key(
    client: &Client,
    spec: &Spec,
    application: Uuid,
    older: &[ApiKey],
) -> scaleway::Result<ApiKey> {
    let new = NewApiKey {
        application_id: application,
        description: DESCRIPTION,
        default_project_id: spec.project,
        expires_at: spec.expires_at,
    };
    let delete_lost = |client: Client, _| async move {
        for key in client.api_keys(spec.organization, application).await? {
            if key.description == DESCRIPTION
                && older.iter().all(|old| old.access_key != key.access_key)
            {
                client.delete_api_key(&key.access_key).await?;
            }
        }
        Ok(None)
    };
    client
        .once(|| client.create_api_key(&new), delete_lost)
        .await
}
