//! The endpoints for secrets.

use serde::Deserialize;
use uuid::Uuid;

use super::{PAGE_SIZES, content, unusable};
use crate::Reading;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::secret::Secret;
use crate::cloud::version::EphemeralPolicy;
use crate::wire::check::{Pattern, pattern};
use crate::wire::{Answer, ApiError, Result, check, patch};

static NAME: Pattern = pattern!("^[_a-zA-Z0-9]([-_.a-zA-Z0-9]*[_a-zA-Z0-9])?$");
static PATH: Pattern = pattern!("^(/[-_.a-zA-Z0-9]{1,255})*/?$");
static STRICT_TAG: Pattern = pattern!("^[-_.a-zA-Z0-9]{1,64}$");

/// What only a create can set.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fixed {
    project_id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    protected: bool,
    key_id: Option<String>,
}

#[derive(Deserialize)]
struct Editable {
    name: Option<String>,
    path: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    ephemeral_policy: Option<EphemeralPolicy>,
}

impl Secret {
    fn edit(&mut self, cloud: &Cloud, fields: Editable) -> Result<()> {
        check_tags(cloud, fields.tags.iter().flatten().map(String::as_str))?;
        patch(&mut self.name, fields.name);
        patch(
            &mut self.path,
            fields.path.as_deref().map(folder).transpose()?,
        );
        patch(&mut self.description, fields.description);
        patch(&mut self.tags, fields.tags);
        patch(
            &mut self.ephemeral_policy,
            fields.ephemeral_policy.map(Some),
        );
        check::length("name", &self.name, 1..=255)?;
        check::matches("name", &self.name, &NAME)
    }

    fn is_in(&self, cloud: &Cloud, folder: &str) -> bool {
        if cloud.reads(Reading::ExactFilters) {
            return self.path == folder;
        }
        let rest = self.path.strip_prefix(folder.trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    fn is_tagged(&self, cloud: &Cloud, tags: &[&str]) -> bool {
        let has = |tag: &&str| self.tags.iter().any(|own| own == tag);
        if cloud.reads(Reading::ExactFilters) {
            tags.iter().all(has)
        } else {
            tags.is_empty() || tags.iter().any(has)
        }
    }
}

fn check_tags<'a>(cloud: &Cloud, tags: impl Iterator<Item = &'a str>) -> Result<()> {
    if cloud.reads(Reading::StrictTags) {
        for tag in tags {
            check::matches("tags", tag, &STRICT_TAG)?;
        }
    }
    Ok(())
}

/// A path as it is stored: with no trailing slash, unless it is the root.
pub fn folder(path: &str) -> Result<String> {
    check::matches("path", path, &PATH)?;
    Ok(format!("/{}", path.trim_matches('/')))
}

/// The secret with this id in the request's region, if the caller has `right` on it.
pub fn find<'a>(
    cloud: &'a mut Cloud,
    request: &Request,
    id: &str,
    right: Right,
) -> Result<&'a mut Secret> {
    let id = check::id("secret_id", id)?;
    let horizon = cloud.horizon(Reading::SlowSecrets);
    let secret = cloud
        .secrets
        .get_mut(&id)
        .filter(|secret| secret.region == request.region && secret.created_at <= horizon)
        .ok_or_else(|| ApiError::not_found("secret", id))?;
    request.caller.require(right, secret.project_id)?;
    Ok(secret)
}

/// Like [`find`], but refuses a secret that is scheduled for deletion.
pub fn find_live<'a>(
    cloud: &'a mut Cloud,
    request: &Request,
    id: &str,
    right: Right,
) -> Result<&'a mut Secret> {
    let secret = find(cloud, request, id, right)?;
    match secret.deletion_requested_at {
        None => Ok(secret),
        Some(_) => Err(unusable("the secret is scheduled for deletion")),
    }
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fixed: Fixed = request.body()?;
    let project_id = check::id("project_id", &fixed.project_id)?;
    request.caller.require(Right::WriteSecrets, project_id)?;
    let kind = fixed.kind.as_deref().filter(|kind| *kind != "unknown_type");
    let mut secret = Secret {
        id: Uuid::new_v4(),
        project_id,
        region: request.region,
        name: String::new(),
        path: "/".to_owned(),
        kind: check::one_of("type", kind.unwrap_or("opaque"), &content::TYPES)?,
        description: String::new(),
        tags: Vec::new(),
        protected: fixed.protected,
        ephemeral_policy: None,
        key_id: check::optional_id("key_id", fixed.key_id.as_deref())?,
        created_at: cloud.now,
        updated_at: cloud.now,
        deletion_requested_at: None,
        versions: Vec::new(),
    };
    secret.edit(cloud, request.body()?)?;
    check_quota(cloud)?;
    store(cloud, secret)
}

