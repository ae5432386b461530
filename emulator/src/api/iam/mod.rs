//! IAM.

mod applications;
mod keys;
mod permission_sets;
mod policies;
mod quotas;
mod rules;

use serde::Deserialize;

use super::paging::PageSizes;
use super::request::Request;
use crate::Reading;
use crate::cloud::Cloud;
use crate::cloud::iam::Labels;
use crate::wire::check::{Pattern, pattern};
use crate::wire::{ApiError, Result, check, patch};

const PAGE_SIZES: PageSizes = PageSizes::UpTo(100);

static NAME: Pattern = pattern!("^[A-Za-z0-9_().-]+( +[A-Za-z0-9_().-]+)*$");
static TAG: Pattern = pattern!(r"^[a-zA-Z0-9._\-/=+@ ]+$");

pub fn route(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Result {
    match (request.method, path) {
        ("POST", ["applications"]) => applications::create(cloud, request),
        ("GET", ["applications"]) => applications::list(cloud, request),
        ("GET", ["applications", id]) => applications::get(cloud, request, id),
        ("PATCH", ["applications", id]) => applications::update(cloud, request, id),
        ("DELETE", ["applications", id]) => applications::delete(cloud, request, id),

        ("POST", ["policies"]) => policies::create(cloud, request),
        ("GET", ["policies"]) => policies::list(cloud, request),
        ("GET", ["policies", id]) => policies::get(cloud, request, id),
        ("PATCH", ["policies", id]) => policies::update(cloud, request, id),
        ("DELETE", ["policies", id]) => policies::delete(cloud, request, id),

        ("GET", ["rules"]) => policies::list_rules(cloud, request),
        ("PUT", ["rules"]) => policies::replace_rules(cloud, request),

        ("POST", ["api-keys"]) => keys::create(cloud, request),
        ("GET", ["api-keys"]) => keys::list(cloud, request),
        ("GET", ["api-keys", key]) => keys::get(cloud, request, key),
        ("PATCH", ["api-keys", key]) => keys::update(cloud, request, key),
        ("DELETE", ["api-keys", key]) => keys::delete(cloud, request, key),

        ("GET", ["permission-sets"]) => permission_sets::list(cloud, request),
        ("GET", ["quota"]) => quotas::list(cloud, request),
        _ => Err(ApiError::no_endpoint()),
    }
}

impl Labels {
    /// The labels with those in the request's body applied, if they are then valid.
    fn edited(mut self, cloud: &Cloud, request: &Request) -> Result<Self> {
        #[derive(Deserialize)]
        struct Fields {
            name: Option<String>,
            description: Option<String>,
            tags: Option<Vec<String>>,
        }

        let fields: Fields = request.body()?;
        patch(&mut self.name, fields.name);
        patch(&mut self.description, fields.description);
        if !cloud.reads(Reading::AnyIamTag) {
            for (index, tag) in fields.tags.iter().flatten().enumerate() {
                check::matches(&format!("tags.{index}"), tag, &TAG)?;
            }
        }
        patch(&mut self.tags, fields.tags);
        check::length("name", &self.name, 1..=64)?;
        check::matches("name", &self.name, &NAME)?;
        check_description(&self.description)?;
        Ok(self)
    }

    /// Whether the name passes a list's filter.
    fn is_named(&self, cloud: &Cloud, filter: Option<&str>) -> bool {
        filter.is_none_or(|name| cloud.name_matches(&self.name, name))
    }
}

fn check_description(description: &str) -> Result<()> {
    check::length("description", description, 0..=200)
}
