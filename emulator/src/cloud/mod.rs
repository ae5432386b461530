//! Everything that the emulator stores, and what time does to it.

pub mod account;
pub mod cockpit;
pub mod definition;
mod firing;
pub mod history;
pub mod iam;
pub mod launch;
mod lifecycle;
pub mod logs;
pub mod reference;
pub mod run;
pub mod schedule;
pub mod script;
pub mod secret;
pub mod trigger;
pub mod version;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use uuid::Uuid;

use self::account::Owner;
use self::cockpit::{DataSource, Token};
use self::definition::Definition;
use self::history::History;
use self::iam::{ApiKey, Application, Policy};
use self::launch::Launch;
use self::logs::Logs;
use self::reference::Reference;
use self::secret::Secret;
use self::trigger::Trigger;
use crate::clock::{Clock, before};
use crate::wire::ApiError;
use crate::{Options, Reading, Timing};

/// The objects of every product, each table in creation order.
pub struct Cloud {
    clock: Clock,
    /// The time of the request being served.
    pub now: Timestamp,
    pub owner: Owner,
    pub settings: Settings,
    /// Decides where lists shift.
    pub dice: RefCell<fastrand::Rng>,

    pub definitions: IndexMap<Uuid, Definition>,
    /// Definitions as they were until a time, oldest first, for as long as a list may show them.
    pub outdated_definitions: Vec<(Timestamp, Definition)>,
    /// Deleted definitions whose references and triggers were left behind.
    pub deleted_definitions: IndexMap<Uuid, Definition>,
    pub references: IndexMap<Uuid, Reference>,
    pub triggers: IndexMap<Uuid, Trigger>,
    pub runs: History,
    pub secrets: IndexMap<Uuid, Secret>,
    pub applications: IndexMap<Uuid, Application>,
    pub policies: IndexMap<Uuid, Policy>,
    pub api_keys: IndexMap<String, ApiKey>,
    pub data_sources: Vec<DataSource>,
    pub tokens: IndexMap<Uuid, Token>,
    pub logs: Logs,

    /// New runs that stand still until they are given a script.
    pub unscripted: Vec<Uuid>,
    /// Attempts that wait for their process.
    pub launches: Vec<Launch>,
}

pub struct Settings {
    pub exec: bool,
    pub container_engine: Option<&'static str>,
    pub timing: Timing,
    pub readings: BTreeSet<Reading>,
    pub secret_quota: usize,
    /// How many runs may be unfinished at once.
    pub run_quota: usize,
    pub grant_delay: Duration,
    pub log_delay: Duration,
    /// The URL of the latest server.
    pub url: Option<String>,
}

impl Cloud {
    pub fn new(options: &Options, owner: Owner) -> Self {
        let mut clock = Clock::starting_at(options.starts_at.unwrap_or_else(Timestamp::now));
        Self {
            now: clock.read(),
            clock,
            owner,
            settings: Settings {
                exec: options.exec,
                container_engine: options.container_engine,
                timing: options.timing,
                readings: BTreeSet::new(),
                secret_quota: 250,
                run_quota: 10,
                grant_delay: Duration::ZERO,
                log_delay: Duration::ZERO,
                url: None,
            },
            dice: RefCell::new(fastrand::Rng::with_seed(options.seed)),
            definitions: IndexMap::new(),
            outdated_definitions: Vec::new(),
            deleted_definitions: IndexMap::new(),
            references: IndexMap::new(),
            triggers: IndexMap::new(),
            runs: History::default(),
            secrets: IndexMap::new(),
            applications: IndexMap::new(),
            policies: IndexMap::new(),
            api_keys: IndexMap::new(),
            data_sources: Vec::new(),
            tokens: IndexMap::new(),
            logs: Logs::keeping(options.log_lines_per_run),
            unscripted: Vec::new(),
            launches: Vec::new(),
        }
    }

    /// Whether the emulator behaves as in `reading`.
    pub fn reads(&self, reading: Reading) -> bool {
        self.settings.readings.contains(&reading)
    }

    /// Whether a name passes a list's filter, which by default may be any part of it.
    pub fn name_matches(&self, name: &str, filter: &str) -> bool {
        if self.reads(Reading::ExactFilters) {
            name == filter
        } else {
            name.contains(filter)
        }
    }

    /// The refusal of one more `resource`.
    pub fn over_quota(&self, resource: &str, quota: usize, current: usize) -> ApiError {
        if self.reads(Reading::UntypedQuotas) {
            return ApiError::untyped(400, format!("too many {resource}: at most {quota}"));
        }
        ApiError::quota(resource, quota, current)
    }

    /// The latest time whose changes have shown: the present, unless `reading` makes them lag.
    pub fn horizon(&self, reading: Reading) -> Timestamp {
        if self.reads(reading) {
            before(self.now, self.settings.timing.lag)
        } else {
            self.now
        }
    }

    /// Lets nothing more come due by itself.
    pub fn stop_clock(&mut self) {
        self.clock.stop();
    }

    /// Moves the clock on to `time`.
    pub fn skip_to(&mut self, time: Timestamp) {
        self.clock.skip_to(time);
    }

    /// Reads the clock again, for an object that must not share its time with the previous one.
    pub fn tick(&mut self) -> Timestamp {
        self.now = self.clock.read();
        self.now
    }

    /// Applies all that was due since the last look.
    ///
    /// Nothing is read or written without this coming first, so a run that starts late still sees
    /// its secrets as they were at its own time.
    pub fn catch_up(&mut self) {
        self.tick();
        self.advance_runs();
        self.runs.expire(self.now);
        self.expire_secrets();
        self.logs.expire(self.now);
        let shown = self.horizon(Reading::LaggingLists);
        self.outdated_definitions
            .retain(|(until, _)| *until > shown);
    }
}
