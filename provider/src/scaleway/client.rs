//! Sending requests: timeouts, retries and paging.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use url::Url;

use super::{
    Clock, Error, Kind, Region, Result, Secret,
    credentials::Credentials,
    error::Refusal,
    pacer::Pacer,
    request::{Product, Request},
    secret::Scrubber,
    transport::{Http, Transport, TransportError, is_loopback},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request in flight may go on after a halt, so that its effect is known.
const GRACE: Duration = Duration::from_secs(3);
/// The pause between tries while a new permission or object spreads through Scaleway.
const LAG_PAUSE: Duration = Duration::from_secs(2);
const DENIED_WRITE_TRIES: usize = 60;
const DENIED_READ_TRIES: usize = 10;
const NOT_FOUND_TRIES: usize = 15;

/// A cheap handle on the API, for one region and under one clock.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    pub region: Region,
    pub clock: Clock,
    lag: Lag,
}

/// Which refusals are put down to Scaleway's eventual consistency, and tried again.
#[derive(Clone, Copy, PartialEq)]
enum Lag {
    None,
    Permissions,
    PermissionsAndObjects,
}

struct Shared {
    transport: Box<dyn Transport>,
    api_url: Url,
    key: Secret,
    pacer: Pacer,
    scrubber: Scrubber,
    /// Set once a 403 has outlasted all patience: the key is not new, so the others fail at once.
    denial_lasts: AtomicBool,
}

impl Client {
    pub fn connect(credentials: &Credentials) -> Result<Self, String> {
        let http = Http::new(&credentials.api_url)
            .map_err(|cause| format!("Cannot set up HTTPS: {cause}. Install CA certificates."))?;
        let mut client = Self::over(http, credentials);
        if is_loopback(&credentials.api_url)
            && let Some(speed) = env::var("SCWJOBS_CLOCK_SPEED")
                .ok()
                .and_then(|n| n.parse().ok())
        {
            client.clock = Clock::new(speed);
        }
        Ok(client)
    }

    pub fn over(transport: impl Transport + 'static, credentials: &Credentials) -> Self {
        let scrubber = Scrubber::default();
        scrubber.learn(&credentials.secret_key);
        Self {
            shared: Arc::new(Shared {
                transport: Box::new(transport),
                api_url: credentials.api_url.clone(),
                key: credentials.secret_key.clone(),
                pacer: Pacer::default(),
                scrubber,
                denial_lasts: AtomicBool::new(false),
            }),
            region: credentials.region.clone(),
            clock: Clock::new(1),
            lag: Lag::Permissions,
        }
    }

    pub fn in_region(&self, region: &Region) -> Self {
        Self {
            region: region.clone(),
            ..self.clone()
        }
    }

    pub fn with_clock(&self, clock: Clock) -> Self {
        Self {
            clock,
            ..self.clone()
        }
    }

    /// For cleaning up: runs for `limit`, even after a halt.
    pub fn overtime(&self, limit: Duration) -> Self {
        self.with_clock(self.clock.overtime(limit))
    }

    /// For requests about an object that was just made, which may answer 404 for a while.
    pub fn fresh(&self) -> Self {
        Self {
            lag: Lag::PermissionsAndObjects,
            ..self.clone()
        }
    }

    /// For requests that the key need not be allowed to make: a 403 is final.
    pub fn impatient(&self) -> Self {
        Self {
            lag: Lag::None,
            ..self.clone()
        }
    }

    /// Masks `secret` in whatever the API says from now on.
    pub fn conceal(&self, secret: &Secret) {
        self.shared.scrubber.learn(secret);
    }

    /// Makes text from the API fit to show.
    pub fn clean(&self, text: &str) -> String {
        self.shared.scrubber.clean(text, None)
    }

    /// Makes a line of a job's output fit to show, whole and with its indentation.
    pub fn clean_line(&self, text: &str) -> String {
        self.shared.scrubber.mask(text, None)
    }

    pub(super) fn request(&self, product: Product, method: Method, path: &[&str]) -> Request {
        let region = self.region.to_string();
        let prefix: &[&str] = match product {
            Product::Jobs => &["serverless-jobs", "v1alpha2", "regions", &region],
            Product::Secrets => &["secret-manager", "v1beta1", "regions", &region],
            Product::Cockpit | Product::Loki => &["cockpit", "v1", "regions", &region],
            Product::Iam => &["iam", "v1alpha1"],
        };
        let Shared { api_url, key, .. } = &*self.shared;
        Request::new(product, method, api_url, &[prefix, path].concat(), key)
    }

    /// Sends a request, again and again if that is safe and may help.
    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let backoff = |longest: u64, times: usize| {
            let builder = ExponentialBuilder::new()
                .with_jitter()
                .with_min_delay(Duration::from_millis(250))
                .with_max_delay(Duration::from_secs(longest));
            builder.with_max_times(times).build()
        };
        let (mut faults, mut limits) = (backoff(8, 6), backoff(2, 60));
        let mut denials = 0..match request.method {
            Method::GET => DENIED_READ_TRIES,
            _ => DENIED_WRITE_TRIES,
        };
        let mut absences = 0..NOT_FOUND_TRIES;

