//! What must have happened for each error of a batch: a fault, a run that failed, or a rival.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use scaleway::Halt;
use serde_json::{Value as Json, json};

use super::{
    Config,
    command::{Command, Told, time, was_going},
};
use crate::{
    batch::{
        Error,
        error::{Counts, Cut, Double, FailedTask, GoingRun, Reason, Undone},
    },
    rules::MARKER_VARIABLE,
    run::{self, error::RunStatus},
    tests::{
        model::{
            Violation,
            network::{Kind, Network},
        },
        text,
    },
};

/// A failure this much older than a command is no news to it, even with a retry to wait for and a list that lags.
const OLD_NEWS: SignedDuration = SignedDuration::from_secs(20);

/// A command that has failed, and what really happened.
pub struct Inquest<'a> {
    pub command: &'a Command,
    /// The runs of its tasks, each with the command that started it.
    pub runs: Vec<(&'a Json, &'a Command)>,
}

fn require(holds: bool, what: &str) -> Result<(), Violation> {
    holds
        .then_some(())
        .ok_or_else(|| format!("Nothing explains {what}."))
}

impl Inquest<'_> {
    pub fn explain(&self) -> Result<(), Violation> {
        match self.command.error() {
            Some(Error::Undone(undone)) => self.explain_undone(undone),
            Some(Error::Run(error)) => require(self.fault_explains(error), "the error"),
            Some(Error::VariableIsSecret { .. }) => require(false, "the refusal"),
            None => require(self.command.is_killed, "a failure with no error"),
        }
    }

    fn fault_explains(&self, error: &run::Error) -> bool {
        self.command.fault.is_some_and(|kind| kind.explains(error))
    }

    fn explain_undone(&self, undone: &Undone) -> Result<(), Violation> {
        let command = self.command;
        for failure in &undone.failures {
            require(
                self.explains_failure(failure),
                &format!("the failure of {}", failure.key),
            )?;
        }
        for double in &undone.doubles {
            require(
                self.has_happened(double),
                &format!("the double of {}", double.key),
            )?;
        }
        let is_cut_explained = match undone.cut {
            None => true,
            Some(Cut::Halted(halt)) => {
                halt == Halt::Cancelled && command.fault == Some(Kind::CtrlC)
            }
            Some(Cut::LostSight(_)) => command.is_cut_off(),
        };
        require(is_cut_explained, "why it was cut short")?;
        require(
            undone.spares.is_empty() || command.is_cut_off(),
            "a duplicate that goes on",
        )?;
        require(
            !undone.are_markers_hidden && undone.changed_job.is_none(),
            "the refusal",
        )?;

        let failed_requests = undone.failures.iter().filter(
            |failure| matches!(&failure.reason, Reason::Run(error) if self.fault_explains(error)),
        );
        let failed_requests = failed_requests.count();
        let is_one_refusal = command.fault == Some(Kind::Refused);
        require(failed_requests <= 1 || !is_one_refusal, "a second refusal")?;

        let counts = &undone.counts;
        let has_reached_limit = command
            .config
            .max_failures
            .is_some_and(|most| self.failed_tasks() + failed_requests >= most);
        let is_stopped_by_rival = |&(run, owner): &(&Json, &Command)| {
            self.was_stopped(run, owner) && !command.network.has_started(run)
        };
        let was_cancelled = undone.was_cancelled && self.runs.iter().any(is_stopped_by_rival);
        let has_lost_the_job = undone
            .failures
            .iter()
            .any(|failure| matches!(failure.reason, Reason::Run(run::Error::UnreadableJob(_))));
        let may_start_no_more = undone.cut.is_some()
            || has_reached_limit
            || was_cancelled
            || has_lost_the_job
            || (command.is_cut_off() && failed_requests > 0);
        require(
            counts.not_started == 0 || may_start_no_more,
            "the tasks that were not started",
        )?;
        require(
            counts.stopped == 0 || undone.cut.is_some(),
            "the tasks that were stopped",
        )?;
        let is_anothers = |going: &GoingRun| {
            let found = self.find(&going.run);
            found.is_some_and(|(run, _)| !command.network.has_started(run))
        };
        let of_others = undone.going.iter().filter(|it| is_anothers(it)).count();
        // A batch that starts no more cannot rule out a run of a start that was lost.
        let lost_starts = usize::from(command.fault == Some(Kind::Lost) && may_start_no_more);
        require(
            counts.left_going <= of_others + lost_starts
                || undone.cut.is_some()
                || command.is_cut_off(),
            "the tasks that were left going",
        )?;

        let has_cause = undone.cut.is_some()
            || !undone.failures.is_empty()
            || !undone.doubles.is_empty()
            || !undone.spares.is_empty();
        require(has_cause, "an error that names no cause")
    }

    fn explains_failure(&self, failure: &FailedTask) -> bool {
        let status = match &failure.reason {
            Reason::Run(run::Error::Failed(failure)) => &failure.first.status,
            Reason::Run(error) => return self.fault_explains(error),
            Reason::Overdue { .. } => return false,
        };
        self.find(status).is_some_and(|(run, owner)| {
            run["environment_variables"]["TASK_KEY"] == failure.key
                && self.has_just_failed(run, owner)
        })
    }

    fn has_just_failed(&self, run: &Json, owner: &Command) -> bool {
        (run["state"] == "failed" || self.was_stopped(run, owner))
            && time(run, "updated_at") > self.command.began - OLD_NEWS
    }

    /// Ctrl-C stops an apply's own runs, which its rival may have been counting on.
    fn was_stopped(&self, run: &Json, owner: &Command) -> bool {
        let mut networks = self.command.rival.iter().chain([&self.command.network]);
        run["state"] == "interrupted"
            && owner.fault == Some(Kind::CtrlC)
            && networks.any(|it| it.has_started(run))
    }

    /// With those that a rival's run has done since.
    fn failed_tasks(&self) -> usize {
        let failed = self
            .runs
            .iter()
            .filter(|(run, owner)| self.has_just_failed(run, owner));
        BTreeSet::from_iter(failed.map(|(run, _)| text(&run["environment_variables"]["TASK_KEY"])))
            .len()
    }

    /// One start is the command's own. An attempt of each began, of which one was made while the other was going or after it had succeeded.
    fn has_happened(&self, double: &Double) -> bool {
        let [ones, others] = double.runs.each_ref().map(|it| self.begun_attempts(it));
        let doubles = |earlier: &Json, later: &Json| {
            let made = time(later, "created_at");
            time(earlier, "created_at") < made
                && (earlier["state"] == "succeeded" || was_going(earlier, made))
        };
        let is_either_doubled = |one| {
            others
                .iter()
                .any(|other| doubles(one, other) || doubles(other, one))
        };
        let mut all = ones.iter().chain(&others);
        all.any(|run| self.command.network.has_started(run))
            && ones.iter().copied().any(is_either_doubled)
    }

    fn begun_attempts(&self, status: &RunStatus) -> Vec<&Json> {
        let marker = self
            .find(status)
            .map(|(run, _)| &run["environment_variables"][MARKER_VARIABLE]);
        let runs = self.runs.iter().map(|&(run, _)| run);
        runs.filter(|run| {
            marker == Some(&run["environment_variables"][MARKER_VARIABLE])
                && !run["started_at"].is_null()
        })
        .collect()
    }

    fn find(&self, status: &RunStatus) -> Option<(&Json, &Command)> {
        let mut runs = self.runs.iter().copied();
        runs.find(|(run, _)| run["id"] == json!(status.id.uuid))
    }
}

