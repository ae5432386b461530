//! What earlier tries have left: which of their runs count for this one, and stopping the others.

use scaleway::{jobs::Definition, runs::Run};

use super::{
    Event, Inputs, Leftovers, Listener, Options, Result,
    attempt::Attempt,
    claims::Sender,
    custody,
    feed::Feed,
    followers::followers_of,
    history::{self, Search},
    marker::{Facts, Marker},
    retry::last_attempts,
    stop,
    success::succeeded,
    watch::cut_short,
};
use crate::platform::{During, Platform};

const LIST: &str = "list the job's runs";

/// The earlier runs that do this work, beside those that share its key.
#[derive(Default)]
pub struct Earlier {
    /// The resource's last attempt, if that counts.
    attempt: Option<Attempt>,
    /// The runs of that, and of the updates from the same state that count.
    pub runs: Vec<Run>,
    /// The sender of runs with the same inputs that were found going.
    picked_up: Option<String>,
}

impl Earlier {
    pub fn includes(&self, run: &Run) -> bool {
        self.is_own_try(run)
            || (self.picked_up.is_some() && Marker::sender_on(run) == self.picked_up.as_deref())
    }

    /// Whether the run comes from an earlier apply of this very resource, or was taken by one.
    pub fn is_own_try(&self, run: &Run) -> bool {
        history::contains(&self.runs, run)
            || self
                .attempt
                .as_ref()
                .is_some_and(|attempt| attempt.made(run))
    }

    /// Whether the resource is known to have started the run, so that nobody else is waiting for it.
    pub fn is_inherited(&self, run: &Run) -> bool {
        self.attempt
            .as_ref()
            .is_some_and(|attempt| !attempt.was_picked_up && attempt.made(run))
    }

    /// Whether the last attempt has never seen a run of its start.
    pub fn has_lost_start(&self) -> bool {
        self.attempt
            .as_ref()
            .is_some_and(|attempt| attempt.runs.is_empty())
            && self.runs.is_empty()
    }
}

/// The work that is about to be done.
pub struct Next<'a> {
    /// Under the time limit.
    pub platform: Platform,
    pub job: &'a Definition,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
    pub listener: Listener<'a>,
}

