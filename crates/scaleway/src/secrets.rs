//! Secret Manager. No call here gives a value: one is read only to be masked.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    Client, Identified, Optional, Result, Secret,
    answer::{self, Flaw},
    or_default,
    request::Product::Secrets,
};

/// A secret without its values.
#[derive(Clone, Debug, Deserialize)]
pub struct SecretInfo {
    /// Within the client's region.
    pub id: Uuid,
    /// It never changes.
    pub project_id: Uuid,
    /// Its name within `path`.
    pub name: String,
    /// Its folder.
    #[serde(default, deserialize_with = "or_default")]
    pub path: String,
    /// Free text. Empty if there is none.
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    /// Free text, which anyone who may edit the secret can change.
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// Includes the versions that await deletion.
    #[serde(default, deserialize_with = "or_default")]
    pub version_count: u32,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    /// When it was deleted, if it has been.
    pub deletion_requested_at: Option<Timestamp>,
}

impl SecretInfo {
    /// Whether it has not been deleted. A deleted secret still answers GET, as "ready", for a week.
    pub fn is_live(&self) -> bool {
        self.deletion_requested_at.is_none()
    }
}

/// One version of a secret, without its value.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Version {
    /// Its number within the secret, from 1.
    pub revision: u32,
    /// Kept as text, since new ones appear. Read through [`is_enabled`](Self::is_enabled) and
    /// [`is_deleted`](Self::is_deleted).
    pub status: String,
    /// Free text. Empty if there is none.
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    /// Read through [`ceased_at`](Self::ceased_at).
    pub updated_at: Option<Timestamp>,
    /// Read through [`ceased_at`](Self::ceased_at).
    pub deletion_requested_at: Option<Timestamp>,
    /// Read through [`expires_once_read`](Self::expires_once_read).
    #[serde(default)]
    pub ephemeral_properties: Json,
}

impl Version {
    /// For one that is not enabled: the latest time at which it may have been, if the answer says.
    pub fn ceased_at(&self) -> Option<Timestamp> {
        self.deletion_requested_at.or(self.updated_at)
    }

    /// Whether reading its value would disable or delete it.
    pub fn expires_once_read(&self) -> bool {
        self.ephemeral_properties["expires_once_accessed"] == true
    }

    /// Whether a run can read it. A status that is new to us counts as enabled: it is no reason to
    /// store the value again.
    pub fn is_enabled(&self) -> bool {
        self.status != "disabled" && !self.is_deleted()
    }

    /// Whether it is deleted, or awaits deletion.
    pub fn is_deleted(&self) -> bool {
        matches!(self.status.as_str(), "scheduled_for_deletion" | "deleted")
    }
}

/// The fields of a create. The secret then has no version yet.
#[derive(Serialize)]
pub struct NewSecret<'a> {
    /// The project that is billed for it.
    pub project_id: Uuid,
    /// Must be free within `path`.
    pub name: &'a str,
    /// Its folder, from `/`.
    pub path: &'a str,
    /// Free text, which is no secret.
    pub description: &'a str,
    /// Free text, by which a list can filter.
    pub tags: &'a [String],
}

impl Identified for SecretInfo {
    fn identifier(&self) -> String {
        self.id.to_string()
    }
}

impl Identified for Version {
    fn identifier(&self) -> String {
        format!("version {}", self.revision)
    }
}

impl Client {
    /// Creates an empty secret. Send it through [`create_once`](Self::create_once).
    pub async fn create_secret(&self, secret: &NewSecret<'_>) -> Result<SecretInfo> {
        self.send(
            self.request(Secrets, Method::POST, &["secrets"])
                .json(secret),
        )
        .await
    }

    /// Reads a secret. One that was deleted lately is still given: see [`SecretInfo::is_live`].
    pub async fn secret(&self, id: Uuid) -> Result<SecretInfo> {
        self.send(self.request(Secrets, Method::GET, &["secrets", &id.to_string()]))
            .await
    }

    /// The live secrets whose query parameter `filter` is `value`, oldest first. The server may
    /// match loosely, so callers compare again.
    pub async fn secrets(
        &self,
        project: Uuid,
        filter: &str,
        value: &str,
    ) -> Result<Vec<SecretInfo>> {
        let request = self
            .request(Secrets, Method::GET, &["secrets"])
            .query("project_id", project)
            .query("scheduled_for_deletion", false)
            .query(filter, value);
        let mut secrets: Vec<SecretInfo> = self.list_by_age(request, "secrets").await?;
        secrets.retain(SecretInfo::is_live);
        Ok(secrets)
    }

