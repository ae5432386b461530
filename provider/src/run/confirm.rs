//! Checking a start against the job's list of runs.
//!
//! The decision to start rests on that list, which may lag or hide markers. Once it shows the new
//! run it shows every earlier one too, and how it shows markers, so a doubled run comes to light.

use std::time::Duration;

use scaleway::runs::Run;

use super::{
    Error, Result, Warning,
    execution::Execution,
    history,
    marker::Marker,
    retry::{is_retry_of, may_be_retried},
    start::Started,
    verdict::succeeded,
    watch::{Watch, is_going},
};
use crate::platform::Claim;

/// How long a run that turns out to be a duplicate is given to stop.
const STOPPING: Duration = Duration::from_secs(60);

/// The runs that do the work.
pub enum Confirmed {
    /// Those of this start.
    Own(Vec<Run>),
    /// The run that had the key first. The new one was stopped before it began.
    Earlier(Box<Run>),
}

impl Execution<'_> {
    /// Finds out whether a list misled the decision to start, and undoes or reports what came of that.
    ///
    /// # Errors
    /// If the work was started twice, and the second run was not stopped before it began. A list that
    /// cannot be read is only a warning.
    pub(super) async fn confirm(&self, started: Started) -> Result<Confirmed> {
        let relied_on_list =
            started.was_resent || self.marker.is_resumable() || self.options.exclusive;
        let own = match started.runs.first() {
            Some(own) if relied_on_list => own,
            _ => return Ok(Confirmed::Own(started.runs)),
        };
        let Some(listed) = self.list_once_shown(own, &started).await else {
            return Ok(Confirmed::Own(started.runs));
        };
        let earlier: Vec<_> = listed
            .iter()
            .filter(|run| run.created_at < own.created_at && !contains(&started.runs, run))
            .collect();

        let hides_markers = listed
            .iter()
            .any(|run| run.id == own.id && Marker::on(run).is_none());
        if hides_markers {
            self.check_without_markers(&started, &earlier).await?;
            return Ok(Confirmed::Own(started.runs));
        }

        let key_holder = earlier
            .iter()
            .find(|run| self.holds_key(run, &started.before));
        if let Some(&holder) = key_holder {
            let duplicates = self.all_of_this_start(&started.runs, &listed);
            self.stop_duplicates(duplicates, holder).await?;
            return Ok(Confirmed::Earlier(Box::new(holder.clone())));
        }

        self.warn_of_late_listed(&earlier);
        if started.was_resent {
            let runs = self.first_of_resends(started.runs, &listed).await?;
            return Ok(Confirmed::Own(runs));
        }
        Ok(Confirmed::Own(started.runs))
    }

    /// The job's newest runs, once `own` is among them. `None` if that does not come about.
    async fn list_once_shown(&self, own: &Run, started: &Started) -> Option<Vec<Run>> {
        let client = self.timed().client;
        let page_size = history::PAGE + started.runs.len();
        let list = || history::since(&client, self.job.id, &started.before, page_size);
        match client.list_until_shown(own, list).await {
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
    fn all_of_this_start(&self, found: &[Run], listed: &[Run]) -> Vec<Run> {
        let marked = listed.iter().filter(|run| self.marker.is_on(run));
        let unlisted = found.iter().filter(|run| !contains(listed, run));
        let mut all: Vec<_> = marked.chain(unlisted).cloned().collect();
        all.sort_by_key(|run| run.created_at);
        all
    }

    /// Whether a run of another start has done the work under this start's key, or may be doing it.
    /// A failed one that was listed `before` has had its time to be retried.
    fn holds_key(&self, run: &Run, before: &[Run]) -> bool {
        let has_same_key = self.marker.is_keyed() && self.marker.shares_family_with(run);
        if !has_same_key || self.marker.is_on(run) {
            return false;
        }
        let awaits_retry = may_be_retried(run, self.job.retries()) && !contains(before, run);
        is_going(run) || awaits_retry || succeeded(run, &self.options.success_exit_codes)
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
        }
        Ok(runs)
    }

    /// Stops `duplicates`, which repeat the work of `first`. It is an error unless none of them began.
    async fn stop_duplicates(&self, duplicates: Vec<Run>, first: &Run) -> Result<()> {
        let platform = self.for_cleanup(STOPPING);
        let mut watch = Watch::new(&platform, duplicates, self.job.retries());
        let stopped = watch.stop().await;

        let first = self.platform.id(first.id);
        let has_begun = watch.runs().iter().any(|run| run.started_at.is_some());
        if stopped.is_ok() && !has_begun {
            self.warn(Warning::SecondRunStopped { first });
            return Ok(());
        }
        Err(Error::StartedTwice {
            job: self.job.name.clone(),
            first,
            next_try: self.next_try(),
            source: stopped.err(),
        })
    }

    /// Warns of an `earlier` run that would have held this one back, had the list shown it.
    fn warn_of_late_listed(&self, earlier: &[&Run]) {
        for run in earlier {
            if !is_going(run) || self.marker.is_on(run) {
                continue;
            }
            let is_claimed = Marker::on(run)
                .is_some_and(|text| self.platform.is_claimed(&Claim::Marker(text.to_owned())));
            if self.marker.shares_family_with(run) && !is_claimed {
                self.warn(Warning::DuplicateListedLate {
                    job: self.job.name.clone(),
                    run: self.platform.id(run.id),
                });
                return;
            }
            if self.options.exclusive {
                self.warn_of_overlap(run);
                return;
            }
        }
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

        if self.marker.is_keyed() {
            self.warn(Warning::KeyNotHonoured);
        }
        let Some(going) = foreign.iter().find(|run| is_going(run)) else {
            return Ok(());
        };
        if self.options.exclusive {
            self.warn_of_overlap(going);
        } else if self.marker.is_resumable() {
            self.warn(Warning::DuplicateUnmarked {
                job: self.job.name.clone(),
                run: self.platform.id(going.id),
            });
        }
        Ok(())
    }

    fn warn_of_overlap(&self, run: &Run) {
        self.warn(Warning::NotAlone {
            job: self.job.name.clone(),
            run: self.platform.id(run.id),
        });
    }
}

fn contains(runs: &[Run], run: &Run) -> bool {
    runs.iter().any(|each| each.id == run.id)
}
