//! Finding an earlier run that makes a start needless.

use scaleway::runs::{Run, Scope, state};

use super::{
    Result, Warning,
    attempt::Attempt,
    error::{Purpose, RunStatus},
    execution::Execution,
    history,
    marker::Marker,
    stop,
    verdict::succeeded,
    watch::{Phase, Watch},
};
use crate::platform::{Claim, During};

impl Execution<'_> {
    /// The runs of the last attempt, if it had these inputs and each replica is going or has succeeded.
    /// Whatever else it has going is stopped.
    pub(super) async fn resume_attempt(
        &self,
        attempt: Option<&Attempt>,
    ) -> Result<Option<Vec<Run>>> {
        let Some(attempt) = attempt.filter(|attempt| attempt.is_for(self.inputs)) else {
            return Ok(None);
        };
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

    /// The runs of an earlier try that are still going, unless another resource has taken them.
    pub(super) async fn pick_up(&self) -> Result<Option<Vec<Run>>> {
        if !self.marker.is_resumable() {
            return Ok(None);
        }
        let unfinished = history::unfinished(self.platform, &self.job).await?;
        let (stopping, going): (Vec<_>, Vec<_>) = unfinished
            .into_iter()
            .rev()
            .filter(|run| self.marker.shares_family_with(run))
            .partition(|run| run.state == state::INTERRUPTING);
        if self.marker.is_keyed() {
            // One that succeeds before its stop lands has done the work.
            let ended = Watch::new(&self.timed(), stopping, 0).until_ended().await;
            ended.map_err(|error| error.during(Purpose::EarlierTry))?;
        }

        for run in going {
            let Some(marker) = Marker::on(&run) else {
                continue;
            };
            if self.claim_start(marker) {
                return self.take_over(run).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Claims the start with this marker. False if another resource has it, which only a key allows.
    fn claim_start(&self, marker: &str) -> bool {
        self.marker.is_keyed() || self.platform.claim(Claim::Marker(marker.to_owned()))
    }

    async fn take_over(&self, found: Run) -> Result<Vec<Run>> {
        self.report(format!(
            "Picking up the run {} of {}, started earlier",
            found.id, self.job.name
        ));
        let runs = self.replicas_of(found).await?;
        // Under `create_before_destroy`, the resource that is being replaced has these runs in its
        // state, and would stop them next.
        for run in &runs {
            self.platform.claim(Claim::PickedUpRun(run.id));
        }
        Ok(runs)
    }

    /// All the runs of the start that made `found`, oldest first. Some may have ended.
    async fn replicas_of(&self, found: Run) -> Result<Vec<Run>> {
        let wanted = self.inputs.run_count();
        if wanted == 1 {
            return Ok(vec![found]);
        }
        let is_replica = |run: &Run| Marker::on(run) == Marker::on(&found);
        let has_all = |runs: &[Run]| runs.iter().filter(|run| is_replica(run)).count() >= wanted;
        let mut runs = history::back_to(&self.platform.client, self.job.id, &found, has_all)
            .await
            .during("list the job's runs")?;
        runs.retain(is_replica);
        runs.reverse();
        // Where a retry is a run of its own, the failed runs that came first have been replaced.
        while runs.len() > wanted
            && let Some(replaced) = runs.iter().position(|run| run.state == state::FAILED)
        {
            runs.remove(replaced);
        }
        Ok(runs)
    }

    /// A successful run with the same idempotency key. Finding one is worth a warning.
    pub(super) async fn done_before(&self) -> Result<Option<Run>> {
        if !self.marker.is_keyed() {
            return Ok(None);
        }
        let codes = &self.options.success_exit_codes;
        let states: &[&str] = if codes == &[0] {
            &[state::SUCCEEDED]
        } else {
            &[state::SUCCEEDED, state::FAILED]
        };
        let is_match = |run: &Run| self.marker.shares_family_with(run) && succeeded(run, codes);
        // Each call gets all the pages so far, of which only the last is new.
        let mut checked = 0;
        let has_match = |runs: &[Run]| {
            let found = runs.iter().skip(checked).any(is_match);
            checked = runs.len();
            found
        };
        let runs = self
            .platform
            .client
            .runs(Scope::Job(self.job.id), states, usize::MAX, has_match)
            .await
            .during("search the job's history for the idempotency key")?;

        let done = runs.into_iter().find(is_match);
        if let Some(run) = &done {
            self.warn(Warning::AlreadyDone {
                job: self.job.name.clone(),
                run: self.platform.id(run.id),
            });
        }
        Ok(done)
    }
}
