//! Cockpit, as far as reading the logs of runs needs it.

mod logql;
pub mod loki;
mod sources;
mod tokens;

use super::paging::PageSizes;
use super::request::Request;
use crate::cloud::Cloud;
use crate::wire::{ApiError, Result};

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
