//! IAM's objects: applications, their keys, and the policies that say what those may do.

use std::collections::HashSet;
use std::slice;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Cloud;
use crate::wire::with;

/// How the names of the permission sets that apply to an organization as a whole begin.
const ORGANIZATION_SETS: [&str; 9] = [
    "AbuseTicket",
    "AuditTrail",
    "Billing",
    "EnvironmentalImpact",
    "IAM",
    "NotificationManager",
    "Organization",
    "Project",
    "SupportTicket",
];

/// What people call an application or a policy.
#[derive(Clone, Default, Serialize)]
pub struct Labels {
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Application {
    pub id: Uuid,
    pub organization_id: Uuid,
    #[serde(flatten)]
    pub labels: Labels,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize)]
pub struct ApiKey {
    pub access_key: String,
    #[serde(skip)]
    pub secret_key: Uuid,
    pub application_id: Uuid,
    #[serde(skip)]
    pub organization_id: Uuid,
    pub description: String,
    pub default_project_id: Uuid,
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize)]
pub struct Policy {
    pub id: Uuid,
    pub organization_id: Uuid,
    #[serde(flatten)]
    pub labels: Labels,
    #[serde(flatten)]
    pub principal: Principal,
    #[serde(skip)]
    pub rules: Vec<Rule>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// Groups and users are not emulated: any id is taken, and no key belongs to one.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Principal {
    #[serde(rename = "application_id")]
    Application(Uuid),
    #[serde(rename = "group_id")]
    Group(Uuid),
    #[serde(rename = "user_id")]
    User(Uuid),
    /// Always `true`, as the API writes it.
    #[serde(rename = "no_principal")]
    Nobody(bool),
}

#[derive(Clone, Serialize)]
pub struct Rule {
    pub id: Uuid,
    pub permission_set_names: Vec<String>,
    pub condition: String,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum Scope {
    #[serde(rename = "project_ids")]
    Projects(Vec<Uuid>),
    #[serde(rename = "organization_id")]
    Organization(Uuid),
}

impl Application {
    pub fn json(&self, cloud: &Cloud) -> Value {
        let keys = cloud
            .api_keys
            .values()
            .filter(|key| key.application_id == self.id);
        with(unmanaged(self), json!({ "nb_api_keys": keys.count() }))
    }
}

impl ApiKey {
    pub fn json(&self) -> Value {
        with(
            unmanaged(self),
            json!({ "secret_key": null, "creation_ip": "127.0.0.1" }),
        )
    }
}

impl Policy {
    pub fn json(&self) -> Value {
        self.json_counting(&self.rules)
    }

    pub fn json_counting(&self, rules: &[Rule]) -> Value {
        let scopes: HashSet<_> = rules.iter().flat_map(|rule| rule.scope.ids()).collect();
        let sets: HashSet<_> = rules
            .iter()
            .flat_map(|rule| &rule.permission_set_names)
            .collect();
        let counts = json!({
            "nb_rules": rules.len(),
            "nb_scopes": scopes.len(),
            "nb_permission_sets": sets.len(),
        });
        with(unmanaged(self), counts)
    }
}

impl Rule {
    pub fn json(&self) -> Value {
        let scope_type = match self
            .permission_set_names
            .iter()
            .any(|set| is_organization_wide(set))
        {
            true => "organization",
            false => "projects",
        };
        with(
            json!(self),
            json!({ "permission_sets_scope_type": scope_type }),
        )
    }
}

impl Scope {
    pub fn ids(&self) -> &[Uuid] {
        match self {
            Self::Projects(ids) => ids,
            Self::Organization(id) => slice::from_ref(id),
        }
    }
}

pub fn is_organization_wide(set: &str) -> bool {
    ORGANIZATION_SETS.iter().any(|start| set.starts_with(start))
}

pub fn new_access_key() -> String {
    let random = Uuid::new_v4().simple().to_string().to_uppercase();
    format!("SCW{random:.17}")
}

/// An object's JSON, with the flags of one that Scaleway does not manage.
fn unmanaged(object: &impl Serialize) -> Value {
    with(
        json!(object),
        json!({ "editable": true, "deletable": true, "managed": false }),
    )
}
