//! Which firing started which run. No I/O.
//!
//! A firing gets one run, which was made soon after it. Where several could have started a run, its command and
//! arguments decide. Before the last change those may have been others, and so may the times.

use std::{collections::HashSet, ops::Range, time::Duration};

use jiff::Timestamp;

use super::{
    after, before,
    past::{Past, Work},
    timetable::{Firing, Timetable},
};

/// How late a run may be for its firing, unless the grace is longer.
const LATE: Duration = Duration::from_mins(10);
/// A run that comes so soon after a firing is hardly one by hand.
const PROMPT: Duration = Duration::from_mins(1);
/// Allows for Scaleway's clocks differing from each other.
pub const EARLY: Duration = Duration::from_secs(5);

/// A firing of the timetable with this index, and the index of its run.
struct Slot {
    timetable: usize,
    at: Timestamp,
    run: Option<usize>,
}

pub struct Matching<'a> {
    timetables: &'a [Timetable],
    /// Oldest first.
    runs: &'a [Past],
    late: Duration,
    /// In the order of their times.
    slots: Vec<Slot>,
    /// For each run, the index of the timetable that started it.
    origins: Vec<Option<usize>>,
}

impl<'a> Matching<'a> {
    /// `runs` are oldest first.
    pub fn new(timetables: &'a [Timetable], runs: &'a [Past], grace: Duration) -> Self {
        let late = grace.max(LATE);
        let mut slots = Vec::new();
        if let (Some(oldest), Some(newest)) = (runs.first(), runs.last()) {
            let (from, to) = (
                before(oldest.created_at, late),
                after(newest.created_at, EARLY),
            );
            for (timetable, each) in timetables.iter().enumerate() {
                let firings = each.firings(from, to).into_iter();
                slots.extend(firings.map(|firing| Slot {
                    timetable,
                    at: firing.at,
                    run: None,
                }));
            }
        }
        slots.sort_by_key(|slot| slot.at);
        let mut matching = Self {
            timetables,
            runs,
            late,
            slots,
            origins: vec![None; runs.len()],
        };
        matching.match_by_time(|index, run| timetables[index].runs_the_same_as(run));
        matching.match_former_work();
        for timetable in 0..timetables.len() {
            matching.match_under_other_times(timetable);
        }
        matching
    }

    /// Gives timetables the runs from before their commands or arguments were changed.
    fn match_former_work(&mut self) {
        let timetables = self.timetables;
        let oldest: Vec<_> = (0..timetables.len())
            .map(|index| self.runs_of(index).last())
            .collect();
        // Once a timetable has run what it runs now, another's success must not cover for it. A failure of something
        // else may come from an edit that was taken back.
        let may_be_former = |index: usize, run: &Past| {
            let is_anothers = timetables.iter().any(|each| each.runs_the_same_as(run));
            !is_anothers
                && (run.has_failed()
                    || oldest[index].is_none_or(|oldest| run.created_at < oldest.created_at))
        };
        let former_work = self.former_work();
        self.match_by_time(|index, run| {
            may_be_former(index, run) && former_work.contains(&(index, run.work))
        });
        self.match_by_time(may_be_former);
    }

    fn is_unmatched(&self, run: usize) -> bool {
        self.origins[run].is_none() && self.runs[run].marker.is_none()
    }

    /// The slots whose firings came shortly before the run.
    fn slots_near(&self, run: &Past) -> Range<usize> {
        let (earliest, latest) = (
            before(run.created_at, self.late),
            after(run.created_at, EARLY),
        );
        self.slots.partition_point(|slot| slot.at < earliest)
            ..self.slots.partition_point(|slot| slot.at <= latest)
    }

    /// What timetables ran before they were changed, as far as runs show that only one of them can have started.
    fn former_work(&self) -> HashSet<(usize, Work)> {
        let mut former = HashSet::new();
        for (index, run) in self.runs.iter().enumerate() {
            let near = self.slots[self.slots_near(run)].iter();
            let mut candidates = near.filter(|slot| {
                slot.run.is_none() && self.timetables[slot.timetable].may_have_run(run)
            });
            if self.is_unmatched(index)
                && let Some(first) = candidates.next()
                && candidates.all(|slot| slot.timetable == first.timetable)
            {
                former.insert((first.timetable, run.work));
            }
        }
        former
    }

    /// Gives each run to the latest free firing of a timetable that `fits`. The earliest would hide a missed one
    /// for ever after.
    fn match_by_time(&mut self, fits: impl Fn(usize, &Past) -> bool) {
        for (index, run) in self.runs.iter().enumerate() {
            if !self.is_unmatched(index) {
                continue;
            }
            let near = self.slots_near(run);
            let is_free = |slot: &&mut Slot| {
                slot.run.is_none()
                    && self.timetables[slot.timetable].may_have_run(run)
                    && fits(slot.timetable, run)
            };
            let free = self.slots[near].iter_mut().rfind(is_free);
            if let Some(slot) = free {
                slot.run = Some(index);
                self.origins[index] = Some(slot.timetable);
            }
        }
    }

    /// Gives a timetable the runs of its command from before its last change, if its times were others then.
    /// A single one that follows the run of its last firing until then was started by hand.
    fn match_under_other_times(&mut self, index: usize) {
        let timetable = &self.timetables[index];
        let until = if timetable.is_understood() {
            timetable.changed_at
        } else {
            Timestamp::MAX
        };
        let is_stray = |&run: &usize| {
            self.is_unmatched(run)
                && (timetable.made_at..=until).contains(&self.runs[run].created_at)
                && timetable.runs_the_same_as(&self.runs[run])
        };
        let strays: Vec<usize> = (0..self.runs.len()).filter(is_stray).collect();
        if strays.is_empty() {
            return;
        }
        let last_firing = timetable.last_firing(timetable.changed_at);
        let had_these_times = strays.len() == 1
            && last_firing.is_some_and(|firing| {
                self.has_run(index, firing) && firing.at < self.runs[strays[0]].created_at
            });
        if !had_these_times {
            for run in strays {
                self.origins[run] = Some(index);
            }
        }
    }

    /// Whether this firing of the timetable has a run.
    pub fn has_run(&self, timetable: usize, firing: Firing) -> bool {
        [firing.earliest, firing.at].into_iter().any(|at| {
            let first = self.slots.partition_point(|slot| slot.at < at);
            let mut slots = self.slots[first..].iter().take_while(|slot| slot.at == at);
            slots.any(|slot| slot.timetable == timetable && slot.run.is_some())
        })
    }

    /// Whether a run that nothing else explains came right at this firing, with words that have been changed since.
    pub fn may_have_had_run(&self, timetable: usize, firing: Firing) -> bool {
        let right_then = before(firing.at, EARLY)..after(firing.at, PROMPT);
        self.runs.iter().enumerate().any(|(index, run)| {
            right_then.contains(&run.created_at)
                && self.is_unmatched(index)
                && self.timetables[timetable].may_have_run(run)
                && !self
                    .timetables
                    .iter()
                    .any(|each| each.runs_the_same_as(run))
        })
    }

    /// Each run, oldest first, with the index of the timetable that started it.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = (&'a Past, Option<usize>)> {
        self.runs.iter().zip(self.origins.iter().copied())
    }

    /// The runs that the timetable started, newest first.
    pub fn runs_of(&self, timetable: usize) -> impl Iterator<Item = &'a Past> {
        let own = self
            .runs()
            .rev()
            .filter(move |(_, origin)| *origin == Some(timetable));
        own.map(|(run, _)| run)
    }
}
