//! The problems of one job. No I/O.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use scaleway::{jobs::Definition, runs::HISTORY};

use super::{
    Criteria, Kind, Problem, before,
    matching::{EARLY, Matching},
    past::{Outcome, Past, Piece},
    timetable::{Firing, Timetable},
};
use crate::{job, platform::trouble::Trouble};

/// How long a run may take to begin.
pub const QUEUEING: Duration = Duration::from_mins(30);
/// How many runs of a pipeline in a row are cancelled, or wait for their turn, before that is a problem.
pub const SKIPS: usize = 3;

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
fn due_firing(timetable: &Timetable, criteria: Criteria, now: Timestamp) -> Option<Firing> {
    let last = timetable.last_firing(before(now, criteria.grace))?;
    (last.earliest > timetable.changed_at && last.earliest > before(now, HISTORY)).then_some(last)
}

/// How far back a job's runs are needed at the least.
pub fn horizon(timetables: &[Timetable], criteria: Criteria, now: Timestamp) -> Timestamp {
    let due = timetables
        .iter()
        .filter_map(|timetable| due_firing(timetable, criteria, now));
    due.map(|firing| before(firing.earliest, EARLY))
        .fold(before(now, criteria.since), Timestamp::min)
}

/// Whether the job runs `scwjobs pipeline`, under a shell too. Its own runs overlap so that its steps do not.
pub fn is_pipeline(job: &Definition) -> bool {
    let words = job
        .startup_command
        .iter()
        .chain(&job.args)
        .chain([&job.command]);
    let words = Vec::from_iter(words.flat_map(|word| word.split_whitespace()));
    let Some(place) = words.iter().position(|word| *word == "pipeline") else {
        return false;
    };
    // With no command, the image's entry point is the program.
    let has_no_command = job.startup_command.is_empty() && job.command.is_empty();
    let program = if has_no_command {
        &[job.image_uri.as_str()]
    } else {
        &words[..place]
    };
    program.iter().any(|word| word.contains("scwjobs"))
}

/// The problems that the job itself shows, whatever its runs are.
pub fn problems_of_job(job: &Definition, criteria: Criteria, now: Timestamp) -> Vec<Problem> {
    let troubles = job::troubles(job).into_iter();
    troubles
        .filter_map(|trouble| problem_of(trouble, criteria, now))
        .collect()
}

