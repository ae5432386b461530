//! A URL of somebody else's that is told something. The URL is a secret, so no error quotes any part of it, or of an answer.

use std::time::Duration;

use http::{Method, Request, Response, StatusCode, Uri, header};
use serde_json::Value as Json;
use tokio::time::timeout;
use url::Url;

use crate::{
    Clock, Halt, Transport, TransportError,
    credentials::process_environment,
    transport::{Http, is_loopback},
};

/// How long one try may take.
const PATIENCE: Duration = Duration::from_secs(10);
const TRIES: usize = 3;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
/// A server that asks for a longer pause gets no further try.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 20;

/// Why a URL cannot be used, or did not take a request. Each continues a sentence about the URL.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// It does not parse.
    #[error("is no URL")]
    Malformed,
    /// It would cross a network in clear.
    #[error("is neither https nor on loopback")]
    NotHttps,
    /// They would not be sent.
    #[error("has a user or a password before its host")]
    HasUser,
    /// No client could be made.
    #[error("cannot be reached with this proxy and these certificates")]
    Setup,
    /// Nothing was sent.
    #[error("cannot be reached")]
    Unreachable,
    /// Nothing was sent.
    #[error("has a certificate that is not trusted, or a proxy refuses it")]
    Blocked,
    /// The request may have arrived.
    #[error("gave no answer")]
    NoAnswer,
    /// Any but a success. A redirect is not followed.
    #[error("answered {0}")]
    Status(StatusCode),
    /// Ctrl-C came first.
    #[error("was not waited for: {0}")]
    Halted(#[from] Halt),
}

impl Error {
    /// What to do about it, as a sentence.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Malformed | Self::NotHttps | Self::HasUser => {
                "Give the https URL as its service shows it."
            }
            Self::Status(status) if status.is_redirection() => {
                "No redirect is followed: give the URL that it leads to."
            }
            Self::Status(StatusCode::TOO_MANY_REQUESTS) => "If that lasts, post less often.",
            Self::Status(status) if status.is_client_error() => {
                "Check that the hook and its channel still exist."
            }
            _ => "If that lasts, check the URL and its service.",
        }
    }
}

/// It has no `Debug`.
pub struct Webhook {
    uri: Uri,
    transport: Box<dyn Transport>,
}

impl Webhook {
    /// One that is reached with the proxy and the certificates that the environment names. Nothing is sent yet.
    ///
    /// # Errors
    /// Unless the URL can be used, and kept secret on the way.
    pub fn connect(url: &str) -> Result<Self, Error> {
        let url = Url::parse(url).map_err(|_| Error::Malformed)?;
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(&url)) {
            return Err(Error::NotHttps);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::HasUser);
        }
        let http = Http::new(&url, &process_environment).map_err(|_| Error::Setup)?;
        let uri = url.as_str().parse().map_err(|_| Error::Malformed)?;
        Ok(Self::over(http.taking_at_most(LARGEST_ANSWER), uri))
    }

    /// One that is reached through `transport`.
    pub fn over(transport: impl Transport + 'static, uri: Uri) -> Self {
        let transport = Box::new(transport);
        Self { uri, transport }
    }

    /// Posts the `body`, or with none makes a GET. It tries again only if the request was surely not taken.
    ///
    /// # Errors
    /// Unless the answer is a success.
    pub async fn send(&self, clock: &Clock, body: Option<&Json>) -> Result<(), Error> {
        let mut tries = 0;
        loop {
            tries += 1;
            let exchange = timeout(PATIENCE, self.transport.exchange(self.request(body)));
            let (error, pause) = match clock.race(exchange).await? {
                Ok(Ok(answer)) if answer.status().is_success() => return Ok(()),
                Ok(Ok(answer)) => (Error::Status(answer.status()), pause_after(&answer)),
                Ok(Err(TransportError::NotSent(_))) => (Error::Unreachable, Some(USUAL_PAUSE)),
                Ok(Err(TransportError::Blocked(_))) => (Error::Blocked, None),
                Ok(Err(TransportError::NoAnswer(_))) | Err(_) => (Error::NoAnswer, None),
            };
            match pause {
                Some(pause) if tries < TRIES => clock.sleep(pause).await?,
                _ => return Err(error),
            }
        }
    }

    fn request(&self, body: Option<&Json>) -> Request<Vec<u8>> {
        let mut request = Request::new(Vec::new());
        *request.uri_mut() = self.uri.clone();
        if let Some(body) = body {
            *request.method_mut() = Method::POST;
            *request.body_mut() = body.to_string().into_bytes();
            let json = header::HeaderValue::from_static("application/json");
            request.headers_mut().insert(header::CONTENT_TYPE, json);
        }
        request
    }
}

/// `None` unless the server has turned the request away for a short while.
fn pause_after(answer: &Response<Vec<u8>>) -> Option<Duration> {
    let is_busy = [
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ]
    .contains(&answer.status());
    let asked = answer.headers().get(header::RETRY_AFTER);
    let seconds = asked.and_then(|value| value.to_str().ok()?.parse().ok());
    let pause = seconds.map_or(USUAL_PAUSE, Duration::from_secs);
    (is_busy && pause <= LONGEST_PAUSE).then_some(pause)
}
