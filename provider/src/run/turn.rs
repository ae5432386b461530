//! The look just before a start: whether the key is taken, and whether an exclusive run has to wait.

use scaleway::runs::{Run, state};

use super::{
    Result, Warning,
    error::Purpose,
    execution::Execution,
    history,
    key::{Holder, Keyed},
    marker::Override,
    retry::may_be_retried,
    verdict::succeeded,
    watch::{Watch, is_going},
};
use crate::platform::{During, Platform};

/// Whose turn it is to do the work.
pub enum Turn {
    /// This execution's. `before` are the job's newest runs.
    Ours { before: Vec<Run> },
    /// A run under the same key has done it, or is doing it.
    Taken(Box<Holder>),
}

impl Execution<'_> {
    /// Waits until nothing stands in the way of a start, or none is needed.
    ///
    /// # Errors
    /// If the key names other work, or a search or a wait outlasts the time limit.
    pub(super) async fn wait_for_turn(&self) -> Result<Turn> {
        let platform = &self.timed();
        let mut settled = Vec::new();
        loop {
            let mut under_key = Vec::new();
            if self.marker.is_keyed() {
                under_key = self.keyed(platform).runs().await?;
                if let Some(holder) = self.keyed(platform).holder(&under_key)? {
                    return Ok(Turn::Taken(Box::new(holder)));
                }
                if self
                    .wait_out_doubt(platform, &under_key, &mut settled)
                    .await?
                {
                    continue;
                }
            }

            let before = if self.options.exclusive {
                history::look(platform, &self.job).await?
            } else {
                let newest = history::newest(&platform.client_for(self.job.id), self.job.id).await;
                newest.during("list the job's runs")?
            };
            let is_news =
                |run: &Run| self.marker.shares_key_with(run) && !history::contains(&under_key, run);
            if self.marker.is_keyed() && before.iter().any(is_news) {
                continue;
            }
            let codes = &self.options.success_exit_codes;
            let does_the_update =
                |run: &&Run| is_news(run) && (is_going(run) || succeeded(run, codes));
            if let Some(run) = before.iter().rfind(does_the_update) {
                return Ok(Turn::Taken(Box::new(Holder::Going(run.clone()))));
            }
            if !self.options.exclusive || before.iter().all(Run::has_ended) {
                return Ok(Turn::Ours { before });
            }
            self.wait_for_others(platform, before).await?;
        }
    }

    /// This work under its key.
    pub(super) fn keyed<'a>(&'a self, platform: &'a Platform) -> Keyed<'a> {
        Keyed {
            platform,
            family: &self.marker.family,
            inputs: self.inputs,
            options: self.options,
        }
    }

    /// Says that `run` has done the work under the key.
    pub(super) fn warn_of_done(&self, run: &Run) {
        if self.options.repeats.is_some() {
            let run = self.platform.id(run.id);
            return self.warn(Warning::DoneSince { run });
        }
        self.warn(Warning::AlreadyDone {
            job: self.job.name.clone(),
            run: self.platform.id(run.id),
            differing: Override::differing(self.inputs, run),
        });
    }

    /// Waits for those of `runs` that may yet do the work, and tells whether there were any. One that is being
    /// stopped may succeed first, and one that has just failed may be retried. `settled` are those that have
    /// had their time.
    async fn wait_out_doubt(
        &self,
        platform: &Platform,
        runs: &[Run],
        settled: &mut Vec<Run>,
    ) -> Result<bool> {
        let mut doubtful = Vec::new();
        for run in runs {
            let is_settled = settled
                .iter()
                .any(|each| each.id == run.id && each.updated_at == run.updated_at);
            let awaits_retry = may_be_retried(run, self.job.retries())
                && history::is_recent(&platform.client, run);
            if run.state == state::INTERRUPTING || (awaits_retry && !is_settled) {
                doubtful.push(run.clone());
            }
        }
        if doubtful.is_empty() {
            return Ok(false);
        }
        settled.extend(doubtful.iter().cloned());
        let mut watch = Watch::new(platform, doubtful, self.job.retries());
        let waited = watch.until_settled().await;
        waited.map_err(|error| error.during(Purpose::EarlierTry))?;
        Ok(true)
    }

    async fn wait_for_others(&self, platform: &Platform, mut others: Vec<Run>) -> Result<()> {
        others.retain(|run| !run.has_ended());
        if let Some(first) = others.first() {
            self.report(format!(
                "Waiting for {} other run(s) of {} to end, such as {}",
                others.len(),
                self.job.name,
                first.id
            ));
        }
        let ended = Watch::new(platform, others, self.job.retries())
            .until_ended()
            .await;
        ended.map_err(|error| error.during(Purpose::Exclusive))
    }
}
