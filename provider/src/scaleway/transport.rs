//! One HTTP exchange, with no retry.

use std::{error::Error, iter, time::Duration};

use async_trait::async_trait;
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum TransportError {
    /// Nothing reached the server.
    NotSent(String),
    /// The request may have reached it.
    NoAnswer(String),
}

#[async_trait]
pub trait Transport: Send + Sync {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError>;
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

pub struct Http(reqwest::Client);

impl Http {
    pub fn new(api_url: &Url) -> Result<Self, String> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!(
                env!("CARGO_PKG_NAME"),
                "/",
                env!("CARGO_PKG_VERSION")
            ))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if api_url.scheme() == "http" {
            // Loopback: a proxy would see the key in clear, and no root certificate is needed.
            builder = builder.no_proxy().tls_certs_only([]);
        }
        builder
            .build()
            .map(Self)
            .map_err(|error| root_cause(&error))
    }
}

#[async_trait]
impl Transport for Http {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError> {
        let fault = |error: reqwest::Error| match error.is_connect() || error.is_builder() {
            true => TransportError::NotSent(root_cause(&error)),
            false => TransportError::NoAnswer(root_cause(&error)),
        };
        let request = request.try_into().map_err(fault)?;
        let answer = self.0.execute(request).await.map_err(fault)?;
        let (status, headers) = (answer.status(), answer.headers().clone());
        let mut whole = http::Response::new(answer.bytes().await.map_err(fault)?.into());
        (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
        Ok(whole)
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    chain.last().unwrap_or(error).to_string()
}
