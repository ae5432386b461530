//! A probe for each assumption.
//!
//! A probe says `differs` only of what it has seen. So it first makes sure of its ground, mostly by a plain
//! request that must succeed, and a failure there leaves it `not_checked`.

mod fields;
mod firings;
mod jobs;
mod lasting_secret;
mod logs;
mod places;
mod references;
mod requests;
mod runners;
mod runs;
mod secrets;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use scaleway::{
    Client, Clock,
    jobs::{Definition, DefinitionFields},
};
use tokio::{join, sync::OnceCell};

use self::places::{Places, Taken};
use super::{
    Check, Listener, Outcome, Progress,
    account::Room,
    check::{Doubt, Finding},
    throwaways::Throwaways,
};
use crate::{
    assumptions::probed,
    platform::{During, Platform},
};

/// What several probes look at. The first to need it makes it.
type Shared<T> = OnceCell<Result<T, Doubt>>;

/// What the probes of one doctor have in common.
struct Trial<'a> {
    platform: &'a Platform,
    throwaways: &'a Throwaways<'a>,
    room: &'a Room,
    places: Places,
    listener: Listener<'a>,
    checks: Mutex<BTreeMap<&'static str, Check>>,

    lasting_secret: Shared<lasting_secret::LastingSecret>,
    spare_secret: Shared<secrets::SpareSecret>,
    filled_job: Shared<references::FilledJob>,
    failed_run: Shared<runs::FailedRun>,
    timed_out_run: Shared<scaleway::runs::Run>,
    replicas: Shared<runs::Replicas>,
    firings: Shared<firings::Firings>,
    application: Shared<scaleway::iam::Entity>,
    policy: Shared<scaleway::iam::Entity>,
    runner_key: Shared<runners::RunnerKey>,
    log: Shared<logs::Log>,
}

/// A check for each assumption that has a probe, in the order of their table.
pub async fn try_all(
    platform: &Platform,
    throwaways: &Throwaways<'_>,
    room: &Room,
    listener: Listener<'_>,
) -> Vec<Check> {
    let trial = Trial {
        platform,
        throwaways,
        room,
        places: Places::new(room.runs),
        listener,
        checks: Mutex::default(),
        lasting_secret: Shared::new(),
        spare_secret: Shared::new(),
        filled_job: Shared::new(),
        failed_run: Shared::new(),
        timed_out_run: Shared::new(),
        replicas: Shared::new(),
        firings: Shared::new(),
        application: Shared::new(),
        policy: Shared::new(),
        runner_key: Shared::new(),
        log: Shared::new(),
    };
    // These read the project's lists or crowd the API, so nothing else goes on meanwhile.
    trial.check("prompt-lists", requests::prompt_lists).await;
    side_by_side(&trial).await;
    trial.check("page-size", requests::page_size).await;
    trial.check("rate-limit", requests::rate_limit).await;

    let mut checks = trial.checks.into_inner();
    probed()
        .filter_map(|assumption| checks.remove(assumption.name))
        .collect()
}

