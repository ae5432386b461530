//! Secret Manager.

mod content;
mod secret;
pub mod version;
mod versions;

pub use secret::Secret;

use crate::api::{ApiError, PageSizes, Request, Result};
use crate::clock::{DAY, before};
use crate::cloud::Cloud;

/// Scaleway publishes no page size. This one is short of the usual 50, to expose a client that
/// takes a short page for the last.
const PAGE_SIZES: PageSizes = PageSizes::CutTo(40);

/// How long a deleted secret or version can still be restored.
const RESTORABLE_DAYS: u32 = 7;

pub fn route(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Result {
    match (request.method, path) {
        ("POST", ["secrets"]) => secret::create(cloud, request),
        ("GET", ["secrets"]) => secret::list(cloud, request),
        ("GET", ["secrets", id]) => secret::get(cloud, request, id),
        ("PATCH", ["secrets", id]) => secret::update(cloud, request, id),
        ("DELETE", ["secrets", id]) => secret::delete(cloud, request, id),
        ("POST", ["secrets", id, "protect"]) => secret::protect(cloud, request, id, true),
        ("POST", ["secrets", id, "unprotect"]) => secret::protect(cloud, request, id, false),
        ("POST", ["secrets", id, "restore"]) => secret::restore(cloud, request, id),

        ("POST", ["secrets", id, "versions"]) => versions::create(cloud, request, id),
        ("GET", ["secrets", id, "versions"]) => versions::list(cloud, request, id),
        (method, ["secrets", id, "versions", revision, action @ ..]) => {
            let endpoint = match (method, action) {
                ("GET", []) => versions::get,
                ("PATCH", []) => versions::update,
                ("DELETE", []) => versions::delete,
                ("GET", ["access"]) => versions::access,
                ("POST", ["enable"]) => versions::enable,
                ("POST", ["disable"]) => versions::disable,
                ("POST", ["restore"]) => versions::restore,
                _ => return Err(ApiError::no_endpoint()),
            };
            endpoint(cloud, request, id, revision)
        }
        ("GET", ["secrets-by-path", "versions", revision, "access"]) => {
            versions::access_by_path(cloud, request, revision)
        }
        _ => Err(ApiError::no_endpoint()),
    }
}

impl Cloud {
    /// Purges what was deleted long enough ago, and expires ephemeral versions.
    pub fn expire_secrets(&mut self) {
        let now = self.now;
        let purge_before = before(now, DAY * RESTORABLE_DAYS);
        self.secrets.retain(|_, secret| {
            for version in &mut secret.versions {
                version.expire(now);
            }
            secret
                .deletion_requested_at
                .is_none_or(|time| time > purge_before)
        });
    }
}

/// The refusal for a secret or version whose state does not allow what was asked.
fn unusable(help: &str) -> ApiError {
    ApiError::precondition("resource_not_usable", help)
}