/// `None` while the trouble is too young to be a problem.
pub fn problem_of(trouble: Trouble, criteria: Criteria, now: Timestamp) -> Option<Problem> {
    let (kind, at) = match trouble {
        Trouble::Unfinished(since) => (Kind::Unfinished, since),
        Trouble::Paused(since) if since < before(now, criteria.max_pause?) => (Kind::Paused, since),
        Trouble::Expiring(life) if life.is_ending(now) => (Kind::Expiring, life.expires_at()),
        Trouble::Paused(_) | Trouble::Expiring(_) => return None,
    };
    Some(Problem::without_run(kind, None, at))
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

    /// All that is wrong with `job`, whose runs these are.
    pub fn problems_with(&self, job: &Definition) -> Vec<Problem> {
        let mut problems = [
            problems_of_job(job, self.criteria, self.now),
            self.problems(),
        ]
        .concat();
        if is_pipeline(job) {
            let going = self
                .runs
                .iter()
                .filter(|run| run.outcome == Outcome::Running);
            let are_piling_up = going.count() > SKIPS;
            problems.retain(|problem| problem.kind != Kind::Overlap || are_piling_up);
            problems.extend(self.skips().map(|run| about(Kind::Skipped, None, run)));
        }
        problems
    }

    /// The run with which too many in a row were cancelled, unless a later one has ended otherwise. One that is still
    /// going among them has had its turn, and ends the row.
    fn skips(&self) -> Option<&'a Past> {
        let ended = self.runs.iter().rev().skip_while(|run| run.is_unfinished());
        let mut cancelled =
            Vec::from_iter(ended.take_while(|run| run.outcome == Outcome::Cancelled));
        cancelled.sort_by_key(|run| (run.ended_at, run.created_at));
        cancelled.get(SKIPS - 1).copied()
    }

    /// Each run, oldest first, and whether a schedule started it.
    pub fn runs(&self) -> impl Iterator<Item = (&'a Past, bool)> {
        self.matching
            .runs()
            .map(|(run, origin)| (run, origin.is_some()))
    }

    /// The firings after `from` that have no run.
    pub fn firings_without_run(&self, from: Timestamp) -> Vec<Timestamp> {
        let mut times = Vec::new();
        for (index, timetable) in self.timetables.iter().enumerate() {
            let firings = timetable.firings(from, self.now).into_iter();
            let without_run = firings.filter(|&firing| !self.matching.has_run(index, firing));
            times.extend(without_run.map(|firing| firing.at));
        }
        times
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
            if !timetable.is_understood() {
                problems.push(Problem::without_run(
                    Kind::Unchecked,
                    Some(timetable),
                    timetable.changed_at,
                ));
            }
        }
        let failed = self.unscheduled_failures().into_iter();
        problems.extend(failed.map(|run| Problem {
            piece: Some(run.piece()),
            ..about(Kind::Failed, None, run)
        }));
        for (run, origin) in self.matching.runs() {
            if matches!(run.outcome, Outcome::Waiting(since) if since < before(self.now, QUEUEING))
            {
                problems.push(about(
                    Kind::Stuck,
                    origin.map(|index| &self.timetables[index]),
                    run,
                ));
            }
        }
        problems
    }

    /// For each schedule that has no overlap now, the latest within `since`.
    pub fn past_overlaps(&self) -> Vec<Problem> {
        let since = before(self.now, self.criteria.since);
        let mut overlaps = Vec::new();
        for (index, timetable) in self.timetables.iter().enumerate() {
            let mut next_began = None;
            let overlapped = self.matching.runs_of(index).find(|run| {
                let overlaps = next_began.is_some_and(|began| {
                    run.began_at.is_some() && run.ended_at.unwrap_or(self.now) > since.max(began)
                });
                next_began = run.began_at.or(next_began);
                overlaps
            });
            if self.overlap(index).is_none() {
                overlaps.extend(overlapped.map(|run| about(Kind::Overlap, Some(timetable), run)));
            }
        }
        overlaps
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
            run.is_clear_success()
                && run.ended_at >= failed.ended_at
                && ((run.work, run.extras) == (failed.work, failed.extras)
                    || self.does_a_firings_work(index, run))
        };
        (!self.later_than(failed).iter().any(clears)).then_some(failed)
    }

    fn does_a_firings_work(&self, timetable: usize, run: &Past) -> bool {
        run.extras.is_none() && self.timetables[timetable].runs_the_same_as(run)
    }

    /// A success that no schedule started makes up for a firing before it.
    fn missed_firing(&self, index: usize) -> Option<Problem> {
        let timetable = &self.timetables[index];
        let firing = due_firing(timetable, self.criteria, self.now)?;
        let is_made_up_for = self.matching.runs().any(|(run, origin)| {
            origin.is_none()
                && run.created_at >= firing.earliest
                && run.is_clear_success()
                && self.does_a_firings_work(index, run)
        });
        let is_missed = !self.matching.has_run(index, firing)
            && !self.matching.may_have_had_run(index, firing)
            && !is_made_up_for;
        is_missed.then(|| Problem::without_run(Kind::Missed, Some(timetable), firing.at))
    }

    /// The oldest of the schedule's runs whose programs are going, if there are several.
    fn overlap(&self, timetable: usize) -> Option<&'a Past> {
        let running = self
            .matching
            .runs_of(timetable)
            .filter(|run| run.outcome == Outcome::Running);
        running.skip(1).last()
    }

    /// Of each piece of work, the newest run that has ended, if it has failed or was left half done lately. On a job
    /// with a schedule, only keys, tasks and steps are such pieces. A step's failure stands however old it is, like
    /// a schedule's.
    fn unscheduled_failures(&self) -> Vec<&'a Past> {
        let since = before(self.now, self.criteria.since);
        let mut judged = HashSet::new();
        let mut failures = Vec::new();
        for run in self.runs.iter().rev() {
            let piece = run.piece();
            let is_judged = self.timetables.is_empty() || !matches!(piece, Piece::Plain(..));
            let is_step = piece == Piece::Step;
            if !is_judged
                || (run.ended_at < Some(since) && !is_step)
                || !(self.has_ended(run) || self.is_left_half_done(run))
                || !judged.insert(piece)
            {
                continue;
            }
            let failure = match run.outcome {
                Outcome::Succeeded => self.failed_replica_of(run),
                _ if is_step && self.is_done_by_hand(run) => None,
                _ if run.is_over_quota => self.failed_replica_of(run).or(Some(run)),
                _ => Some(run),
            };
            failures.extend(failure);
            if run.is_clear_success() {
                judged.insert(Piece::Plain(run.work, run.extras));
            }
        }
        failures.sort_by_key(|run| run.created_at);
        failures
    }

    fn is_done_by_hand(&self, step: &Past) -> bool {
        let mut later = self.later_than(step).iter();
        later
            .any(|run| run.is_clear_success() && (run.work, run.extras) == (step.work, step.extras))
    }

    /// Whether the run was stopped in the middle of a key or a task, and no other has done that work.
    fn is_left_half_done(&self, run: &Past) -> bool {
        let has_done_it = |other: &Past| other.work_id == run.work_id && other.is_clear_success();
        run.outcome == Outcome::Cancelled
            && run.began_at.is_some()
            && !matches!(run.piece(), Piece::Plain(..))
            && !self.runs.iter().any(has_done_it)
    }

    /// A replica of the run that has failed for good. One that the quota refused says least.
    fn failed_replica_of(&self, run: &Past) -> Option<&'a Past> {
        if run.sender.is_none() || !matches!(run.piece(), Piece::Plain(..)) {
            return None;
        }
        let replicas = Vec::from_iter(self.runs.iter().filter(|other| other.sender == run.sender));
        let is_started_again = |failed: &Past| {
            let follows = |other: &&Past| {
                other.created_at > failed.created_at && other.marker != failed.marker
            };
            failed.is_over_quota && replicas.iter().any(follows)
        };
        Past::last_attempts(&replicas)
            .into_iter()
            .filter(|other| other.has_failed() && self.has_ended(other) && !is_started_again(other))
            .min_by_key(|other| other.is_over_quota)
    }
}

fn about(kind: Kind, timetable: Option<&Timetable>, run: &Past) -> Problem {
    Problem {
        run: Some(run.id),
        has_begun: run.began_at.is_some() && !run.is_over_quota,
        task: run.task().map(str::to_owned),
        ending: match &run.outcome {
            Outcome::Failed(words) => Some(words.to_string()),
            Outcome::Cancelled => Some("stopped halfway".to_owned()),
            _ => None,
        },
        ..Problem::without_run(kind, timetable, run.created_at)
    }
}
