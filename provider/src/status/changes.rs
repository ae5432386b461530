//! What `status` would have said of a job throughout a span of time. No I/O.
//!
//! A run keeps its times, and a job's note those of the troubles that an apply has ended. So the verdict of an earlier
//! moment can be worked out again, which is all the memory that a monitor needs.

use std::{ops::RangeInclusive, time::Duration};

use jiff::Timestamp;
use scaleway::{Id, jobs::Definition};

use super::{
    Criteria, Kind, Problem, after, before,
    judge::{self, Case, QUEUEING},
    past::{Outcome, Past},
    timetable::Timetable,
};
use crate::platform::trouble::{BRIEF, Ended};

/// How many moments within a span are judged, the latest first. A job that fails every minute has more after a long gap.
const MOST_MOMENTS: usize = 200;
const INSTANT: Duration = Duration::from_micros(1);

/// One job's problems over a span.
#[derive(Debug)]
pub struct Changes {
    pub id: Id,
    pub name: String,
    /// Those at the end of the span.
    pub standing: Vec<Problem>,
    /// Those that it did not have at the beginning, whether or not they still stand.
    pub arisen: Vec<Problem>,
    /// Of each trouble that is over, its last problem.
    pub resolved: Vec<Problem>,
    /// How many early moments were not judged, at each of which a problem may have come and gone.
    pub left_out: usize,
}

/// All that a job is judged by.
pub struct History<'a> {
    pub job: &'a Definition,
    pub timetables: &'a [Timetable],
    /// Oldest first.
    pub runs: &'a [Past],
    pub ended: &'a [Ended],
    pub criteria: Criteria,
}

impl History<'_> {
    pub fn changes(&self, id: Id, span: &RangeInclusive<Timestamp>) -> Changes {
        let (from, to) = (*span.start(), *span.end());
        let stood = self.problems_at(from, from);
        let standing = if from == to {
            stood.clone()
        } else {
            self.problems_at(to, from)
        };
        let mut arisen: Vec<Problem> = Vec::new();
        let moments = self.moments(from, to);
        let left_out = moments.len().saturating_sub(MOST_MOMENTS);
        let meanwhile = moments.into_iter().skip(left_out);
        let meanwhile = meanwhile.flat_map(|moment| self.problems_at(moment, from));
        for problem in meanwhile.chain(standing.clone()) {
            if !stood
                .iter()
                .chain(&arisen)
                .any(|known| known.is_same(&problem))
            {
                arisen.push(problem);
            }
        }
        let mut resolved: Vec<Problem> = Vec::new();
        for problem in stood.iter().chain(&arisen).rev() {
            if !standing
                .iter()
                .chain(&resolved)
                .any(|other| other.is_like(problem))
            {
                resolved.insert(0, problem.clone());
            }
        }
        Changes {
            id,
            name: self.job.name.clone(),
            standing,
            arisen,
            resolved,
            left_out,
        }
    }

    /// Failures count from as far back as they did at `from`, so that none passes for resolved by growing old.
    fn problems_at(&self, moment: Timestamp, from: Timestamp) -> Vec<Problem> {
        let passed = Duration::try_from(from.duration_until(moment)).unwrap_or_default();
        let criteria = Criteria {
            since: self.criteria.since + passed,
            ..self.criteria
        };
        let runs = Vec::from_iter(self.runs.iter().filter_map(|run| run.as_of(moment)));
        let mut problems =
            Case::new(criteria, moment, self.timetables, &runs).problems_with(self.job);
        let going_on = self.ended.iter().filter(|ended| moment < ended.at);
        problems.extend(going_on.filter_map(|it| judge::problem_of(it.trouble, criteria, moment)));
        // Schedules are known only as they are now. An apply that is under way looks like one that has stopped.
        problems.retain(|problem| match problem.kind {
            Kind::Unfinished => after(problem.at, criteria.grace.max(BRIEF)) <= moment,
            Kind::Unchecked => problem.at <= moment,
            _ => true,
        });
        problems
    }

    /// The moments between the two at which a problem may have arisen, in order. A healthy job has none.
    fn moments(&self, from: Timestamp, to: Timestamp) -> Vec<Timestamp> {
        let grace = self.criteria.grace;
        let case = Case::new(self.criteria, to, self.timetables, self.runs);
        let missed = case.firings_without_run(before(from, grace)).into_iter();
        let mut moments = Vec::from_iter(missed.map(|firing| after(firing, grace)));
        moments.extend(self.ended.iter().map(|ended| before(ended.at, INSTANT)));
        let mut busy_until = Timestamp::MIN;
        for (run, is_fired) in case.runs() {
            let stuck_at = after(run.created_at, QUEUEING + INSTANT);
            if run
                .began_at
                .or(run.ended_at)
                .is_some_and(|left_queue| left_queue > stuck_at)
            {
                moments.push(stuck_at);
            }
            if let Some(began_at) = run.began_at.filter(|_| is_fired) {
                let ended_at = run.ended_at.unwrap_or(Timestamp::MAX);
                moments.extend((began_at < busy_until).then_some(began_at));
                busy_until = busy_until.max(ended_at);
            }
            moments.extend(
                run.settled_at()
                    .filter(|_| run.outcome != Outcome::Succeeded),
            );
        }
        moments.retain(|&moment| from < moment && moment < to);
        moments.sort_unstable();
        moments.dedup();
        moments
    }
}
