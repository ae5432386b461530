//! One Terraform command, and what came of it.

use std::sync::mpsc::Sender;

use jiff::{SignedDuration, Timestamp};
use plugin::Diagnostic;
use scwjobs_emulator::Emulator;
use serde_json::Value as Json;

use super::Config;
use crate::{
    batch::{Error, Warning, error::Undone, terraform::Witness},
    tests::{
        model::network::{Kind, Network},
        text,
    },
};

#[derive(Debug)]
pub enum Told {
    Error(Error),
    Warning(Warning),
}

impl Witness for Sender<Told> {
    fn error(&self, error: Error) {
        self.send(Told::Error(error)).unwrap();
    }

    fn warning(&self, warning: Warning) {
        self.send(Told::Warning(warning)).unwrap();
    }
}

pub struct Command {
    pub config: Config,
    pub network: Network,
    /// The fault that it met.
    pub fault: Option<Kind>,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// Whether lists showed all that earlier commands had done.
    pub began_settled: bool,
    /// The network of the other apply, if there were two.
    pub rival: Option<Network>,
    pub is_success: bool,
    /// Those of the state, after a success.
    pub results: Option<Json>,
    pub is_killed: bool,
    pub told: Vec<Told>,
    /// Those of its plan too, as the user reads them.
    pub warnings: Vec<Diagnostic>,
}

pub fn time(run: &Json, field: &str) -> Timestamp {
    text(&run[field]).parse().unwrap()
}

pub fn has_ended(run: &Json) -> bool {
    ["succeeded", "failed", "interrupted"].contains(&text(&run["state"]))
}

pub fn was_going(run: &Json, at: Timestamp) -> bool {
    time(run, "created_at") <= at && !(has_ended(run) && time(run, "updated_at") <= at)
}

impl Command {
    pub fn is_cut_off(&self) -> bool {
        self.fault.is_some_and(Kind::cuts_off)
    }

    pub fn has_survived(&self) -> bool {
        !self.is_cut_off() && self.fault != Some(Kind::CtrlC)
    }

    pub fn error(&self) -> Option<&Error> {
        self.told.iter().find_map(|told| match told {
            Told::Error(error) => Some(error),
            Told::Warning(_) => None,
        })
    }

    pub fn undone(&self) -> Option<&Undone> {
        match self.error()? {
            Error::Undone(undone) => Some(undone),
            _ => None,
        }
    }

    /// Whether it has told the user that two runs of this task began.
    pub fn has_reported_double(&self, key: &str) -> bool {
        let mut doubles = self.told.iter().flat_map(|told| match told {
            Told::Error(Error::Undone(undone)) => undone.doubles.as_slice(),
            Told::Warning(Warning::Doubled(doubles)) => doubles,
            _ => &[],
        });
        doubles.any(|double| double.key == key)
    }

    /// Its own runs that ended in time for it to see, also if it then failed or was interrupted.
    pub fn runs_seen_to_end(&self, emulator: &Emulator) -> Vec<Json> {
        let in_time =
            self.ended - SignedDuration::from_secs(if self.has_survived() { 0 } else { 2 });
        let mut runs = emulator.snapshot().runs;
        runs.retain(|run| {
            !self.is_cut_off()
                && self.network.has_started(run)
                && !was_going(run, in_time)
                && has_ended(run)
        });
        runs
    }
}
