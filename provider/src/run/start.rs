//! Getting hold of the one run: by finding it, or by starting it.

use std::collections::HashSet;

use scaleway::{
    self, Client, Made,
    runs::{Overrides, Run, Scope, state},
};

use super::{
    Event, Execution, MARKER_VARIABLE, Marker, confirm::Started, history, verdict::succeeded,
    watch::Watch,
};
use crate::{
    legacy::{During, Error, Result},
    platform::Claim,
};

/// What a look after a lost answer came to.
enum Found {
    Ours(Vec<Run>),
    /// New runs that may or may not be ours.
    Unclear(Vec<Run>),
}

impl Execution<'_> {
    /// The runs of an earlier try that are still going, unless another resource has taken them.
    pub(super) async fn pick_up(&self) -> Result<Option<Vec<Run>>> {
        if !self.marker.is_resumable() {
            return Ok(None);
        }
        let unfinished = history::unfinished(self.platform, &self.job).await?;
        let kin = unfinished
            .into_iter()
            .rev()
            .filter(|run| self.marker.is_kin(run));
        let (stopping, going): (Vec<_>, Vec<_>) =
            kin.partition(|run| run.state == state::INTERRUPTING);
        if self.marker.is_key() {
            let ended = Watch::new(&self.timed(), stopping, 0).until_over().await;
            ended.during("wait for an earlier run with this idempotency key to stop")?;
        }
        let is_free = |run: &Run| {
            self.marker.is_key()
                || Marker::on(run)
                    .is_some_and(|text| self.platform.claim(Claim::Marker(text.to_owned())))
        };
        let Some(found) = going.into_iter().find(is_free) else {
            return Ok(None);
        };
        self.say(format!(
            "Picking up the run {} of {}, started earlier",
            found.id, self.job.name
        ));
        if self.inputs.replicas == 1 {
            return Ok(Some(self.take_over(vec![found])));
        }

        // Some of its replicas may have ended already.
        let is_sibling = |run: &Run| Marker::on(run) == Marker::on(&found);
        let runs = history::back_to(&self.platform.client, self.job.id, &found, |runs| {
            runs.iter().filter(|run| is_sibling(run)).count() as i64 >= self.inputs.replicas
        });
        let mut runs = runs.await.during("list the job's runs")?;
        runs.retain(is_sibling);
        runs.reverse();
        // Where a retry is a run of its own, the failed runs that came first have been replaced.
        while runs.len() as i64 > self.inputs.replicas
            && let Some(replaced) = runs.iter().position(|run| run.state == state::FAILED)
        {
            runs.remove(replaced);
        }
        Ok(Some(self.take_over(runs)))
    }

    /// Under `create_before_destroy`, the resource that is being replaced has these runs in its
    /// state, and would stop them next.
    fn take_over(&self, runs: Vec<Run>) -> Vec<Run> {
        for run in &runs {
            self.platform.claim(Claim::PickedUpRun(run.id));
        }
        runs
    }

    /// A successful run with the same idempotency key.
    pub(super) async fn done_before(&self) -> Result<Option<Run>> {
        if !self.marker.is_key() {
            return Ok(None);
        }
        let codes = &self.options.success_exit_codes;
        let states: &[&str] = if codes == &[0] {
            &[state::SUCCEEDED]
        } else {
            &[state::SUCCEEDED, state::FAILED]
        };
        let is_match = |run: &Run| self.marker.is_kin(run) && succeeded(run, codes);
        let mut checked = 0;
        let enough = |runs: &[Run]| {
            runs[std::mem::replace(&mut checked, runs.len())..]
                .iter()
                .any(is_match)
        };
        let runs = self
            .platform
            .client
            .runs(Scope::Job(self.job.id), states, usize::MAX, enough)
            .await;
        let done = runs
            .during("search the job's history for the idempotency key")?
            .into_iter()
            .find(is_match);
        Ok(done.inspect(|run| {
            let detail = format!(
                "The run {} of {} has already succeeded with this `idempotency_key`. To run the \
                 job again, give it another key.",
                self.platform.id(run.id),
                self.job.name
            );
            (self.listener)(Event::Warning(Error::new("No run was started", detail)));
        }))
    }

    pub(super) async fn start(&self) -> Result<Started> {
        let (client, marker) = (&self.platform.client_for(self.job.id), self.marker.text());
        let mut environment_variables = self.inputs.env.clone();
        environment_variables.insert(MARKER_VARIABLE.to_owned(), marker.clone());
        let overrides = Overrides {
            startup_command: self.inputs.command.clone(),
            args: self.inputs.args.clone(),
            environment_variables,
            replicas: self.inputs.replicas,
        };
        let before = history::newest(client, self.job.id)
            .await
            .during("list the job's runs")?;
        self.platform.claim(Claim::Marker(marker));

        let started = client.once(
            || async { client.start(self.job.id, &overrides).await.map(Found::Ours) },
            |client, last| self.look(client, &before, last),
        );
        let step = format!("start the job {}", self.job.name);
        let started = started
            .await
            .during(&step)
            .map_err(|error| match error.api.as_deref() {
                Some(scaleway::Error::Unconfirmed { .. }) => {
                    error.and("A run may have started. Check the job's runs before trying again.")
                }
                _ => error,
            });
        let Made {
            object: found,
            was_resent,
        } = started?;
        let runs = match found {
            Found::Ours(runs) => runs,
            Found::Unclear(candidates) => {
                let ids: Vec<_> = candidates
                    .iter()
                    .map(|run| format!("\n  - {} ({})", self.platform.id(run.id), run.state))
                    .collect();
                let detail = format!(
                    "The answer to the start was lost, and the API does not show which run it \
                     made. The start was not sent again, so that the job does not run twice. \
                     These runs appeared meanwhile:{}\n\nCheck them before applying again. If \
                     one did the work, record it with `run_on = \"never\"`.",
                    ids.concat()
                );
                return Err(Error::new("Cannot tell whether the run started", detail));
            }
        };
        for run in &runs {
            self.platform.claim(Claim::StartedRun(run.id));
        }
        Ok(Started {
            runs,
            before,
            was_resent,
        })
    }

    /// Looks for the runs of a start whose answer was lost. `before` were the newest until then.
    async fn look(
        &self,
        client: Client,
        before: &[Run],
        last: bool,
    ) -> scaleway::Result<Option<Found>> {
        let known: HashSet<_> = before.iter().map(|run| run.id).collect();
        let listed = history::since(&client, self.job.id, before, history::PAGE).await?;
        let echoes = listed.iter().any(|run| Marker::on(run).is_some());

        let marker = self.marker.text();
        let ours: Vec<_> = listed
            .iter()
            .rev()
            .filter(|run| Marker::on(run) == Some(&marker))
            .cloned()
            .collect();
        if !ours.is_empty() {
            return Ok(
                (last || ours.len() as i64 >= self.inputs.replicas).then_some(Found::Ours(ours))
            );
        }
        let new = listed
            .into_iter()
            .take_while(|run| !known.contains(&run.id));
        let candidates: Vec<_> = new
            .filter(|run| !self.platform.is_claimed(&Claim::StartedRun(run.id)))
            .collect();
        Ok((last && !echoes && !candidates.is_empty()).then_some(Found::Unclear(candidates)))
    }
}
