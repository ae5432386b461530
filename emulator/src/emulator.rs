//! The handle through which tests and the binary drive the emulator.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use uuid::Uuid;

use crate::api;
use crate::calls::{Call, CallLog, Fault};
use crate::cloud::Cloud;
use crate::cloud::account::Owner;
use crate::cloud::script::{Attempt, Outcome};
use crate::traffic::{Network, RateLimiter};
use crate::wire::{Answer, Incoming};
use crate::{Account, Latency, Options, Reading, Snapshot};

/// A local Scaleway. Clones are cheap and share everything.
///
/// Hooks run with the store unlocked, so they may use [`call`](Self::call) and
/// [`snapshot`](Self::snapshot) on a clone. A hook must not replace or trigger itself.
/// Methods that take an id do nothing when there is no such object.
#[derive(Clone)]
pub struct Emulator {
    pub(crate) shared: Arc<Shared>,
}

type Hook<F> = Mutex<Option<Box<F>>>;
type Interceptor = dyn FnMut(&Call) -> Option<Fault> + Send;
type Watcher = dyn FnMut(&Snapshot) + Send;
type Scripter = dyn FnMut(&Value) -> Vec<Attempt> + Send;
type Follower = dyn FnMut(&str, &str) + Send;

pub(crate) struct Shared {
    account: Account,
    cloud: Mutex<Cloud>,
    pub calls: Mutex<CallLog>,
    pub network: Mutex<Network>,
    pub limiter: Mutex<RateLimiter>,
    pub interceptor: Hook<Interceptor>,
    pub watcher: Hook<Watcher>,
    scripter: Hook<Scripter>,
    pub follower: Hook<Follower>,
}

impl Emulator {
    /// An empty organization with one key. Needs no runtime and opens no socket.
    pub fn new(options: Options) -> Self {
        let owner = Owner::generate();
        let shared = Shared {
            account: owner.account(),
            cloud: Mutex::new(Cloud::new(&options, owner)),
            calls: Mutex::new(CallLog::new(options.record_calls)),
            network: Mutex::new(Network::new(options.seed)),
            limiter: Mutex::default(),
            interceptor: Mutex::default(),
            watcher: Mutex::default(),
            scripter: Mutex::default(),
            follower: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
        }
    }

    /// The first key, which may act in any project and organization, and its defaults.
    pub fn account(&self) -> &Account {
        &self.shared.account
    }

    /// What the emulator's clock reads.
    pub fn now(&self) -> Timestamp {
        self.cloud().now
    }

    /// Makes a request as the first key, as someone in the console would: it is not logged,
    /// watched, faulted, delayed or rate limited. `Value::Null` is an empty body, both ways.
    pub fn call(&self, method: &str, path_and_query: &str, body: Value) -> (u16, Value) {
        self.call_as(&self.account().secret_key, method, path_and_query, body)
    }

    /// Like [`call`](Self::call), with another key. For Loki, give a Cockpit token's key.
    pub fn call_as(
        &self,
        secret_key: &str,
        method: &str,
        path_and_query: &str,
        body: Value,
    ) -> (u16, Value) {
        let (path, query) = path_and_query
            .split_once('?')
            .unwrap_or((path_and_query, ""));
        let incoming = Incoming {
            method,
            path,
            query,
            body: &body,
            api_key: Some(secret_key),
            cockpit_token: Some(secret_key),
            origin: None,
        };
        let (answer, _) = self.apply(&incoming, false);
        (answer.status, answer.body)
    }

