//! The last look for rivals, by which whoever survives reports what was not prevented.

use std::time::Duration;

use scaleway::runs::Run;
use tokio::time::{Instant, sleep_until};

use super::{
    Error, Warning,
    contest::Lag,
    error::RunStatus,
    execution::{Execution, Outcome},
    follow::Origin,
    history::{Search, contains},
    marker::Marker,
};

/// A run that lists hide for less than this is listed before it leaves the queue.
const HARMLESS_LAG: Duration = Duration::from_secs(3);

impl Execution<'_> {
    /// When lists show every run that matters. A rival under the key was started before it could see this start. Any
    /// run at all matters to an exclusive one.
    fn caught_up_at(&self, lag: Lag) -> Instant {
        if self.options.exclusive && lag.length > HARMLESS_LAG {
            return Instant::now() + lag.length;
        }
        lag.listed_at + lag.length
    }

    /// Looks once more when the wait is over and lists have caught up. Reports a doubling or an overlap that was
    /// not prevented.
    pub(super) async fn look_back(
        &self,
        outcome: Outcome,
        origin: Origin,
        lag: Option<Lag>,
    ) -> Outcome {
        let own = match &outcome {
            Ok(runs) => runs,
            Err(failed) => match (&failed.error, &failed.reached) {
                (Error::Failed(_), Some(runs)) => runs,
                _ => return outcome,
            },
        };
        if !self.is_contested() || self.options.wait.is_none() {
            return outcome;
        }
        let made_at = own.iter().filter_map(|run| run.created_at).min();
        let matters = |run: &Run| {
            self.marker.shares_key_with(run)
                || (self.options.exclusive && run.ended_at().is_none_or(|end| Some(end) > made_at))
        };
        let client = self.timed().client;
        let look = async {
            if let Some(lag) = lag {
                client
                    .clock
                    .race(sleep_until(self.caught_up_at(lag)))
                    .await?;
            }
            Search::recent(self.job.id, made_at)
                .all(&client, matters)
                .await
        };
        let listed = match look.await {
            Ok(listed) => listed,
            Err(cause) => {
                self.warn(Warning::StartUnchecked { cause });
                return outcome;
            }
        };

        // A start's first run dates it, although a retry has taken that one's place.
        let whole = with_same_marker(own, &listed);
        let field = self.field(&whole, &[], &listed);
        if self.options.exclusive
            && let Some(other) = field.overlap()
        {
            self.warn_of_overlap(other);
        }
        let (Some(first), Some(other)) = (own.first(), field.double()) else {
            return outcome;
        };
        let error = Error::RanTwice {
            job: self.job.name.clone(),
            runs: [first, other]
                .map(|run| RunStatus::of(self.platform, run))
                .into(),
        };
        if origin == Origin::Own && outcome.is_ok() {
            return Err(error.into());
        }
        self.warn(Warning::AlsoFailed(error));
        outcome
    }
}

/// `runs`, and those of the `listed` that have their marker.
fn with_same_marker(runs: &[Run], listed: &[Run]) -> Vec<Run> {
    let marker = runs.iter().find_map(Marker::on);
    let mut all = runs.to_vec();
    for run in listed {
        if marker.is_some() && Marker::on(run) == marker && !contains(runs, run) {
            all.push(run.clone());
        }
    }
    all
}
