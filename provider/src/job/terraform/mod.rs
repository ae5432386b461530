//! `scwjobs_job_definition`: the resource, and the data source and list resource of that name.

mod adopt;
mod check;
mod identity;
mod lookup;
mod model;
mod preview;
mod query;
mod resource;
mod schema;
mod written;

pub use self::{lookup::Lookup, query::Query, resource::JobDefinition};
