//! The organization and its first key.

use std::fmt;

use uuid::Uuid;

use super::iam::new_access_key;
use crate::wire::DEFAULT_REGION;

/// The first key and its defaults, made up afresh for each emulator.
///
/// `Debug` leaves out the secret key.
#[derive(Clone)]
pub struct Account {
    /// For `SCW_ACCESS_KEY`.
    pub access_key: String,
    /// For `SCW_SECRET_KEY`, and the header `X-Auth-Token`.
    pub secret_key: String,
    /// The default project. Any other UUID is a project too, in the same organization.
    pub project_id: String,
    /// The organization.
    pub organization_id: String,
    /// The default region.
    pub region: String,
}

impl fmt::Debug for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Account")
            .field("access_key", &self.access_key)
            .field("project_id", &self.project_id)
            .field("organization_id", &self.organization_id)
            .field("region", &self.region)
            .finish_non_exhaustive()
    }
}

/// What the store needs of the [`Account`].
pub struct Owner {
    pub secret_key: Uuid,
    pub project_id: Uuid,
    pub organization_id: Uuid,
}

impl Owner {
    pub fn generate() -> Self {
        Self {
            secret_key: Uuid::new_v4(),
            project_id: Uuid::new_v4(),
            organization_id: Uuid::new_v4(),
        }
    }

    pub fn account(&self) -> Account {
        Account {
            access_key: new_access_key(),
            secret_key: self.secret_key.to_string(),
            project_id: self.project_id.to_string(),
            organization_id: self.organization_id.to_string(),
            region: DEFAULT_REGION.to_owned(),
        }
    }

    /// The default project of another organization has that organization's id.
    pub fn default_project_of(&self, organization_id: Uuid) -> Uuid {
        match organization_id == self.organization_id {
            true => self.project_id,
            false => organization_id,
        }
    }
}
