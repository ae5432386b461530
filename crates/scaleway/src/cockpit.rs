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

/// A token as a list gives it, without its key.
#[derive(Clone, Debug, Deserialize)]
pub struct Token {
    /// What it is deleted by.
    pub id: Uuid,
    /// Its maker's choice, and not unique.
    pub name: String,
    /// By the server's clock.
    pub created_at: Option<Timestamp>,
}

/// A token as it is given once, with its key.
#[derive(Debug, Deserialize)]
pub struct NewToken {
    /// What it is deleted by.
    pub id: Uuid,
    /// What [`Client::query_logs`] takes. It cannot be read again.
    pub secret_key: Secret,
}

/// Which lines to ask Loki for.
pub struct LogQuery<'a> {
    /// A LogQL selector.
    pub query: &'a str,
    /// The earliest time, inclusive.
    pub start: Timestamp,
    /// The latest time, exclusive.
    pub end: Timestamp,
    /// The most lines to give, over all streams together.
    pub limit: usize,
    /// Whether `limit` keeps the oldest lines rather than the newest.
    pub forward: bool,
}

/// The lines that have the same labels. They are a job's raw output, so this has no `Debug`: show
/// them through [`Client::mask_line`].
#[derive(Deserialize)]
pub struct Stream {
    /// What the lines come from, such as the run.
    #[serde(rename = "stream", default, deserialize_with = "or_default")]
    pub labels: BTreeMap<String, String>,
    /// Each begins with nanoseconds since the epoch, as text, and the line.
    #[serde(deserialize_with = "or_default")]
    pub values: Vec<Vec<serde_json::Value>>,
}

impl Client {
    /// The address of the project's logs. A project has none until something has logged.
    ///
    /// # Errors
    /// Also [`Error::UntrustedLogHost`], for an address that a token may not be sent to.
    pub async fn log_source(&self, project: Uuid) -> Result<Option<Url>> {
        #[derive(Deserialize)]
        struct Source {
            url: String,
        }
        let request = self
            .request(Cockpit, Method::GET, &["data-sources"])
            .query("project_id", project)
            .query("origin", "scaleway")
            .query("types", "logs");
        let sources: Vec<Source> = self.list_all(request, "data_sources").await?;
        let url = sources.first().map(|source| trusted_url(&source.url));
        url.transpose().map_err(Error::UntrustedLogHost)
    }

    /// Makes a token that can only read the project's logs. It lasts until it is deleted.
    pub async fn create_log_token(&self, project: Uuid, name: &str) -> Result<NewToken> {
        let body =
            json!({ "project_id": project, "name": name, "token_scopes": ["read_only_logs"] });
        self.send(self.request(Cockpit, Method::POST, &["tokens"]).json(&body))
            .await
    }

    /// The project's tokens in this region, oldest first.
    pub async fn tokens(&self, project: Uuid) -> Result<Vec<Token>> {
        let request = self
            .request(Cockpit, Method::GET, &["tokens"])
            .query("project_id", project);
        self.list_by_age(request, "tokens").await
    }

    /// Deletes a token. One that is already gone is no error.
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