        loop {
            let error = match self.attempt(&request).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let pause = if error.is(Kind::RateLimited) {
                limits.next()
            } else if error.is(Kind::Denied) && self.lag != Lag::None {
                let lasts = &self.shared.denial_lasts;
                lasts.fetch_or(denials.next().is_none(), Ordering::Relaxed);
                (!lasts.load(Ordering::Relaxed)).then_some(LAG_PAUSE)
            } else if error.is(Kind::NotFound) && self.lag == Lag::PermissionsAndObjects {
                absences.next().map(|_| LAG_PAUSE)
            } else if error.is_transient() && (request.repeatable || !error.is_uncertain()) {
                faults.next()
            } else {
                None
            };
            let Some(pause) = pause else {
                return Err(error);
            };
            tracing::warn!(path = %request.url.path(), ?pause, "trying again: {error}");
            self.clock.sleep(pause).await?;
        }
    }

    async fn attempt<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let Shared {
            pacer,
            scrubber,
            transport,
            ..
        } = &*self.shared;
        let clean = |text: &str| scrubber.clean(text, request.carried.as_ref());
        let host = || request.url.origin().ascii_serialization();
        let unreachable = |cause: &str| Error::Unreachable {
            host: host(),
            cause: clean(cause),
        };
        let unanswered = |cause: &str| Error::Unanswered {
            host: host(),
            cause: clean(cause),
        };

        self.clock.check()?;
        let ticket = match request.product {
            Product::Jobs => Some(self.clock.race(pacer.turn()).await?),
            _ => None,
        };
        let http = request
            .to_http()
            .map_err(|error| unreachable(&error.to_string()))?;
        let started = Instant::now();
        let answer = tokio::select! {
            answer = transport.exchange(http) => answer.map_err(|error| match error {
                TransportError::NotSent(cause) => unreachable(&cause),
                TransportError::NoAnswer(cause) => unanswered(&cause),
            })?,
            () = sleep(REQUEST_TIMEOUT) => return Err(unanswered("timed out after 30s")),
            halt = async { let halt = self.clock.halted().await; sleep(GRACE).await; halt } => {
                return Err(unanswered(&halt.to_string()));
            }
        };
        let (status, ms) = (answer.status().as_u16(), started.elapsed().as_millis());
        tracing::debug!(status, ms, "{} {}", request.method, request.url.path());
        if let Some(ticket) = ticket {
            pacer.learn(ticket, answer.headers());
        }

        if !answer.status().is_success() {
            return Err(Error::Refused(Box::new(Refusal::new(
                &answer,
                request.needs,
                clean,
            ))));
        }
        let body: &[u8] = if answer.body().is_empty() {
            b"null"
        } else {
            answer.body()
        };
        // Serde's own message may quote the answer, which can hold a key.
        serde_json::from_slice(body).map_err(|error| {
            let column = error.column();
            unanswered(&format!(
                "the body is not the expected JSON, at column {column}"
            ))
        })
    }

    /// Reads a list page by page, to its end or until `enough` is content with what has come.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        request: Request,
        key: &str,
        page_size: usize,
        mut enough: impl FnMut(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let (mut all, mut previous) = (Vec::new(), Json::Null);
        for number in 1_u32.. {
            let paged = request
                .clone()
                .query("page", number)
                .query("page_size", page_size);
            let mut page: serde_json::Map<String, Json> = self.send(paged).await?;
            let total = page.get("total_count").and_then(Json::as_u64);
            let items = page.remove(key).unwrap_or_default();
            // A server that ignores `page` would otherwise be read for ever.
            if items == previous {
                break;
            }
            let parsed = Vec::<T>::deserialize(&items).map_err(|_| Error::Unanswered {
                host: request.url.origin().ascii_serialization(),
                cause: format!("the list of {key} is not the expected JSON"),
            })?;
            let ended = parsed.is_empty();
            all.extend(parsed);
            if ended || total.is_some_and(|total| all.len() as u64 >= total) || enough(&all) {
                break;
            }
            previous = items;
        }
        Ok(all)
    }

    pub(super) async fn list_all<T: DeserializeOwned>(
        &self,
        request: Request,
        key: &str,
    ) -> Result<Vec<T>> {
        let page_size = request.product.page_size();
        self.list(request, key, page_size, |_| false).await
    }

    /// Deletes an object. One that is already gone is no error.
    pub(super) async fn delete(&self, product: Product, path: &[&str]) -> Result<()> {
        match self
            .send::<Json>(self.request(product, Method::DELETE, path))
            .await
        {
            Err(error) if !error.is(Kind::NotFound) => Err(error),
            _ => Ok(()),
        }
    }
}
