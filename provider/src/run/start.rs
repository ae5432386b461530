//! Starting a run, and finding it if the answer is lost.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use scaleway::{
    Client, Clock,
    runs::{Overrides, Run},
};
use tokio::time::Instant;

use super::{
    Error, Result,
    attempt::Attempt,
    contest::QUICK_LOOK,
    error::RunStatus,
    execution::Execution,
    history::{self, Search},
    marker::Marker,
    polling::Polling,
};
use crate::{platform, rules::MARKER_VARIABLE, run::claims::Claim};

/// For how long after it was sent a lost start with rivals is looked for without a break.
const QUICK_LOOKS_FOR: Duration = Duration::from_secs(7);

/// A start that has been answered, or whose runs have been found.
pub struct Started {
    /// Its runs, which may be fewer than were asked for.
    pub runs: Vec<Run>,
    /// The job's newest runs just before it.
    pub before: Vec<Run>,
    /// If so, an earlier request may have made runs too.
    pub was_resent: bool,
    /// When its first request went out.
    pub sent_at: Instant,
}

/// What a start, or the look after its lost answer, came to.
enum Found {
    Own(Vec<Run>),
    /// New runs that show no marker, and so may be anybody's.
    Ambiguous(Vec<Run>),
}

/// What the job's list of runs shows of one start.
struct Sighting {
    /// The runs with its marker, oldest first.
    own: Vec<Run>,
    /// New runs that could be its own, because the list shows no markers at all.
    candidates: Vec<Run>,
}

impl Sighting {
    /// `None` if the start has left no trace.
    fn into_found(self) -> Option<Found> {
        if !self.own.is_empty() {
            Some(Found::Own(self.own))
        } else if !self.candidates.is_empty() {
            Some(Found::Ambiguous(self.candidates))
        } else {
            None
        }
    }
}

