//! The API keys of applications.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{PAGE_SIZES, applications, check_description, quotas};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::clock::{DAY, after};
use crate::cloud::Cloud;
use crate::cloud::iam::{ApiKey, new_access_key};
use crate::wire::{Answer, ApiError, Result, check, patch, with};

/// How long a key may last, under the readings in which the organization has a say.
const LONGEST_LIFE_DAYS: u32 = 365;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    application_id: String,
    description: Option<String>,
    default_project_id: Option<String>,
    expires_at: Option<Timestamp>,
}

impl ApiKey {
    fn edit(&mut self, fields: Fields) -> Result<()> {
        let project_id =
            check::optional_id("default_project_id", fields.default_project_id.as_deref())?;
        patch(&mut self.default_project_id, project_id);
        patch(&mut self.description, fields.description);
        patch(&mut self.expires_at, fields.expires_at.map(Some));
        check_description(&self.description)
    }

    fn keep_to_security_settings(&mut self, cloud: &Cloud) -> Result<()> {
        let latest = after(self.created_at, DAY * LONGEST_LIFE_DAYS);
        if self.expires_at.is_some_and(|time| time <= latest) {
            return Ok(());
        }
        if cloud.reads(Reading::KeyExpiryRequired) {
            let help = match self.expires_at {
                None => "organization security settings require an expiration date",
                Some(_) => "organization security settings require an earlier expiration date",
            };
            return Err(ApiError::constraint("expires_at", help));
        }
        if cloud.reads(Reading::KeyExpiryImposed) {
            self.expires_at = Some(latest);
        }
        Ok(())
    }
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let application = applications::find(
        cloud,
        request,
        &fields.application_id,
        Right::WriteApplications,
    )?;
    let mut key = ApiKey {
        access_key: new_access_key(),
        secret_key: Uuid::new_v4(),
        application_id: application.id,
        organization_id: application.organization_id,
        description: String::new(),
        default_project_id: cloud.owner.default_project_of(application.organization_id),
        expires_at: None,
        created_at: cloud.now,
        updated_at: cloud.now,
    };
    key.edit(fields)?;
    key.keep_to_security_settings(cloud)?;
    quotas::check_room(cloud, "api_keys", quotas::API_KEYS, cloud.api_keys.len())?;
    let answer = Answer::ok(with(key.json(), json!({ "secret_key": key.secret_key })));
    cloud.api_keys.insert(key.access_key.clone(), key);
    Ok(answer)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let orders = ["created_at", "updated_at", "expires_at", "access_key"];
    let listing = Listing::of(cloud, query, PAGE_SIZES, &orders)?;
    let organization_id = query.required_id("organization_id")?;
    request
        .caller
        .require_in_organization(Right::ReadApplications, organization_id)?;
    let bearer_id = query.id("bearer_id")?;
    let bearer_types = query.filter("bearer_type", &["application", "user"])?;
    let wanted = |it: &&ApiKey| {
        it.organization_id == organization_id
            && listing.shows(it.created_at)
            && bearer_id.is_none_or(|id| id == it.application_id)
            && bearer_types.admits("application")
    };
    let mut found: Vec<_> = cloud.api_keys.values().filter(wanted).collect();
    match listing.order_by {
        "updated_at" => found.sort_by_key(|it| it.updated_at),
        "expires_at" => found.sort_by_key(|it| it.expires_at.unwrap_or(Timestamp::MAX)),
        "access_key" => found.sort_by_key(|it| &it.access_key),
        _ => {}
    }
    Ok(listing.answer("api_keys", found, |it| it.json()))
}

pub fn get(cloud: &Cloud, request: &Request, access_key: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, access_key, Right::ReadApplications)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, access_key: &str) -> Result {
    let mut key = find(cloud, request, access_key, Right::WriteApplications)?.clone();
    key.edit(request.body()?)?;
    key.updated_at = cloud.now;
    let answer = Answer::ok(key.json());
    cloud.api_keys.insert(key.access_key.clone(), key);
    Ok(answer)
}

pub fn delete(cloud: &mut Cloud, request: &Request, access_key: &str) -> Result {
    find(cloud, request, access_key, Right::WriteApplications)?;
    cloud.api_keys.shift_remove(access_key);
    Ok(Answer::deleted())
}

fn find<'a>(
    cloud: &'a Cloud,
    request: &Request,
    access_key: &str,
    right: Right,
) -> Result<&'a ApiKey> {
    let key = cloud.api_keys.get(access_key);
    let key = key.ok_or_else(|| ApiError::not_found("access_key", access_key))?;
    request
        .caller
        .require_in_organization(right, key.organization_id)?;
    Ok(key)
}
