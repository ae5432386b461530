//! What must hold of a batch's runs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use plugin::Diagnostic;
use scwjobs_emulator::Emulator;
use serde_json::Value as Json;

use super::{
    Config, Work,
    command::{Command, time, was_going},
    failures::Inquest,
};
use crate::tests::{
    model::{Violation, network::Kind},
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
            let has_failed_task = command.undone().is_some_and(|it| it.counts.failed > 0);
            sights.extend(has_failed_task.then_some(Sight::FailedTask));
            let is_picked_up = |run: &Json| {
                let is_result = |results: &Json| results.to_string().contains(text(&run["id"]));
                was_going(run, command.began) && command.results.as_ref().is_some_and(is_result)
            };
            sights.extend(runs.iter().any(is_picked_up).then_some(Sight::PickedUpRun));
            if command.rival.is_some() && command.is_success && runs.iter().any(gave_way) {
                sights.push(Sight::RivalGaveWay);
            }
        }
        self.sights.extend(sights);
        self.check_nothing_is_doubled(emulator)
    }

    /// A success rests on a run of each task's own work, and a failure has a reason.
    fn check_outcome(&self, command: &Command, runs: &[Json]) -> Result<(), Violation> {
        if !command.is_success {
            let is_its_work = |run: &&Json| command.config.works().contains(&self.work_of(run));
            let inquest = Inquest {
                command,
                runs: Vec::from_iter(
                    runs.iter()
                        .filter(is_its_work)
                        .map(|run| (run, self.owner(run))),
                ),
            };
            return inquest.explain();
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
        let count = format!("This plan runs {undone} task");
        let has_count = |it: &Diagnostic| format!("{} {}", it.summary, it.detail).contains(&count);
        if can_count && undone > 0 && !command.warnings.iter().any(has_count) {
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
            .any(|owner| owner.has_reported_double(&work.0))
        {
            self.sights.insert(Sight::ReportedDouble);
        } else if later_owner.has_survived()
            || owners
                .iter()
                .any(|owner| owner.rival.is_some() && owner.has_survived())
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
                command.told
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