#[test]
fn a_fault_explains_only_what_can_come_of_it() {
    let explain = |fault, cut, not_started| {
        let emulator = crate::testing::emulator();
        let undone = Undone {
            cut,
            counts: Counts {
                not_started,
                ..Counts::default()
            },
            ..Undone::default()
        };
        let command = Command {
            config: Config {
                tasks: [].into(),
                trigger: 0,
                max_concurrent: 1,
                max_failures: None,
                stop_on_cancel: true,
            },
            network: Network::new(&emulator, None),
            fault: Some(fault),
            began: emulator.now(),
            ended: emulator.now(),
            began_settled: true,
            rival: None,
            is_success: false,
            results: None,
            is_killed: false,
            told: vec![Told::Error(Error::Undone(Box::new(undone)))],
            warnings: Vec::new(),
        };
        Inquest {
            command: &command,
            runs: Vec::new(),
        }
        .explain()
    };
    let interrupted = || Some(Cut::Halted(Halt::Cancelled));
    assert_eq!(explain(Kind::CtrlC, interrupted(), 1), Ok(()));
    for (cut, not_started, unexplained) in [
        (interrupted(), 1, "why it was cut short"),
        (None, 1, "the tasks that were not started"),
        (None, 0, "an error that names no cause"),
    ] {
        assert_eq!(
            explain(Kind::Refused, cut, not_started),
            require(false, unexplained)
        );
    }
}