/// By default the filters are as wide as the API might make them: a part of the name, a folder with
/// all that is below it, any one of the tags.
pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let listing = Listing::of(
        cloud,
        query,
        PAGE_SIZES,
        &["name", "created_at", "updated_at"],
    )?;
    if query
        .text("project_id")
        .or(query.text("organization_id"))
        .is_none()
    {
        return Err(ApiError::required("project_id"));
    }
    let scope = request.caller.list_scope(Right::ReadSecrets, query)?;
    let kinds = query.filter("type", &content::TYPES)?;
    let deleted = query.flag("scheduled_for_deletion")?.unwrap_or(false);
    let tags: Vec<_> = query.all("tags").collect();
    check_tags(cloud, query.all("tags"))?;

    let wanted = |secret: &&Secret| {
        secret.region == request.region
            && scope.covers(secret.project_id)
            && secret.deletion_requested_at.is_some() == deleted
            && kinds.admits(secret.kind)
            && query
                .text("name")
                .is_none_or(|name| cloud.name_matches(&secret.name, name))
            && query
                .text("path")
                .is_none_or(|path| secret.is_in(cloud, path))
            && secret.is_tagged(cloud, &tags)
            && listing.shows(secret.created_at)
    };
    let mut found: Vec<_> = cloud.secrets.values().filter(wanted).collect();
    match listing.order_by {
        "name" => found.sort_by_key(|it| &it.name),
        "updated_at" => found.sort_by_key(|it| it.updated_at),
        _ => {}
    }
    Ok(listing.answer("secrets", found, |it| it.json()))
}

pub fn get(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadSecrets)?.json(),
    ))
}

pub fn update(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let mut secret = find_live(cloud, request, id, Right::WriteSecrets)?.clone();
    secret.edit(cloud, request.body()?)?;
    secret.updated_at = cloud.now;
    store(cloud, secret)
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let now = cloud.now;
    let secret = find(cloud, request, id, Right::WriteSecrets)?;
    let (secret_id, is_deleted) = (secret.id, secret.deletion_requested_at.is_some());
    if is_deleted && cloud.reads(Reading::RepeatableDelete) {
        return Ok(Answer::deleted());
    }
    let is_referenced = cloud
        .references
        .values()
        .any(|it| it.secret_manager_id == secret_id);
    if is_referenced && cloud.reads(Reading::ReferencedSecretsStay) {
        return Err(ApiError::precondition(
            "resource_still_in_use",
            "a job references the secret",
        ));
    }

    let secret = find_live(cloud, request, id, Right::WriteSecrets)?;
    if secret.protected {
        return Err(ApiError::precondition(
            "protected_resource",
            "cannot delete a protected secret",
        ));
    }
    secret.deletion_requested_at = Some(now);
    secret.updated_at = now;
    if secret.ephemeral_policy.is_some() {
        cloud.secrets.shift_remove(&secret_id);
    }
    Ok(Answer::deleted())
}

pub fn protect(cloud: &mut Cloud, request: &Request, id: &str, protected: bool) -> Result {
    let secret = find_live(cloud, request, id, Right::WriteSecrets)?;
    secret.protected = protected;
    Ok(Answer::ok(secret.json()))
}

pub fn restore(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let mut secret = find(cloud, request, id, Right::WriteSecrets)?.clone();
    if secret.deletion_requested_at.take().is_none() {
        return Err(unusable("the secret is not scheduled for deletion"));
    }
    secret.updated_at = cloud.now;
    store(cloud, secret)
}

pub fn live(cloud: &Cloud) -> impl Iterator<Item = &Secret> {
    cloud
        .secrets
        .values()
        .filter(|it| it.deletion_requested_at.is_none())
}

fn check_quota(cloud: &Cloud) -> Result<()> {
    let quota = cloud.settings.secret_quota;
    let current = if cloud.reads(Reading::ForgivingQuotas) {
        live(cloud).count()
    } else {
        cloud.secrets.len()
    };
    match current < quota {
        true => Ok(()),
        false => Err(cloud.over_quota("secrets", quota, current)),
    }
}

fn store(cloud: &mut Cloud, secret: Secret) -> Result {
    let taken = live(cloud).any(|other| {
        other.id != secret.id
            && (other.project_id, other.region) == (secret.project_id, secret.region)
            && (&other.path, &other.name) == (&secret.path, &secret.name)
    });
    if taken && !cloud.reads(Reading::DuplicateSecretNames) {
        return Err(ApiError::format(
            "name",
            "cannot have same secret name in same path",
        ));
    }
    let answer = Answer::ok(secret.json());
    cloud.secrets.insert(secret.id, secret);
    Ok(answer)
}
