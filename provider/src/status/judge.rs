//! The problems of one job. No I/O.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;

use super::{
    Criteria, Kind, Problem, before,
    matching::{EARLY, Matching},
    past::{Outcome, Past},
    timetable::{HISTORY, Timetable},
};

/// How long a run may take to begin.
const QUEUEING: Duration = Duration::from_mins(30);

/// A job as it is at the time `now`.
pub struct Case<'a> {
    criteria: Criteria,
    now: Timestamp,
    timetables: &'a [Timetable],
    /// Oldest first.
    runs: &'a [Past],
    matching: Matching<'a>,
}

/// The firing that must have a run by `now`: the latest that is older than the grace.
fn due_firing(timetable: &Timetable, criteria: Criteria, now: Timestamp) -> Option<Timestamp> {
    let last = timetable.last_firing(before(now, criteria.grace))?;
    (last > timetable.changed_at && last > before(now, HISTORY)).then_some(last)
}

/// How far back a job's runs are needed at the least.
pub fn horizon(timetables: &[Timetable], criteria: Criteria, now: Timestamp) -> Timestamp {
    let due = timetables
        .iter()
        .filter_map(|timetable| due_firing(timetable, criteria, now));
    due.map(|at| before(at, EARLY))
        .fold(before(now, criteria.since), Timestamp::min)
}

impl<'a> Case<'a> {
    /// `runs` are oldest first.
    pub fn new(
        criteria: Criteria,
        now: Timestamp,
        timetables: &'a [Timetable],
        runs: &'a [Past],
    ) -> Self {
        Self {
            criteria,
            now,
            timetables,
            runs,
            matching: Matching::new(timetables, runs, criteria.grace),
        }
    }

    /// Whether no run from before `reached` can be the newest ended one of a schedule.
    pub fn is_decided(&self, reached: Timestamp) -> bool {
        let mut timetables = self.timetables.iter().enumerate();
        timetables.all(|(index, timetable)| {
            reached < timetable.made_at || self.newest_ended(index).is_some()
        })
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (index, timetable) in self.timetables.iter().enumerate() {
            problems.extend(
                self.failure_of(index)
                    .map(|run| about(Kind::Failed, Some(timetable), run)),
            );
            problems.extend(self.missed_firing(index));
            problems.extend(
                self.overlap(index)
                    .map(|run| about(Kind::Overlap, Some(timetable), run)),
            );
        }
        if self.timetables.is_empty() {
            let failed = self.failures_without_schedule().into_iter();
            problems.extend(failed.map(|run| about(Kind::Failed, None, run)));
        }
        for (run, origin) in self.matching.runs() {
            if run.outcome == Outcome::Waiting && run.created_at < before(self.now, QUEUEING) {
                problems.push(about(
                    Kind::Stuck,
                    origin.map(|index| &self.timetables[index]),
                    run,
                ));
            }
        }
        problems
    }

    /// The runs that were made after `run`.
    fn later_than(&self, run: &Past) -> &'a [Past] {
        &self.runs[self
            .runs
            .partition_point(|other| other.created_at <= run.created_at)..]
    }

    /// Whether the run has succeeded, or has failed and is not being retried.
    fn has_ended(&self, run: &Past) -> bool {
        let is_being_retried = || {
            let mut later = self.later_than(run).iter();
            run.awaits_retry(self.now)
                || later.any(|other| other.is_unfinished() && other.is_retry_of(run))
        };
        run.outcome == Outcome::Succeeded || (run.has_failed() && !is_being_retried())
    }

    fn newest_ended(&self, timetable: usize) -> Option<&'a Past> {
        self.matching
            .runs_of(timetable)
            .find(|run| self.has_ended(run))
    }

    /// A success clears a failure if it ran the same, or what the schedule has been mended to run.
    fn failure_of(&self, index: usize) -> Option<&'a Past> {
        let failed = self.newest_ended(index).filter(|run| run.has_failed())?;
        let clears = |run: &Past| {
            run.outcome == Outcome::Succeeded
                && run.ended_at >= failed.ended_at
                && (run.work == failed.work || self.timetables[index].runs_the_same_as(run))
        };
        (!self.later_than(failed).iter().any(clears)).then_some(failed)
    }

    fn missed_firing(&self, index: usize) -> Option<Problem> {
        let timetable = &self.timetables[index];
        let at = due_firing(timetable, self.criteria, self.now)?;
        (!self.matching.has_run(index, at)).then(|| Problem {
            kind: Kind::Missed,
            trigger: timetable.trigger.clone(),
            run: None,
            at,
            task: None,
            ending: None,
        })
    }

    /// The oldest of the schedule's runs whose programs are going, if there are several.
    fn overlap(&self, timetable: usize) -> Option<&'a Past> {
        let running = self
            .matching
            .runs_of(timetable)
            .filter(|run| run.outcome == Outcome::Running);
        running.skip(1).last()
    }

    /// Of each batch task and of the job's other runs, the newest that has ended, if it has failed lately.
    fn failures_without_schedule(&self) -> Vec<&'a Past> {
        let since = before(self.now, self.criteria.since);
        let mut judged = HashSet::new();
        let mut failures = Vec::new();
        for run in self.runs.iter().rev() {
            if run.ended_at >= Some(since) && self.has_ended(run) && judged.insert(&run.task) {
                failures.extend(if run.has_failed() {
                    Some(run)
                } else {
                    self.failed_replica_of(run)
                });
            }
        }
        failures.reverse();
        failures
    }

    /// A run of the same start that has failed for good.
    fn failed_replica_of(&self, run: &Past) -> Option<&'a Past> {
        if run.marker.is_none() || run.task.is_some() {
            return None;
        }
        let is_retried = |failed: &Past| {
            self.later_than(failed)
                .iter()
                .any(|other| other.is_retry_of(failed))
        };
        let mut replicas = self.runs.iter().filter(|other| other.marker == run.marker);
        replicas.find(|other| other.has_failed() && self.has_ended(other) && !is_retried(other))
    }
}

fn about(kind: Kind, timetable: Option<&Timetable>, run: &Past) -> Problem {
    Problem {
        kind,
        trigger: timetable.and_then(|timetable| timetable.trigger.clone()),
        run: Some(run.id),
        at: run.created_at,
        task: run.task.as_ref().map(|task| task.key.clone()),
        ending: match &run.outcome {
            Outcome::Failed(words) => Some(words.to_string()),
            _ => None,
        },
    }
}