    /// The requests received so far, in order of arrival, with those still unanswered.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().all()
    }

    /// Forgets the requests received so far.
    pub fn clear_calls(&self) {
        self.shared.calls.lock().clear();
    }

    /// Shows each request to `hook` as it arrives, to pick a fault. Replaces the previous hook.
    pub fn intercept(&self, hook: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.interceptor.lock() = Some(Box::new(hook));
    }

    /// Shows `hook` the store after each write request that was applied, wholly or in part.
    /// Replaces the previous hook.
    pub fn watch(&self, hook: impl FnMut(&Snapshot) + Send + 'static) {
        *self.shared.watcher.lock() = Some(Box::new(hook));
    }

    /// A copy of every object.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.cloud())
    }

    /// Decides how each new run goes, from its JSON: one [`Attempt`] for each try, the last one
    /// repeating for as long as the job's retry policy allows. With no script, or an empty one,
    /// a run succeeds. Has no effect under [`Options::exec`].
    pub fn script_runs(&self, script: impl FnMut(&Value) -> Vec<Attempt> + Send + 'static) {
        *self.shared.scripter.lock() = Some(Box::new(script));
    }

    /// Ends an unfinished run's current attempt now, starting it first if it is still waiting.
    pub fn finish_run(&self, run_id: &str, outcome: Outcome) {
        if let Ok(id) = run_id.parse() {
            self.cloud().finish_attempt(id, outcome);
        }
    }

    /// Removes a run, as when it leaves the 60-day history.
    pub fn forget_run(&self, run_id: &str) {
        if let Ok(id) = run_id.parse() {
            self.cloud().runs.remove(id);
        }
    }

    /// Gives a job `count` runs that succeeded, one a minute up to a minute ago.
    /// They never leave the history by themselves.
    pub fn seed_history(&self, definition_id: &str, count: usize) {
        if let Ok(id) = definition_id.parse() {
            self.cloud().seed_history(id, count);
        }
    }

    /// Makes a job `age` old, with a run that succeeded for each firing of its own schedule since then.
    /// They never leave the history by themselves.
    pub fn seed_firings(&self, definition_id: &str, age: Duration) {
        if let Ok(id) = definition_id.parse() {
            self.cloud().seed_firings(id, age);
        }
    }

    /// The lines that a run has written, over all its attempts.
    pub fn run_log(&self, run_id: &str) -> Vec<String> {
        let lines = |id: Uuid| self.cloud().logs.text_of(id);
        run_id.parse().map(lines).unwrap_or_default()
    }

    /// Under [`Options::exec`], gives `hook` the job's name and each line that a run writes.
    pub fn follow_output(&self, hook: impl FnMut(&str, &str) + Send + 'static) {
        *self.shared.follower.lock() = Some(Box::new(hook));
    }

    /// Starts a run as the trigger does when it is due.
    pub fn fire_trigger(&self, trigger_id: &str) {
        if let Ok(id) = trigger_id.parse() {
            self.cloud().fire_trigger(id);
            self.script_new_runs();
        }
    }

    /// Starts a run for each schedule and trigger that has come due. Under [`Options::exec`], that
    /// happens by itself.
    pub fn fire_schedules(&self) {
        self.cloud().fire_schedules();
        self.script_new_runs();
    }

    /// Moves the clock on to the next firing of any schedule or trigger, and gives its time.
    pub fn skip_to_next_firing(&self) -> Option<Timestamp> {
        self.fire_schedules();
        let next = self.cloud().next_firing()?;
        self.cloud().skip_to(next);
        self.fire_schedules();
        Some(next)
    }

    /// Behaves as in these readings from now on, and as by default in all else.
    pub fn set_readings(&self, readings: impl IntoIterator<Item = Reading>) {
        self.cloud().settings.readings = readings.into_iter().collect();
    }

    /// The readings that it behaves as in.
    pub fn readings(&self) -> Vec<Reading> {
        self.cloud().settings.readings.iter().copied().collect()
    }

    /// Switches [`Reading::HiddenVariables`] off or on, and leaves the other readings as they are.
    pub fn echo_run_environment(&self, echo: bool) {
        let readings = &mut self.cloud().settings.readings;
        if echo {
            readings.remove(&Reading::HiddenVariables);
        } else {
            readings.insert(Reading::HiddenVariables);
        }
    }

    /// Sets how long answers take.
    pub fn set_latency(&self, latency: Latency) {
        self.shared.network.lock().latency = latency;
    }

    /// Limits the Jobs requests of each key in a clock second. By default there is no limit.
    pub fn set_rate_limit(&self, per_second: Option<u32>) {
        self.shared.limiter.lock().per_second = per_second;
    }

    /// Limits the secrets, counting those that await deletion. The default is 250.
    pub fn set_secret_quota(&self, limit: usize) {
        self.cloud().settings.secret_quota = limit;
    }

    /// Limits the runs that are unfinished at once. The default is 10, as in a new organization.
    pub fn set_run_quota(&self, limit: usize) {
        self.cloud().settings.run_quota = limit;
    }

    /// Makes a key from IAM get 403 until it is this old. By default it works at once.
    pub fn set_grant_delay(&self, delay: Duration) {
        self.cloud().settings.grant_delay = delay;
    }

    /// Hides log lines from Loki until they are this old. By default they show at once.
    pub fn set_log_delay(&self, delay: Duration) {
        self.cloud().settings.log_delay = delay;
    }

    /// The store, brought up to the present.
    pub(crate) fn cloud(&self) -> MutexGuard<'_, Cloud> {
        let mut cloud = self.shared.cloud.lock();
        cloud.catch_up();
        cloud
    }

    /// Applies a request. When `watched`, also gives the store as a write left it.
    pub(crate) fn apply(&self, incoming: &Incoming, watched: bool) -> (Answer, Option<Snapshot>) {
        let mut cloud = self.cloud();
        let references = cloud.references.len();
        let answer = api::route(&mut cloud, incoming);
        // A batch of references is the one request that can be refused after it has had an effect.
        let applied = answer.status < 300 || cloud.references.len() != references;
        let snapshot =
            (watched && applied && incoming.method != "GET").then(|| Snapshot::of(&cloud));
        drop(cloud);
        self.script_new_runs();
        (answer, snapshot)
    }

    fn script_new_runs(&self) {
        let mut cloud = self.shared.cloud.lock();
        let new_runs: Vec<_> = mem::take(&mut cloud.unscripted)
            .into_iter()
            .filter_map(|id| Some((id, cloud.runs.get(id)?.json(&cloud))))
            .collect();
        drop(cloud);
        for (id, run) in new_runs {
            let script = self.shared.scripter.lock().as_mut().map(|hook| hook(&run));
            self.shared
                .cloud
                .lock()
                .set_script(id, script.unwrap_or_default());
        }
    }
}

impl fmt::Debug for Emulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Emulator")
            .field("account", self.account())
            .finish_non_exhaustive()
    }
}
