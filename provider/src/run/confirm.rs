//! Checking a start against the job's list of runs.
//!
//! The decision to start rests on that list, which may lag or hide markers. Once it shows the new
//! run it shows every earlier one too, and how it shows markers, so a doubled run comes to light.

use std::sync::atomic::Ordering;

use scaleway::runs::Run;

use super::{
    Error, Refusal, Result, Warning,
    contest::GIVING_WAY,
    execution::Execution,
    history::{self, Search, contains},
    marker::Marker,
    retry::is_retry_of,
    start::Started,
    watch::{Watch, is_going},
};
use crate::run::claims::Claim;

impl Execution<'_> {
    /// For a start that has no rivals, finds out whether a list misled the decision to make it, and gives
    /// the runs that do the work.
    ///
    /// # Errors
    /// Those of [`check_against`](Self::check_against). A list that cannot be read is only a warning.
    pub(super) async fn confirm(&self, started: Started) -> Result<Vec<Run>> {
        let relied_on_list = started.was_resent || self.marker.is_resumable();
        if relied_on_list && let Some(listed) = self.list_once_shown(&started).await {
            return self.check_against(&started, &listed).await;
        }
        Ok(started.runs)
    }

    /// Undoes or reports what a list that shows the start brings to light, and gives the runs that do the work.
    ///
    /// # Errors
    /// If a resend started the work twice, and the second run was not stopped before it began.
    pub(super) async fn check_against(
        &self,
        started: &Started,
        listed: &[Run],
    ) -> Result<Vec<Run>> {
        let made_at = started.runs.first().and_then(|own| own.created_at);
        let earlier: Vec<_> = listed
            .iter()
            .filter(|run| run.created_at < made_at && !contains(&started.runs, run))
            .collect();

        let hides_markers = listed
            .iter()
            .any(|run| contains(&started.runs, run) && Marker::on(run).is_none());
        if hides_markers && self.marker.is_keyed() {
            return Err(self.withdraw_unmarked(started).await);
        }
        if hides_markers {
            self.check_without_markers(started, &earlier).await?;
            return Ok(started.runs.clone());
        }
        if let Some(run) = earlier.iter().find(|run| self.has_same_inputs(run)) {
            self.warn_of_same_inputs(run);
        }
        if started.was_resent {
            return self.first_of_resends(started.runs.clone(), listed).await;
        }
        Ok(started.runs.clone())
    }

    /// The job's runs since the start, once its own are among them. `None` if that does not come about.
    pub(super) async fn list_once_shown(&self, started: &Started) -> Option<Vec<Run>> {
        let client = self.timed().client;
        let search = Search {
            job: self.job.id,
            since: history::newest_time(&started.before),
            page_size: history::PAGE + started.runs.len(),
        };
        let list = || search.all(&client, |_| true);
        match client.list_until_shown(started.runs.first()?, list).await {
            Ok(listed) => Some(listed),
            // The wait that comes next reports the interruption.
            Err(_) if self.platform.clock().check().is_err() => None,
            Err(cause) => {
                self.warn(Warning::StartUnchecked { cause });
                None
            }
        }
    }

    /// The runs that were `found` and the `listed` ones with their marker, oldest first.
    pub(super) fn all_of_this_start(&self, found: &[Run], listed: &[Run]) -> Vec<Run> {
        let marked = listed
            .iter()
            .filter(|run| self.marker.is_on(run) || contains(found, run));
        let unlisted = found.iter().filter(|run| !contains(listed, run));
        let mut all: Vec<_> = marked.chain(unlisted).cloned().collect();
        all.sort_by_key(|run| run.created_at);
        all
    }

    /// The runs of the first request that took effect. Those of later ones are stopped.
    async fn first_of_resends(&self, found: Vec<Run>, listed: &[Run]) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = Vec::new();
        for run in self.all_of_this_start(&found, listed) {
            // A retry may be a run of its own, which takes a failed one's place and doubles nothing.
            let predecessor = runs
                .iter_mut()
                .find(|failed| is_retry_of(&run, failed, self.job.retries()));
            match predecessor {
                Some(failed) if !contains(&found, &run) => *failed = run,
                _ => runs.push(run),
            }
        }
        if runs.len() <= self.inputs.run_count() {
            return Ok(found);
        }
        let duplicates = runs.split_off(self.inputs.run_count());
        if let Some(first) = runs.first() {
            self.stop_duplicates(duplicates, first).await?;
            let first = self.platform.id(first.id);
            self.warn(Warning::SecondRunStopped { first });
        }
        Ok(runs)
    }

    /// Stops `duplicates`, which repeat the work of `first`. It is an error unless none of them began.
    pub(super) async fn stop_duplicates(&self, duplicates: Vec<Run>, first: &Run) -> Result<()> {
        let platform = self.for_cleanup(GIVING_WAY);
        let mut watch = Watch::new(&platform, duplicates, self.job.retries());
        let stopped = watch.stop().await;

        if stopped.is_ok() && !watch.runs().iter().any(Run::has_begun) {
            return Ok(());
        }
        Err(Error::StartedTwice {
            job: self.job.name.clone(),
            first: self.platform.id(first.id),
            next_try: self.next_try(),
            source: stopped.err(),
        })
    }

    /// Whether the run would have been picked up, had a list shown it before the start.
    fn has_same_inputs(&self, run: &Run) -> bool {
        let is_claimed = Marker::on(run)
            .is_some_and(|text| self.platform.is_claimed(&Claim::Marker(text.to_owned())));
        !self.marker.shares_key_with(run)
            && self.marker.family.includes(run)
            && is_going(run)
            && !is_claimed
    }

    /// Warns if the run may be that of a killed apply with these inputs.
    pub(super) fn warn_of_same_inputs(&self, run: &Run) {
        if self.has_same_inputs(run) {
            self.warn(Warning::DuplicateListedLate {
                job: self.job.name.clone(),
                run: self.platform.id(run.id),
            });
        }
    }

    /// Stops a keyed start that no later try could recognise, unless its program has begun.
    async fn withdraw_unmarked(&self, started: &Started) -> Error {
        let platform = self.for_cleanup(GIVING_WAY);
        let mut watch = Watch::new(&platform, started.runs.clone(), self.job.retries());
        if let Err(error) = watch.stop_unless_begun().await {
            tracing::warn!("cannot stop the run: {}", scaleway::chain(&*error));
        }
        let begun = watch
            .runs()
            .into_iter()
            .find(|run| run.has_begun() || is_going(run));
        let begun = begun.map(|run| self.platform.id(run.id));
        Refusal::MarkersHidden { begun }.into()
    }

    /// While lists do not show markers, any `earlier` run that this process did not start may be the
    /// same work.
    async fn check_without_markers(&self, started: &Started, earlier: &[&Run]) -> Result<()> {
        let mut foreign = earlier.to_vec();
        foreign.retain(|run| !self.platform.is_claimed(&Claim::StartedRun(run.id)));

        if started.was_resent
            && let Some(new) = foreign.iter().find(|run| !contains(&started.before, run))
        {
            self.stop_duplicates(started.runs.clone(), new).await?;
            return Err(Error::ResendAmbiguous {
                candidate: self.platform.id(new.id),
            });
        }

        if let Some(going) = foreign.iter().find(|run| is_going(run))
            && self.marker.is_resumable()
            && !self.options.exclusive
        {
            self.warn(Warning::DuplicateUnmarked {
                job: self.job.name.clone(),
                run: self.platform.id(going.id),
            });
        }
        Ok(())
    }

    /// Warns, once, that an exclusive run is not alone.
    pub(super) fn warn_of_overlap(&self, run: &Run) {
        if !self.has_warned_of_overlap.swap(true, Ordering::Relaxed) {
            self.warn(Warning::NotAlone {
                job: self.job.name.clone(),
                run: self.platform.id(run.id),
            });
        }
    }
}
