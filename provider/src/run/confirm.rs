//! Checking a start against the job's list of runs.
//!
//! The decision to start rests on that list, which may lag or hide markers. Once it shows the new
//! run it shows every earlier one too, and how it shows markers, so a doubled run comes to light.

use std::{collections::HashSet, time::Duration};

use scaleway::runs::{Run, state};

use super::{
    Event, Execution, Failed, MARKER_VARIABLE, Marker, history,
    verdict::succeeded,
    watch::{Watch, is_retry_of, may_be_retried},
};
use crate::{
    legacy::{During, Error, Result},
    platform::Claim,
};

/// How long a run that turns out to be a second one is given to stop.
const WITHDRAWAL: Duration = Duration::from_secs(60);

/// A start that has been answered, or whose runs have been found.
pub struct Started {
    pub runs: Vec<Run>,
    /// The job's newest runs just before it.
    pub before: Vec<Run>,
    pub was_resent: bool,
}

/// The runs that do the work.
pub enum Confirmed {
    Own(Vec<Run>),
    /// The run that had the key first. The new one was stopped before it began.
    Earlier(Vec<Run>),
}

impl Execution<'_> {
    /// # Errors
    /// If the work was started twice, and the second run was not stopped before it began.
    pub(super) async fn confirm(&self, started: Started) -> Result<Confirmed, Failed> {
        let relied_on_list =
            started.was_resent || self.marker.is_resumable() || self.options.exclusive;
        let own = match started.runs.first() {
            Some(own) if relied_on_list => own,
            _ => return Ok(Confirmed::Own(started.runs)),
        };
        let client = self.timed().client;
        let page_size = history::PAGE + started.runs.len();
        let list = || history::since(&client, self.job.id, &started.before, page_size);
        let listed = match client.list_until_shown(own, list).await {
            Ok(listed) => listed,
            Err(cause) => {
                if self.platform.clock().check().is_ok() {
                    self.warn(Error::new(
                        "Cannot check that the job was started only once",
                        cause.to_string(),
                    ));
                }
                return Ok(Confirmed::Own(started.runs));
            }
        };

        let own_ids: HashSet<_> = started.runs.iter().map(|run| run.id).collect();
        let is_earlier = |run: &&Run| run.created_at < own.created_at && !own_ids.contains(&run.id);
        let earlier: Vec<_> = listed.iter().filter(is_earlier).collect();
        if listed
            .iter()
            .any(|run| run.id == own.id && Marker::on(run).is_none())
        {
            self.check_without_markers(&started, &earlier).await?;
            return Ok(Confirmed::Own(started.runs));
        }
        if let Some(holder) = earlier
            .iter()
            .find(|run| self.holds_key(run, &started.before))
        {
            self.withdraw(self.all_of_this_start(&started.runs, &listed), holder)
                .await?;
            return Ok(Confirmed::Earlier(vec![(*holder).clone()]));
        }
        self.warn_of_company(&earlier);
        if started.was_resent {
            return Ok(Confirmed::Own(
                self.first_of_resends(started.runs, &listed).await?,
            ));
        }
        Ok(Confirmed::Own(started.runs))
    }

    fn is_of_this_start(&self, run: &Run) -> bool {
        Marker::on(run) == Some(&self.marker.text())
    }

    /// The runs that were `found` and the `listed` ones with their marker, oldest first.
    fn all_of_this_start(&self, found: &[Run], listed: &[Run]) -> Vec<Run> {
        let mut all: Vec<_> = listed
            .iter()
            .filter(|run| self.is_of_this_start(run))
            .cloned()
            .collect();
        let unlisted = found
            .iter()
            .filter(|run| listed.iter().all(|each| each.id != run.id));
        all.extend(unlisted.cloned());
        all.sort_by_key(|run| run.created_at);
        all
    }

    /// Whether a run of another start has done the work under this start's key, or may be doing it.
    /// A failed one that was listed `before` has had its time to be retried.
    fn holds_key(&self, run: &Run, before: &[Run]) -> bool {
        let awaits_retry =
            may_be_retried(run, self.job.retries()) && before.iter().all(|old| old.id != run.id);
        self.marker.is_key()
            && self.marker.is_kin(run)
            && !self.is_of_this_start(run)
            && (is_going(run) || awaits_retry || succeeded(run, &self.options.success_exit_codes))
    }

    /// The runs of the first request that took effect. Those of later ones are withdrawn.
    async fn first_of_resends(&self, found: Vec<Run>, listed: &[Run]) -> Result<Vec<Run>> {
        let mut first: Vec<Run> = Vec::new();
        for run in self.all_of_this_start(&found, listed) {
            // A retry may be a run of its own, which takes a failed one's place and doubles nothing.
            let may_be_a_retry = found.iter().all(|each| each.id != run.id);
            match first
                .iter_mut()
                .find(|failed| is_retry_of(&run, failed, self.job.retries()))
            {
                Some(failed) if may_be_a_retry => *failed = run,
                _ => first.push(run),
            }
        }
        let replicas = usize::try_from(self.inputs.replicas).unwrap_or(usize::MAX);
        if first.len() <= replicas {
            return Ok(found);
        }
        let later = first.split_off(replicas);
        self.withdraw(later, &first[0]).await?;
        Ok(first)
    }

    /// Stops `runs`, which repeat the work of `earlier`. It is an error unless none of them began.
    async fn withdraw(&self, runs: Vec<Run>, earlier: &Run) -> Result<()> {
        let platform = self
            .platform
            .with_clock(self.platform.clock().for_cleanup(WITHDRAWAL));
        let mut watch = Watch::new(&platform, runs, self.job.retries());
        let stopped = watch.stop().await.during("stop it");
        let story = format!(
            "Scaleway's list showed the run {} only after a second one had been started for the same work.",
            self.platform.id(earlier.id)
        );
        let outcome = match stopped {
            Ok(()) if watch.runs().iter().all(|run| run.started_at.is_none()) => {
                self.warn(Error::new(
                    "A second run was stopped before it began",
                    story,
                ));
                return Ok(());
            }
            Ok(()) => "The second had already begun.".to_owned(),
            Err(cause) => format!(
                "The second may still be going: {}. {cause}",
                watch.describe()
            ),
        };
        let next_try = if self.marker.is_key() {
            "The next try picks it up, or finds that it has succeeded."
        } else if self.marker.is_resumable() {
            "The next try picks it up while it is going, and runs the job again once it has ended."
        } else {
            "Another try would run the job again."
        };
        let detail = format!(
            "{story} {outcome} Check what the two have done.\n\nThe first was left alone. {next_try}"
        );
        Err(Error::new(
            format!("The job {} was started twice", self.job.name),
            detail,
        ))
    }

    /// Warns of an `earlier` run that would have held this one back, had the list shown it.
    fn warn_of_company(&self, earlier: &[&Run]) {
        let going = earlier
            .iter()
            .filter(|run| is_going(run) && !self.is_of_this_start(run));
        for run in going {
            let is_unclaimed = Marker::on(run)
                .is_some_and(|text| !self.platform.is_claimed(&Claim::Marker(text.to_owned())));
            if self.marker.is_kin(run) && is_unclaimed {
                return self.warn_of_twin(
                    run,
                    "has the same inputs, and was not listed yet when this one was started",
                );
            }
            if self.options.exclusive {
                return self.warn_of_overlap(run);
            }
        }
    }

    /// While lists do not show markers, any `earlier` run may be the same work.
    async fn check_without_markers(&self, started: &Started, earlier: &[&Run]) -> Result<()> {
        let mut strangers = earlier
            .iter()
            .filter(|run| !self.platform.is_claimed(&Claim::StartedRun(run.id)));
        let is_new = |run: &Run| started.before.iter().all(|old| old.id != run.id);
        if started.was_resent
            && let Some(run) = strangers.clone().find(|run| is_new(run))
        {
            self.withdraw(started.runs.clone(), run).await?;
            let detail = format!(
                "The run {} may come from the first try of this start, whose answer was lost, and \
                 the API does not list {MARKER_VARIABLE}. Check that run before trying again.",
                self.platform.id(run.id)
            );
            return Err(Error::new("Cannot tell whether the run started", detail));
        }

        if self.marker.is_key() {
            let detail = format!(
                "The API does not list {MARKER_VARIABLE} with the run, so no apply can recognise \
                 it, nor an earlier run with this key. If the state is lost or the inputs change, \
                 the job runs again."
            );
            self.warn(
                Error::new("The idempotency key cannot be honoured", detail).at("idempotency_key"),
            );
        }
        match strangers.find(|run| is_going(run)) {
            Some(run) if self.options.exclusive => self.warn_of_overlap(run),
            Some(run) if self.marker.is_resumable() => self.warn_of_twin(
                run,
                "was already going, and the API does not list the marker by which it could be \
                 recognised",
            ),
            _ => {}
        }
        Ok(())
    }

    fn warn_of_twin(&self, run: &Run, finding: &str) {
        let detail = format!(
            "The run {} of {} {finding}. If it comes from an apply that was killed, the work is being done twice.",
            self.platform.id(run.id),
            self.job.name
        );
        self.warn(Error::new("The job may be running twice", detail));
    }

    fn warn_of_overlap(&self, run: &Run) {
        let detail = format!(
            "The run {} of {} is going too. It was not listed yet when `exclusive` looked for other runs.",
            self.platform.id(run.id),
            self.job.name
        );
        self.warn(Error::new("The run is not alone", detail).at("exclusive"));
    }

    fn warn(&self, warning: Error) {
        (self.listener)(Event::Warning(warning));
    }
}

/// Whether the run is doing its work, or is about to.
fn is_going(run: &Run) -> bool {
    !run.has_ended() && run.state != state::INTERRUPTING
}