impl Next<'_> {
    /// Stops what the resource has left going for other inputs, and finds its earlier tries with these. An update's
    /// `marker` moves on to the next generation if the latest cannot count.
    pub async fn clear_the_way(
        &self,
        leftovers: &Leftovers,
        marker: &mut Marker,
    ) -> Result<Earlier> {
        let platform = &self.platform;
        let has_same_key = |run: &Run| marker.is_keyed() && marker.shares_key_with(run);
        let warn = &mut |warning| (self.listener)(Event::Warning(warning));
        stop::stop_by_id(platform, &leftovers.superseded, has_same_key, warn).await?;
        let mut earlier = Earlier::default();
        match &leftovers.attempt {
            Some(attempt) if !attempt.is_for(self.inputs) => {
                stop::stop_attempt(platform, attempt, has_same_key, warn).await?;
            }
            Some(attempt)
                if self.claim(marker, attempt.marker.as_deref().map(Marker::sender_in)) =>
            {
                earlier.runs = self.runs_of(attempt).await?;
                earlier.attempt = Some(attempt.clone());
            }
            _ => {}
        }

        let mut followers = Vec::new();
        if let Some(recorded) = &self.options.follows {
            followers = followers_of(platform, self.job.id, recorded)
                .await
                .during(LIST)?;
        }
        let latest = self
            .options
            .follows
            .as_ref()
            .and_then(|recorded| recorded.latest_generation(&followers));
        let latest = latest.filter(|_| marker.is_update());
        let mut can_count = true;
        if let Some(generation) = &latest {
            can_count = generation.is_of(&marker.work_id)
                && self.claim_generation(marker, &earlier, &generation.runs);
            earlier.runs.extend(generation.runs.iter().cloned());
        }
        can_count &= !self.has_failed_in_part(&earlier.runs);
        if let Some(generation) = latest {
            marker.follow(if can_count {
                generation.name
            } else {
                generation.next
            });
        }

        let mut overtaken = followers;
        if !can_count {
            overtaken.append(&mut earlier.runs);
            earlier.attempt = None;
        }
        overtaken.retain(|run| !earlier.includes(run) && !marker.shares_key_with(run));
        let mut overtaken = last_attempts(overtaken, self.job.retries());
        overtaken.retain(|run| history::is_unfinished(&platform.client, self.job, run));
        // All but those of its own attempt may belong to an apply that is still going, so an exclusive run waits for them.
        let is_own = |run: &Run| leftovers.attempt.as_ref().is_some_and(|it| it.made(run));
        overtaken.retain(|run| is_own(run) || !self.options.exclusive);
        overtaken.retain(|run| custody::claim_stop(platform, run));
        cut_short(platform, self.job, overtaken, warn).await?;
        Ok(earlier)
    }

    /// Whether a try without a key looks for a run with its inputs that is still going.
    pub fn may_pick_up(&self, marker: &Marker, earlier: &Earlier) -> bool {
        let is_left_to_do =
            earlier.picked_up.is_none() && !earlier.runs.iter().any(|run| self.does_the_work(run));
        marker.is_resumable() && !marker.is_keyed() && self.options.wait.is_some() && is_left_to_do
    }

    /// Takes the unfinished runs of a try with the same inputs, as a killed apply leaves them, unless another resource
    /// has. Gives every replica of that try, also those that are not among the `listed`.
    pub async fn pick_up(
        &self,
        marker: &Marker,
        listed: &[Run],
        earlier: &mut Earlier,
    ) -> Result<Vec<Run>> {
        let client = &self.platform.client;
        // An update knows the runs of updates by what they follow, and those of other states are not its own.
        let may_be_own = |run: &Run| {
            Facts::on(run).is_ok_and(|facts| facts.follows.is_none() || !marker.is_update())
        };
        let same_inputs = listed
            .iter()
            .filter(|run| marker.work_id.includes(run) && may_be_own(run));
        let found = last_attempts(same_inputs.cloned().collect(), self.job.retries())
            .into_iter()
            .find(|run| {
                history::is_unfinished(client, self.job, run)
                    && (run.is_going() || run.has_ended())
                    && self.claim(marker, Marker::sender_on(run))
            });
        let Some(found) = found else {
            return Ok(Vec::new());
        };
        earlier.picked_up = Marker::sender_on(&found).map(str::to_owned);
        let wanted = self.inputs.run_count();
        if wanted == 1 {
            return Ok(vec![found]);
        }
        // The quota may have let its replicas start far apart.
        let has_all = |runs: &[Run]| {
            let replicas = last_attempts(runs.to_vec(), self.job.retries());
            replicas.iter().filter(|run| !run.is_over_quota()).count() >= wanted
        };
        let search = Search::wide(self.job.id, None);
        let replicas = search.until(client, |run| earlier.includes(run), has_all);
        Ok(replicas.await.during(LIST)?)
    }

    /// Claims the runs of a sender. False if another resource has them, which only a key allows.
    fn claim(&self, marker: &Marker, sender: Option<&str>) -> bool {
        marker.is_keyed()
            || sender.is_none_or(|sender| self.platform.claim(Sender(sender.to_owned())))
    }

    fn claim_generation(&self, marker: &Marker, earlier: &Earlier, runs: &[Run]) -> bool {
        let others = runs.iter().filter(|run| !earlier.includes(run));
        let mut senders: Vec<_> = others.map(Marker::sender_on).collect();
        senders.sort_unstable();
        senders.dedup();
        senders.into_iter().all(|sender| self.claim(marker, sender))
    }

    async fn runs_of(&self, attempt: &Attempt) -> Result<Vec<Run>> {
        let feed = Feed::of(&self.platform, self.job.id);
        let mut runs = attempt.find(&self.platform).await?;
        for run in &mut runs {
            if let (None, Some(marker)) = (Marker::on(run), &attempt.marker) {
                feed.note_marker(run.id, marker.clone());
                *run = feed.with_marker(run.clone());
            }
        }
        Ok(runs)
    }

    fn does_the_work(&self, run: &Run) -> bool {
        history::is_unfinished(&self.platform.client, self.job, run)
            || succeeded(run, &self.options.success_exit_codes)
    }

    /// Whether some replicas have failed and others not. They then all start anew.
    fn has_failed_in_part(&self, runs: &[Run]) -> bool {
        let mut replicas = last_attempts(runs.to_vec(), self.job.retries());
        replicas.retain(|run| !run.is_over_quota());
        let sound = replicas
            .iter()
            .filter(|run| self.does_the_work(run) && !run.is_cancelled())
            .count();
        let wanted = self.inputs.run_count();
        wanted > 1 && sound < wanted && sound < replicas.len()
    }
}