impl Execution<'_> {
    /// Starts the job, whose newest runs are `before`. Unless the start surely had no effect, it becomes
    /// the last `attempt`.
    pub(super) async fn start(
        &self,
        before: Vec<Run>,
        attempt: &mut Option<Attempt>,
    ) -> Result<Started> {
        let client = self.platform.client_for(self.job.id);
        self.platform.claim(Claim::Marker(self.marker.to_string()));

        let sent_at = Instant::now();
        let overrides = self.overrides();
        let deadline = self.timed().clock().clone();
        // A resend that is refused says nothing of the sends before it, so each is noted.
        let may_have_started = AtomicBool::new(false);
        let send = || async {
            let answer = client.start(self.job.id, &overrides).await;
            if answer.as_ref().is_err_and(scaleway::Error::is_uncertain) {
                may_have_started.store(true, Ordering::Relaxed);
            }
            answer.map(Found::Own)
        };
        let sent = client
            .once(send, |client, is_last| {
                let sighting = self.look_while_queued(client, &before, sent_at, &deadline);
                async move {
                    let sighting = sighting.await?;
                    // More replicas may yet be listed. After the last look, `None` sends again.
                    let is_whole = sighting.own.len() >= self.inputs.run_count();
                    if is_whole || is_last {
                        return Ok(sighting.into_found());
                    }
                    Ok(None)
                }
            })
            .await;

        let starting = Attempt::starting(self.platform, self.inputs, &self.marker, &before);
        let made = match sent {
            Ok(made) => made,
            Err(error) if may_have_started.load(Ordering::Relaxed) => {
                *attempt = Some(starting);
                return Err(Error::StartUnconfirmed {
                    job: self.job.name.clone(),
                    next_try: self.next_try(),
                    source: Box::new(error),
                });
            }
            Err(error) => {
                return Err(Error::Platform(platform::Error::Request {
                    step: format!("start the job {}", self.job.name),
                    source: Box::new(error),
                }));
            }
        };

        let attempt = attempt.insert(starting);
        match made.object {
            Found::Own(runs) => {
                for run in &runs {
                    self.platform.claim(Claim::StartedRun(run.id));
                    if self.is_contested() {
                        self.platform.claim(self.unlisted_claim(run));
                    }
                    attempt.runs.push(run.id);
                }
                Ok(Started {
                    runs,
                    before,
                    was_resent: made.was_resent,
                    sent_at,
                })
            }
            Found::Ambiguous(runs) => {
                let candidates = runs.iter().map(|run| RunStatus::of(self.platform, run));
                Err(Error::StartAmbiguous {
                    candidates: candidates.collect(),
                })
            }
        }
    }

    fn overrides(&self) -> Overrides {
        let mut environment_variables = self.inputs.env.clone();
        environment_variables.insert(MARKER_VARIABLE.to_owned(), self.marker.to_string());
        let mut overrides = Overrides {
            command: self.inputs.deprecated_command.clone(),
            startup_command: self.inputs.command.clone(),
            args: self.inputs.args.clone(),
            environment_variables,
            replicas: self.inputs.replicas,
        };
        // It is not known whether a start that sets one of these keeps the job's others.
        if !overrides.startup_command.is_empty()
            || !overrides.args.is_empty()
            || !overrides.command.is_empty()
        {
            overrides.startup_command = self.inputs.command_on(&self.job).to_vec();
            overrides.args = self.inputs.args_on(&self.job).to_vec();
            if overrides.startup_command.is_empty() && overrides.command.is_empty() {
                overrides.command.clone_from(&self.job.command);
            }
        }
        overrides
    }

    /// Looks for the start's runs. A start with rivals has to be found while it can still give way, so for that
    /// one this keeps looking for a while.
    async fn look_while_queued(
        &self,
        client: Client,
        before: &[Run],
        sent_at: Instant,
        deadline: &Clock,
    ) -> scaleway::Result<Sighting> {
        loop {
            let sighting = self.look_through_outage(&client, before, deadline).await?;
            let is_early = deadline.unscaled(sent_at.elapsed()) < QUICK_LOOKS_FOR;
            let goes_on = self.is_contested() && sighting.own.is_empty() && is_early;
            if !goes_on || deadline.sleep(QUICK_LOOK).await.is_err() {
                return Ok(sighting);
            }
        }
    }

    /// Looks for the start's runs, and rides out failures as the wait for a run does. A create that
    /// gives up here can leave no record of the start.
    async fn look_through_outage(
        &self,
        client: &Client,
        before: &[Run],
        deadline: &Clock,
    ) -> scaleway::Result<Sighting> {
        let began = Instant::now();
        let mut polling = Polling::default();
        loop {
            let error = match self.look(client, before).await {
                Ok(sighting) => return Ok(sighting),
                Err(error) => error,
            };
            if deadline.check().is_err() || !polling.rides_out(&error) {
                return Err(error);
            }
            let pause = polling.next_pause(deadline.unscaled(began.elapsed()));
            if deadline.sleep(pause).await.is_err() {
                return Err(error);
            }
        }
    }

    async fn look(&self, client: &Client, before: &[Run]) -> scaleway::Result<Sighting> {
        let search = Search::recent(self.job.id, history::newest_time(before));
        let listed = search.all(client, |_| true).await?;
        let own = listed.iter().rev().filter(|run| self.marker.is_on(run));
        let own = own.cloned().collect();

        let shows_markers = listed.iter().any(|run| Marker::on(run).is_some());
        if shows_markers {
            return Ok(Sighting {
                own,
                candidates: Vec::new(),
            });
        }
        let known: HashSet<_> = before.iter().map(|run| run.id).collect();
        let candidates = listed
            .into_iter()
            .take_while(|run| !known.contains(&run.id))
            .filter(|run| !self.platform.is_claimed(&Claim::StartedRun(run.id)))
            .collect();
        Ok(Sighting { own, candidates })
    }
}