async fn side_by_side(trial: &Trial<'_>) {
    let on_the_spare_secret = async {
        trial
            .check("unique-secret-names", secrets::unique_names)
            .await;
        trial.check("secret-tags", secrets::tags).await;
        trial.check("secret-size", secrets::size).await;
        let versions = secrets::deleted_versions_linger(trial).await;
        trial
            .check("referenced-secrets-deletable", secrets::deletable)
            .await;
        let lingering = async |trial| secrets::deleted_ones_linger(trial, versions).await;
        trial.check("deleted-secrets-linger", lingering).await;
    };
    // The key with no expiry comes and goes before the application has any right.
    let on_the_application = async {
        trial.check("iam-tags", runners::tags).await;
        trial
            .check("keys-need-no-expiry", runners::keys_need_no_expiry)
            .await;
        trial.check("iam-names-repeat", runners::names_repeat).await;
        trial.check("rules-echoed", runners::rules_echoed).await;
        trial
            .check("permission-sets-listed", runners::sets_listed)
            .await;
        trial.check("prompt-grants", requests::prompt_grants).await;
        trial.check("reference-rights", references::rights).await;
    };
    // The last has to catch a moment, so it waits until the rush of requests is over.
    let on_jobs = async {
        join!(
            trial.check("quota-errors", references::quota_errors),
            trial.check("unchecked-images", jobs::unchecked_images),
            trial.check("storage-ceiling", jobs::storage_ceiling),
            trial.check("variables-replaced", jobs::variables_replaced),
            trial.check("variable-limits", jobs::variable_limits),
            trial.check("plain-cron", jobs::plain_cron),
            trial.check("deleted-jobs", jobs::deleted_jobs),
            trial.check("independent-triggers", jobs::independent_triggers),
            trial.check("reference-limit", references::limit),
            trial.check("latest-enabled", references::latest_enabled),
            trial.check("one-source-a-name", references::one_source_a_name),
            trial.check("partial-batches", references::partial_batches),
        );
        trial.check("retries-keep-the-run", runs::retries).await;
    };
    join!(
        on_the_spare_secret,
        on_the_application,
        on_jobs,
        trial.check("steady-pages", requests::steady_pages),
        trial.check("list-filters", requests::list_filters),
        trial.check("schedule-honoured", firings::schedule_honoured),
        trial.check("triggers-inherit", firings::triggers_inherit),
        trial.check("runs-show-variables", runs::show_variables),
        trial.check("error-message-is-output", runs::error_message),
        trial.check("timeout-fails", runs::timeout_fails),
        trial.check("short-queue", runs::short_queue),
        trial.check("run-for-each-replica", runs::one_for_each_replica),
        trial.check("start-keeps-command", runs::start_keeps_command),
        trial.check("log-labels", logs::labels),
        trial.check("logs-oldest-first", logs::oldest_first),
        trial.check("prompt-logs", logs::prompt),
    );
    // Its stop has to arrive within a moment of its start, so it goes alone.
    trial
        .check("early-stop-refused", runs::early_stop_refused)
        .await;
}

impl Trial<'_> {
    /// Tries the assumption `name`, and adds to a difference what it means.
    async fn check<'t>(&'t self, name: &'static str, probe: impl AsyncFnOnce(&'t Self) -> Finding) {
        let mut check = Check::of(name, Box::pin(probe(self)).await);
        let assumption = probed().find(|each| each.name == name);
        if let (Outcome::Differs, Some(assumption)) = (check.result, assumption) {
            check.detail += &format!(" What it means for you: {}", assumption.if_wrong);
        }
        (self.listener)(Progress::Tried(&check));
        let mut checks = self.checks.lock();
        checks.insert(name, check);
    }

    fn client(&self) -> &Client {
        &self.platform.client
    }

    fn clock(&self) -> &Clock {
        self.platform.clock()
    }

    /// Must come before any run is started or scheduled.
    async fn places_for(&self, runs: u32) -> Result<Taken<'_>, Doubt> {
        self.places.take(runs, self.clock()).await
    }

    /// A job for one probe, with `changes` from the plainest.
    async fn job_with(
        &self,
        purpose: &str,
        changes: DefinitionFields,
    ) -> Result<Definition, Doubt> {
        let created = self.throwaways.job(purpose, changes).await;
        Ok(created.during("create a job")?)
    }

    async fn job(&self, purpose: &str) -> Result<Definition, Doubt> {
        self.job_with(purpose, DefinitionFields::default()).await
    }
}

/// What is in `shared`, once `make` has put it there if it was empty.
async fn share<T>(
    shared: &Shared<T>,
    make: impl Future<Output = Result<T, Doubt>>,
) -> Result<&T, Doubt> {
    let made = shared.get_or_init(|| Box::pin(make)).await;
    made.as_ref().map_err(Doubt::clone)
}
