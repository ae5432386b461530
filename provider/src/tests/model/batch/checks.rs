//! What must hold of a batch's runs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use scwjobs_emulator::Emulator;
use serde_json::Value as Json;

use super::{Config, Work};
use crate::tests::{
    model::{
        Violation,
        network::{Kind, Network},
    },
    text,
};

/// Something that a walk has met. A set of walks that misses one proves too little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Fault(Kind),
    FailedTask,
    PickedUpRun,
    LostState,
    ExpiredHistory,
    StoppedAtDestroy,
    RivalGaveWay,
    ReportedDouble,
}

impl Sight {
    pub const COUNT: usize = Kind::ALL.len() + 7;
}

/// One Terraform command, and what came of it.
pub struct Command {
    pub config: Config,
    pub network: Network,
    /// The fault that it met.
    pub fault: Option<Kind>,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// Whether lists showed all that earlier commands had done.
    pub began_settled: bool,
    pub has_rival: bool,
    /// The fault that the other apply met.
    pub rivals_fault: Option<Kind>,
    pub is_success: bool,
    /// Those of the state, after a success.
    pub results: Option<Json>,
    pub said: Vec<String>,
}

fn time(run: &Json, field: &str) -> Timestamp {
    text(&run[field]).parse().unwrap()
}

pub fn has_ended(run: &Json) -> bool {
    ["succeeded", "failed", "interrupted"].contains(&text(&run["state"]))
}

fn was_going(run: &Json, at: Timestamp) -> bool {
    time(run, "created_at") <= at && !(has_ended(run) && time(run, "updated_at") <= at)
}

impl Command {
    fn is_cut_off(&self) -> bool {
        self.fault.is_some_and(Kind::cuts_off)
    }

    fn has_survived(&self) -> bool {
        !self.is_cut_off() && self.fault != Some(Kind::CtrlC)
    }

