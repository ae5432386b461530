//! Secret Manager.

mod content;
mod secret;
mod versions;

use super::paging::PageSizes;
use super::request::Request;
use crate::cloud::Cloud;
use crate::wire::{ApiError, Result};

/// Scaleway publishes no page size. This one is short of the usual 50, to expose a client that
/// takes a short page for the last.
const PAGE_SIZES: PageSizes = PageSizes::CutTo(40);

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

/// The refusal for a secret or version whose state does not allow what was asked.
fn unusable(help: &str) -> ApiError {
    ApiError::precondition("resource_not_usable", help)
}
