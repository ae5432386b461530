//! The client, and the path that every request takes: outage check, pacing, exchange and retry.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use http::Method;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::{Instant, sleep};
use url::Url;

use crate::{
    Clock, ConnectError, Error, Flaw, LIST_LAG, NetworkError, Optional, Refusal, Region, Result,
    Secret, Traffic, answer, chain,
    credentials::{Credentials, process_environment},
    outage::{self, Outages, Service},
    pacer::Pacer,
    request::{Product, Request},
    retry::{Propagating, Retries},
    scrubber::{Carried, Scrubber},
    seen_jobs::SeenJobs,
    server_time::ServerTime,
    transport::{Http, Transport, TransportError, is_loopback},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request in flight may go on after a halt, so that its effect is known.
const GRACE_AFTER_HALT: Duration = Duration::from_secs(3);

/// A cheap handle on the API, for one region and under one clock. Its clones and the clients derived
/// from it share connections, the rate limit, and what is known of outages and secrets.
///
/// # Errors of the endpoints
/// Each endpoint fails with an [`Error`] once its retries are used up. A 429 and a 403 are tried
/// again, and so is a passing fault unless the request may have created something. Then the error
/// [is uncertain](Error::is_uncertain), and [`once`](Self::once) can find out. A list is read whole,
/// or is an error, but it may lag behind a write.
#[derive(Clone)]
pub struct Client {
    session: Arc<Session>,
    /// Where regional requests go. IAM has no region.
    pub region: Region,
    /// Governs every pause. Once it has halted, nothing more is sent.
    pub clock: Clock,
    propagating: Propagating,
    /// Whether requests get all their tries although the product is known to be down.
    ignores_outages: bool,
    /// Whether a request that fails is sent again where that is safe and may help.
    retries: bool,
    key: Secret,
    traffic: Option<Traffic>,
}

/// What all handles of one client have in common.
struct Session {
    transport: Box<dyn Transport>,
    api_url: Url,
    pacer: Pacer,
    scrubber: Scrubber,
    outages: Outages,
    /// The page sizes of the products that have refused their usual one.
    lowered_page_sizes: Mutex<HashMap<Product, usize>>,
    /// See [`Retries`].
    denials_are_final: AtomicBool,
    server_time: ServerTime,
    seen_jobs: SeenJobs,
}

impl Client {
    /// A client over HTTP, with the proxy and the certificates that the environment names. Nothing
    /// is sent yet. For an API on loopback, `SCWJOBS_CLOCK_SPEED` divides every pause.
    ///
    /// # Errors
    /// If the proxy or the certificates cannot be used.
    pub fn connect(credentials: &Credentials) -> Result<Self, ConnectError> {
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

    /// A client that sends its requests through `transport`, with a clock that never halts.
    pub fn over(transport: impl Transport + 'static, credentials: &Credentials) -> Self {
        let scrubber = Scrubber::default();
        scrubber.learn(&credentials.secret_key);
        Self {
            session: Arc::new(Session {
                transport: Box::new(transport),
                api_url: credentials.api_url.clone(),
                pacer: Pacer::default(),
                scrubber,
                outages: Outages::default(),
                lowered_page_sizes: Mutex::default(),
                denials_are_final: AtomicBool::new(false),
                server_time: ServerTime::default(),
                seen_jobs: SeenJobs::default(),
            }),
            region: credentials.region.clone(),
            clock: Clock::new(1),
            propagating: Propagating::Permissions,
            ignores_outages: false,
            retries: true,
            key: credentials.secret_key.clone(),
            traffic: None,
        }
    }

    /// The same client for another region.
    pub fn in_region(&self, region: &Region) -> Self {
        Self {
            region: region.clone(),
            ..self.clone()
        }
    }

    /// The same client under another clock.
    pub fn with_clock(&self, clock: Clock) -> Self {
        Self {
            clock,
            ..self.clone()
        }
    }

    /// For cleaning up: runs for `limit`, even after a halt and in a known outage.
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
            propagating: Propagating::PermissionsAndObjects,
            ..self.clone()
        }
    }

    /// For requests that the key need not be allowed to make: a 403 is final.
    pub fn failing_fast(&self) -> Self {
        Self {
            propagating: Propagating::Nothing,
            ..self.clone()
        }
    }

    /// For requests whose first answer is what counts, even a 429.
    pub fn never_retrying(&self) -> Self {
        Self {
            retries: false,
            ..self.clone()
        }
    }

    /// The same client with another secret key, which is [concealed](Self::conceal).
    pub fn with_key(&self, key: &Secret) -> Self {
        self.conceal(key);
        Self {
            key: key.clone(),
            ..self.clone()
        }
    }

    /// The same client, which adds each request that is answered to `traffic`.
    pub fn keeping(&self, traffic: &Traffic) -> Self {
        Self {
            traffic: Some(traffic.clone()),
            ..self.clone()
        }
    }

    /// The API's host, with the proxy on the way to it if there is one.
    pub fn route(&self) -> String {
        self.session.transport.route_to(&self.session.api_url)
    }

    /// The time by the server's clock, up to a second or two behind. `None` until an answer has told it.
    /// This machine's clock may be far off, so only this may be compared with the API's timestamps.
    pub fn now(&self) -> Option<Timestamp> {
        self.session.server_time.now()
    }

    /// How long ago the server's timestamp `at` was, if both that and [`now`](Self::now) are known.
    pub fn age_of(&self, at: Option<Timestamp>) -> Option<Duration> {
        let age = self.now()?.duration_since(at?);
        Some(age.try_into().unwrap_or_default())
    }

    /// Masks `secret` in whatever the API says from now on.
    pub fn conceal(&self, secret: &Secret) {
        self.session.scrubber.learn(secret);
    }

    /// Makes text from the API fit to show: on one line of bounded length, with no control
    /// characters, and with the [concealed](Self::conceal) secrets masked unless they are very
    /// short.
    pub fn clean(&self, text: &str) -> String {
        self.session.scrubber.clean(text, &Carried::default())
    }

    /// A line of a job's output with its secrets masked. For a terminal, make it [`readable`](crate::readable).
    pub fn mask_line(&self, text: &str) -> String {
        self.session.scrubber.mask_line(text)
    }

    pub(crate) fn key(&self) -> &Secret {
        &self.key
    }

    pub(crate) fn scrubber(&self) -> &Scrubber {
        &self.session.scrubber
    }

    pub(crate) fn seen_jobs(&self) -> &SeenJobs {
        &self.session.seen_jobs
    }

    pub(crate) fn request(&self, product: Product, method: Method, path: &[&str]) -> Request {
        let region = self.region.to_string();
        let prefix: &[&str] = match product {
            Product::Jobs => &["serverless-jobs", "v1alpha2", "regions", &region],
            Product::Secrets => &["secret-manager", "v1beta1", "regions", &region],
            Product::Cockpit | Product::Loki => &["cockpit", "v1", "regions", &region],
            Product::Iam => &["iam", "v1alpha1"],
        };
        let segments = [prefix, path].concat();
        Request::new(product, method, &self.session.api_url, &segments, &self.key)
    }

    fn lowered_page_sizes(&self) -> MutexGuard<'_, HashMap<Product, usize>> {
        let sizes = &self.session.lowered_page_sizes;
        sizes.lock()
    }

    pub(crate) fn largest_page(&self, product: Product) -> usize {
        let lowered = self.lowered_page_sizes().get(&product).copied();
        lowered.unwrap_or(product.page_size())
    }

    pub(crate) fn lower_largest_page(&self, product: Product, size: usize) {
        self.lowered_page_sizes().insert(product, size);
    }

    /// Sends a request, again and again if that is safe and may help.
    pub(crate) async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send_decoding(request, answer::decode).await
    }

    /// Like [`send`](Self::send), for an answer that takes more than serde to judge.
    pub(crate) async fn send_decoding<T>(
        &self,
        request: Request,
        decode: impl Fn(&[u8]) -> Result<T, Flaw>,
    ) -> Result<T> {
        let outages = &self.session.outages;
        let service = self.service_of(&request);
        if !self.ignores_outages
            && let Some(cause) = outages.reason_not_to_send(&service)
        {
            return Err(Error::Outage(Box::new(cause)));
        }

        let began = Instant::now();
        let mut retries = Retries::new(&request, self.propagating, &self.session.denials_are_final);
        let mut may_land_late = false;
        loop {
            let error = match Box::pin(self.try_once(&request)).await {
                Ok(body) => match decode(&body) {
                    Ok(decoded) => {
                        if may_land_late {
                            // A halt does not take the answer back.
                            self.clock.sleep(LIST_LAG).await.ok();
                        }
                        return Ok(decoded);
                    }
                    Err(flaw) => self.unreadable(&request, flaw),
                },
                Err(error) => error,
            };
            may_land_late |= request.overwrites && error.is_uncertain();
            // Another request has already used up its retries on this outage.
            let is_known_outage =
                error.is_transient() && !self.ignores_outages && outages.is_down(&service);
            let pause = if is_known_outage || !self.retries {
                None
            } else {
                retries.pause_after(&error)
            };
            let Some(pause) = pause else {
                self.note_final_failure(&request, began, &error);
                return Err(error);
            };
            tracing::warn!(path = %request.url.path(), ?pause, "trying again: {}", chain(&error));
            self.clock.sleep(pause).await?;
        }
    }

    fn service_of(&self, request: &Request) -> Service {
        Service {
            product: request.product,
            region: self.region.clone(),
            is_write: request.method != Method::GET,
        }
    }

    /// Records a failure that gets no further try here, if it may be the sign of an outage.
    fn note_final_failure(&self, request: &Request, began: Instant, error: &Error) {
        if !error.is_transient() || request.is_dispensable || !self.retries {
            return;
        }
        let outages = &self.session.outages;
        let service = self.service_of(request);
        let is_failed_create = !request.is_repeatable && error.is_uncertain();
        let failing_since = if is_failed_create && !outages.is_down(&service) {
            outages.note_failed_create(&service, self.clock.scaled(outage::FAILING_CREATES))
        } else {
            Some(began)
        };
        if let Some(since) = failing_since {
            outages.note_failure(&service, since, self.clock.scaled(outage::QUIET), error);
        }
    }

    pub(crate) fn unreadable(&self, request: &Request, flaw: Flaw) -> Error {
        Error::Unreadable {
            host: self.session.transport.route_to(&request.url),
            source: flaw,
        }
    }

    /// Sends a request once, when the rate limit allows, and gives the body of a successful answer.
    async fn try_once(&self, request: &Request) -> Result<Vec<u8>> {
        let Session {
            pacer,
            scrubber,
            outages,
            ..
        } = &*self.session;
        self.clock.check()?;
        let ticket = match request.product {
            Product::Jobs => Some(self.clock.race(pacer.acquire()).await?),
            _ => None,
        };

        let started = Instant::now();
        let exchanged = self.exchange(request).await;
        let answer = exchanged.map_err(|error| self.transport_failure(request, error))?;
        tracing::debug!(
            status = answer.status().as_u16(),
            ms = started.elapsed().as_millis(),
            "{} {}",
            request.method,
            request.url.path()
        );
        if let Some(traffic) = &self.traffic {
            traffic.add(request.answered_with(&answer, started.elapsed()));
        }
        if let Some(ticket) = ticket {
            pacer.learn(ticket, answer.headers());
        }

        if answer.status().is_success() {
            self.session.server_time.learn(answer.headers());
            outages.note_answer(&self.service_of(request));
            return Ok(answer.into_body());
        }
        let error = Error::Refused(Box::new(Refusal::new(&answer, request, scrubber)));
        if !error.is_transient() {
            outages.note_answer(&self.service_of(request));
        }
        Err(error)
    }

    /// One exchange, which is given up after its timeout, or shortly after a halt.
    async fn exchange(&self, request: &Request) -> Result<http::Response<Vec<u8>>, TransportError> {
        let transport = &self.session.transport;
        let http = request
            .to_http()
            .map_err(|error| TransportError::NotSent(NetworkError::from_root_of(&error)))?;
        let halted = async {
            let halt = self.clock.halted().await;
            sleep(GRACE_AFTER_HALT).await;
            halt
        };
        tokio::select! {
            answer = transport.exchange(http) => answer,
            () = sleep(REQUEST_TIMEOUT) => {
                // HTTP/2 would send the next try over the same connection, however silent.
                transport.reconnect();
                Err(TransportError::NoAnswer(NetworkError::TimedOut(REQUEST_TIMEOUT)))
            }
            halt = halted => Err(TransportError::NoAnswer(NetworkError::Halted(halt))),
        }
    }

    /// The error with what a library or a peer has worded made fit to show.
    pub(crate) fn scrubbed(&self, mut error: TransportError) -> TransportError {
        if let Some(reason) = error.foreign_text() {
            *reason = self.clean(reason);
        }
        error
    }

    fn transport_failure(&self, request: &Request, error: TransportError) -> Error {
        let host = self.session.transport.route_to(&request.url);
        match self.scrubbed(error) {
            TransportError::NotSent(source) => Error::Unreachable { host, source },
            TransportError::Blocked(rejection) => Error::Blocked {
                host,
                source: Box::new(rejection),
            },
            TransportError::NoAnswer(source) => Error::Unanswered { host, source },
        }
    }

    /// Deletes an object. One that is already gone is no error.
    pub(crate) async fn delete(&self, product: Product, path: &[&str]) -> Result<()> {
        let request = self.request(product, Method::DELETE, path);
        self.send::<IgnoredAny>(request).await.optional()?;
        Ok(())
    }
}