    fn has_said(&self, phrase: &str) -> bool {
        self.said.iter().any(|said| said.contains(phrase))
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

/// All that has happened.
pub struct Record {
    commands: Vec<Command>,
    /// The runs that have left the history.
    pub expired: Vec<Json>,
    /// Whether lists lag for less than runs are queued.
    is_lag_short: bool,
    pub sights: BTreeSet<Sight>,
}

impl Record {
    pub fn new(is_lag_short: bool) -> Self {
        Self {
            commands: Vec::new(),
            expired: Vec::new(),
            is_lag_short,
            sights: BTreeSet::new(),
        }
    }

    /// The state is gone too, so nothing can know of these any more.
    pub fn forget_expired(&mut self) {
        self.expired.clear();
    }

    /// Oldest first.
    fn runs(&self, emulator: &Emulator) -> Vec<Json> {
        let mut runs = [emulator.snapshot().runs, self.expired.clone()].concat();
        runs.sort_by_key(|run| time(run, "created_at"));
        runs
    }

    fn owner(&self, run: &Json) -> &Command {
        self.commands
            .iter()
            .find(|command| command.network.has_started(run))
            .unwrap()
    }

    fn work_of(&self, run: &Json) -> Work {
        let key = text(&run["environment_variables"]["TASK_KEY"]);
        (
            key.to_owned(),
            text(&run["args"][0]).to_owned(),
            self.owner(run).config.trigger,
        )
    }

    /// How many of the tasks have no run that has succeeded.
    pub fn undone(&self, emulator: &Emulator, config: &Config) -> usize {
        let runs = self.runs(emulator);
        let succeeded = runs.iter().filter(|run| run["state"] == "succeeded");
        let done: BTreeSet<Work> = succeeded.map(|run| self.work_of(run)).collect();
        config
            .works()
            .iter()
            .filter(|work| !done.contains(work))
            .count()
    }

    /// Adds commands that have just ended, and checks each.
    pub fn add(&mut self, emulator: &Emulator, commands: Vec<Command>) -> Result<(), Violation> {
        let first = self.commands.len();
        self.commands.extend(commands);
        let runs = self.runs(emulator);
        let mut sights = Vec::new();
        for command in &self.commands[first..] {
            self.check_outcome(command, &runs)?;
            self.check_concurrency(command, &runs)?;
            let gave_way =
                |run: &Json| command.network.has_started(run) && run["state"] == "interrupted";
            sights.extend(command.fault.map(Sight::Fault));
            sights.extend(command.has_said("exit code").then_some(Sight::FailedTask));
            sights.extend(
                command
                    .has_said("and picked up")
                    .then_some(Sight::PickedUpRun),
            );
            if command.has_rival && command.is_success && runs.iter().any(gave_way) {
                sights.push(Sight::RivalGaveWay);
            }
        }
        self.sights.extend(sights);
        self.check_nothing_is_doubled(emulator)
    }

    /// A success rests on a run of each task's own work, and a failure has a reason.
    fn check_outcome(&self, command: &Command, runs: &[Json]) -> Result<(), Violation> {
        if !command.is_success {
            let has_failed_run = runs.iter().any(|run| {
                run["state"] == "failed"
                    && time(run, "updated_at") > command.began - SignedDuration::from_secs(20)
                    && command.config.works().contains(&self.work_of(run))
            });
            let has_fault = command
                .fault
                .is_some_and(|kind| kind.fails_requests() || kind.is_kill());
            // Ctrl-C stops an apply's own runs, which the other may have been counting on.
            let is_stopped_by_rival = |run: &Json| {
                run["state"] == "interrupted"
                    && self.owner(run).fault == Some(Kind::CtrlC)
                    && time(run, "updated_at") > command.began - SignedDuration::from_secs(20)
                    && command.config.works().contains(&self.work_of(run))
            };
            let has_lost_a_run =
                command.rivals_fault == Some(Kind::CtrlC) && runs.iter().any(is_stopped_by_rival);
            let has_doubled = self
                .doubles(runs)
                .iter()
                .flatten()
                .any(|run| command.network.has_started(run));
            let has_reason = has_fault || has_failed_run || has_lost_a_run || has_doubled;
            return if has_reason {
                Ok(())
            } else {
                Err("An apply has failed for no reason.".to_owned())
            };
        }
        let Some(results) = &command.results else {
            return Ok(());
        };
        let works = command.config.works();
        if results.as_object().map(serde_json::Map::len) != Some(works.len()) {
            return Err(format!("The results are not those of the tasks: {results}"));
        }
        for work in works {
            let id = text(&results[&work.0]["id"]);
            let run = runs.iter().find(|run| id.ends_with(text(&run["id"])));
            if !run.is_some_and(|run| run["state"] == "succeeded" && self.work_of(run) == work) {
                return Err(format!(
                    "{work:?} is shown as done, by a run that has not done it."
                ));
            }
        }
        Ok(())
    }

    /// Whenever it starts a task, fewer than `max_concurrent` others are going, of its own and of those that it
    /// could pick up.
    fn check_concurrency(&self, command: &Command, runs: &[Json]) -> Result<(), Violation> {
        let works = command.config.works();
        let counts = |run: &&Json| {
            let is_picked_up = command.began_settled
                && self.owner(run).ended <= command.began
                && works.contains(&self.work_of(run));
            command.network.has_started(run) || is_picked_up
        };
        for start in runs.iter().filter(|run| command.network.has_started(run)) {
            let going = runs
                .iter()
                .filter(counts)
                .filter(|run| was_going(run, time(start, "created_at")));
            let tasks: BTreeSet<Work> = going.map(|run| self.work_of(run)).collect();
            let is_first_try = runs
                .iter()
                .find(|run| run["environment_variables"] == start["environment_variables"])
                == Some(start);
            if is_first_try && tasks.len() > command.config.max_concurrent {
                return Err(format!("An apply has passed max_concurrent: {tasks:?}"));
            }
        }
        Ok(())
    }

    /// The last apply has succeeded, and has run as many tasks as were `undone` and as its plan said. The plan
    /// of a replacement has only the history to go by.
    pub fn check_last_apply(
        &self,
        emulator: &Emulator,
        undone: usize,
        is_replacement: bool,
    ) -> Result<(), Violation> {
        let command = self.commands.last().unwrap();
        if !command.is_success {
            return Err("An apply with nothing in its way has failed.".to_owned());
        }
        let started = self
            .runs(emulator)
            .iter()
            .filter(|run| command.network.has_started(run))
            .count();
        if started != undone {
            return Err(format!(
                "{undone} tasks were not done, and {started} were started."
            ));
        }
        let can_count = !is_replacement || self.expired.is_empty();
        if can_count && undone > 0 && !command.has_said(&format!("This plan runs {undone} task")) {
            return Err(format!("The plan did not say that it runs {undone} tasks."));
        }
        Ok(())
    }

    /// No program begins after one of the same work has succeeded, or while one is going.
    pub fn check_nothing_is_doubled(&mut self, emulator: &Emulator) -> Result<(), Violation> {
        let runs = self.runs(emulator);
        for pair in self.doubles(&runs) {
            self.excuse_double(&self.work_of(pair[0]), pair)?;
        }
        Ok(())
    }

    /// The pairs of runs of which the second should not have begun.
    fn doubles<'r>(&self, runs: &'r [Json]) -> Vec<[&'r Json; 2]> {
        let mut by_work: BTreeMap<Work, Vec<&Json>> = BTreeMap::new();
        for run in runs.iter().filter(|run| !run["started_at"].is_null()) {
            by_work.entry(self.work_of(run)).or_default().push(run);
        }
        let mut doubles = Vec::new();
        for mut begun in by_work.into_values() {
            begun.sort_by_key(|run| time(run, "started_at"));
            for (index, &later) in begun.iter().enumerate() {
                let is_doubled = |earlier: &&&Json| {
                    earlier["state"] == "succeeded" || was_going(earlier, time(later, "started_at"))
                };
                doubles.extend(
                    begun[..index]
                        .iter()
                        .find(is_doubled)
                        .map(|&earlier| [earlier, later]),
                );
            }
        }
        doubles
    }

    fn excuse_double(&mut self, work: &Work, runs: [&Json; 2]) -> Result<(), Violation> {
        let owners = runs.map(|run| self.owner(run));
        let apart = time(runs[0], "created_at")
            .duration_until(time(runs[1], "created_at"))
            .abs();
        let could_miss_each_other = apart < SignedDuration::from_secs(12);
        if !could_miss_each_other
            || (self.is_lag_short && !owners.iter().any(|owner| owner.is_cut_off()))
        {
            return Err(format!("{work:?} began twice."));
        }
        let later_owner = if time(runs[0], "created_at") < time(runs[1], "created_at") {
            owners[1]
        } else {
            owners[0]
        };
        if owners
            .iter()
            .any(|owner| owner.has_said("Two runs of these began"))
        {
            self.sights.insert(Sight::ReportedDouble);
        } else if later_owner.has_survived()
            || owners
                .iter()
                .any(|owner| owner.has_rival && owner.has_survived())
        {
            return Err(format!(
                "{work:?} began twice, and a survivor did not say so."
            ));
        }
        Ok(())
    }

    /// The commands and their runs, in seconds from the first command.
    pub fn story(&self, emulator: &Emulator) -> String {
        let seconds = |at: Timestamp| at.duration_since(self.commands[0].began).as_secs_f32();
        let runs = self.runs(emulator);
        let mut story = String::new();
        for command in &self.commands {
            let (began, ended) = (seconds(command.began), seconds(command.ended));
            story += &format!(
                "From {began:.2} to {ended:.2}, met {:?} at {:?}: {:?}\n",
                command.fault,
                command.network.hit(),
                command.said
            );
            for run in runs.iter().filter(|run| command.network.has_started(run)) {
                let times = ["created_at", "started_at", "updated_at"]
                    .map(|field| Some(seconds(run[field].as_str()?.parse().ok()?)));
                story += &format!("  {:?}: {} {times:.2?}\n", self.work_of(run), run["state"]);
            }
        }
        story
    }
}
