//! The rules for environment variables.

use uuid::Uuid;

use crate::Reading;
use crate::cloud::Cloud;
use crate::cloud::definition::Variables;
use crate::cloud::reference::Target;
use crate::wire::{ApiError, Result, check};

const ARGUMENT: &str = "environment_variables";

pub fn check_name(cloud: &Cloud, argument: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(ApiError::required(argument));
    }
    if cloud.reads(Reading::ShortVariables) {
        check::length(argument, name, 1..=100)?;
    }
    let reserved = if cloud.reads(Reading::ReservedVariables) {
        "SCW_"
    } else {
        "SCW_SLS"
    };
    if name.to_ascii_uppercase().starts_with(reserved) {
        let help = format!("names that start with {reserved} are reserved");
        return Err(ApiError::constraint(argument, help));
    }
    Ok(())
}

/// Checks plain variables, also against the secret references of their job.
pub fn check_plain(cloud: &Cloud, definition_id: Uuid, variables: &Variables) -> Result<()> {
    for (name, value) in variables {
        check_name(cloud, ARGUMENT, name)?;
        if cloud.reads(Reading::ShortVariables) {
            check::length(&format!("{ARGUMENT}.{name}"), value, 0..=1000)?;
        }
    }
    if cloud.reads(Reading::ShadowedVariables) {
        return Ok(());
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
