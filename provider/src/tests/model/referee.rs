//! What must hold after a race. Only runs whose program began count.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::{
    Violation,
    network::{Kind, Network},
};
use crate::tests::text;

/// One process of a race, and what came of it.
pub struct Entrant {
    pub key: Option<u8>,
    pub args: Vec<String>,
    pub is_exclusive: bool,
    pub network: Network,
    /// The fault that it met.
    pub fault: Option<Kind>,
    /// The id of the run on the strength of which it succeeded.
    pub done_by: Option<String>,
    /// The titles of its errors and warnings.
    pub said: Vec<String>,
}

impl Entrant {
    fn is_cut_off(&self) -> bool {
        self.fault.is_some_and(Kind::cuts_off)
    }

    fn has_survived(&self) -> bool {
        !self.is_cut_off() && self.fault != Some(Kind::CtrlC)
    }

    fn has_said(&self, phrases: &[&str]) -> bool {
        self.said
            .iter()
            .any(|title| phrases.iter().any(|phrase| title.contains(phrase)))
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

    /// A success rests on a run of the same work, and a failure has a reason.
    fn check_outcome(&self, entrant: &Entrant) -> Result<(), Violation> {
        let Some(id) = &entrant.done_by else {
            let has_reason = entrant.fault.is_some()
                || !self.can_be_prevented()
                || entrant.has_said(&["names other work"])
                || (entrant.has_said(&["too late"])
                    && self.has_later_run_that_is_not_exclusive(entrant))
                || (entrant.has_said(&["failed"])
                    && self.runs.iter().any(|run| run["state"] == "failed"));
            return if has_reason {
                Ok(())
            } else {
                Err("A process has failed for no reason.".to_owned())
            };
        };
        let run = self
            .runs
            .iter()
            .find(|run| id.ends_with(text(&run["id"])))
            .unwrap();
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

        let (what, is_preventable, reports): (_, _, &[&str]) = if is_same_work {
            if !overlaps && earlier["state"] != "succeeded" {
                return Ok(Verdict::Uncontested);
            }
            (
                "One piece of work began twice",
                true,
                &["twice", "too late"],
            )
        } else {
            involved.retain(|owner| owner.is_exclusive);
            // Nothing holds back a run that is not exclusive.
            let is_later_exclusive = owners[1].is_some_and(|owner| owner.is_exclusive);
            if !overlaps || involved.is_empty() {
                return Ok(Verdict::Uncontested);
            }
            (
                "An exclusive run was not alone",
                is_later_exclusive,
                &["not alone", "too late", "twice"],
            )
        };
        if is_preventable && self.can_be_prevented() {
            return Err(format!("{what}."));
        }
        let reports = [reports, &["Cannot check"]].concat();
        if involved.iter().any(|owner| owner.has_said(&reports)) {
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
                "Process {number} met {:?}: {:?}\n",
                entrant.network.hit(),
                entrant.said
            );
        }
        story
    }
}
