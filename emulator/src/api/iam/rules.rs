//! Rules: permission sets, granted on projects or on the organization.

use serde::Deserialize;
use uuid::Uuid;

use crate::Reading;
use crate::cloud::Cloud;
use crate::cloud::iam::{Rule, Scope, is_organization_wide};
use crate::wire::{ApiError, Result, check};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    permission_set_names: Vec<String>,
    condition: String,
    project_ids: Vec<String>,
    organization_id: Option<String>,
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
