//! Applications: the principals that keys belong to.

use serde::Deserialize;
use uuid::Uuid;

use super::{PAGE_SIZES, quotas};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::iam::{Application, Labels, Principal};
use crate::wire::{Answer, ApiError, Result, check};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    organization_id: String,
}

pub fn find<'a>(
    cloud: &'a Cloud,
    request: &Request,
    id: &str,
    right: Right,
) -> Result<&'a Application> {
    let id = check::id("application_id", id)?;
    let application = cloud.applications.get(&id);
    let application = application.ok_or_else(|| ApiError::not_found("application", id))?;
    request
        .caller
        .require_in_organization(right, application.organization_id)?;
    Ok(application)
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let organization_id = check::id("organization_id", &fields.organization_id)?;
    request
        .caller
        .require_in_organization(Right::WriteApplications, organization_id)?;
    let application = Application {
        id: Uuid::new_v4(),
        organization_id,
        labels: Labels::default().edited(cloud, request)?,
        created_at: cloud.now,
        updated_at: cloud.now,
    };
    quotas::check_room(
        cloud,
        "applications",
        quotas::APPLICATIONS,
        cloud.applications.len(),
    )?;
    store(cloud, application)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let listing = Listing::of(
        cloud,
        query,
        PAGE_SIZES,
        &["created_at", "updated_at", "name"],
    )?;
    let organization_id = query.required_id("organization_id")?;
    request
        .caller
        .require_in_organization(Right::ReadApplications, organization_id)?;
    let wanted = |it: &&Application| {
        it.organization_id == organization_id
            && listing.shows(it.created_at)
            && it.labels.is_named(cloud, query.text("name"))
    };
    let mut found: Vec<_> = cloud.applications.values().filter(wanted).collect();
    match listing.order_by {
        "name" => found.sort_by_key(|it| &it.labels.name),
        "updated_at" => found.sort_by_key(|it| it.updated_at),
        _ => {}
    }
    Ok(listing.answer("applications", found, |it| it.json(cloud)))
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadApplications)?.json(cloud),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let mut application = find(cloud, request, id, Right::WriteApplications)?.clone();
    application.labels = application.labels.edited(cloud, request)?;
    application.updated_at = cloud.now;
    store(cloud, application)
}

/// Takes the application's keys with it, and leaves its policies with no principal.
pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let id = find(cloud, request, id, Right::WriteApplications)?.id;
    cloud.applications.shift_remove(&id);
    cloud.api_keys.retain(|_, key| key.application_id != id);
    for policy in cloud.policies.values_mut() {
        if policy.principal == Principal::Application(id) {
            policy.principal = Principal::Nobody(true);
        }
    }
    Ok(Answer::deleted())
}

fn store(cloud: &mut Cloud, application: Application) -> Result {
    let is_namesake = |other: &Application| {
        other.id != application.id && other.labels.name == application.labels.name
    };
    if cloud.reads(Reading::UniqueIamNames) && cloud.applications.values().any(is_namesake) {
        return Err(ApiError::already_exists("application"));
    }
    let answer = Answer::ok(application.json(cloud));
    cloud.applications.insert(application.id, application);
    Ok(answer)
}
