//! A copy of all that the emulator stores.

use std::fmt;

use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::wire::with;

/// Every object, in the API's own JSON shape and in creation order.
///
/// `Debug` leaves out the secret values.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    /// Job definitions.
    pub definitions: Vec<Value>,
    /// The secret references of all jobs.
    pub references: Vec<Value>,
    /// Job triggers.
    pub triggers: Vec<Value>,
    /// Job runs.
    pub runs: Vec<Value>,
    /// Secrets, with those scheduled for deletion.
    pub secrets: Vec<Value>,
    /// Secret versions, each with its value in base64 under `data`.
    pub versions: Vec<Value>,
    /// IAM applications.
    pub applications: Vec<Value>,
    /// IAM policies.
    pub policies: Vec<Value>,
    /// The rules of all policies, each with its `policy_id`.
    pub rules: Vec<Value>,
    /// API keys made through IAM, without their secret keys.
    pub api_keys: Vec<Value>,
    /// Cockpit tokens, without their secret keys.
    pub tokens: Vec<Value>,
}

impl Snapshot {
    pub(crate) fn of(cloud: &Cloud) -> Self {
        let mut versions = Vec::new();
        for secret in cloud.secrets.values() {
            versions.extend(secret.versions.iter().map(|version| (secret, version)));
        }
        versions.sort_by_key(|(_, version)| version.created_at);
        let versions = versions.into_iter().map(|(secret, version)| {
            with(
                secret.version_json(version),
                json!({ "data": version.base64() }),
            )
        });

        let rules = cloud.policies.values().flat_map(|policy| {
            let rules = policy.rules.iter();
            rules.map(|rule| with(rule.json(), json!({ "policy_id": policy.id })))
        });
        let runs = cloud.runs.of(cloud.definitions.keys().copied(), |_| true);
        let applications = cloud.applications.values();

        Self {
            definitions: cloud.definitions.values().map(|it| it.json()).collect(),
            references: cloud.references.values().map(|it| it.json()).collect(),
            triggers: cloud.triggers.values().map(|it| it.json()).collect(),
            runs: runs.iter().map(|it| it.json(cloud)).collect(),
            secrets: cloud.secrets.values().map(|it| it.json()).collect(),
            versions: versions.collect(),
            applications: applications.map(|it| it.json(cloud)).collect(),
            policies: cloud.policies.values().map(|it| it.json()).collect(),
            rules: rules.collect(),
            api_keys: cloud.api_keys.values().map(|it| it.json()).collect(),
            tokens: cloud.tokens.values().map(|it| it.json()).collect(),
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let redact = |version: &Value| with(version.clone(), json!({ "data": "<redacted>" }));
        let versions: Vec<_> = self.versions.iter().map(redact).collect();
        formatter
            .debug_struct("Snapshot")
            .field("definitions", &self.definitions)
            .field("references", &self.references)
            .field("triggers", &self.triggers)
            .field("runs", &self.runs)
            .field("secrets", &self.secrets)
            .field("versions", &versions)
            .field("applications", &self.applications)
            .field("policies", &self.policies)
            .field("rules", &self.rules)
            .field("api_keys", &self.api_keys)
            .field("tokens", &self.tokens)
            .finish()
    }
}
