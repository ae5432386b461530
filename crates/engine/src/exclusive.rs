//! The job's runs of other work, which an exclusive run has to keep clear of.

use uuid::Uuid;

use crate::{
    Markers, Run, State,
    election::Candidate,
    group_attempts,
    tracked::{Observation, Tracked, track},
};

/// The runs that are no task's. They are kept only for an exclusive task, and to find the retry of a given run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bystanders(pub Vec<Tracked>);

impl Bystanders {
    pub fn observe(&mut self, run: Run, observation: Observation<'_>) {
        track(&mut self.0, run, observation);
    }

    /// Those that may still change. An exclusive task starts only when there are none.
    pub fn pending(&self) -> impl Iterator<Item = &Tracked> {
        self.0.iter().filter(|known| known.is_pending())
    }

    /// The run to which `own`, which is exclusive and queued, has to give way.
    pub fn goes_before(&self, own: &Candidate<'_>, markers: Markers) -> Option<Uuid> {
        let goes_first = |other: &&Candidate<'_>| {
            let run = &other.last.run;
            // If lists show no markers, two exclusive runs must not both give way.
            let gives_way = own.is_before(other) && (run.is_exclusive || markers != Markers::Shown);
            let never_begins = gives_way || run.state == State::Stopping;
            other.last.is_pending() && (other.has_begun() || !never_begins)
        };
        let all = Candidate::all_of(&self.0);
        all.iter().find(goes_first).map(|other| other.last.run.id)
    }

    /// A run whose program has been going at the same time as that of `own`.
    pub fn overlap_with(&self, own: &Candidate<'_>) -> Option<Uuid> {
        let overlaps = |other: &&Candidate<'_>| {
            own.outlasts_beginning_of(other) && other.outlasts_beginning_of(own)
        };
        let all = Candidate::all_of(&self.0);
        all.iter().find(overlaps).map(|other| other.last.run.id)
    }

    /// Takes out a run that is the retry of one of `runs`.
    pub fn take_retry(&mut self, runs: &[Tracked]) -> Option<Tracked> {
        let joins_a_group = |other: &Tracked| {
            let mut all = Vec::from_iter(runs.iter().chain([other]));
            all.sort_by_key(|known| known.run.rank());
            group_attempts(&all).len() == group_attempts(runs).len()
        };
        let is_retry = |other: &Tracked| {
            runs.iter().any(|known| other.run.is_retry_of(&known.run)) && joins_a_group(other)
        };
        Some(self.0.remove(self.0.iter().position(is_retry)?))
    }
}
