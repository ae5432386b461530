//! Reads what exists of a runner, and compares it with its spec.

use scaleway::{
    self, Client, Optional,
    iam::{ApiKey, Entities, Entity, Rule},
};
use uuid::Uuid;

use super::{DESCRIPTION, JOBS_ACCESS, Report, Runner, Spec, tags::is_tagged};
use crate::{
    legacy::{During, Result},
    platform::Platform,
};

#[derive(Debug, Default)]
pub struct Observed {
    pub application: Option<Entity>,
    pub policy: Option<Entity>,
    /// Sorted.
    pub rules: Vec<Rule>,
    pub key: Option<ApiKey>,
    /// Keys that this provider made and no longer wants.
    pub other_keys: Vec<ApiKey>,
}

/// The runners of the same name on the same project.
pub async fn namesakes(client: &Client, spec: &Spec) -> scaleway::Result<Vec<Entity>> {
    let mut found = client
        .entities(
            Entities::Applications,
            spec.organization,
            "name",
            &spec.name,
        )
        .await?;
    found.retain(|each| each.name == spec.name && is_tagged(each, spec.project));
    Ok(found)
}

pub async fn policies_of(
    client: &Client,
    organization: Uuid,
    application: Uuid,
) -> scaleway::Result<Vec<Entity>> {
    let filter = application.to_string();
    let mut found = client
        .entities(Entities::Policies, organization, "application_ids", &filter)
        .await?;
    found.retain(|policy| policy.application_id == Some(application));
    Ok(found)
}

/// The policies that this provider made for the application: one, unless a create was doubled.
pub async fn own_policies(
    client: &Client,
    organization: Uuid,
    application: Uuid,
) -> scaleway::Result<Vec<Entity>> {
    let mut policies = policies_of(client, organization, application).await?;
    policies.retain(|policy| is_tagged(policy, application));
    Ok(policies)
}

impl Observed {
    pub async fn read(platform: &Platform, organization: Uuid, runner: &Runner) -> Result<Self> {
        let (client, id) = (&platform.client, runner.application);
        let application = async { client.entity(Entities::Applications, id).await.optional() };
        let keys = async { client.api_keys(organization, id).await.optional() };
        let policy = async {
            let mut policy = None;
            if let Some(known) = runner.policy {
                policy = client.entity(Entities::Policies, known).await.optional()?;
            }
            if policy.is_none() {
                let found = own_policies(client, organization, id).await.optional()?;
                policy = found.into_iter().flatten().next();
            }
            let rules = match &policy {
                Some(policy) => client.rules(policy.id).await?,
                None => Vec::new(),
            };
            Ok((policy, rules))
        };
        let (application, keys, (policy, mut rules)) =
            tokio::try_join!(application, keys, policy).during("read the runner")?;

        rules.sort();
        let (mut own, mut other_keys): (Vec<_>, Vec<_>) = keys
            .into_iter()
            .flatten()
            .partition(|key| Some(&key.access_key) == runner.access_key.as_ref());
        if own.is_empty()
            && application.is_some()
            && let Some(access_key) = &runner.access_key
        {
            // The list may lag, and a key that is taken for deleted gets replaced.
            own.extend(
                client
                    .api_key(access_key)
                    .await
                    .optional()
                    .during("read the runner's key")?,
            );
        }
        other_keys.retain(|key| key.description == DESCRIPTION);
        Ok(Self {
            application,
            policy,
            rules,
            key: own.pop(),
            other_keys,
        })
    }

    pub fn report(&self, application: Uuid, spec: &Spec) -> Report {
        let mut actual = spec.clone();
        if let Some(found) = &self.application {
            actual.name.clone_from(&found.name);
        }
        let on_project = self.rules.iter().find(|rule| {
            rule.project_ids.contains(&spec.project)
                && rule.permission_set_names.contains(JOBS_ACCESS)
        });
        if let Some(rule) = on_project.filter(|_| self.rules != spec.rules()) {
            actual
                .extra_permission_sets
                .clone_from(&rule.permission_set_names);
            actual.extra_permission_sets.remove(JOBS_ACCESS);
        }
        actual.expires_at = self
            .key
            .as_ref()
            .map_or(spec.expires_at, |key| key.expires_at);

        let mut drift = Vec::new();
        match &self.policy {
            None => drift.push("It has no policy.".to_owned()),
            Some(policy) if policy.application_id != Some(application) => {
                drift.push("Its policy no longer applies to it.".to_owned());
            }
            Some(_) if self.rules != spec.rules() => {
                let rules: Vec<_> = self.rules.iter().map(describe).collect();
                drift.push(format!("Its policy now grants: {}.", rules.join("; ")));
            }
            Some(_) => {}
        }
        drift.extend(
            self.other_keys
                .iter()
                .map(|key| format!("An earlier apply left the key {}.", key.access_key)),
        );
        Report {
            application,
            policy: self.policy.as_ref().map(|policy| policy.id),
            key: self.key.clone(),
            actual,
            application_gone: self.application.is_none(),
            drift,
        }
    }
}

fn describe(rule: &Rule) -> String {
    let sets: Vec<_> = rule
        .permission_set_names
        .iter()
        .map(String::as_str)
        .collect();
    let projects: Vec<_> = rule.project_ids.iter().map(Uuid::to_string).collect();
    let scope = if projects.is_empty() {
        "the whole organization".to_owned()
    } else {
        projects.join(", ")
    };
    let condition = if rule.condition.is_empty() {
        ""
    } else {
        ", under a condition"
    };
    format!("{} on {scope}{condition}", sets.join(", "))
}
