//! Cockpit, as far as reading the logs of runs needs it.

mod logql;
pub mod logs;
pub mod loki;
pub mod sources;
pub mod tokens;

use crate::api::{ApiError, PageSizes, Request, Result};
use crate::cloud::Cloud;

const PAGE_SIZES: PageSizes = PageSizes::UpTo(1000);

pub fn route(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Result {
    match (request.method, path) {
        ("GET", ["data-sources"]) => sources::list(cloud, request),
        ("POST", ["tokens"]) => tokens::create(cloud, request),
        ("GET", ["tokens"]) => tokens::list(cloud, request),
        ("GET", ["tokens", id]) => tokens::get(cloud, request, id),
        ("DELETE", ["tokens", id]) => tokens::delete(cloud, request, id),
        _ => Err(ApiError::no_endpoint()),
    }
}
