//! A request, and what may be done when it fails.

use std::{collections::BTreeMap, time::Duration};

use http::{HeaderValue, Method};
use serde::Serialize;
use url::Url;

use crate::{Exchange, Secret, scrubber::Carried};

/// One of Scaleway's APIs. Each has its own paths, permission sets and outages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Product {
    Jobs,
    Secrets,
    Iam,
    Cockpit,
    /// The host of a Cockpit data source, which takes a token of its own.
    Loki,
}

impl Product {
    /// The permission set that a request takes, as a phrase.
    fn permission_set(self, method: &Method) -> &'static str {
        let is_read = method == Method::GET;
        match self {
            Self::Jobs if is_read => "ServerlessJobsReadOnly",
            Self::Jobs => "ServerlessJobsFullAccess",
            Self::Secrets if is_read => "SecretManagerReadOnly",
            Self::Secrets => "SecretManagerFullAccess",
            Self::Iam if is_read => "IAMReadOnly",
            Self::Iam => "IAMManager on the organization",
            Self::Cockpit if is_read => "ObservabilityReadOnly",
            Self::Cockpit => "ObservabilityFullAccess",
            Self::Loki => "a Cockpit token that may read logs",
        }
    }

    /// The largest page to ask for, until the product refuses it.
    pub fn page_size(self) -> usize {
        match self {
            Self::Jobs | Self::Cockpit | Self::Loki => 1000,
            Self::Iam => 100,
            Self::Secrets => 50,
        }
    }
}

/// A request that can be sent any number of times. It has no `Debug`, as it holds the key.
#[derive(Clone)]
pub struct Request {
    pub product: Product,
    pub method: Method,
    pub url: Url,
    key: Secret,
    /// The permission sets that it takes, as a phrase.
    pub needs: &'static str,
    /// Whether sending it twice does no more than sending it once.
    pub is_repeatable: bool,
    /// See [`dispensable`](Self::dispensable).
    pub is_dispensable: bool,
    /// Whether a try that arrives late would undo the next write, which therefore waits for it.
    pub overwrites: bool,
    pub carried: Carried,
    body: Vec<u8>,
}

impl Request {
    /// Each of `segments` is escaped, so it stays one segment.
    pub fn new(
        product: Product,
        method: Method,
        base: &Url,
        segments: &[&str],
        key: &Secret,
    ) -> Self {
        let mut url = base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Self {
            product,
            url,
            key: key.clone(),
            needs: product.permission_set(&method),
            is_repeatable: method != Method::POST,
            is_dispensable: false,
            overwrites: false,
            method,
            carried: Carried::default(),
            body: Vec::new(),
        }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.url
            .query_pairs_mut()
            .append_pair(name, &value.to_string());
        self
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.body = serde_json::to_vec(body).expect("request bodies are plain data");
        self
    }

    /// For a request that takes more than its product's usual permission set.
    pub fn needs(mut self, permission_sets: &'static str) -> Self {
        self.needs = permission_sets;
        self
    }

    /// For a POST that does no harm when it is sent twice.
    pub fn repeatable(mut self) -> Self {
        self.is_repeatable = true;
        self
    }

    /// For a request whose answer can be done without: it gets few tries, and its failure is no outage.
    pub fn dispensable(mut self) -> Self {
        self.is_dispensable = true;
        self
    }

    /// Keeps a secret in the body out of the text of a refusal.
    pub fn carrying_secret(mut self, secret: &Secret) -> Self {
        self.carried.secret = Some(secret.clone());
        self
    }

    /// Keeps a command or its arguments out of the text of a refusal.
    pub fn carrying_words(mut self, words: &[String]) -> Self {
        self.carried.inputs.extend_from_slice(words);
        // Words that are too short to be told from prose are not once they are echoed in a row.
        self.carried.inputs.push(words.join(" "));
        self
    }

    /// Keeps the values of variables out of the text of a refusal.
    pub fn carrying_variables(mut self, variables: &BTreeMap<String, String>) -> Self {
        self.carried.inputs.extend(variables.values().cloned());
        self
    }

    /// Whether the body has this field at its top level.
    pub fn has_field(&self, name: &str) -> bool {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        body.get(name).is_some()
    }

    pub fn answered_with(&self, answer: &http::Response<Vec<u8>>, latency: Duration) -> Exchange {
        Exchange {
            method: self.method.clone(),
            url: self.url.clone(),
            key: self.key.clone(),
            request: self.body.clone(),
            status: answer.status(),
            response: answer.body().clone(),
            latency,
        }
    }

    pub fn to_http(&self) -> http::Result<http::Request<Vec<u8>>> {
        let mut key = HeaderValue::from_bytes(self.key.expose())?;
        key.set_sensitive(true);
        let key_header = match self.product {
            Product::Loki => "x-token",
            _ => "x-auth-token",
        };
        let mut request = http::Request::builder()
            .method(self.method.clone())
            .uri(self.url.as_str())
            .header(key_header, key);
        if !self.body.is_empty() {
            request = request.header(http::header::CONTENT_TYPE, "application/json");
        }
        request.body(self.body.clone())
    }
}
