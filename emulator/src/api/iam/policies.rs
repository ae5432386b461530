//! Policies: rules, given to a principal.

use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{PAGE_SIZES, quotas, rules};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::iam::{Labels, Policy, Principal, Rule};
use crate::wire::{Answer, ApiError, Result, check, patch};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    organization_id: String,
    rules: Vec<rules::Fields>,
    application_id: Option<String>,
    group_id: Option<String>,
    user_id: Option<String>,
    no_principal: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Replacement {
    policy_id: String,
    rules: Vec<rules::Fields>,
}

impl Fields {
    fn principal(&self, cloud: &Cloud, organization_id: Uuid) -> Result<Option<Principal>> {
        let application_id = check::optional_id("application_id", self.application_id.as_deref())?;
        if let Some(id) = application_id
            && cloud
                .applications
                .get(&id)
                .is_none_or(|it| it.organization_id != organization_id)
        {
            return Err(ApiError::not_found("application", id));
        }
        let given = [
            application_id.map(Principal::Application),
            check::optional_id("group_id", self.group_id.as_deref())?.map(Principal::Group),
            check::optional_id("user_id", self.user_id.as_deref())?.map(Principal::User),
            self.no_principal.then_some(Principal::Nobody(true)),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (principal, None) => Ok(principal),
            _ => Err(ApiError::constraint(
                "principal",
                "a policy has one at most",
            )),
        }
    }
}

fn find<'a>(cloud: &'a Cloud, request: &Request, id: &str, right: Right) -> Result<&'a Policy> {
    let id = check::id("policy_id", id)?;
    let policy = cloud
        .policies
        .get(&id)
        .ok_or_else(|| ApiError::not_found("policy", id))?;
    request
        .caller
        .require_in_organization(right, policy.organization_id)?;
    Ok(policy)
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let organization_id = check::id("organization_id", &fields.organization_id)?;
    request
        .caller
        .require_in_organization(Right::WritePolicies, organization_id)?;
    let principal = fields.principal(cloud, organization_id)?;
    let policy = Policy {
        id: Uuid::new_v4(),
        organization_id,
        labels: Labels::default().edited(cloud, request)?,
        principal: principal.ok_or_else(|| ApiError::required("principal"))?,
        rules: rules::parse(cloud, fields.rules, organization_id)?,
        created_at: cloud.now,
        updated_at: cloud.now,
    };
    check_name_is_free(cloud, &policy)?;
    quotas::check_room(cloud, "policies", quotas::POLICIES, cloud.policies.len())?;
    // The API's counts lag: they are all 0 in this answer.
    let answer = Answer::ok(policy.json_counting(&[]));
    cloud.policies.insert(policy.id, policy);
    Ok(answer)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let listing = Listing::of(cloud, query, PAGE_SIZES, &["policy_name", "created_at"])?;
    let organization_id = query.required_id("organization_id")?;
    request
        .caller
        .require_in_organization(Right::ReadPolicies, organization_id)?;
    let principals: Vec<_> = query
        .all("application_ids")
        .map(|id| check::id("application_ids", id).map(Principal::Application))
        .collect::<Result<_>>()?;
    let wanted = |it: &&Policy| {
        it.organization_id == organization_id
            && listing.shows(it.created_at)
            && it.labels.is_named(cloud, query.text("policy_name"))
            && (principals.is_empty() || principals.contains(&it.principal))
    };
    let mut found: Vec<_> = cloud.policies.values().filter(wanted).collect();
    if listing.order_by == "policy_name" {
        found.sort_by_key(|it| &it.labels.name);
    }
    Ok(listing.answer("policies", found, |it| it.json()))
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadPolicies)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let old = find(cloud, request, id, Right::WritePolicies)?;
    let mut policy = old.clone();
    let principal = request
        .body::<Fields>()?
        .principal(cloud, policy.organization_id)?;
    patch(&mut policy.principal, principal);
    policy.labels = policy.labels.edited(cloud, request)?;
    check_name_is_free(cloud, &policy)?;
    // New tags or a new principal do not move the time.
    if policy.labels.name != old.labels.name || policy.labels.description != old.labels.description
    {
        policy.updated_at = cloud.now;
    }
    let answer = Answer::ok(policy.json());
    cloud.policies.insert(policy.id, policy);
    Ok(answer)
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let id = find(cloud, request, id, Right::WritePolicies)?.id;
    cloud.policies.shift_remove(&id);
    Ok(Answer::deleted())
}

pub fn list_rules(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &[])?;
    let id = request.query.text("policy_id").unwrap_or_default();
    let policy = find(cloud, request, id, Right::ReadPolicies)?;
    Ok(listing.answer("rules", policy.rules.iter().collect(), |it| it.json()))
}

pub fn replace_rules(cloud: &mut Cloud, request: &Request) -> Result {
    let body: Replacement = request.body()?;
    let mut policy = find(cloud, request, &body.policy_id, Right::WritePolicies)?.clone();
    policy.rules = rules::parse(cloud, body.rules, policy.organization_id)?;
    policy.updated_at = cloud.now;
    let rules: Vec<_> = policy.rules.iter().map(Rule::json).collect();
    cloud.policies.insert(policy.id, policy);
    Ok(Answer::ok(json!({ "rules": rules })))
}

fn check_name_is_free(cloud: &Cloud, policy: &Policy) -> Result<()> {
    let is_namesake =
        |other: &Policy| other.id != policy.id && other.labels.name == policy.labels.name;
    if cloud.reads(Reading::UniqueIamNames) && cloud.policies.values().any(is_namesake) {
        return Err(ApiError::already_exists("policy"));
    }
    Ok(())
}
