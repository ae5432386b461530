//! Sending requests: timeouts and retries.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{
    Clock, Error, Kind, Region, Result, Secret,
    answer::{self, Flaw},
    credentials::{Credentials, process_environment},
    error::Refusal,
    outage::{self, Outages, Service},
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
    /// Whether requests get all their tries although the product is known to be down.
    ignores_outages: bool,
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
    outages: Outages,
    /// The page sizes of the products that have refused their usual one.
    lowered_page_sizes: Mutex<HashMap<Product, usize>>,
    /// Set once a 403 has outlasted all patience: the key is not new, so the others fail at once.
    denial_lasts: AtomicBool,
}

impl Client {
    pub fn connect(credentials: &Credentials) -> Result<Self, String> {
        let http = Http::new(&credentials.api_url, &process_environment)?;
        let mut client = Self::over(http, credentials);
        if is_loopback(&credentials.api_url)
            && let Some(speed) =
                process_environment("SCWJOBS_CLOCK_SPEED").and_then(|n| n.parse().ok())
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
                outages: Outages::default(),
                lowered_page_sizes: Mutex::default(),
                denial_lasts: AtomicBool::new(false),
            }),
            region: credentials.region.clone(),
            clock: Clock::new(1),
            lag: Lag::Permissions,
            ignores_outages: false,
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
    pub fn for_cleanup(&self, limit: Duration) -> Self {
        self.with_clock(self.clock.for_cleanup(limit))
            .ignoring_outages()
    }

    /// For requests on which work already begun depends: they are tried even in a known outage.
    pub fn ignoring_outages(&self) -> Self {
        Self {
            ignores_outages: true,
            ..self.clone()
        }
    }

    /// For requests about an object that was just made, which may answer 404 for a while.
    pub fn retrying_not_found(&self) -> Self {
        Self {
            lag: Lag::PermissionsAndObjects,
            ..self.clone()
        }
    }

    /// For requests that the key need not be allowed to make: a 403 is final.
    pub fn failing_fast(&self) -> Self {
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

    pub(super) fn scrubber(&self) -> &Scrubber {
        &self.shared.scrubber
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

    pub(super) fn largest_page(&self, product: Product) -> usize {
        let lowered = self
            .shared
            .lowered_page_sizes
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        lowered
            .get(&product)
            .copied()
            .unwrap_or(product.page_size())
    }

    pub(super) fn lower_largest_page(&self, product: Product, size: usize) {
        let mut lowered = self
            .shared
            .lowered_page_sizes
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        lowered.insert(product, size);
    }

    /// Sends a request, again and again if that is safe and may help.
    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send_decoding(request, answer::decode).await
    }

    /// Like [`send`](Self::send), for an answer that takes more than serde to judge.
    pub(super) async fn send_decoding<T>(
        &self,
        request: Request,
        decode: impl Fn(&[u8]) -> Result<T, Flaw>,
    ) -> Result<T> {
        let outages = &self.shared.outages;
        let service = &Service {
            product: request.product,
            region: self.region.clone(),
            is_write: request.method != Method::GET,
        };
        if !self.ignores_outages
            && let Some(cause) = outages.reason_not_to_send(service)
        {
            return Err(Error::Outage(Box::new(cause)));
        }
        let began = Instant::now();
        let backoff = |longest: u64, times: usize| {
            let builder = ExponentialBuilder::new()
                .with_jitter()
                .with_min_delay(Duration::from_millis(250))
                .with_max_delay(Duration::from_secs(longest));
            builder.with_max_times(times).build()
        };
        let mut faults = backoff(8, if request.is_dispensable { 2 } else { 6 });
        let mut limits = backoff(2, 60);
        let mut denials = 0..match request.method {
            Method::GET => DENIED_READ_TRIES,
            _ => DENIED_WRITE_TRIES,
        };
        let mut absences = 0..NOT_FOUND_TRIES;

        loop {
            let answer = self.attempt(&request).await;
            let is_answered = answer
                .as_ref()
                .err()
                .is_none_or(|error| error.refusal().is_some() && !error.is_transient());
            if is_answered {
                outages.note_answer(service);
            }
            let decoded = answer
                .and_then(|body| decode(&body).map_err(|flaw| self.unreadable(&request, flaw)));
            let error = match decoded {
                Ok(decoded) => return Ok(decoded),
                Err(error) => error,
            };
            let may_repeat = error.is_transient() && (request.repeatable || !error.is_uncertain());
            let pause = if may_repeat && !self.ignores_outages && outages.is_down(service) {
                None
            } else if error.is(Kind::RateLimited) {
                limits.next()
            } else if error.is(Kind::Denied) && self.lag != Lag::None {
                let lasts = &self.shared.denial_lasts;
                lasts.fetch_or(denials.next().is_none(), Ordering::Relaxed);
                (!lasts.load(Ordering::Relaxed)).then_some(LAG_PAUSE)
            } else if error.is(Kind::NotFound) && self.lag == Lag::PermissionsAndObjects {
                absences.next().map(|_| LAG_PAUSE)
            } else if may_repeat {
                faults.next()
            } else {
                None
            };
            let Some(pause) = pause else {
                if error.is_transient() && !request.is_dispensable {
                    self.note_failure(service, &request, began, &error);
                }
                return Err(error);
            };
            tracing::warn!(path = %request.url.path(), ?pause, "trying again: {error}");
            self.clock.sleep(pause).await?;
        }
    }

    /// Records a request that failed in a way that may pass, and that gets no further try here.
    fn note_failure(
        &self,
        service: &Service,
        request: &Request,
        mut began: Instant,
        error: &Error,
    ) {
        let outages = &self.shared.outages;
        if !request.repeatable && error.is_uncertain() && !outages.is_down(service) {
            match outages.note_failed_create(service, self.clock.scaled(outage::FAILING_CREATES)) {
                Some(failing_since) => began = failing_since,
                None => return,
            }
        }
        outages.note_failure(service, began, self.clock.scaled(outage::QUIET), error);
    }

    /// The host of a request as messages name it, with the proxy on the way to it.
    fn host(&self, request: &Request) -> String {
        let origin = request.url.origin().ascii_serialization();
        match self.shared.transport.proxy_for(&request.url) {
            Some(proxy) => format!("{origin} (through {proxy})"),
            None => origin,
        }
    }

    pub(super) fn unreadable(&self, request: &Request, flaw: Flaw) -> Error {
        Error::Unreadable {
            host: self.host(request),
            flaw,
        }
    }

    /// Sends a request once, and gives the body of a successful answer.
    async fn attempt(&self, request: &Request) -> Result<Vec<u8>> {
        let Shared {
            pacer,
            scrubber,
            transport,
            ..
        } = &*self.shared;
        let clean = |text: &str| scrubber.clean(text, request.carried.as_ref());
        let host = || self.host(request);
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
                TransportError::Blocked(cause) => Error::Blocked { host: host(), cause: clean(&cause) },
                TransportError::NoAnswer(cause) => unanswered(&cause),
            })?,
            () = sleep(REQUEST_TIMEOUT) => {
                // HTTP/2 would send the next try over the same connection, however silent.
                transport.reconnect();
                return Err(unanswered("timed out after 30s"));
            }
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
        Ok(answer.into_body())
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
