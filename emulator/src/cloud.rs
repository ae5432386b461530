//! Everything that the emulator stores.

use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use uuid::Uuid;

use crate::clock::Clock;
use crate::cockpit::{logs::Logs, sources::DataSource, tokens::Token};
use crate::exec::Launch;
use crate::iam::{Owner, applications::Application, keys::ApiKey, policies::Policy};
use crate::jobs::{
    definitions::Definition, history::History, references::Reference, triggers::Trigger,
};
use crate::options::{Options, Timing};
use crate::secrets::Secret;

/// The objects of every product, each table in creation order.
pub struct Cloud {
    clock: Clock,
    /// The time of the request being served.
    pub now: Timestamp,
    pub owner: Owner,
    pub settings: Settings,

    pub definitions: IndexMap<Uuid, Definition>,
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
    pub timing: Timing,
    pub echo_run_environment: bool,
    pub secret_quota: usize,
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
                timing: options.timing,
                echo_run_environment: true,
                secret_quota: 250,
                grant_delay: Duration::ZERO,
                log_delay: Duration::ZERO,
                url: None,
            },
            definitions: IndexMap::new(),
            references: IndexMap::new(),
            triggers: IndexMap::new(),
            runs: History::default(),
            secrets: IndexMap::new(),
            applications: IndexMap::new(),
            policies: IndexMap::new(),
            api_keys: IndexMap::new(),
            data_sources: Vec::new(),
            tokens: IndexMap::new(),
            logs: Logs::default(),
            unscripted: Vec::new(),
            launches: Vec::new(),
        }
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
    }
}
