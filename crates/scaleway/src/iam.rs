//! IAM: applications, policies with their rules, and API keys.

use std::collections::BTreeSet;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    Client, Identified, Result, Secret,
    answer::{self, Flaw},
    or_default,
    request::Product::Iam,
};

/// An application or a policy.
#[derive(Clone, Debug, Deserialize)]
pub struct Entity {
    pub id: Uuid,
    pub organization_id: Uuid,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// The application that a policy applies to.
    pub application_id: Option<Uuid>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rule {
    #[serde(default, deserialize_with = "or_default")]
    pub permission_set_names: BTreeSet<String>,
    /// Empty for a rule on the whole organization.
    #[serde(default, deserialize_with = "or_default")]
    pub project_ids: BTreeSet<Uuid>,
    #[serde(default, deserialize_with = "or_default")]
    pub condition: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiKey {
    pub access_key: String,
    /// Given only in the answer to a create.
    pub secret_key: Option<Secret>,
    pub application_id: Option<Uuid>,
    pub default_project_id: Option<Uuid>,
    pub expires_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
pub struct EntityFields<'a> {
    pub organization_id: Option<Uuid>,
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub tags: &'a [String],
    pub application_id: Option<Uuid>,
    pub rules: Option<&'a [Rule]>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct NewApiKey<'a> {
    pub application_id: Uuid,
    pub description: &'a str,
    pub default_project_id: Uuid,
    pub expires_at: Option<Timestamp>,
}

/// The two kinds of [`Entity`].
#[derive(Clone, Copy)]
pub enum Entities {
    Applications,
    Policies,
}

impl Entities {
    fn path(self) -> &'static str {
        match self {
            Self::Applications => "applications",
            Self::Policies => "policies",
        }
    }
}

impl Identified for Entity {
    fn identifier(&self) -> String {
        self.id.to_string()
    }
}

impl Client {
    pub async fn create_entity(&self, kind: Entities, fields: &EntityFields<'_>) -> Result<Entity> {
        self.send(self.request(Iam, Method::POST, &[kind.path()]).json(fields))
            .await
    }

    pub async fn entity(&self, kind: Entities, id: Uuid) -> Result<Entity> {
        self.send(self.request(Iam, Method::GET, &[kind.path(), &id.to_string()]))
            .await
    }

    /// The entities under one filter. The server may match loosely, so callers compare again.
    pub async fn entities(
        &self,
        kind: Entities,
        organization: Uuid,
        filter: &str,
        value: &str,
    ) -> Result<Vec<Entity>> {
        let request = self.request(Iam, Method::GET, &[kind.path()]);
        let request = request
            .query("organization_id", organization)
            .query(filter, value);
        self.list_by_age(request, kind.path()).await
    }

    pub async fn update_entity(
        &self,
        kind: Entities,
        id: Uuid,
        fields: &EntityFields<'_>,
    ) -> Result<Entity> {
        self.send(
            self.request(Iam, Method::PATCH, &[kind.path(), &id.to_string()])
                .json(fields),
        )
        .await
    }

    pub async fn delete_entity(&self, kind: Entities, id: Uuid) -> Result<()> {
        self.delete(Iam, &[kind.path(), &id.to_string()]).await
    }

    pub async fn rules(&self, policy: Uuid) -> Result<Vec<Rule>> {
        let request = self
            .request(Iam, Method::GET, &["rules"])
            .query("policy_id", policy);
        self.list_all(request, "rules").await
    }

    pub async fn set_rules(&self, policy: Uuid, rules: &[Rule]) -> Result<()> {
        let body = json!({ "policy_id": policy, "rules": rules });
        self.send::<Json>(self.request(Iam, Method::PUT, &["rules"]).json(&body))
            .await
            .map(drop)
    }

    pub async fn create_api_key(&self, key: &NewApiKey<'_>) -> Result<ApiKey> {
        let decode = |body: &[u8]| {
            let key: ApiKey = answer::decode(body)?;
            let secret = key
                .secret_key
                .as_ref()
                .ok_or(Flaw::Missing("secret_key".to_owned()))?;
            self.conceal(secret);
            Ok(key)
        };
        self.send_decoding(
            self.request(Iam, Method::POST, &["api-keys"]).json(key),
            decode,
        )
        .await
    }

    pub async fn api_key(&self, access_key: &str) -> Result<ApiKey> {
        self.send(self.request(Iam, Method::GET, &["api-keys", access_key]))
            .await
    }

    pub async fn api_keys(&self, organization: Uuid, application: Uuid) -> Result<Vec<ApiKey>> {
        let request = (self.request(Iam, Method::GET, &["api-keys"]))
            .query("organization_id", organization)
            .query("bearer_id", application)
            .query("bearer_type", "application");
        let mut keys: Vec<ApiKey> = self.list_by_age(request, "api_keys").await?;
        keys.retain(|key| key.application_id == Some(application));
        Ok(keys)
    }

    pub async fn set_default_project(&self, access_key: &str, project: Uuid) -> Result<ApiKey> {
        let request = self.request(Iam, Method::PATCH, &["api-keys", access_key]);
        self.send(request.json(&json!({ "default_project_id": project })))
            .await
    }

    pub async fn delete_api_key(&self, access_key: &str) -> Result<()> {
        self.delete(Iam, &["api-keys", access_key]).await
    }
}
