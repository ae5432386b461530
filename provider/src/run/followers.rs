//! Finding the runs of the updates from one state.

use scaleway::runs::Run;
use uuid::Uuid;

use super::{
    generations::Recorded,
    history::{self, Search},
    marker::Facts,
};
use crate::platform::{Freshness, ListCache, Platform};

/// The updates among each job's newest runs.
#[derive(Default)]
struct RecentUpdates(ListCache<Run>);

/// The runs of all updates from this state, newest first.
pub async fn followers_of(
    platform: &Platform,
    job: Uuid,
    recorded: &Recorded,
) -> scaleway::Result<Vec<Run>> {
    let is_recorded = |run: &Run| Some(run.id) == recorded.run;
    let (client, search) = (platform.client_for(job), Search::wide(job, None));
    let found = search.until(
        &client,
        |run| is_recorded(run) || recorded.is_followed_by(run),
        |found| found.iter().any(is_recorded),
    );
    let mut followers = found.await?;
    followers.retain(|run| recorded.is_followed_by(run));
    Ok(followers)
}

/// Those among the job's newest runs, which a plan reads once for all the resources that run the job.
pub async fn recent_followers_of(
    platform: &Platform,
    job: Uuid,
    recorded: &Recorded,
) -> scaleway::Result<Vec<Run>> {
    let client = platform.client_for(job);
    let list = async {
        let mut runs = history::newest(&client, job).await?;
        runs.retain(|run| Facts::on(run).is_ok_and(|facts| facts.follows.is_some()));
        Ok(runs)
    };
    let recent = platform.singleton::<RecentUpdates>();
    let is_follower = |run: &Run| recorded.is_followed_by(run);
    let found = recent
        .0
        .find(&client, job, Freshness::Cached, list, is_follower);
    found.await
}
