//! Secret Manager. There is no call here that reads a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{Client, Identified, Optional, Result, Secret, or_default, request::Product::Secrets};

/// A secret without its values.
#[derive(Clone, Debug, Deserialize)]
pub struct SecretInfo {
    pub id: Uuid,
    pub project_id: Uuid,
    pub name: String,
    /// Its folder.
    #[serde(default, deserialize_with = "or_default")]
    pub path: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// Includes the versions that await deletion.
    #[serde(default, deserialize_with = "or_default")]
    pub version_count: u32,
    pub created_at: Option<Timestamp>,
    deletion_requested_at: Option<Timestamp>,
}

impl SecretInfo {
    /// A deleted secret still answers GET, as "ready", for a week.
    pub fn is_live(&self) -> bool {
        self.deletion_requested_at.is_none()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Version {
    pub revision: u32,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
}

impl Version {
    /// A status that is new to us is no reason to store the value again.
    pub fn is_enabled(&self) -> bool {
        self.status != "disabled" && !self.is_deleted()
    }

    pub fn is_deleted(&self) -> bool {
        matches!(self.status.as_str(), "scheduled_for_deletion" | "deleted")
    }
}

#[derive(Serialize)]
pub struct NewSecret<'a> {
    pub project_id: Uuid,
    pub name: &'a str,
    pub path: &'a str,
    pub description: &'a str,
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
    pub async fn create_secret(&self, secret: &NewSecret<'_>) -> Result<SecretInfo> {
        self.send(
            self.request(Secrets, Method::POST, &["secrets"])
                .json(secret),
        )
        .await
    }

    pub async fn secret(&self, id: Uuid) -> Result<SecretInfo> {
        self.send(self.request(Secrets, Method::GET, &["secrets", &id.to_string()]))
            .await
    }

    /// Live secrets under one filter. The server may match loosely, so callers compare again.
    pub async fn secrets(
        &self,
        project: Uuid,
        filter: &str,
        value: &str,
    ) -> Result<Vec<SecretInfo>> {
        let request = (self.request(Secrets, Method::GET, &["secrets"]))
            .query("project_id", project)
            .query("scheduled_for_deletion", false)
            .query(filter, value);
        let mut secrets: Vec<SecretInfo> = self.list_by_age(request, "secrets").await?;
        secrets.retain(SecretInfo::is_live);
        Ok(secrets)
    }

    pub async fn tag_secret(&self, id: Uuid, tags: &[String]) -> Result<SecretInfo> {
        let request = self.request(Secrets, Method::PATCH, &["secrets", &id.to_string()]);
        self.send(request.json(&json!({ "tags": tags }))).await
    }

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
        self.send(request.carrying(value).json(&body)).await
    }

    pub async fn versions(&self, secret: Uuid) -> Result<Vec<Version>> {
        let request = self.request(
            Secrets,
            Method::GET,
            &["secrets", &secret.to_string(), "versions"],
        );
        self.list_all(request, "versions").await
    }

    pub async fn version(&self, secret: Uuid, revision: u32) -> Result<Version> {
        let path = [
            "secrets",
            &secret.to_string(),
            "versions",
            &revision.to_string(),
        ];
        self.send(self.request(Secrets, Method::GET, &path)).await
    }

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
