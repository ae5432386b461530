//! The runs that have succeeded, held against the changes that called for one.

use std::collections::{BTreeMap, BTreeSet};

use scwjobs_emulator::Snapshot;

use super::{
    Violation,
    fleet::{Entry, Fleet, Run},
    terraform::{Address, State, uuid_of},
};
use crate::tests::text;

/// All that a run's trigger stands for. A change of it calls for one run.
#[derive(Clone, Debug, PartialEq)]
struct Work {
    run: Run,
    job_id: String,
    content: String,
}

/// One account for each job of the fleet.
#[derive(Default)]
pub struct Ledger {
    accounts: BTreeMap<usize, Account>,
    counted: BTreeSet<String>,
}

#[derive(Default)]
struct Account {
    /// What the last apply was given.
    wanted: Option<Work>,
    /// How many runs have succeeded since that last changed.
    runs_of_wanted: usize,
    /// The work of every run that has succeeded.
    done: Vec<Work>,
    /// The work that Terraform takes for done.
    believed: Option<Work>,
    /// Set where only a key could keep the promise, until the next good apply.
    is_excused: bool,
}

fn work(index: usize, fleet: &Fleet, state: &State) -> Option<Work> {
    let job = fleet.jobs.get(&index)?;
    let run = job.run?;
    let mut content = job.image();
    if run == Run::OnFingerprint {
        if let Some(identity) = fleet.identity.filter(|_| job.has_identity) {
            content += &format!(", an identity with s3 = {}", identity.has_s3);
        }
        for (target, &entry) in &job.entries {
            let value = match entry {
                Entry::Plain(_) => format!("plain {}", fleet.value(job, entry)),
                Entry::Shared(secret) => {
                    let stored = &state.resources.get(&Address::Secret(secret))?.values;
                    format!("{} {}", stored["secret_id"], stored["revision"])
                }
                _ => fleet.value(job, entry),
            };
            content += &format!(", {target} = {value}");
        }
    }
    let job_id = uuid_of(state.resources.get(&Address::Job(index))?).to_owned();
    Some(Work {
        run,
        job_id,
        content,
    })
}

impl Ledger {
    /// Lifts the promise for a job's run without a key, until the next good apply.
    pub fn excuse(&mut self, job: usize) {
        self.accounts.entry(job).or_default().is_excused = true;
    }

    /// Enters the runs of an apply of `fleet`, in which the resources `applied` succeeded.
    pub fn enter(
        &mut self,
        cloud: &Snapshot,
        fleet: &Fleet,
        state: &State,
        applied: &BTreeSet<Address>,
    ) -> Result<(), Violation> {
        for index in 0..super::fleet::JOBS {
            let account = self.accounts.entry(index).or_default();
            let wanted = work(index, fleet, state);
            if wanted != account.wanted {
                account.wanted = wanted.clone();
                account.runs_of_wanted = 0;
            }
            let Some(work) = wanted else {
                continue;
            };
            for run in &cloud.runs {
                let is_success =
                    run["job_definition_id"] == work.job_id && run["state"] == "succeeded";
                if is_success && self.counted.insert(text(&run["id"]).to_owned()) {
                    account.enter_run(&work)?;
                }
            }
            if applied.contains(&Address::Run(index)) {
                account.check_done(&work)?;
            }
        }
        Ok(())
    }

    /// After a good apply: every change has had its run.
    pub fn close(&mut self) -> Result<(), Violation> {
        for account in self.accounts.values_mut() {
            match account.wanted.clone() {
                Some(work) => account.check_done(&work)?,
                None => account.believed = None,
            }
            account.is_excused = false;
        }
        Ok(())
    }
}

impl Account {
    fn enter_run(&mut self, work: &Work) -> Result<(), Violation> {
        let is_repeat = match work.run {
            Run::KeyedOnImage => self.done.contains(work),
            Run::OnFingerprint => self.runs_of_wanted > 0 && !self.is_excused,
        };
        if is_repeat {
            return Err(format!("One change has run twice: {work:?}."));
        }
        self.runs_of_wanted += 1;
        self.done.push(work.clone());
        Ok(())
    }

    fn check_done(&mut self, work: &Work) -> Result<(), Violation> {
        let is_done = match work.run {
            Run::KeyedOnImage => self.done.contains(work),
            Run::OnFingerprint => {
                self.done.last() == Some(work)
                    || self.believed.as_ref() == Some(work)
                    || self.is_excused
            }
        };
        if !is_done {
            return Err(format!("A change has never run: {work:?}."));
        }
        self.believed = Some(work.clone());
        Ok(())
    }
}
