//! What the resources of one process share: the API, the account's defaults, cached lists, locks, and the
//! rule on unique names.

mod cache;
mod claims;
mod deployment;
mod digest;
mod error;
pub mod job_key;
mod job_plans;
mod lists;
mod locks;
mod merge;
mod messages;
mod names;
pub mod note;
pub mod trouble;
mod unique_name;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use scaleway::{Client, Clock, Id, Region, Secret, credentials::Credentials};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::{
    cache::{Freshness, ListCache},
    deployment::Deployment,
    digest::{SlowDigest, digest, nonce},
    error::{During, Error, Partial, Result},
    job_plans::JobPlan,
    lists::{Lookup, SECRET_FOLDER},
    locks::{Guard, Lock},
    merge::rebased,
    names::{ConfiguredJob, Namesake, NewJob, Patience, Reservation},
    unique_name::UniqueName,
};

/// How many secret references Scaleway documents that a job takes.
pub const DOCUMENTED_REFERENCE_LIMIT: usize = 20;

/// A cheap handle on all that, for one region and under one clock.
#[derive(Clone)]
pub struct Platform {
    /// The API in this region.
    pub client: Client,
    /// For the keys and triggers in markers.
    pub slow_digest: SlowDigest,
    shared: Arc<ProcessState>,
    process_began: Instant,
}

#[derive(Default)]
struct ProcessState {
    project: Option<Uuid>,
    organization: Option<Uuid>,
    cockpit_token: Option<Secret>,
    reference_limits: tokio::sync::Mutex<HashMap<Region, usize>>,
    lists: lists::Lists,
    singletons: claims::Singletons,
}

impl Platform {
    /// The platform of a process that has just started.
    pub fn new(client: Client, credentials: &Credentials) -> Self {
        let shared = Arc::new(ProcessState {
            project: credentials.project,
            organization: credentials.organization,
            cockpit_token: credentials.cockpit_token.clone(),
            ..ProcessState::default()
        });
        Self {
            client,
            slow_digest: SlowDigest::default(),
            shared,
            process_began: Instant::now(),
        }
    }

    /// The same platform, with its requests going through `client`.
    pub fn with_client(&self, client: Client) -> Self {
        Self {
            client,
            ..self.clone()
        }
    }

    /// The same platform in another region.
    pub fn in_region(&self, region: &Region) -> Self {
        self.with_client(self.client.in_region(region))
    }

    /// The same platform in the id's region. A bare UUID is in this one.
    pub fn at(&self, id: &Id) -> Self {
        self.in_region(id.region.as_ref().unwrap_or(self.region()))
    }

    /// The same platform, whose requests and waits end once `cancel` is cancelled.
    pub fn cancelled_by(&self, cancel: &CancellationToken) -> Self {
        self.with_clock(self.clock().cancelled_by(cancel))
    }

    /// The same platform under another clock.
    pub fn with_clock(&self, clock: Clock) -> Self {
        self.with_client(self.client.with_clock(clock))
    }

    /// For requests that the key need not be allowed to make: a 403 is final.
    pub fn failing_fast(&self) -> Self {
        self.with_client(self.client.failing_fast())
    }

    /// The clock that every wait must go through.
    pub fn clock(&self) -> &Clock {
        &self.client.clock
    }

    /// How long after the process began `instant` is, on this clock. All its resources count from that moment, so
    /// that their polls fall together.
    pub fn uptime_at(&self, instant: Instant) -> Duration {
        self.clock().unscaled(instant - self.process_began)
    }

    /// The reverse of [`uptime_at`](Self::uptime_at). `None` if that is too far off to tell.
    pub fn instant_at(&self, uptime: Duration) -> Option<Instant> {
        self.process_began.checked_add(self.clock().scaled(uptime))
    }

    /// The time by the server's clock or, until an answer has shown that, by this machine's.
    pub fn now(&self) -> Timestamp {
        self.client.now().unwrap_or_else(Timestamp::now)
    }

    /// The region that requests go to.
    pub fn region(&self) -> &Region {
        &self.client.region
    }

    /// The full id of an object in this region.
    pub fn id(&self, uuid: Uuid) -> Id {
        Id::new(self.region(), uuid)
    }

    /// The project for whatever names none.
    ///
    /// # Errors
    /// If no setting gives one.
    pub fn default_project(&self) -> Result<Uuid> {
        self.shared.project.ok_or(Error::NoDefaultProject)
    }

    /// The organization for whatever names none.
    ///
    /// # Errors
    /// If no setting gives one.
    pub fn default_organization(&self) -> Result<Uuid> {
        self.shared.organization.ok_or(Error::NoDefaultOrganization)
    }

    /// The user's own token for reading logs, if one is set.
    pub fn cockpit_token(&self) -> Option<&Secret> {
        self.shared.cockpit_token.as_ref()
    }

    /// The client for requests about `job`, which retries a 404 if this process has just made it.
    pub fn client_for(&self, job: Uuid) -> Client {
        if self.is_claimed(&NewJob(job)) {
            self.client.retrying_not_found()
        } else {
            self.client.clone()
        }
    }

    /// How many secret references a job takes: what Scaleway states, or else what it documents.
    pub async fn reference_limit(&self) -> usize {
        let mut limits = self.shared.reference_limits.lock().await;
        if let Some(&limit) = limits.get(self.region()) {
            return limit;
        }
        let limit = match self.client.failing_fast().reference_limit().await {
            Ok(stated) => stated.unwrap_or(DOCUMENTED_REFERENCE_LIMIT),
            Err(error) => {
                tracing::info!("taking the documented limit of references: {error}");
                DOCUMENTED_REFERENCE_LIMIT
            }
        };
        limits.insert(self.region().clone(), limit);
        limit
    }
}
