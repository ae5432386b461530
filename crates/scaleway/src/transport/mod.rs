//! One HTTP exchange, with no retry.

mod error;
mod https;

use async_trait::async_trait;
use url::{Host, Url};

pub use self::{
    error::{ConnectError, NetworkError, Rejection, TransportError, UrlError},
    https::Http,
};

/// Carries requests for a [`Client`](crate::Client), which does the timing and the retries.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends a request once, and gives the whole answer, whatever its status. A redirect must not be
    /// followed, since the request holds the key. The future may be dropped at any time.
    ///
    /// # Errors
    /// [`TransportError::NoAnswer`], unless it is certain that nothing reached the server.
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

    /// A host as messages name it, with the proxy on the way to it.
    fn route_to(&self, url: &Url) -> String {
        let origin = url.origin().ascii_serialization();
        match self.proxy_for(url) {
            Some(proxy) => format!("{origin} (through {proxy})"),
            None => origin,
        }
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
pub fn trusted_url(text: &str) -> Result<Url, UrlError> {
    let url = Url::parse(text).map_err(UrlError::Malformed)?;
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
        return Err(UrlError::NotHttps);
    }
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err(UrlError::ExtraParts);
    }
    Ok(url)
}