    /// The project's secrets in `folder` that have been deleted, and await their purge.
    pub async fn deleted_secrets(&self, project: Uuid, folder: &str) -> Result<Vec<SecretInfo>> {
        let request = self
            .request(Secrets, Method::GET, &["secrets"])
            .query("project_id", project)
            .query("scheduled_for_deletion", true)
            .query("path", folder);
        let mut secrets: Vec<SecretInfo> = self.list_by_age(request, "secrets").await?;
        secrets.retain(|secret| !secret.is_live());
        Ok(secrets)
    }

    /// Replaces all of a secret's tags.
    pub async fn tag_secret(&self, id: Uuid, tags: &[String]) -> Result<SecretInfo> {
        let request = self.request(Secrets, Method::PATCH, &["secrets", &id.to_string()]);
        self.send(request.json(&json!({ "tags": tags }))).await
    }

    /// Replaces a secret's name and description. References to it go on working.
    pub async fn rename_secret(
        &self,
        id: Uuid,
        name: &str,
        description: &str,
    ) -> Result<SecretInfo> {
        let request = self.request(Secrets, Method::PATCH, &["secrets", &id.to_string()]);
        self.send(request.json(&json!({ "name": name, "description": description })))
            .await
    }

    /// Deletes a secret with all its versions. One that is already deleted is no error.
    ///
    /// # Errors
    /// Also a refusal that mentions [`PROTECTED`](crate::PROTECTED), and
    /// [`Unconfirmed`](crate::Error::Unconfirmed) if the secret cannot be read after a failure.
    pub async fn delete_secret(&self, id: Uuid) -> Result<()> {
        let Err(error) = self.delete(Secrets, &["secrets", &id.to_string()]).await else {
            return Ok(());
        };
        // What a second DELETE answers is not documented.
        match self.secret(id).await.optional() {
            Ok(Some(secret)) if secret.is_live() => Err(error),
            Ok(_) => Ok(()),
            Err(look) => Err(error.unconfirmed(look)),
        }
    }

    /// Stores `value` as the newest version, and [conceals](Self::conceal) it. Send it through
    /// [`create_once`](Self::create_once).
    pub async fn add_version(
        &self,
        secret: Uuid,
        value: &Secret,
        description: &str,
    ) -> Result<Version> {
        self.conceal(value);
        let request = self.request(
            Secrets,
            Method::POST,
            &["secrets", &secret.to_string(), "versions"],
        );
        let body =
            json!({ "data": BASE64_STANDARD.encode(value.expose()), "description": description });
        self.send(request.carrying_secret(value).json(&body)).await
    }

    /// A secret's versions, in no set order. They may include deleted ones.
    pub async fn versions(&self, secret: Uuid) -> Result<Vec<Version>> {
        let request = self.request(
            Secrets,
            Method::GET,
            &["secrets", &secret.to_string(), "versions"],
        );
        self.list_all(request, "versions").await
    }

    /// Reads a version. One that was deleted lately is still given: see [`Version::is_deleted`].
    pub async fn version(&self, secret: Uuid, revision: u32) -> Result<Version> {
        let path = [
            "secrets",
            &secret.to_string(),
            "versions",
            &revision.to_string(),
        ];
        self.send(self.request(Secrets, Method::GET, &path)).await
    }

    /// Reads the value of a version, [conceals](Self::conceal) it, and gives the version's number. `version` is a
    /// number, `latest` or `latest_enabled`.
    pub async fn conceal_version(&self, secret: Uuid, version: &str) -> Result<u32> {
        #[derive(Deserialize)]
        struct Accessed {
            revision: u32,
            data: Secret,
        }
        let path = [
            "secrets",
            &secret.to_string(),
            "versions",
            version,
            "access",
        ];
        let request = self.request(Secrets, Method::GET, &path);
        let decode = |body: &[u8]| {
            let Accessed { revision, data } = answer::decode(body)?;
            let value = BASE64_STANDARD.decode(data.expose());
            self.conceal(&Secret::new(
                value.map_err(|_| Flaw::Missing("data".to_owned()))?,
            ));
            Ok(revision)
        };
        self.send_decoding(request.needs("SecretManagerSecretAccess"), decode)
            .await
    }

    /// Deletes a version. One that is already deleted is no error.
    ///
    /// # Errors
    /// Also [`Unconfirmed`](crate::Error::Unconfirmed), if the version cannot be read after a
    /// failure.
    pub async fn delete_version(&self, secret: Uuid, revision: u32) -> Result<()> {
        let path = [
            "secrets",
            &secret.to_string(),
            "versions",
            &revision.to_string(),
        ];
        let Err(error) = self.delete(Secrets, &path).await else {
            return Ok(());
        };
        match self.version(secret, revision).await.optional() {
            Ok(Some(version)) if !version.is_deleted() => Err(error),
            Ok(_) => Ok(()),
            Err(look) => Err(error.unconfirmed(look)),
        }
    }
}
