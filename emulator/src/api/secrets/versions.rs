//! The endpoints for the versions of a secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use super::{PAGE_SIZES, content, secret, unusable};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::version::{Revision, Status, Version};
use crate::wire::{Answer, ApiError, Result, patch};

const QUOTA: usize = 20;
const LIVE: &[Status] = &[Status::Enabled, Status::Disabled];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    data: String,
    data_crc32: Option<u32>,
    description: Option<String>,
    disable_previous: bool,
}

pub fn create(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let now = cloud.now;
    let secret = secret::find_live(cloud, request, id, Right::WriteSecrets)?;
    let (kind, all) = (secret.kind, secret.version_count());
    let live = secret
        .versions
        .iter()
        .filter(|it| LIVE.contains(&it.status()))
        .count();
    let fields: Fields = request.body()?;
    let data = content::decode(cloud, kind, &fields.data, fields.data_crc32)?;
    let counted = if cloud.reads(Reading::ForgivingQuotas) {
        live
    } else {
        all
    };
    if counted >= QUOTA {
        return Err(cloud.over_quota("secret_versions", QUOTA, counted));
    }

    let secret = secret::find_live(cloud, request, id, Right::WriteSecrets)?;
    if let Some(previous) = secret.versions.last_mut()
        && fields.disable_previous
        && previous.status() == Status::Enabled
    {
        previous.enabled = false;
        previous.updated_at = now;
    }
    let version = Version {
        revision: secret.versions.last().map_or(1, |last| last.revision + 1),
        description: fields.description.unwrap_or_default(),
        data,
        data_crc32: fields.data_crc32,
        enabled: true,
        expiry: secret.ephemeral_policy.map(|policy| policy.expiry(now)),
        expired: false,
        created_at: now,
        updated_at: now,
        deletion_requested_at: None,
        deleted_at: None,
    };
    secret.versions.push(version.clone());
    Ok(Answer::ok(secret.version_json(&version)))
}

pub fn list(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &[])?;
    let statuses = request
        .query
        .filter("status", &Status::ALL.map(Status::name))?;
    let secret = &*secret::find(cloud, request, id, Right::ReadSecrets)?;
    let newest_first = secret.versions.iter().rev();
    let found = newest_first
        .filter(|it| statuses.admits(it.status().name()) && listing.shows(it.created_at));
    Ok(listing.answer("versions", found.collect(), |it| secret.version_json(it)))
}

pub fn get(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let secret = secret::find(cloud, request, id, Right::ReadSecrets)?;
    let version = secret.version(Revision::parse("revision", revision)?);
    Ok(Answer::ok(
        secret.version_json(version.ok_or_else(|| not_found(revision))?),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let (fields, now) = (request.body::<Fields>()?, cloud.now);
    change(cloud, request, id, revision, LIVE, |version| {
        patch(&mut version.description, fields.description);
        version.updated_at = now;
    })
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let now = cloud.now;
    let from = if cloud.reads(Reading::RepeatableDelete) {
        &Status::ALL[..]
    } else {
        LIVE
    };
    change(cloud, request, id, revision, from, |version| {
        version.deletion_requested_at.get_or_insert(now);
    })?;
    Ok(Answer::deleted())
}

pub fn enable(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let now = cloud.now;
    change(cloud, request, id, revision, LIVE, |version| {
        version.enabled = true;
        version.updated_at = now;
    })
}

pub fn disable(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let now = cloud.now;
    change(cloud, request, id, revision, LIVE, |version| {
        version.enabled = false;
        version.updated_at = now;
    })
}

pub fn restore(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let (from, now) = (&[Status::ScheduledForDeletion], cloud.now);
    change(cloud, request, id, revision, from, |version| {
        version.deletion_requested_at = None;
        version.updated_at = now;
    })
}

pub fn access(cloud: &mut Cloud, request: &Request, id: &str, revision: &str) -> Result {
    let now = cloud.now;
    let secret = secret::find_live(cloud, request, id, Right::AccessSecrets)?;
    let (secret_id, kind) = (secret.id, secret.kind);
    let version = secret.version_mut(Revision::parse("revision", revision)?);
    let version = version.ok_or_else(|| not_found(revision))?;
    let data = version.read(now).map_err(wrong_status)?;
    Ok(Answer::ok(json!({
        "secret_id": secret_id,
        "type": kind,
        "revision": version.revision,
        "data": BASE64_STANDARD.encode(data),
        "data_crc32": version.data_crc32,
    })))
}

pub fn access_by_path(cloud: &mut Cloud, request: &Request, revision: &str) -> Result {
    let query = &request.query;
    let project_id = query.required_id("project_id")?;
    request.caller.require(Right::AccessSecrets, project_id)?;
    let path = secret::folder(query.text("secret_path").unwrap_or_default())?;
    let name = query
        .text("secret_name")
        .ok_or_else(|| ApiError::required("secret_name"))?;
    let place = (project_id, request.region, path.as_str(), name);
    let id = secret::live(cloud)
        .find(|it| (it.project_id, it.region, it.path.as_str(), it.name.as_str()) == place)
        .ok_or_else(|| ApiError::not_found("secret", name))?
        .id;
    access(cloud, request, &id.to_string(), revision)
}

/// Edits a version whose status is among `from`, and answers with it.
fn change(
    cloud: &mut Cloud,
    request: &Request,
    id: &str,
    revision: &str,
    from: &[Status],
    edit: impl FnOnce(&mut Version),
) -> Result {
    let secret = secret::find_live(cloud, request, id, Right::WriteSecrets)?;
    let version = secret.version_mut(Revision::parse("revision", revision)?);
    let version = version.ok_or_else(|| not_found(revision))?;
    if !from.contains(&version.status()) {
        return Err(wrong_status(version.status()));
    }
    edit(version);
    let version = version.clone();
    Ok(Answer::ok(secret.version_json(&version)))
}

fn not_found(revision: &str) -> ApiError {
    ApiError::not_found("secret_version", revision)
}

fn wrong_status(status: Status) -> ApiError {
    unusable(&format!(
        "the version is {}",
        status.name().replace('_', " ")
    ))
}
