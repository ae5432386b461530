//! Tokens: the only credentials that Loki takes.

use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::PAGE_SIZES;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::cockpit::Token;
use crate::wire::check::{Pattern, pattern};
use crate::wire::{Answer, ApiError, Result, check, with};

pub const READ_LOGS: &str = "read_only_logs";
const SCOPES: [&str; 9] = [
    READ_LOGS,
    "write_only_logs",
    "full_access_logs_rules",
    "read_only_metrics",
    "write_only_metrics",
    "full_access_metrics_rules",
    "read_only_traces",
    "write_only_traces",
    "full_access_alert_manager",
];

static NAME: Pattern = pattern!("^[A-Za-z0-9_-]{3,50}$");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    project_id: String,
    name: String,
    token_scopes: Vec<String>,
}

pub fn create(cloud: &mut Cloud, request: &Request) -> Result {
    let fields: Fields = request.body()?;
    let project_id = check::id("project_id", &fields.project_id)?;
    request.caller.require(Right::WriteCockpit, project_id)?;
    check::matches("name", &fields.name, &NAME)?;
    let scopes = fields.token_scopes.iter();
    let scopes = scopes.map(|scope| check::one_of("token_scopes", scope, &SCOPES));
    let token = Token {
        id: Uuid::new_v4(),
        project_id,
        region: request.region,
        name: fields.name,
        scopes: scopes.collect::<Result<_>>()?,
        secret_key: format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()),
        created_at: cloud.now,
    };
    let answer = Answer::ok(with(
        token.json(),
        json!({ "secret_key": token.secret_key }),
    ));
    cloud.tokens.insert(token.id, token);
    Ok(answer)
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["created_at", "name"])?;
    let project_id = request.query.required_id("project_id")?;
    request.caller.require(Right::ReadCockpit, project_id)?;
    let wanted = |it: &&Token| {
        (it.project_id, it.region) == (project_id, request.region) && listing.shows(it.created_at)
    };
    let mut found: Vec<_> = cloud.tokens.values().filter(wanted).collect();
    if listing.order_by == "name" {
        found.sort_by_key(|it| &it.name);
    }
    Ok(listing.answer("tokens", found, |it| it.json()))
}

fn find<'a>(cloud: &'a Cloud, request: &Request, id: &str, right: Right) -> Result<&'a Token> {
    let id = check::id("token_id", id)?;
    let token = cloud
        .tokens
        .get(&id)
        .filter(|token| token.region == request.region);
    let token = token.ok_or_else(|| ApiError::not_found("token", id))?;
    request.caller.require(right, token.project_id)?;
    Ok(token)
}

pub fn get(cloud: &Cloud, request: &Request, id: &str) -> Result {
    Ok(Answer::ok(
        find(cloud, request, id, Right::ReadCockpit)?.json(),
    ))
}

pub fn delete(cloud: &mut Cloud, request: &Request, id: &str) -> Result {
    let id = find(cloud, request, id, Right::WriteCockpit)?.id;
    cloud.tokens.shift_remove(&id);
    Ok(Answer::deleted())
}
