//! The rules for environment variables.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::references::Target;
use crate::api::{ApiError, Result, check};
use crate::cloud::Cloud;

pub type Variables = BTreeMap<String, String>;

const ARGUMENT: &str = "environment_variables";
const RESERVED_PREFIX: &str = "SCW_SLS";

pub fn check_name(argument: &str, name: &str) -> Result<()> {
    check::length(argument, name, 1..=100)?;
    if name.to_ascii_uppercase().starts_with(RESERVED_PREFIX) {
        let help = format!("names that start with {RESERVED_PREFIX} are reserved");
        return Err(ApiError::constraint(argument, help));
    }
    Ok(())
}

/// Checks plain variables, also against the secret references of their job.
pub fn check_plain(cloud: &Cloud, definition_id: Uuid, variables: &Variables) -> Result<()> {
    for (name, value) in variables {
        check_name(ARGUMENT, name)?;
        check::length(&format!("{ARGUMENT}.{name}"), value, 0..=1000)?;
    }
    for reference in cloud.references_of(definition_id) {
        if let Target::Variable(name) = &reference.target
            && variables.contains_key(name)
        {
            let help = format!("{name} is already set by a secret reference");
            return Err(ApiError::constraint(ARGUMENT, help));
        }
    }
    Ok(())
}
