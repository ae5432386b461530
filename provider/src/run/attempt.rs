//! The record of a start, by which a later execution knows its runs.

use jiff::Timestamp;
use scaleway::{Id, Optional, runs::Run};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Inputs, Result,
    history::{self, Search},
    marker::{self, Marker},
};
use crate::platform::{During, Platform, digest};

/// What earlier executions for one resource have left, and the next has to deal with.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// Runs of earlier inputs. Those that are unfinished are stopped.
    pub superseded: Vec<Id>,
    /// The last start whose success has not been recorded. There is only one, since its runs are
    /// stopped before another start is made.
    pub attempt: Option<Attempt>,
}

/// A start that was made, or may have been. Private state stores it, so its form must stay readable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The job, with its region.
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub job: Id,
    /// The whole text of its last marker. `None` for runs that were taken over and showed none.
    pub marker: Option<String>,
    /// The digest of its inputs. `None` once others have been recorded, so that it is only stopped.
    pub inputs: Option<String>,
    /// None of its runs is older than this, by the server's clock. `None` if nothing is known.
    pub not_before: Option<Timestamp>,
    /// Its runs, if they were seen. An id finds a run even where a list lags or hides markers.
    pub runs: Vec<Uuid>,
    /// Whether it was found going, so that somebody else may be waiting for it too.
    #[serde(default)]
    pub was_picked_up: bool,
}

impl Attempt {
    /// The starts of one execution, the last of which had this `marker`.
    pub fn started(
        job: Id,
        inputs: &Inputs,
        marker: String,
        not_before: Option<Timestamp>,
        runs: Vec<Uuid>,
    ) -> Self {
        Self {
            job,
            marker: Some(marker),
            inputs: Some(digest_of(inputs)),
            not_before,
            runs,
            was_picked_up: false,
        }
    }

    /// The earlier start that made `runs`, which do the work of `inputs`.
    pub fn taken_over(platform: &Platform, inputs: &Inputs, runs: &[Run]) -> Self {
        Self {
            job: platform.id(inputs.job),
            marker: runs.iter().find_map(Marker::on).map(str::to_owned),
            inputs: Some(digest_of(inputs)),
            not_before: runs.iter().filter_map(|run| run.created_at).min(),
            runs: runs.iter().map(|run| run.id).collect(),
            was_picked_up: true,
        }
    }

    /// Whether its success would be the success of these inputs.
    pub fn is_for(&self, inputs: &Inputs) -> bool {
        self.inputs == Some(digest_of(inputs))
    }

    /// Whether the run comes from this start, or is a retry of one that does.
    pub fn made(&self, run: &Run) -> bool {
        let sender = self.marker.as_deref().map(Marker::sender_in);
        (sender.is_some() && Marker::sender_on(run) == sender) || self.runs.contains(&run.id)
    }

    /// Its runs in every state, oldest first.
    ///
    /// # Errors
    /// If the history cannot be read. A job that is gone has no runs, which is no error.
    pub async fn find(&self, platform: &Platform) -> Result<Vec<Run>> {
        const STEP: &str = "look for the run of an earlier start";

        let platform = platform.at(&self.job);
        let mut runs = self.listed(&platform).await.during(STEP)?;
        let mut unlisted = self.runs.clone();
        unlisted.retain(|&id| runs.iter().all(|run| run.id != id));
        let read = history::read(&platform.client, &unlisted).await;
        runs.extend(read.during(STEP)?);
        runs.sort_by_key(|run| run.created_at);
        Ok(runs)
    }

    async fn listed(&self, platform: &Platform) -> scaleway::Result<Vec<Run>> {
        let search = Search::wide(self.job.uuid, self.not_before);
        let listed = search.all(&platform.client, |run| self.made(run)).await;
        Ok(listed.optional()?.unwrap_or_default())
    }
}

fn digest_of(inputs: &Inputs) -> String {
    digest(&(marker::digest_without_key(inputs), &inputs.idempotency_key))
}
