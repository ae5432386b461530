//! Checking a start against the job's list of runs.
//!
//! The decision to start rests on that list, which may lag or hide markers. Once it shows the new
//! run it shows every earlier one too, and how it shows markers, so a doubled run comes to light.

use std::{collections::HashSet, time::Duration};

use super::{
    Event, Execution, Failed, MARKER_VARIABLE, Marker, history, verdict::succeeded, watch::Watch,
};
use crate::{
    jobs::{During, Error},
    scaleway::{
        self,
        runs::{Run, Scope, state},
    },
};

/// How long a run that turns out to be a second one is given to stop.
const STOPPING: Duration = Duration::from_secs(60);

/// A start that has been answered, or whose runs have been found.
pub struct Started {
    pub runs: Vec<Run>,
    /// The job's newest runs just before it.
    pub before: Vec<Run>,
    pub was_resent: bool,
}

impl Execution<'_> {
    /// Gives the runs to follow.
    ///
    /// # Errors
    /// If the same work had been started already. The new runs are then stopped.
    pub(super) async fn confirm(&self, started: Started) -> Result<Vec<Run>, Failed> {
        let relied_on_list =
            started.was_resent || self.marker.is_resumable() || self.options.exclusive;
        let Some(own) = started.runs.first().filter(|_| relied_on_list) else {
            return Ok(started.runs);
        };
        let listed = match self.list_until_shown(own, &started).await {
            Ok(listed) => listed,
            Err(cause) => {
                if self.platform.clock().check().is_ok() {
                    self.warn(Error::new(
                        "Cannot check that the job was started only once",
                        cause.to_string(),
                    ));
                }
                return Ok(started.runs);
            }
        };
        if listed
            .iter()
            .any(|run| run.id == own.id && Marker::on(run).is_none())
        {
            self.warn_of_hidden_marker(&started.before);
            return Ok(started.runs);
        }

        let own_ids: HashSet<_> = started.runs.iter().map(|run| run.id).collect();
        let earlier = listed
            .iter()
            .filter(|run| run.created_at < own.created_at && !own_ids.contains(&run.id));
        for run in earlier {
            if self.is_same_work(run) {
                return Err(self.withdraw(started.runs, run).await);
            }
            let is_unclaimed = Marker::on(run).is_some_and(|text| !self.platform.is_claimed(text));
            if self.marker.is_kin(run) && is_unclaimed && is_going(run) {
                let detail = format!(
                    "The run {} of {} has the same inputs, and was not listed yet when this one \
                     was started. If it comes from an apply that was killed, the work is being \
                     done twice. An `idempotency_key` prevents that.",
                    self.platform.id(run.id),
                    self.job.name
                );
                self.warn(Error::new("The job may be running twice", detail));
                break;
            }
        }
        Ok(started.runs)
    }

    async fn list_until_shown(&self, own: &Run, started: &Started) -> scaleway::Result<Vec<Run>> {
        let client = self.timed().client;
        let known: HashSet<_> = started.before.iter().map(|run| run.id).collect();
        let reaches_known = |runs: &[Run]| runs.iter().any(|run| known.contains(&run.id));
        let page_size = history::PAGE + started.runs.len();
        let list = || client.runs(Scope::Job(self.job.id), &[], page_size, reaches_known);
        client.list_until_shown(own, list).await
    }

    /// Whether an earlier run comes from this very start, or holds this start's key.
    fn is_same_work(&self, run: &Run) -> bool {
        let holds_key = self.marker.is_key()
            && self.marker.is_kin(run)
            && (is_going(run) || succeeded(run, &self.options.success_exit_codes));
        holds_key || Marker::on(run) == Some(&self.marker.text())
    }

    /// Stops `runs`, which repeat the work of `earlier`.
    async fn withdraw(&self, runs: Vec<Run>, earlier: &Run) -> Failed {
        let platform = self
            .platform
            .with_clock(self.platform.clock().overtime(STOPPING));
        let mut watch = Watch::new(&platform, runs, self.job.retries());
        let outcome = match watch.stop().await.during("stop it") {
            Ok(()) if watch.runs().iter().all(|run| run.started_at.is_none()) => {
                "was stopped before it began.".to_owned()
            }
            Ok(()) => "had already begun, so check what the two have done.".to_owned(),
            Err(cause) => format!("may still be going: {}. {cause}", watch.describe()),
        };
        let detail = format!(
            "The run {} does the same work, and Scaleway's list showed it only after a second one \
             was started. The second {outcome}\n\nThe first was left alone. Applying again picks it \
             up while it is going or, under an `idempotency_key`, once it has succeeded.",
            self.platform.id(earlier.id)
        );
        Error::new(
            format!("The job {} was started twice", self.job.name),
            detail,
        )
        .into()
    }

    /// Says what cannot be promised while lists do not show markers, if anything is at stake.
    fn warn_of_hidden_marker(&self, before: &[Run]) {
        if self.marker.is_key() {
            let detail = format!(
                "The API does not list {MARKER_VARIABLE} with the run, so no apply can recognise \
                 it, nor an earlier run with this key. If the state is lost or the inputs change, \
                 the job runs again."
            );
            self.warn(
                Error::new("The idempotency key cannot be honoured", detail).at("idempotency_key"),
            );
        } else if self.marker.is_resumable()
            && let Some(run) = before
                .iter()
                .find(|run| is_going(run) && !self.platform.is_claimed(run.id))
        {
            let detail = format!(
                "The run {} of {} was already going, and the API does not list {MARKER_VARIABLE}, \
                 by which it could be recognised. If it comes from an apply that was killed, the \
                 work is being done twice.",
                self.platform.id(run.id),
                self.job.name
            );
            self.warn(Error::new("The job may be running twice", detail));
        }
    }

    fn warn(&self, warning: Error) {
        (self.listener)(Event::Warning(warning));
    }
}

/// Whether the run is doing its work, or is about to.
fn is_going(run: &Run) -> bool {
    !run.has_ended() && run.state != state::INTERRUPTING
}
