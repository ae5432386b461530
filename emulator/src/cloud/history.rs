//! All runs, indexed so that a job's long history slows nothing else down.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use uuid::Uuid;

use super::run::Run;
use crate::clock::{DAY, after};

const KEPT_DAYS: u32 = 60;

#[derive(Default)]
pub struct History {
    /// The runs of each definition, oldest first.
    runs: HashMap<Uuid, VecDeque<Run>>,
    /// Each run's definition and creation time, which say where it is in `runs`.
    places: HashMap<Uuid, (Uuid, Timestamp)>,
    /// The runs that were unfinished at the last [`History::expire`] or came since, oldest first.
    live: Vec<Uuid>,
    /// Finished runs, and when each leaves the history.
    leaving: VecDeque<(Timestamp, Uuid)>,
}

impl History {
    pub fn insert(&mut self, run: Run) {
        self.places.insert(run.id, (run.job.id, run.created_at));
        if !run.state.is_final() {
            self.live.push(run.id);
        }
        let runs = self.runs.entry(run.job.id).or_default();
        let index = runs.partition_point(|other| other.created_at <= run.created_at);
        runs.insert(index, run);
    }

    pub fn get(&self, id: Uuid) -> Option<&Run> {
        let (definition_id, index) = self.locate(id)?;
        self.runs.get(&definition_id)?.get(index)
    }

    pub fn get_mut(&mut self, id: Uuid) -> Option<&mut Run> {
        let (definition_id, index) = self.locate(id)?;
        self.runs.get_mut(&definition_id)?.get_mut(index)
    }

    pub fn remove(&mut self, id: Uuid) -> Option<Run> {
        let (definition_id, index) = self.locate(id)?;
        self.places.remove(&id);
        self.runs.get_mut(&definition_id)?.remove(index)
    }

    pub fn remove_all_of(&mut self, definition_id: Uuid) {
        for run in self.runs.remove(&definition_id).unwrap_or_default() {
            self.places.remove(&run.id);
        }
    }

    /// The runs that will still change, oldest first.
    pub fn unfinished(&self) -> impl Iterator<Item = &Run> {
        let runs = self.live.iter().filter_map(|id| self.get(*id));
        runs.filter(|run| !run.state.is_final())
    }

    /// The runs of these definitions that are `wanted`, oldest first.
    pub fn of(
        &self,
        definition_ids: impl IntoIterator<Item = Uuid>,
        wanted: impl Fn(&Run) -> bool,
    ) -> Vec<&Run> {
        let histories = definition_ids
            .into_iter()
            .filter_map(|id| self.runs.get(&id));
        let histories: Vec<_> = histories.collect();
        let runs = histories.iter().copied().flatten();
        let mut found: Vec<_> = runs.filter(|run| wanted(run)).collect();
        if histories.len() > 1 {
            found.sort_by_key(|run| run.created_at);
        }
        found
    }

    /// Drops the runs that finished too long ago.
    pub fn expire(&mut self, now: Timestamp) {
        for id in std::mem::take(&mut self.live) {
            match self.get(id) {
                Some(run) if run.state.is_final() => {
                    let leaves = after(run.updated_at, DAY * KEPT_DAYS);
                    let index = self.leaving.partition_point(|(time, _)| *time <= leaves);
                    self.leaving.insert(index, (leaves, id));
                }
                Some(_) => self.live.push(id),
                None => {}
            }
        }
        while let Some((_, id)) = self.leaving.pop_front_if(|(leaves, _)| *leaves <= now) {
            self.remove(id);
        }
    }

    fn locate(&self, id: Uuid) -> Option<(Uuid, usize)> {
        let &(definition_id, created_at) = self.places.get(&id)?;
        let runs = self.runs.get(&definition_id)?;
        let first = runs.partition_point(|run| run.created_at < created_at);
        let offset = runs.range(first..).position(|run| run.id == id)?;
        Some((definition_id, first + offset))
    }
}
