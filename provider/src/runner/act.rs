//! Carries out a runner's steps.

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{
    Client, Kind,
    iam::{ApiKey, Entities, EntityFields, NewApiKey},
};
use uuid::Uuid;

use super::{
    DESCRIPTION, Report, Spec,
    decide::{Step, decide},
    observe::{self, Observed},
    tags::{CREATING, tags},
};
use crate::{
    legacy::{During, Error, Partial, Result},
    platform::Platform,
    rules,
};

const ROLLBACK_TIME: Duration = Duration::from_secs(10);
const EXPIRY_REMEDY: &str = "Set `expires_at` (in the workload module, `runner_expires_at`) to a time \
    within the longest life that the organization's security settings allow a key.";

pub async fn converge(
    platform: &Platform,
    spec: &Spec,
    mut seen: Observed,
    renew: bool,
) -> Result<Report, Partial<Report>> {
    let creating = seen.application.is_none();
    let client = if creating {
        platform.client.retrying_not_found()
    } else {
        platform.client.clone()
    };
    let mut result = Ok(());
    for step in decide(spec, &seen, renew) {
        result = perform(&client, spec, &mut seen, step)
            .await
            .map_err(with_remedy);
        if result.is_err() {
            break;
        }
    }
    if creating
        && result.is_err()
        && let Some(key) = &seen.key
    {
        match take_back(&client, key).await {
            Ok(()) => seen.key = None,
            Err(note) => result = result.map_err(|error| error.and(note)),
        }
    }
    let report = seen
        .application
        .as_ref()
        .map(|application| seen.report(application.id, spec));
    Partial::of(report, result)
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
            let tags = [tags(spec.project, None), vec![CREATING.to_owned()]].concat();
            let fields = EntityFields { tags: &tags, ..new };
            let created = client.create_once(
                || client.create_entity(Entities::Applications, &fields),
                |client| async move { observe::namesakes(&client, spec).await },
                |client, copy| async move {
                    client.delete_entity(Entities::Applications, copy.id).await
                },
            );
            seen.application = Some(created.await.during("create the runner's application")?);
        }
        Step::CreateKey => {
            let older: Vec<_> = seen.key.iter().chain(&seen.other_keys).cloned().collect();
            let key = create_key(client, spec, application, &older).await?;
            let outgoing = seen.key.replace(key);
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
            let created =
                client.create_once(
                    || client.create_entity(Entities::Policies, &fields),
                    |client| async move {
                        observe::own_policies(&client, spec.organization, application).await
                    },
                    |client, copy| async move {
                        client.delete_entity(Entities::Policies, copy.id).await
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
) -> Result<ApiKey> {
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
    let created = client
        .once(|| client.create_api_key(&new), delete_lost)
        .await;
    let key = created.during("create the runner's key")?.object;

    if let Some(asked) = spec.expires_at
        && key.expires_at.map(Timestamp::as_second) != Some(asked.as_second())
    {
        let given = key
            .expires_at
            .map_or("no expiry".to_owned(), |time| format!("the expiry {time}"));
        let detail =
            format!("Scaleway gave the new key {given} instead of {asked}. {EXPIRY_REMEDY}");
        let error =
            Error::new("The organization changed the key's expiry", detail).at("expires_at");
        return Err(match take_back(client, &key).await {
            Ok(()) => error,
            Err(note) => error.and(note),
        });
    }
    Ok(key)
}

/// Deletes a key that a failed apply made, even after Ctrl-C. Its error is a note for that failure.
async fn take_back(client: &Client, key: &ApiKey) -> Result<(), String> {
    let client = client.for_cleanup(ROLLBACK_TIME).failing_fast();
    let deleted = client.delete_api_key(&key.access_key).await;
    deleted.map_err(|cause| format!("The key {} could not be deleted. {cause}", key.access_key))
}

/// Puts a refusal by IAM at the argument behind it.
fn with_remedy(error: Error) -> Error {
    if !error.is(Kind::Other) && !error.is(Kind::NotFound) {
        error
    } else if error.mentions("scope type") {
        error
            .at("extra_permission_sets")
            .and(rules::ORGANIZATION_SET_REMEDY)
    } else if error.mentions("permission_set") || error.mentions("permission set") {
        error
            .at("extra_permission_sets")
            .and("Check each name against Scaleway's list of permission sets.")
    } else if error.mentions("expiration") || error.mentions("expires_at") {
        error.at("expires_at").and(EXPIRY_REMEDY)
    } else if error.mentions("already exists") {
        error
            .at("name")
            .and("Choose a `name` that no application or policy of the organization has.")
    } else {
        error
    }
}
