//! Cockpit: where a project's logs are, tokens to read them, and Loki's query.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use url::Url;
use uuid::Uuid;

use crate::{
    Client, Error, Result, Secret, or_default,
    request::{
        Product::{Cockpit, Loki},
        Request,
    },
    transport::trusted_url,
};

#[derive(Clone, Debug, Deserialize)]
pub struct Token {
    pub id: Uuid,
    pub name: String,
}

/// A token as it is given once, with its key.
#[derive(Debug, Deserialize)]
pub struct NewToken {
    pub id: Uuid,
    pub secret_key: Secret,
}

pub struct LogQuery<'a> {
    pub query: &'a str,
    pub start: Timestamp,
    pub end: Timestamp,
    pub limit: usize,
    /// Whether `limit` keeps the oldest lines rather than the newest.
    pub forward: bool,
}

#[derive(Deserialize)]
pub struct Stream {
    #[serde(rename = "stream", default, deserialize_with = "or_default")]
    pub labels: BTreeMap<String, String>,
    /// Each begins with nanoseconds since the epoch, as text, and the line.
    #[serde(deserialize_with = "or_default")]
    pub values: Vec<Vec<serde_json::Value>>,
}

impl Client {
    /// The address of the project's logs. A project has none until something has logged.
    pub async fn log_source(&self, project: Uuid) -> Result<Option<Url>> {
        #[derive(Deserialize)]
        struct Source {
            url: String,
        }
        let request = (self.request(Cockpit, Method::GET, &["data-sources"]))
            .query("project_id", project)
            .query("origin", "scaleway")
            .query("types", "logs");
        let sources: Vec<Source> = self.list_all(request, "data_sources").await?;
        let url = sources.first().map(|source| trusted_url(&source.url));
        url.transpose().map_err(|reason| Error::Unreachable {
            host: "the log host that Cockpit named".to_owned(),
            cause: reason.trim_end_matches('.').to_owned(),
        })
    }

    pub async fn create_log_token(&self, project: Uuid, name: &str) -> Result<NewToken> {
        let body =
            json!({ "project_id": project, "name": name, "token_scopes": ["read_only_logs"] });
        self.send(self.request(Cockpit, Method::POST, &["tokens"]).json(&body))
            .await
    }

    pub async fn tokens(&self, project: Uuid) -> Result<Vec<Token>> {
        let request = self
            .request(Cockpit, Method::GET, &["tokens"])
            .query("project_id", project);
        self.list_by_age(request, "tokens").await
    }

    pub async fn delete_token(&self, id: Uuid) -> Result<()> {
        self.delete(Cockpit, &["tokens", &id.to_string()]).await
    }

    /// Asks `source`, which is another host: it gets `token`, and never the API key.
    pub async fn query_logs(
        &self,
        source: &Url,
        token: &Secret,
        query: &LogQuery<'_>,
    ) -> Result<Vec<Stream>> {
        #[derive(Deserialize)]
        struct Answer {
            data: Data,
        }
        #[derive(Deserialize)]
        struct Data {
            #[serde(deserialize_with = "or_default")]
            result: Vec<Stream>,
        }
        self.conceal(token);
        let request = Request::new(
            Loki,
            Method::GET,
            source,
            &["loki", "api", "v1", "query_range"],
            token,
        )
        .query("query", query.query)
        .query("start", query.start)
        .query("end", query.end)
        .query("limit", query.limit)
        .query(
            "direction",
            if query.forward { "forward" } else { "backward" },
        );
        Ok(self.send::<Answer>(request).await?.data.result)
    }
}
