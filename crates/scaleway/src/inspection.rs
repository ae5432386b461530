//! Requests whose answers are given as they come, for finding out how the API behaves. The other
//! endpoints smooth over what these show: short pages, a second delete, the order of a list.

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value as Json};
use uuid::Uuid;

use crate::{Client, Result, answer, request::Product};

/// A list that has pages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collection {
    /// Job definitions.
    Jobs,
    /// Job runs.
    Runs,
    /// Secret Manager's secrets.
    Secrets,
    /// IAM applications.
    Applications,
    /// IAM policies.
    Policies,
    /// IAM API keys.
    ApiKeys,
    /// Cockpit tokens.
    Tokens,
}

impl Collection {
    /// Its product, and its name in a path.
    fn place(self) -> (Product, &'static str) {
        match self {
            Self::Jobs => (Product::Jobs, "job-definitions"),
            Self::Runs => (Product::Jobs, "job-runs"),
            Self::Secrets => (Product::Secrets, "secrets"),
            Self::Applications => (Product::Iam, "applications"),
            Self::Policies => (Product::Iam, "policies"),
            Self::ApiKeys => (Product::Iam, "api-keys"),
            Self::Tokens => (Product::Cockpit, "tokens"),
        }
    }

    /// The size of page that the client asks for first.
    pub fn usual_page_size(self) -> usize {
        self.place().0.page_size()
    }
}

/// One answer to a list request.
#[derive(Clone, Debug, PartialEq)]
pub struct OnePage {
    /// What identifies each entry, newest first.
    pub ids: Vec<String>,
    /// How many entries the whole list is said to have.
    pub total: usize,
}

impl Client {
    /// The page `number`, from 1, of the entries that the query parameters `filters` pick.
    pub async fn one_page(
        &self,
        collection: Collection,
        filters: &[(&str, String)],
        number: usize,
        size: usize,
    ) -> Result<OnePage> {
        #[derive(Deserialize)]
        struct Entry {
            id: Option<String>,
            access_key: Option<String>,
        }
        let (product, name) = collection.place();
        let mut request = self.request(product, Method::GET, &[name]);
        for (filter, value) in filters {
            request = request.query(filter, value);
        }
        let request = request
            .query("order_by", "created_at_desc")
            .query("page", number)
            .query("page_size", size);

        let key = name.replace('-', "_");
        let decode = |body: &[u8]| {
            let mut body: Map<String, Json> = answer::decode(body)?;
            let total = answer::decode_at("total_count", body.remove("total_count").into())?;
            let entries: Option<Vec<Entry>> = answer::decode_at(&key, body.remove(&key).into())?;
            let entries = entries.into_iter().flatten();
            let ids = entries.map(|entry| entry.id.or(entry.access_key).unwrap_or_default());
            Ok(OnePage {
                ids: ids.collect(),
                total,
            })
        };
        self.send_decoding(request, decode).await
    }

    /// Deletes a secret, or its version `revision`, and gives any refusal although it is gone.
    pub async fn delete_again(&self, secret: Uuid, revision: Option<u32>) -> Result<()> {
        let secret = secret.to_string();
        let revision = revision.map(|revision| revision.to_string());
        let mut path = vec!["secrets", &secret];
        if let Some(revision) = &revision {
            path.extend(["versions", revision]);
        }
        let request = self.request(Product::Secrets, Method::DELETE, &path);
        self.send::<IgnoredAny>(request).await?;
        Ok(())
    }

    /// The permission sets of each of a policy's rules, in the order in which they are given.
    pub async fn permission_sets_in_order(&self, policy: Uuid) -> Result<Vec<Vec<String>>> {
        #[derive(Deserialize)]
        struct Rule {
            permission_set_names: Vec<String>,
        }
        let request = self.request(Product::Iam, Method::GET, &["rules"]);
        let rules: Vec<Rule> = self
            .list_all(request.query("policy_id", policy), "rules")
            .await?;
        let sets = rules.into_iter().map(|rule| rule.permission_set_names);
        Ok(sets.collect())
    }
}
