//! IAM: applications, policies with their rules, and API keys.

use std::collections::BTreeSet;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;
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
    /// Has no region, like everything in IAM.
    pub id: Uuid,
    /// Its owner: IAM objects belong to no project.
    pub organization_id: Uuid,
    /// As the console shows it.
    pub name: String,
    /// Free text, which anyone who may edit it can change.
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Vec<String>,
    /// The application that a policy applies to.
    pub application_id: Option<Uuid>,
}

/// A policy's grant of permission sets within a scope.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rule {
    /// Such as `ServerlessJobsFullAccess`.
    #[serde(default, deserialize_with = "or_default")]
    pub permission_set_names: BTreeSet<String>,
    /// Empty for a rule on the whole organization.
    #[serde(default, deserialize_with = "or_default")]
    pub project_ids: BTreeSet<Uuid>,
    /// An expression that limits the rule. Empty if there is none.
    #[serde(default, deserialize_with = "or_default")]
    pub condition: String,
}

/// An API key. `Debug` does not show its secret key.
#[derive(Clone, Debug, Deserialize)]
pub struct ApiKey {
    /// What identifies it. This is no secret.
    pub access_key: String,
    /// Given only in the answer to a create.
    pub secret_key: Option<Secret>,
    /// Its bearer. `None` for a user's key.
    pub application_id: Option<Uuid>,
    /// The project for requests that name none.
    pub default_project_id: Option<Uuid>,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
    /// `None` if it never does.
    pub expires_at: Option<Timestamp>,
    /// Free text. Empty if there is none.
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
}

/// The fields of a create or an update of an [`Entity`]. Those that are `None` are not sent.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
pub struct EntityFields<'a> {
    /// For a create only.
    pub organization_id: Option<Uuid>,
    /// Always sent.
    pub name: &'a str,
    /// Free text.
    pub description: Option<&'a str>,
    /// Always sent, and replace all that it has.
    pub tags: &'a [String],
    /// For a policy: the application that it applies to.
    pub application_id: Option<Uuid>,
    /// For the create of a policy. Later, use [`Client::set_rules`].
    pub rules: Option<&'a [Rule]>,
}

/// The fields of a create of an [`ApiKey`].
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct NewApiKey<'a> {
    /// Its bearer, whose policies say what it may do.
    pub application_id: Uuid,
    /// Free text, and the only field by which a key whose answer was lost can be recognised.
    pub description: &'a str,
    /// The project for requests that name none.
    pub default_project_id: Uuid,
    /// `None` for a key that never expires.
    pub expires_at: Option<Timestamp>,
}

/// The two kinds of [`Entity`].
#[derive(Clone, Copy)]
pub enum Entities {
    /// The bearers of keys that are no person's.
    Applications,
    /// What gives a bearer its rules.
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

/// One of an organization's quotas.
#[derive(Clone, Debug, Deserialize)]
pub struct Quota {
    /// Scaleway's own.
    pub name: String,
    /// As the console shows it.
    #[serde(default, deserialize_with = "or_default")]
    pub pretty_name: String,
    /// One for the whole organization, or one for each region or zone.
    #[serde(default, deserialize_with = "or_default")]
    pub limits: Vec<QuotaLimit>,
}

/// What a quota allows in one place.
#[derive(Clone, Debug, Deserialize)]
pub struct QuotaLimit {
    /// Set if it is for one region.
    pub region: Option<String>,
    /// Set if it is for one zone.
    pub zone: Option<String>,
    /// Set unless it is `unlimited`.
    pub limit: Option<usize>,
    /// Whether there is no limit.
    #[serde(default, deserialize_with = "or_default")]
    pub unlimited: bool,
}

/// A name that a rule can grant.
#[derive(Clone, Debug, Deserialize)]
pub struct PermissionSet {
    /// Such as `ObjectStorageObjectsWrite`.
    pub name: String,
    /// `projects`, `organization` or `account_root_user`.
    #[serde(default, deserialize_with = "or_default")]
    pub scope_type: String,
}

impl PermissionSet {
    /// Whether a rule can grant it on a project, as far as is known.
    pub fn is_for_projects(&self) -> bool {
        !["organization", "account_root_user"].contains(&self.scope_type.as_str())
    }
}

impl Client {
    /// All the permission sets that the organization can grant.
    pub async fn permission_sets(&self, organization: Uuid) -> Result<Vec<PermissionSet>> {
        let request = self.request(Iam, Method::GET, &["permission-sets"]);
        let request = request.query("organization_id", organization);
        self.list_all(request, "permission_sets").await
    }

