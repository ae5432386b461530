//! Telling of a single run's progress, and of the runs of others that it takes in place of its own.

use std::collections::HashSet;

use engine::{Report, Start, Verdict};
use scaleway::runs::Run;
use uuid::Uuid;

use super::{
    Event, Warning,
    error::RunStatus,
    marker::Override,
    progress::{Progress, status_line},
    single::Single,
};

pub struct Narrator<'a> {
    single: &'a Single<'a>,
    status: String,
    /// The starts of others that have been told of.
    told: HashSet<Start>,
    /// The last run of another that was taken, while it is counted on.
    taken: Option<Uuid>,
    has_told_of_duplicate: bool,
    /// The runs that were waited for, as they were before the wait was over.
    pub awaited: Vec<RunStatus>,
}

impl<'a> Narrator<'a> {
    pub fn new(single: &'a Single<'a>) -> Self {
        Self {
            single,
            status: String::new(),
            told: HashSet::new(),
            taken: None,
            has_told_of_duplicate: false,
            awaited: Vec::new(),
        }
    }

    /// Tells whatever is new.
    pub fn tell(&mut self, progress: &Progress, report: &Report) {
        let platform = self.single.platform;
        if report.outcome.is_none() {
            self.awaited = progress.statuses(platform, &report.pending);
        }
        if report.has_stopped_duplicate
            && !self.has_told_of_duplicate
            && let Some(first) = report.elected.first()
        {
            self.has_told_of_duplicate = true;
            self.single.warn(Warning::SecondRunStopped {
                first: platform.id(first.run),
            });
        }
        let is_elected = |run: &Uuid| report.elected.iter().any(|each| each.run == *run);
        if let Some(run) = self.taken.take_if(|run| !is_elected(run))
            && progress.run(run).is_cancelled()
        {
            self.single.warn(Warning::WinnerCancelled {
                run: platform.id(run),
            });
        }
        self.tell_of_taken_runs(progress, report);
        if let Some(status) = self
            .status(progress, report)
            .filter(|status| *status != self.status)
        {
            self.status.clone_from(&status);
            (self.single.listener)(Event::Status(status));
        }
    }

    fn tell_of_taken_runs(&mut self, progress: &Progress, report: &Report) {
        if matches!(report.outcome, Some(engine::Outcome::Clash(_))) {
            return;
        }
        for elected in &report.elected {
            let run = progress.run(elected.run);
            let does_the_work = run.is_going() || elected.verdict == Verdict::Succeeded;
            if does_the_work
                && !matches!(elected.start, Start::Sent(_))
                && self.told.insert(elected.start)
            {
                self.taken = Some(run.id);
                self.tell_of_taken_run(run, progress.last_marker.is_some());
            }
        }
    }

    fn tell_of_taken_run(&self, run: &Run, has_started: bool) {
        let Single {
            platform,
            inputs,
            options,
            marker,
            ..
        } = self.single;
        let job = self.single.job.name.clone();
        let status = RunStatus::of(platform, run);
        let differing = Override::differing(inputs, run);
        let is_done = marker.is_keyed() && run.has_ended() && !has_started;
        let warning = if self.single.earlier.is_own_try(run) {
            Warning::AttemptTaken { job, run: status }
        } else if is_done && options.marker.is_some() {
            Warning::DoneSince { run: status.id }
        } else if is_done {
            Warning::AlreadyDone {
                job,
                run: status.id,
                differing,
            }
        } else {
            (self.single.listener)(Event::Status(format!(
                "Picking up the run {} of {job}",
                run.id
            )));
            Warning::PickedUp {
                job,
                run: status,
                is_keyed: marker.is_keyed(),
                differing,
            }
        };
        self.single.warn(warning);
    }

    fn status(&self, progress: &Progress, report: &Report) -> Option<String> {
        let job = &self.single.job.name;
        let was_waited_for = |each: &engine::Elected| progress.runs[&each.run].was_going;
        if report.elected.iter().any(was_waited_for) {
            let mut line = status_line(self.single.platform, &progress.elected(report));
            let lacking = self
                .single
                .inputs
                .run_count()
                .saturating_sub(report.elected.len());
            if lacking > 0 && report.outcome.is_none() {
                line += &format!("; {lacking} more waiting for room in the quota");
            }
            return self.single.options.wait.map(|_| line);
        }
        if report.outcome.is_some() {
            return None;
        }
        match report.blockers.first() {
            Some(first) => Some(format!(
                "Waiting for {} other run(s) of {job} to end, such as {first}",
                report.blockers.len()
            )),
            None => report
                .is_over_quota
                .then(|| format!("Waiting for room in the quota to run {job}")),
        }
    }
}
