//! What the Terraform faces of all things have in common. Each thing's own is the `terraform` module of
//! its folder.

mod attributes;
mod codecs;
mod diagnostics;
mod identity;
mod session;

pub use self::{
    attributes::{
        ID, JOB_DEFINITION_ID, PROJECT_ID, REGION, SEARCH_PROJECT_ID, SEARCH_REGION,
        check_at_most_one, check_command, check_exactly_one, command_advice, if_given,
        plain_variables, words,
    },
    codecs::{BareId, Blankable, Tag, Time},
    diagnostics::{OrFail, diagnostic, outcome, warn, warn_of_all, warn_of_check, warn_of_drift},
    identity::{IDENTITY_ID, IDENTITY_REGION, REGIONAL_IDENTITY, import_by_id, import_id, own_id},
    session::{configured, locate, plan_location, platform, search_location},
};
use crate::platform::Platform;

/// An attribute whose value is a `T`, which may be one of the `scaleway` crate's types.
pub type Attribute<T> = plugin::Attribute<T, codecs::Tag>;
/// What a resource has at hand during one call.
pub type Context = plugin::Context<Platform>;
