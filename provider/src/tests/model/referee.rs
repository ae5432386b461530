//! What must hold after a race. Only runs whose program began count.

use jiff::Timestamp;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{
    Violation,
    network::{Kind, Network},
};
use crate::{
    run::{Error, Warning},
    tests::text,
};

/// One process of a race, and what came of it.
pub struct Entrant {
    pub key: Option<u8>,
    pub args: Vec<String>,
    pub is_exclusive: bool,
    pub network: Network,
    /// The fault that it met.
    pub fault: Option<Kind>,
    /// The run on the strength of which it succeeded, or its error. `None` if it was killed.
    pub outcome: Option<Result<Uuid, Error>>,
    pub warnings: Vec<Warning>,
}

impl Entrant {
    fn is_cut_off(&self) -> bool {
        self.fault.is_some_and(Kind::cuts_off)
    }

    fn has_survived(&self) -> bool {
        !self.is_cut_off() && self.fault != Some(Kind::CtrlC)
    }

    /// Whether it has said that work was doubled or, for `overlap`, was not alone. Or that it cannot tell.
    fn has_reported(&self, overlap: bool) -> bool {
        let is_double = |error: &Error| {
            matches!(
                error,
                Error::StartedTwice { .. } | Error::RanTwice { .. } | Error::StoppedTooLate { .. }
            )
        };
        let is_report = |warning: &Warning| match warning {
            Warning::AlsoFailed(error) => is_double(error),
            Warning::NotAlone { .. } => overlap,
            _ => matches!(warning, Warning::StartUnchecked { .. }),
        };
        matches!(&self.outcome, Some(Err(error)) if is_double(error))
            || self.warnings.iter().any(is_report)
    }
}

/// What a race that kept the promises came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No start had to give way.
    Uncontested,
    /// A start gave way in time.
    Settled,
    /// Work was doubled or overlapped where that could not be prevented, and whoever survived said so.
    Reported,
}

pub struct Referee {
    /// Oldest first.
    pub runs: Vec<Json>,
    pub entrants: Vec<Entrant>,
    /// Whether lists lag for less than runs are queued.
    pub is_lag_short: bool,
}

fn time(run: &Json, field: &str) -> Timestamp {
    text(&run[field]).parse().unwrap()
}

impl Referee {
    pub fn judge(&self) -> Result<Verdict, Violation> {
        self.verdict()
            .map_err(|violation| format!("{violation}\n{}", self.story()))
    }

    fn verdict(&self) -> Result<Verdict, Violation> {
        for entrant in &self.entrants {
            self.check_outcome(entrant)?;
        }
        let mut begun: Vec<_> = self
            .runs
            .iter()
            .filter(|run| !run["started_at"].is_null())
            .collect();
        begun.sort_by_key(|run| time(run, "started_at"));
        let mut verdict = if begun.len() == self.runs.len() {
            Verdict::Uncontested
        } else {
            Verdict::Settled
        };
        for (index, later) in begun.iter().enumerate() {
            for earlier in &begun[..index] {
                verdict = verdict.max(self.check_pair(earlier, later)?);
            }
        }
        Ok(verdict)
    }

    fn owner(&self, run: &Json) -> Option<&Entrant> {
        self.entrants
            .iter()
            .find(|entrant| entrant.network.has_started(run))
    }

    fn can_be_prevented(&self) -> bool {
        self.is_lag_short && !self.entrants.iter().any(Entrant::is_cut_off)
    }

    /// Such a run can be listed at any moment, even as the entrant's own leaves the queue. The stop then lands late.
    fn has_later_run_that_is_not_exclusive(&self, entrant: &Entrant) -> bool {
        let mut since_its_own = self
            .runs
            .iter()
            .skip_while(|run| !entrant.network.has_started(run));
        since_its_own.any(|run| self.owner(run).is_none_or(|owner| !owner.is_exclusive))
    }

    fn run(&self, id: Uuid) -> &Json {
        self.runs.iter().find(|run| run["id"] == json!(id)).unwrap()
    }

