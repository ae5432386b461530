//! The API, the account's defaults, and what the resources of one process share.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    During, Error, Result,
    inventory::{Freshness, Inventory},
    wiring::FOLDER,
};
use crate::scaleway::{
    self, Client, Clock, Id, Kind, Region, Secret,
    credentials::Credentials,
    jobs::{Definition, Target},
    secrets::SecretInfo,
};

/// How many secret references Scaleway documents that a job takes.
const DOCUMENTED_REFERENCE_LIMIT: usize = 20;
/// In seconds.
const CLASH_PATIENCE: u32 = 10;

/// A cheap handle, for one region and under one clock.
#[derive(Clone)]
pub struct Platform {
    pub client: Client,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    project: Option<Uuid>,
    organization: Option<Uuid>,
    cockpit_token: Option<Secret>,
    definitions: Inventory<Definition>,
    secrets: Inventory<SecretInfo>,
    reference_limits: tokio::sync::Mutex<HashMap<Region, usize>>,
    wired_targets: Mutex<HashMap<Uuid, BTreeSet<Target>>>,
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    claims: Mutex<HashSet<String>>,
}

/// What became of a job.
pub(super) enum Lookup {
    Found(Box<Definition>),
    Deleted,
    /// It is denied and not listed, which only a delete can tell from a missing permission.
    ProbablyDeleted,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Platform {
    pub fn new(client: Client, credentials: &Credentials) -> Self {
        let shared = Arc::new(Shared {
            project: credentials.project,
            organization: credentials.organization,
            cockpit_token: credentials.cockpit_token.clone(),
            ..Shared::default()
        });
        Self { client, shared }
    }

    pub(super) fn through(&self, client: Client) -> Self {
        Self {
            client,
            shared: self.shared.clone(),
        }
    }

    pub fn in_region(&self, region: &Region) -> Self {
        self.through(self.client.in_region(region))
    }

    /// In the id's region. A bare UUID is in this one.
    pub fn at(&self, id: &Id) -> Self {
        self.in_region(id.region.as_ref().unwrap_or(self.region()))
    }

    pub fn cancelled_by(&self, cancel: &CancellationToken) -> Self {
        self.with_clock(self.clock().cancelled_by(cancel))
    }

    pub fn with_clock(&self, clock: Clock) -> Self {
        self.through(self.client.with_clock(clock))
    }

    /// For requests that the key need not be allowed to make.
    pub fn impatient(&self) -> Self {
        self.through(self.client.impatient())
    }

    pub fn clock(&self) -> &Clock {
        &self.client.clock
    }

    pub fn region(&self) -> &Region {
        &self.client.region
    }

    pub fn id(&self, uuid: Uuid) -> Id {
        Id::new(self.region(), uuid)
    }

    pub fn default_project(&self) -> Result<Uuid> {
        self.shared
            .project
            .ok_or_else(|| no_default("project", "project_id", "SCW_DEFAULT_PROJECT_ID"))
    }

    pub fn default_organization(&self) -> Result<Uuid> {
        (self.shared.organization).ok_or_else(|| {
            no_default(
                "organization",
                "organization_id",
                "SCW_DEFAULT_ORGANIZATION_ID",
            )
        })
    }

    pub(super) fn cockpit_token(&self) -> Option<&Secret> {
        self.shared.cockpit_token.as_ref()
    }

    /// Waits until nobody else in this process is working on `subject`.
    pub(super) async fn turn(&self, subject: String) -> Result<OwnedMutexGuard<()>> {
        let turn = lock(&self.shared.turns).entry(subject).or_default().clone();
        self.clock()
            .race(turn.lock_owned())
            .await
            .during("wait for another resource")
    }

    /// Takes the turn on a name once `check` finds it free. Its inner error is the clash, which
    /// is waited out for a while, since this same apply may be destroying the holder.
    pub(super) async fn reserve<T, Checked>(
        &self,
        subject: String,
        check: impl Fn() -> Checked,
    ) -> Result<(OwnedMutexGuard<()>, T)>
    where
        Checked: Future<Output = Result<Result<T>>>,
    {
        let mut seconds = 0..CLASH_PATIENCE;
        loop {
            let turn = self.turn(subject.clone()).await?;
            match check().await? {
                Ok(found) => return Ok((turn, found)),
                Err(clash) => seconds.next().ok_or(clash)?,
            };
            drop(turn);
            self.clock()
                .sleep(Duration::from_secs(1))
                .await
                .during("wait for the name to be free")?;
        }
    }

    /// Takes `subject` for the rest of this process's life. False if it was already taken.
    pub(super) fn claim(&self, subject: impl ToString) -> bool {
        lock(&self.shared.claims).insert(subject.to_string())
    }

    pub(super) fn is_claimed(&self, subject: impl ToString) -> bool {
        lock(&self.shared.claims).contains(&subject.to_string())
    }

    /// The client for requests about `job`: patient with a 404 if this process made it.
    pub(super) fn client_for(&self, job: Uuid) -> Client {
        match self.is_claimed(job) {
            true => self.client.fresh(),
            false => self.client.clone(),
        }
    }

    /// Reads a job that must exist.
    pub async fn job(&self, id: Uuid) -> Result<Definition> {
        let job = self.client_for(id).definition(id).await;
        job.during(format!("read the job {}", self.id(id)))
            .map_err(|error| match error.is(Kind::NotFound) {
                true => {
                    error.and("Check the id and its region. If the job was deleted, plan again.")
                }
                false => error,
            })
    }

    /// Reads a job of `project` that may have been deleted.
    pub(super) async fn look_up_job(&self, project: Uuid, id: Uuid) -> Result<Lookup> {
        match self.client.definition(id).await {
            Err(error) if error.is(Kind::NotFound) => Ok(Lookup::Deleted),
            // Rights on Jobs cover a whole project, so a key that can list it can read its jobs.
            Err(error) if error.is(Kind::Denied) => {
                let listed = self
                    .definitions(project, Freshness::Now, |job| job.id == id)
                    .await;
                let job = listed.during("list the project's jobs")?.pop();
                Ok(job.map_or(Lookup::ProbablyDeleted, |job| Lookup::Found(Box::new(job))))
            }
            read => Ok(Lookup::Found(Box::new(read.during("read the job")?))),
        }
    }

    /// How many secret references a job takes: what Scaleway states, or else what it documents.
    pub async fn reference_limit(&self) -> usize {
        let mut limits = self.shared.reference_limits.lock().await;
        if let Some(&limit) = limits.get(self.region()) {
            return limit;
        }
        let stated = self
            .client
            .impatient()
            .reference_limit()
            .await
            .unwrap_or_else(|error| {
                tracing::info!("taking the documented limit of references: {error}");
                None
            });
        let limit = stated.unwrap_or(DOCUMENTED_REFERENCE_LIMIT);
        limits.insert(self.region().clone(), limit);
        limit
    }

    /// The targets on `job` that this process's wirings have taken, some of which may not exist yet.
    pub(super) fn with_wired_targets<T>(
        &self,
        job: Uuid,
        access: impl FnOnce(&mut BTreeSet<Target>) -> T,
    ) -> T {
        access(lock(&self.shared.wired_targets).entry(job).or_default())
    }

    pub(super) async fn definitions(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&Definition) -> bool,
    ) -> scaleway::Result<Vec<Definition>> {
        let list = self.client.definitions(project);
        (self.shared.definitions)
            .find(&self.client, project, freshness, list, wanted)
            .await
    }

    /// Records that this process has written a definition or, with `None`, deleted it.
    pub(super) async fn note_definition(&self, project: Uuid, id: Uuid, now: Option<&Definition>) {
        let change = |all: &mut Vec<Definition>| {
            all.retain(|each| each.id != id);
            all.extend(now.cloned());
        };
        self.shared
            .definitions
            .amend((self.region(), project), change)
            .await;
    }

    /// Live secrets in this provider's folder.
    pub(super) async fn secrets(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&SecretInfo) -> bool,
    ) -> scaleway::Result<Vec<SecretInfo>> {
        let list = self.client.secrets(project, "path", FOLDER);
        (self.shared.secrets)
            .find(&self.client, project, freshness, list, wanted)
            .await
    }
}

fn no_default(what: &str, field: &'static str, variable: &str) -> Error {
    let detail = format!(
        "Set `{field}` here or in the provider block, or set {variable}, or give the profile a \
         `default_{field}`."
    );
    Error::new(format!("No {what} is set"), detail).at(field)
}
