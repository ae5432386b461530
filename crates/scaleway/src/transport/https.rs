//! The transport over a real network.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use rustls::CertificateError;
use url::Url;

use super::{ConnectError, NetworkError, Rejection, Transport, TransportError, error::causes};
use crate::{
    certificates::ExtraRoots,
    environment::Lookup,
    proxy::{self, Proxy},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Http {
    /// Holds the open connections.
    pool: Mutex<reqwest::Client>,
    /// Absent for plain HTTP on loopback, which uses no proxy: that would see the key in clear.
    https: Option<Https>,
    largest_answer: usize,
}

struct Https {
    roots: ExtraRoots,
    proxy: Proxy,
}

impl Http {
    /// # Errors
    /// If the proxy or the certificates cannot be used.
    pub fn new(api_url: &Url, environment: Lookup<'_>) -> Result<Self, ConnectError> {
        let mut https = None;
        if api_url.scheme() == "https" {
            https = Some(Https {
                roots: ExtraRoots::load(environment),
                proxy: Proxy::load(environment)?,
            });
        }
        let pool = new_pool(https.as_ref())
            .map_err(|error| ConnectError::Https(NetworkError::from_root_of(&error)))?;
        Ok(Self {
            pool: Mutex::new(pool),
            https,
            largest_answer: usize::MAX,
        })
    }

    /// The same transport, which gives an answer up once it has more bytes than this.
    pub fn taking_at_most(self, largest_answer: usize) -> Self {
        Self {
            largest_answer,
            ..self
        }
    }

    fn pool(&self) -> MutexGuard<'_, reqwest::Client> {
        self.pool.lock()
    }

    fn classify(&self, error: &reqwest::Error) -> TransportError {
        let cause = NetworkError::from_root_of(error);
        if !error.is_connect() && !error.is_builder() {
            return TransportError::NoAnswer(cause);
        }
        let tls_error = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        if let Some(https) = &self.https
            && let Some(rustls::Error::InvalidCertificate(flaw)) = tls_error
        {
            return TransportError::Blocked(https.rejection_for(flaw));
        }
        if proxy::wants_credentials(&cause.to_string()) {
            return TransportError::Blocked(Rejection::ProxyCredentials);
        }
        TransportError::NotSent(cause)
    }
}

impl Https {
    fn rejection_for(&self, flaw: &CertificateError) -> Rejection {
        let reason = flaw.to_string();
        match flaw {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                Rejection::UnknownAuthority {
                    reason,
                    file: self.roots.file.clone(),
                }
            }
            CertificateError::Other(_) => Rejection::NotIssued { reason },
            _ => Rejection::InvalidCertificate { reason },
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
        let classify = |error| self.classify(&error);
        let request = request.try_into().map_err(classify)?;
        let pool = self.pool().clone();
        let mut answer = pool.execute(request).await.map_err(classify)?;
        let mut whole = http::Response::new(Vec::new());
        *whole.status_mut() = answer.status();
        *whole.headers_mut() = answer.headers().clone();
        while let Some(chunk) = answer.chunk().await.map_err(classify)? {
            whole.body_mut().extend_from_slice(&chunk);
            if whole.body().len() > self.largest_answer {
                return Err(TransportError::NoAnswer(NetworkError::TooLarge(
                    self.largest_answer,
                )));
            }
        }
        Ok(whole)
    }

    fn reconnect(&self) {
        match new_pool(self.https.as_ref()) {
            Ok(pool) => *self.pool() = pool,
            Err(error) => {
                tracing::warn!(
                    "keeping the old connections: {}",
                    NetworkError::from_root_of(&error)
                );
            }
        }
    }

    fn proxy_for(&self, url: &Url) -> Option<String> {
        self.https.as_ref()?.proxy.describe(url)
    }
}