    /// Whether the fault that the entrant met, or something that another did, explains this very error.
    fn explains(&self, entrant: &Entrant, error: &Error) -> bool {
        use Kind::*;

        match error {
            _ if entrant.fault.is_some_and(|kind| kind.explains(error)) => true,
            // A firing of a job with no variables looks like a run whose marker is hidden.
            Error::StartAmbiguous { candidates } => {
                let is_a_firing = |id: &scaleway::Id| self.owner(self.run(id.uuid)).is_none();
                entrant.fault == Some(Lost) && candidates.iter().all(is_a_firing)
            }
            Error::KeyClash { run, .. } => self.run(run.id.uuid)["args"] != json!(entrant.args),
            Error::Failed(failure) => {
                match text(&self.run(failure.first.status.id.uuid)["state"]) {
                    "failed" => true,
                    _ => {
                        let run = self.run(failure.first.status.id.uuid);
                        let has_stopped_it = |owner: &Entrant| {
                            owner.fault == Some(CtrlC)
                                || matches!(owner.outcome, Some(Err(Error::StoppedTooLate { .. })))
                        };
                        self.owner(run).is_some_and(has_stopped_it) || !self.can_be_prevented()
                    }
                }
            }
            Error::StartedTwice { .. } | Error::RanTwice { .. } => !self.can_be_prevented(),
            Error::StoppedTooLate { .. } => {
                !self.can_be_prevented() || self.has_later_run_that_is_not_exclusive(entrant)
            }
            _ => false,
        }
    }

    /// A success rests on a run of the same work, and a failure has a reason.
    fn check_outcome(&self, entrant: &Entrant) -> Result<(), Violation> {
        let run = match &entrant.outcome {
            Some(Ok(id)) => self.run(*id),
            Some(Err(error)) if !self.explains(entrant, error) => {
                return Err(format!("A process has failed for no reason: {error:?}"));
            }
            Some(Err(_)) | None => return Ok(()),
        };
        let is_its_work = match entrant.key {
            Some(_) => self
                .owner(run)
                .is_some_and(|owner| owner.key == entrant.key),
            None => entrant.network.has_started(run),
        };
        if !is_its_work || run["args"] != json!(entrant.args) || run["state"] != "succeeded" {
            return Err("A process has succeeded on the strength of other work.".to_owned());
        }
        Ok(())
    }

    fn check_pair(&self, earlier: &Json, later: &Json) -> Result<Verdict, Violation> {
        let overlaps = time(later, "started_at") < time(earlier, "terminated_at");
        let owners = [self.owner(earlier), self.owner(later)];
        let is_same_work = match owners {
            [Some(one), Some(other)] => {
                std::ptr::eq(one, other) || (one.key.is_some() && one.key == other.key)
            }
            _ => false,
        };
        let mut involved: Vec<_> = owners.into_iter().flatten().collect();

        let (what, is_preventable) = if is_same_work {
            if !overlaps && earlier["state"] != "succeeded" {
                return Ok(Verdict::Uncontested);
            }
            ("One piece of work began twice", true)
        } else {
            involved.retain(|owner| owner.is_exclusive);
            if !overlaps || involved.is_empty() {
                return Ok(Verdict::Uncontested);
            }
            // Nothing holds back a run that is not exclusive.
            (
                "An exclusive run was not alone",
                owners[1].is_some_and(|owner| owner.is_exclusive),
            )
        };
        if is_preventable && self.can_be_prevented() {
            return Err(format!("{what}."));
        }
        if involved
            .iter()
            .any(|owner| owner.has_reported(!is_same_work))
        {
            return Ok(Verdict::Reported);
        }
        if involved.iter().any(|owner| owner.has_survived()) {
            return Err(format!("{what}, and a survivor did not say so."));
        }
        Ok(Verdict::Uncontested)
    }

    /// The runs, in seconds from the first, and what each process said.
    fn story(&self) -> String {
        let mut story = String::new();
        for run in &self.runs {
            let seconds = |field| {
                let at: Timestamp = run[field].as_str()?.parse().ok()?;
                Some(
                    at.duration_since(time(&self.runs[0], "created_at"))
                        .as_secs_f32(),
                )
            };
            let owner = self
                .entrants
                .iter()
                .position(|each| each.network.has_started(run));
            let times = ["created_at", "started_at", "updated_at"].map(seconds);
            story += &format!("A run of {owner:?}: {} {times:.2?}\n", run["state"]);
        }
        for (number, entrant) in self.entrants.iter().enumerate() {
            story += &format!(
                "Process {number} met {:?}: {:?}, {:?}\n",
                entrant.network.hit(),
                entrant.outcome,
                entrant.warnings
            );
        }
        story
    }
}
