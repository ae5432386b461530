//! A secret: a name and settings, with the values in its versions.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Cloud;
use super::version::{EphemeralPolicy, RESTORABLE_DAYS, Revision, Status, Version};
use crate::clock::{DAY, before};
use crate::wire::{Region, with};

#[derive(Clone, Serialize)]
pub struct Secret {
    pub id: Uuid,
    pub project_id: Uuid,
    pub region: Region,
    pub name: String,
    pub path: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub description: String,
    pub tags: Vec<String>,
    pub protected: bool,
    pub ephemeral_policy: Option<EphemeralPolicy>,
    pub key_id: Option<Uuid>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub deletion_requested_at: Option<Timestamp>,
    /// Oldest first, with those that were deleted.
    #[serde(skip)]
    pub versions: Vec<Version>,
}

impl Secret {
    pub fn json(&self) -> Value {
        let derived = json!({
            "status": "ready",
            "version_count": self.version_count(),
            "managed": false,
            "used_by": [],
        });
        with(json!(self), derived)
    }

    /// Counts versions until they are purged.
    pub fn version_count(&self) -> usize {
        self.versions
            .iter()
            .filter(|it| it.status() != Status::Deleted)
            .count()
    }

    pub fn version(&self, revision: Revision) -> Option<&Version> {
        self.versions.iter().rfind(|it| revision.admits(it))
    }

    pub fn version_mut(&mut self, revision: Revision) -> Option<&mut Version> {
        self.versions.iter_mut().rfind(|it| revision.admits(it))
    }

    pub fn version_json(&self, version: &Version) -> Value {
        json!({
            "secret_id": self.id,
            "region": self.region,
            "revision": version.revision,
            "status": version.status().name(),
            "latest": version.revision as usize == self.versions.len(),
            "description": version.description,
            "ephemeral_properties": version.expiry,
            "created_at": version.created_at,
            "updated_at": version.updated_at,
            "deletion_requested_at": version.deletion_requested_at,
            "deleted_at": version.deleted_at,
        })
    }
}

impl Cloud {
    /// Purges what was deleted long enough ago, and expires ephemeral versions.
    pub fn expire_secrets(&mut self) {
        let now = self.now;
        let purge_before = before(now, DAY * RESTORABLE_DAYS);
        self.secrets.retain(|_, secret| {
            for version in &mut secret.versions {
                version.expire(now);
            }
            secret
                .deletion_requested_at
                .is_none_or(|time| time > purge_before)
        });
    }
}
