//! Checking an identity's permission sets in a plan.

use std::collections::BTreeSet;

use scaleway::{Client, iam::PermissionSet};
use uuid::Uuid;

use super::error::{Error, Result};
use crate::{platform::During, rules};

/// The sets that the organization can grant.
pub async fn list(client: &Client, organization: Uuid) -> Result<Vec<PermissionSet>> {
    let listed = client.permission_sets(organization).await;
    Ok(listed.during("list the permission sets, to check their names")?)
}

/// Refuses a name that is none of the `known` ones, or that cannot be granted on a project.
pub fn check(names: &BTreeSet<String>, known: &[PermissionSet]) -> Result<()> {
    for name in names {
        match known.iter().find(|set| set.name == *name) {
            Some(set) if !set.is_for_projects() => {
                return Err(Error::OrganizationSet { name: name.clone() });
            }
            Some(_) => {}
            None => {
                let candidates = known.iter().filter(|set| set.is_for_projects());
                return Err(Error::UnknownSet {
                    name: name.clone(),
                    hint: rules::did_you_mean(name, candidates.map(|set| set.name.as_str())),
                });
            }
        }
    }
    Ok(())
}
