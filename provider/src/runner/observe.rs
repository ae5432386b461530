//! Reads what exists of a runner.

use std::collections::BTreeSet;

use scaleway::{
    Client, Optional,
    iam::{ApiKey, Entities, Entity, Rule},
};
use uuid::Uuid;

use super::{Purpose, Record, error::Result, purpose::JOBS_ACCESS, spec::Spec, tags};
use crate::platform::During;

/// What became of a runner.
pub enum Lookup {
    Found(Box<Observed>),
    /// The application was deleted, and its keys with it. This policy is left.
    OnlyPolicy(Uuid),
    Deleted,
}

/// A runner's application, and whichever of its other parts exist.
#[derive(Clone, Debug)]
pub struct Observed {
    pub application: Entity,
    pub policy: Option<Policy>,
    /// The key in use.
    pub key: Option<ApiKey>,
    /// The access keys of keys that were replaced, or that a killed apply made.
    pub old_keys: Vec<String>,
}

/// A policy with its rules.
#[derive(Clone, Debug)]
pub struct Policy {
    pub entity: Entity,
    /// Sorted.
    pub rules: Vec<Rule>,
}

impl Observed {
    /// `spec`, with the name, the permission sets and the expiry that the runner really has.
    pub fn as_spec(&self, spec: &Spec) -> Spec {
        let mut actual = spec.clone();
        actual.name = self.application.name.clone();
        if let Some(key) = &self.key {
            actual.expires_at = key.expires_at;
        }
        // A spec may name the set for jobs among its extra ones, and keeps that spelling while it is true.
        if let Some(granted) = self.permission_sets_for(spec)
            && granted != spec.permission_sets()
        {
            actual.extra_permission_sets = &granted - &spec.purpose.permission_sets();
        }
        actual
    }

    /// What serves the spec's purpose on its project: a runner's rule for jobs, or all that an identity may do.
    fn permission_sets_for(&self, spec: &Spec) -> Option<BTreeSet<String>> {
        let rules = self.policy.as_ref()?.rules.iter();
        let mut rules = rules.filter(|rule| rule.project_ids.contains(&spec.project));
        match spec.purpose {
            Purpose::Runner => rules
                .find(|rule| rule.permission_set_names.contains(JOBS_ACCESS))
                .map(|rule| rule.permission_set_names.clone()),
            Purpose::Identity => rules
                .filter(|rule| rule.condition.is_empty())
                .map(|rule| rule.permission_set_names.clone())
                .reduce(|all, more| &all | &more),
        }
    }
}

/// Reads a runner by the ids in its record. Tags serve only to find a policy that the record lacks.
pub async fn look_up(client: &Client, record: &Record) -> Result<Lookup> {
    let (application, listed_keys, policy) = tokio::try_join!(
        read_application(client, record),
        list_keys(client, record),
        read_policy(client, record),
    )
    .during(format!("read the {}", record.purpose))?;

    let Some(application) = application else {
        return Ok(match policy {
            Some(policy) => Lookup::OnlyPolicy(policy.entity.id),
            None => Lookup::Deleted,
        });
    };
    let (key, old_keys) = tokio::try_join!(
        key_in_use(client, record, &listed_keys),
        old_keys(client, record, &listed_keys),
    )
    .during(format!("read the {}'s key", record.purpose))?;
    Ok(Lookup::Found(Box::new(Observed {
        application,
        policy,
        key,
        old_keys,
    })))
}

/// The policies that apply to the application, oldest first.
pub async fn policies_of(
    client: &Client,
    organization: Uuid,
    application: Uuid,
) -> scaleway::Result<Vec<Entity>> {
    let filter = application.to_string();
    let mut policies = client
        .entities(Entities::Policies, organization, "application_ids", &filter)
        .await?;
    policies.retain(|policy| policy.application_id == Some(application));
    Ok(policies)
}

/// The policies that this provider made for the application: one, unless a create was doubled.
pub async fn tagged_policies_of(
    client: &Client,
    purpose: Purpose,
    organization: Uuid,
    application: Uuid,
) -> scaleway::Result<Vec<Entity>> {
    let mut policies = policies_of(client, organization, application).await?;
    policies.retain(|policy| tags::is_owned_by(policy, purpose, application));
    Ok(policies)
}

async fn read_application(client: &Client, record: &Record) -> scaleway::Result<Option<Entity>> {
    client
        .entity(Entities::Applications, record.application)
        .await
        .optional()
}

async fn list_keys(client: &Client, record: &Record) -> scaleway::Result<Vec<ApiKey>> {
    let listed = client
        .api_keys(record.organization, record.application)
        .await;
    Ok(listed.optional()?.unwrap_or_default())
}

async fn read_policy(client: &Client, record: &Record) -> scaleway::Result<Option<Policy>> {
    let mut found = None;
    if let Some(id) = record.policy {
        found = client.entity(Entities::Policies, id).await.optional()?;
    }
    if found.is_none() {
        let tagged = tagged_policies_of(
            client,
            record.purpose,
            record.organization,
            record.application,
        )
        .await;
        found = tagged.optional()?.unwrap_or_default().into_iter().next();
    }
    let Some(entity) = found else {
        return Ok(None);
    };
    let mut rules = client.rules(entity.id).await?;
    rules.sort();
    Ok(Some(Policy { entity, rules }))
}

async fn key_in_use(
    client: &Client,
    record: &Record,
    listed: &[ApiKey],
) -> scaleway::Result<Option<ApiKey>> {
    let Some(access_key) = &record.access_key else {
        return Ok(None);
    };
    match listed.iter().find(|key| key.access_key == *access_key) {
        Some(key) => Ok(Some(key.clone())),
        // The list may lag, and a key that is taken for deleted gets replaced.
        None => client.api_key(access_key).await.optional(),
    }
}

/// The record comes first: an imported key lacks the description, and must still go once it is replaced.
async fn old_keys(
    client: &Client,
    record: &Record,
    listed: &[ApiKey],
) -> scaleway::Result<Vec<String>> {
    let mut candidates: BTreeSet<&String> = record.old_keys.iter().collect();
    for key in listed {
        if key.description == record.purpose.description()
            && Some(&key.access_key) != record.access_key.as_ref()
        {
            candidates.insert(&key.access_key);
        }
    }
    let mut existing = Vec::new();
    for access_key in candidates {
        if client.api_key(access_key).await.optional()?.is_some() {
            existing.push(access_key.clone());
        }
    }
    Ok(existing)
}
