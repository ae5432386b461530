//! A request, and what may be done when it fails.

use http::{HeaderValue, Method};
use serde::Serialize;
use url::Url;

use crate::Secret;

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
    /// The permission set to read, and the one to write.
    fn permission_sets(self) -> (&'static str, &'static str) {
        match self {
            Self::Jobs => ("ServerlessJobsReadOnly", "ServerlessJobsFullAccess"),
            Self::Secrets => ("SecretManagerReadOnly", "SecretManagerFullAccess"),
            Self::Iam => ("IAMReadOnly", "IAMManager on the organization"),
            Self::Cockpit => ("ObservabilityReadOnly", "ObservabilityFullAccess"),
            Self::Loki => ("a Cockpit token that may read logs", ""),
        }
    }

    pub fn page_size(self) -> usize {
        match self {
            Self::Jobs | Self::Cockpit | Self::Loki => 1000,
            Self::Iam => 100,
            Self::Secrets => 50,
        }
    }
}

#[derive(Clone)]
pub struct Request {
    pub product: Product,
    pub method: Method,
    pub url: Url,
    pub key: Secret,
    pub needs: &'static str,
    /// Whether sending it twice does no more than sending it once.
    pub repeatable: bool,
    pub is_dispensable: bool,
    /// The secret in the body, if there is one.
    pub carried: Option<Secret>,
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
        let (read, write) = product.permission_sets();
        Self {
            product,
            url,
            key: key.clone(),
            needs: if method == Method::GET { read } else { write },
            repeatable: method != Method::POST,
            is_dispensable: false,
            method,
            carried: None,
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

    pub fn needs(mut self, permission_sets: &'static str) -> Self {
        self.needs = permission_sets;
        self
    }

    pub fn repeatable(mut self) -> Self {
        self.repeatable = true;
        self
    }

    /// For a request whose answer can be done without: it gets few tries, and its failure is no outage.
    pub fn dispensable(mut self) -> Self {
        self.is_dispensable = true;
        self
    }

    pub fn carrying(mut self, secret: &Secret) -> Self {
        self.carried = Some(secret.clone());
        self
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
