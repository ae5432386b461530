//! One HTTP exchange, with no retry.

use std::{
    error::Error,
    io, iter,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use url::{Host, Url};

use crate::{
    certificates::ExtraRoots,
    credentials::Environment,
    proxy::{self, Proxy},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum TransportError {
    /// Nothing reached the server.
    NotSent(String),
    /// Nothing reached the server, and nothing will until a setting changes. Gives the remedy too.
    Blocked(String),
    /// The request may have reached it.
    NoAnswer(String),
}

#[async_trait]
pub trait Transport: Send + Sync {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError>;

    /// Sends later requests over new connections. Those in flight go on.
    fn reconnect(&self) {}

    /// Names the proxy on the way to `url`, if there is one.
    fn proxy_for(&self, _url: &Url) -> Option<String> {
        None
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// Parses a URL that a key may be sent to.
pub fn trusted_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|_| "Expected a URL such as https://api.scaleway.com.")?;
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
        return Err("Expected an https URL: plain http is accepted for loopback only.".to_owned());
    }
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err("Expected a URL with no user, query or fragment.".to_owned());
    }
    Ok(url)
}

pub struct Http {
    /// Holds the open connections.
    pool: Mutex<reqwest::Client>,
    /// Absent for plain HTTP on loopback, which uses no proxy: that would see the key in clear.
    https: Option<Https>,
}

struct Https {
    roots: ExtraRoots,
    proxy: Proxy,
}

impl Http {
    /// # Errors
    /// With the cause and the remedy, if the proxy or the certificates cannot be used.
    pub fn new(api_url: &Url, environment: Environment<'_>) -> Result<Self, String> {
        let mut https = None;
        if api_url.scheme() == "https" {
            https = Some(Https {
                roots: ExtraRoots::load(environment),
                proxy: Proxy::load(environment)?,
            });
        }
        let pool = new_pool(https.as_ref()).map_err(|error| {
            format!(
                "Cannot set up HTTPS: {}. Install CA certificates, or set SSL_CERT_FILE.",
                root_cause(&error)
            )
        })?;
        Ok(Self {
            pool: Mutex::new(pool),
            https,
        })
    }

    fn fault(&self, error: &reqwest::Error) -> TransportError {
        let cause = root_cause(error).to_string();
        if !error.is_connect() && !error.is_builder() {
            return TransportError::NoAnswer(cause);
        }
        let tls_error = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        match (&self.https, tls_error) {
            (Some(https), Some(rustls::Error::InvalidCertificate(flaw))) => {
                TransportError::Blocked(https.roots.explain(flaw))
            }
            _ if proxy::wants_credentials(&cause) => TransportError::Blocked(
                "the proxy did not let it in. Check the user and password in the proxy's URL"
                    .to_owned(),
            ),
            _ => TransportError::NotSent(cause),
        }
    }
}

fn new_pool(https: Option<&Https>) -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .user_agent(concat!(
            env!("CARGO_PKG_NAME"),
            "/",
            env!("CARGO_PKG_VERSION")
        ))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    let Some(https) = https else {
        return builder.no_proxy().tls_certs_only([]).build();
    };
    let roots = https
        .roots
        .certificates
        .iter()
        .map(|der| reqwest::Certificate::from_der(der));
    https
        .proxy
        .configure(builder)?
        .tls_certs_merge(roots.collect::<Result<Vec<_>, _>>()?)
        .build()
}

#[async_trait]
impl Transport for Http {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError> {
        let fault = |error| self.fault(&error);
        let request = request.try_into().map_err(fault)?;
        let pool = self
            .pool
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let answer = pool.execute(request).await.map_err(fault)?;
        let (status, headers) = (answer.status(), answer.headers().clone());
        let mut whole = http::Response::new(answer.bytes().await.map_err(fault)?.into());
        (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
        Ok(whole)
    }

    fn reconnect(&self) {
        match new_pool(self.https.as_ref()) {
            Ok(pool) => *self.pool.lock().unwrap_or_else(PoisonError::into_inner) = pool,
            Err(error) => tracing::warn!("keeping the old connections: {}", root_cause(&error)),
        }
    }

    fn proxy_for(&self, url: &Url) -> Option<String> {
        self.https.as_ref()?.proxy.describe(url)
    }
}

/// The error and its causes. An `io::Error` leaves what it wraps out of its `source`.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
            None => error.source(),
        }
    })
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    causes(error).last().unwrap_or(error)
}
