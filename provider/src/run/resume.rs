//! Finding an earlier run that makes a start needless.

use scaleway::runs::{Run, state};

use super::{
    Result, Warning,
    attempt::Attempt,
    error::{Purpose, RunStatus},
    execution::{Execution, Outcome},
    follow::Origin,
    history::{self, Search},
    marker::{Facts, Marker, Override},
    sequel::Turn,
    stop,
    verdict::succeeded,
    watch::{Phase, Watch, is_going},
};
use crate::{platform::During, run::claims::Claim};

impl Execution<'_> {
    /// The runs of the last attempt, if it had these inputs and each replica is going or has succeeded.
    /// Whatever else it has going is stopped.
    pub(super) async fn resume_attempt(&self, attempt: &Attempt) -> Result<Option<Vec<Run>>> {
        if !attempt.is_for(self.inputs) {
            return Ok(None);
        }
        // A resource with the same inputs may have picked it up. One run must not count for both.
        if let Some(marker) = &attempt.marker
            && !self.claim_start(marker)
        {
            return Ok(None);
        }

        let platform = self.timed();
        let wanted = self.inputs.run_count();
        let found = attempt.find(&platform, wanted).await?;
        let mut watch = Watch::new(&platform, found, self.job.retries());
        let settled = watch.until_settled().await;
        settled.map_err(|error| error.during(Purpose::EarlierTry))?;

        let mut taken = Vec::new();
        let mut surplus = Vec::new();
        for (run, phase) in watch.phases() {
            let counts = match phase {
                Phase::Unfinished => true,
                Phase::Ended => succeeded(run, &self.options.success_exit_codes),
                Phase::Doubtful | Phase::Vanished => false,
            };
            if counts && taken.len() < wanted {
                taken.push(run.clone());
            } else if phase == Phase::Unfinished {
                surplus.push(run.clone());
            }
        }
        if taken.len() < wanted {
            surplus.append(&mut taken);
        }
        stop::stop_and_wait(&platform, surplus, self.job.retries()).await?;

        let Some(first) = taken.first() else {
            if let Some(marker) = &attempt.marker {
                self.platform.withdraw(&Claim::Marker(marker.clone()));
            }
            return Ok(None);
        };
        self.warn(Warning::AttemptTaken {
            job: self.job.name.clone(),
            run: RunStatus::of(self.platform, first),
        });
        Ok(Some(taken))
    }

    /// For an update without a key, the latest turn that any apply has taken from the same state.
    pub(super) async fn latest_turn(&self) -> Result<Option<Turn>> {
        let Some(recorded) = self
            .options
            .follows
            .as_ref()
            .filter(|_| self.marker.is_update())
        else {
            return Ok(None);
        };
        let is_recorded = |run: &Run| Some(run.id) == recorded.run;
        let client = self.timed().client_for(self.job.id);
        let search = Search::wide(self.job.id, None);
        let found = search.until(
            &client,
            |run| is_recorded(run) || recorded.is_followed_by(run),
            |found| found.iter().any(is_recorded),
        );
        let mut followers = found.await.during("list the job's runs")?;
        followers.retain(|run| recorded.is_followed_by(run));
        Ok(recorded.latest_turn(&followers))
    }

    /// The runs of the first start of that turn which does this work, as in [`resume_attempt`](Self::resume_attempt).
    pub(super) async fn resume_turn(&self, turn: &Turn) -> Result<Option<Vec<Run>>> {
        if !turn.is_of(&self.marker.family) {
            return Ok(None);
        }
        for start in &turn.starts {
            let attempt = Attempt::taken_over(self.platform, self.inputs, start);
            if let Some(runs) = self.resume_attempt(&attempt).await? {
                return Ok(Some(runs));
            }
        }
        Ok(None)
    }

    /// The runs of an earlier try with the same inputs that are still going, unless another resource has taken
    /// them.
    pub(super) async fn pick_up(&self) -> Result<Option<Vec<Run>>> {
        if !self.marker.is_resumable() || self.marker.is_keyed() || self.options.wait.is_none() {
            return Ok(None);
        }
        let platform = self.timed();
        let unfinished = history::unfinished(&platform, &self.job).await?;
        for run in unfinished.into_iter().rev() {
            // An update knows the runs of updates by what they follow, and those of other states are not its own.
            let may_be_own = Facts::on(&run)
                .is_ok_and(|facts| facts.follows.is_none() || !self.marker.is_update());
            let is_candidate = self.marker.family.includes(&run) && is_going(&run) && may_be_own;
            if is_candidate && Marker::on(&run).is_some_and(|marker| self.claim_start(marker)) {
                return self.replicas_of(run).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Claims the start with this marker. False if another resource has it, which only a key allows.
    fn claim_start(&self, marker: &str) -> bool {
        self.marker.is_keyed() || self.platform.claim(Claim::Marker(marker.to_owned()))
    }

    /// Follows the `runs` of another start as this execution's, and says so.
    pub(super) async fn take_over(&self, runs: Vec<Run>, attempt: &mut Option<Attempt>) -> Outcome {
        // The key finds its run again. As an attempt, that run would be stopped for the sake of other work.
        if !self.marker.is_keyed() {
            *attempt = Some(Attempt::taken_over(self.platform, self.inputs, &runs));
        }
        if let Some(first) = runs.first() {
            self.report(format!(
                "Picking up the run {} of {}",
                first.id, self.job.name
            ));
            self.warn(Warning::PickedUp {
                job: self.job.name.clone(),
                run: RunStatus::of(self.platform, first),
                is_keyed: self.marker.is_keyed(),
                differing: Override::differing(self.inputs, first),
            });
        }
        // Under `create_before_destroy`, the resource that is being replaced has these runs in its
        // state, and would stop them next.
        for run in &runs {
            self.platform.claim(Claim::PickedUpRun(run.id));
        }
        let outcome = self.follow(&self.timed(), runs, Origin::PickedUp).await;
        self.look_back(outcome, Origin::PickedUp, None).await
    }

    /// All the runs of the start that made `found`, oldest first. Some may have ended.
    pub(super) async fn replicas_of(&self, found: Run) -> Result<Vec<Run>> {
        let wanted = self.inputs.run_count();
        if wanted == 1 {
            return Ok(vec![found]);
        }
        let is_replica = |run: &Run| Marker::on(run) == Marker::on(&found);
        let search = Search::wide(self.job.id, found.created_at);
        let runs = search.until(&self.platform.client, is_replica, |runs| {
            runs.len() >= wanted
        });
        let mut runs = runs.await.during("list the job's runs")?;
        runs.reverse();
        // Where a retry is a run of its own, the failed runs that came first have been replaced.
        while runs.len() > wanted
            && let Some(replaced) = runs.iter().position(|run| run.state == state::FAILED)
        {
            runs.remove(replaced);
        }
        Ok(runs)
    }
}