    /// All the organization's quotas, of every product.
    pub async fn quotas(&self, organization: Uuid) -> Result<Vec<Quota>> {
        let request = self.request(Iam, Method::GET, &["quota"]);
        let request = request.needs("OrganizationReadOnly on the organization");
        self.list_all(request.query("organization_id", organization), "quota")
            .await
    }

    /// Creates an application or a policy. Send it through [`create_once`](Self::create_once).
    pub async fn create_entity(&self, kind: Entities, fields: &EntityFields<'_>) -> Result<Entity> {
        self.send(self.request(Iam, Method::POST, &[kind.path()]).json(fields))
            .await
    }

    /// Reads an application or a policy. One that is gone is [`NotFound`](crate::Kind::NotFound).
    pub async fn entity(&self, kind: Entities, id: Uuid) -> Result<Entity> {
        self.send(self.request(Iam, Method::GET, &[kind.path(), &id.to_string()]))
            .await
    }

    /// The entities whose query parameter `filter` is `value`, oldest first. The server may match
    /// loosely, so callers compare again.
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

    /// All the organization's applications or policies, oldest first.
    pub async fn all_entities(&self, kind: Entities, organization: Uuid) -> Result<Vec<Entity>> {
        let request = self.request(Iam, Method::GET, &[kind.path()]);
        self.list_by_age(request.query("organization_id", organization), kind.path())
            .await
    }

    /// Changes an application or a policy, and gives it as it is then.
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

    /// Deletes an application or a policy. One that is already gone is no error.
    pub async fn delete_entity(&self, kind: Entities, id: Uuid) -> Result<()> {
        self.delete(Iam, &[kind.path(), &id.to_string()]).await
    }

    /// All the rules of a policy.
    pub async fn rules(&self, policy: Uuid) -> Result<Vec<Rule>> {
        let request = self
            .request(Iam, Method::GET, &["rules"])
            .query("policy_id", policy);
        self.list_all(request, "rules").await
    }

    /// Replaces all the rules of a policy. They may take a while to have effect.
    pub async fn set_rules(&self, policy: Uuid, rules: &[Rule]) -> Result<()> {
        let body = json!({ "policy_id": policy, "rules": rules });
        let request = self.request(Iam, Method::PUT, &["rules"]).json(&body);
        self.send::<IgnoredAny>(request).await?;
        Ok(())
    }

    /// Creates a key. The result always has its `secret_key`, which is [concealed](Self::conceal)
    /// from then on.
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

    /// Reads a key, without its secret key. One that is gone is
    /// [`NotFound`](crate::Kind::NotFound).
    pub async fn api_key(&self, access_key: &str) -> Result<ApiKey> {
        self.send(self.request(Iam, Method::GET, &["api-keys", access_key]))
            .await
    }

    /// The keys of one application and no other, oldest first.
    pub async fn api_keys(&self, organization: Uuid, application: Uuid) -> Result<Vec<ApiKey>> {
        let request = self
            .request(Iam, Method::GET, &["api-keys"])
            .query("organization_id", organization)
            .query("bearer_id", application)
            .query("bearer_type", "application");
        let mut keys: Vec<ApiKey> = self.list_by_age(request, "api_keys").await?;
        keys.retain(|key| key.application_id == Some(application));
        Ok(keys)
    }

    /// Changes a key's default project, and gives the key as it is then.
    pub async fn set_default_project(&self, access_key: &str, project: Uuid) -> Result<ApiKey> {
        let request = self.request(Iam, Method::PATCH, &["api-keys", access_key]);
        self.send(request.json(&json!({ "default_project_id": project })))
            .await
    }

    /// Revokes a key. One that is already gone is no error.
    pub async fn delete_api_key(&self, access_key: &str) -> Result<()> {
        self.delete(Iam, &["api-keys", access_key]).await
    }
}
