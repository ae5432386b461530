//! What a job's history says of an idempotency key. A key names one piece of work.

use std::{cmp::Reverse, collections::HashMap};

use jiff::Timestamp;
use parking_lot::Mutex;
use scaleway::runs::Run;
use uuid::Uuid;

use super::{
    Error, Inputs, Options, Refusal, Result,
    error::RunStatus,
    feed::Feed,
    history::{self, Search},
    marker::{Facts, Marker, Override, WorkId},
    success::succeeded,
};
use crate::platform::{During, Platform};

/// For each job and key that this process has searched the whole history for, a time before which no run has the key.
#[derive(Default)]
struct Searched(Mutex<HashMap<(Uuid, String), Timestamp>>);

/// Some work, and the key that it is to be done under.
pub struct Keyed<'a> {
    pub platform: &'a Platform,
    pub work_id: &'a WorkId,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
}

impl Keyed<'_> {
    /// The runs under the key, newest first, back to one that has done the work.
    ///
    /// # Errors
    /// If the history cannot be read that far before the platform's clock halts.
    pub async fn runs(&self) -> Result<Vec<Run>> {
        const STEP: &str = "search the job's history for the idempotency key";

        let (job, work_id) = (self.work_id.job(), self.work_id.to_string());
        let has_key = |marker: &str| marker.split('.').next() == Some(&work_id);
        let feed = Feed::of(self.platform, job);
        let mut runs = feed
            .read_unlisted(&self.platform.client, has_key)
            .await
            .during(STEP)?;
        let mut listed = self.search().await.during(STEP)?;
        listed.retain(|run| !history::contains(&runs, run));
        runs.extend(listed);
        runs.sort_by_key(|run| Reverse((run.created_at, run.id)));
        Ok(runs)
    }

    /// The listed runs under the key. A process reads the whole history only once for each key.
    async fn search(&self) -> scaleway::Result<Vec<Run>> {
        let searched = self.platform.singleton::<Searched>();
        let (job, key) = (
            self.work_id.job(),
            (self.work_id.job(), self.work_id.to_string()),
        );
        let none_before = searched.0.lock().get(&key).copied();
        let search = match none_before.or(self.options.firing.and_then(|firing| firing.at)) {
            Some(time) => Search::recent(job, Some(time)),
            None => Search {
                job,
                since: None,
                page_size: usize::MAX,
            },
        };
        let mut newest = None;
        let is_wanted = |run: &Run| {
            newest = newest.max(run.created_at);
            self.work_id.includes(run)
        };
        let is_enough = |runs: &[Run]| self.is_done_by_any(runs);
        let runs = search
            .until(&self.platform.client, is_wanted, is_enough)
            .await?;

        let oldest = runs.iter().filter_map(|run| run.created_at).min();
        if let Some(none_before) = oldest.or(newest)
            && !self.is_done_by_any(&runs)
        {
            searched.0.lock().insert(key, none_before);
        }
        Ok(runs)
    }

    fn is_done_by_any(&self, runs: &[Run]) -> bool {
        runs.iter()
            .any(|run| self.has_succeeded(run) && self.check_same_work(run).is_ok())
    }

    fn has_succeeded(&self, run: &Run) -> bool {
        succeeded(run, &self.options.success_exit_codes)
    }

    /// For a plan: which of the key's `runs`, newest first, has done the work or is doing it.
    ///
    /// # Errors
    /// [`Error::KeyClash`] if that run does other work.
    pub fn holder<'r>(&self, runs: &'r [Run]) -> Result<Option<&'r Run>> {
        let mut clash = None;
        for run in runs.iter().filter(|run| self.has_succeeded(run)) {
            match self.check_same_work(run) {
                Ok(()) => return Ok(Some(run)),
                Err(error) => clash = Some(error),
            }
        }
        if let Some(error) = clash {
            return Err(error);
        }
        // Any later one is a duplicate that is about to give way.
        let Some(earliest) = runs
            .iter()
            .rfind(|run| run.is_going() && !Marker::says_again(run))
        else {
            return Ok(None);
        };
        self.check_same_work(earliest)?;
        Ok(Some(earliest))
    }

    /// Refuses to let another's run under the key stand for this work, if its overrides differ.
    pub fn check_same_work(&self, run: &Run) -> Result<()> {
        // A repeat has the overrides of its run merged with those of the job.
        let is_same = Override::differing(self.inputs, run).is_empty()
            || self.options.marker.is_some()
            || self.options.own_runs.includes(run);
        if is_same && Facts::on(run).is_ok() {
            Ok(())
        } else {
            Err(self.clash_with(run))
        }
    }

    /// Why a run under the key cannot stand for this work.
    pub fn clash_with(&self, run: &Run) -> Error {
        if Facts::on(run).is_err() {
            return Refusal::UnreadableMarker {
                run: self.platform.id(run.id),
            }
            .into();
        }
        Error::KeyClash {
            run: RunStatus::of(self.platform, run),
            differing: Override::differing(self.inputs, run),
        }
    }
}
