//! What a job's history says of an idempotency key. A key names one piece of work.

use std::cmp::Reverse;

use jiff::Timestamp;
use scaleway::runs::Run;

use super::{
    Error, Inputs, Options, Refusal, Result,
    error::RunStatus,
    history::{self, PAGE, Search},
    marker::{Facts, Family, Override},
    verdict::succeeded,
    watch::is_going,
};
use crate::{
    platform::{During, Platform},
    run::claims::Claim,
};

/// The run that makes a start under its key needless.
#[derive(Debug)]
pub enum Holder {
    Succeeded(Run),
    Going(Run),
}

/// Some work, and the key that it is to be done under.
pub struct Keyed<'a> {
    pub platform: &'a Platform,
    pub family: &'a Family,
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

        let family = self.family.to_string();
        let unlisted = history::unlisted(self.platform, self.family.job(), Some(&family)).await;
        let mut runs = unlisted.during(STEP)?;
        let (mut listed, count) = self.search().await.during(STEP)?;
        if count > PAGE && !self.is_done_by_any(&listed) {
            // That took its time, and others may have started meanwhile.
            (listed, _) = self.search().await.during(STEP)?;
        }
        runs.retain(|run| !history::contains(&listed, run));
        runs.extend(listed);
        runs.sort_by_key(|run| Reverse((run.created_at, run.id)));
        Ok(runs)
    }

    /// The listed runs under the key, and how many were read to find them. A process reads the whole history
    /// only once for each key.
    async fn search(&self) -> scaleway::Result<(Vec<Run>, usize)> {
        let job = self.family.job();
        let search = match self.none_before() {
            Some(time) => Search::recent(job, Some(time)),
            None => Search {
                job,
                since: None,
                page_size: usize::MAX,
            },
        };
        let mut count = 0;
        let mut newest = None;
        let is_wanted = |run: &Run| {
            count += 1;
            newest = newest.max(run.created_at);
            self.family.includes(run)
        };
        let is_enough = |runs: &[Run]| self.is_done_by_any(runs);
        let runs = search
            .until(&self.platform.client, is_wanted, is_enough)
            .await?;

        let oldest = runs.iter().filter_map(|run| run.created_at).min();
        if let Some(none_before) = oldest.or(newest)
            && !self.is_done_by_any(&runs)
        {
            self.platform.claim(Claim::KeySearched {
                job,
                family: self.family.to_string(),
                none_before,
            });
        }
        Ok((runs, count))
    }

    fn none_before(&self) -> Option<Timestamp> {
        let times = self.platform.run_claims(|claim| match claim {
            Claim::KeySearched {
                job,
                family,
                none_before,
            } if *job == self.family.job() && *family == self.family.to_string() => {
                Some(*none_before)
            }
            _ => None,
        });
        times.into_iter().max()
    }

    fn is_done_by_any(&self, runs: &[Run]) -> bool {
        runs.iter()
            .any(|run| self.has_succeeded(run) && self.check_same_work(run).is_ok())
    }

    fn has_succeeded(&self, run: &Run) -> bool {
        succeeded(run, &self.options.success_exit_codes)
    }

    /// Which of the key's `runs`, newest first, has done the work or is doing it.
    ///
    /// # Errors
    /// [`Error::KeyClash`] if that run does other work.
    pub fn holder(&self, runs: &[Run]) -> Result<Option<Holder>> {
        let mut clash = None;
        for run in runs.iter().filter(|run| self.has_succeeded(run)) {
            match self.check_same_work(run) {
                Ok(()) => return Ok(Some(Holder::Succeeded(run.clone()))),
                Err(error) => clash = Some(error),
            }
        }
        if let Some(error) = clash {
            return Err(error);
        }
        // Any later one is a rival that is about to give way.
        let Some(earliest) = runs.iter().rfind(|run| is_going(run)) else {
            return Ok(None);
        };
        self.check_same_work(earliest)?;
        Ok(Some(Holder::Going(earliest.clone())))
    }

    /// Refuses to let another's run under the key stand for this work, if its overrides differ.
    pub fn check_same_work(&self, run: &Run) -> Result<()> {
        if Facts::on(run).is_err() {
            let run = self.platform.id(run.id);
            return Err(Refusal::UnreadableMarker { run }.into());
        }
        let differing = Override::differing(self.inputs, run);
        // A repeat has the overrides of its run merged with those of the job.
        if differing.is_empty()
            || self.options.repeats.is_some()
            || self.options.own_runs.includes(run)
        {
            return Ok(());
        }
        Err(Error::KeyClash {
            run: RunStatus::of(self.platform, run),
            differing,
        })
    }
}
