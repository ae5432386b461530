//! Rules: permission sets, granted on projects or on the organization.

use std::slice;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::access::Right;
use super::{PAGE_SIZES, policies};
use crate::Reading;
use crate::api::{Answer, ApiError, Listing, Request, Result, check, with};
use crate::cloud::Cloud;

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

pub fn is_organization_wide(set: &str) -> bool {
    ORGANIZATION_SETS.iter().any(|start| set.starts_with(start))
}

#[derive(Clone, Serialize)]
pub struct Rule {
    id: Uuid,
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

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    permission_set_names: Vec<String>,
    condition: String,
    project_ids: Vec<String>,
    organization_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Replacement {
    policy_id: String,
    rules: Vec<Fields>,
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

/// Checks the rules for a policy of this organization, and gives each a new id.
pub fn parse(cloud: &Cloud, rules: Vec<Fields>, organization_id: Uuid) -> Result<Vec<Rule>> {
    let parse = |(index, mut rule): (usize, Fields)| {
        let argument = |name: &str| format!("rules.{index}.{name}");
        if rule.permission_set_names.is_empty() {
            return Err(ApiError::required(&argument("permission_set_names")));
        }
        let sets = &mut rule.permission_set_names;
        let wide = sets.iter().filter(|set| is_organization_wide(set)).count();
        if wide > 0 && wide < sets.len() {
            return Err(ApiError::constraint(
                &argument("permission_set_names"),
                "permission sets must be of the same scope type",
            ));
        }
        if cloud.reads(Reading::ReorderedPermissionSets) {
            sets.reverse();
        }
        let (projects, organization) = (argument("project_ids"), argument("organization_id"));
        let project_ids = rule.project_ids.iter().map(|id| check::id(&projects, id));
        let project_ids: Vec<_> = project_ids.collect::<Result<_>>()?;
        let scope = match check::optional_id(&organization, rule.organization_id.as_deref())? {
            None if project_ids.is_empty() => return Err(ApiError::required(&projects)),
            None => Scope::Projects(project_ids),
            Some(_) if !project_ids.is_empty() => {
                return Err(ApiError::constraint(
                    &organization,
                    "cannot go with project_ids",
                ));
            }
            Some(id) if id == organization_id => Scope::Organization(id),
            Some(_) => {
                return Err(ApiError::constraint(
                    &organization,
                    "must be that of the policy",
                ));
            }
        };
        Ok(Rule {
            id: Uuid::new_v4(),
            permission_set_names: rule.permission_set_names,
            condition: rule.condition,
            scope,
        })
    };
    rules.into_iter().enumerate().map(parse).collect()
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &[])?;
    let id = request.query.text("policy_id").unwrap_or_default();
    let policy = policies::find(cloud, request, id, Right::ReadPolicies)?;
    Ok(listing.answer("rules", policy.rules.iter().collect(), |it| it.json()))
}

pub fn replace(cloud: &mut Cloud, request: &Request) -> Result {
    let body: Replacement = request.body()?;
    let mut policy = policies::find(cloud, request, &body.policy_id, Right::WritePolicies)?.clone();
    policy.rules = parse(cloud, body.rules, policy.organization_id)?;
    policy.updated_at = cloud.now;
    let rules: Vec<_> = policy.rules.iter().map(Rule::json).collect();
    cloud.policies.insert(policy.id, policy);
    Ok(Answer::ok(json!({ "rules": rules })))
}
