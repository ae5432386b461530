//! How often to poll, how polls are shared, and for how long to ride out an outage.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use scaleway::runs::Run;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::history;
use crate::{
    platform::{Platform, RunList},
    run::claims::Claim,
};

/// How many polls in a row may fail, each after the client's own retries.
const OUTAGE_POLLS: u32 = 20;

/// The pace of one series of polls.
#[derive(Default)]
pub struct Polling {
    failures_in_a_row: u32,
}

impl Polling {
    /// The time between polls, once the wait has lasted for `waited`. Each divides the next, so that the polls
    /// of waits of any age fall together. Only an outage makes it longer than 4 s.
    pub fn next_pause(&self, waited: Duration) -> Duration {
        if waited < Duration::from_secs(2) {
            Duration::from_millis(250)
        } else if waited < Duration::from_secs(60) {
            Duration::from_secs(1)
        } else if self.failures_in_a_row < 5 {
            Duration::from_secs(4)
        } else {
            Duration::from_secs(32)
        }
    }

    /// Counts a poll that was answered.
    pub fn note_answer(&mut self) {
        self.failures_in_a_row = 0;
    }

    /// Counts a poll that failed, and tells whether to go on. Giving up on a run risks running it
    /// twice, so even an odd refusal is ridden out.
    pub fn rides_out(&mut self, error: &scaleway::Error) -> bool {
        tracing::warn!("a poll failed: {error}");
        self.failures_in_a_row += 1;
        self.failures_in_a_row <= OUTAGE_POLLS
    }
}

/// Waits for `tick`, and gives the `wanted` runs as they are then. Those that answer 404 are left out. All who
/// poll one job at one tick share a request.
pub async fn shared_poll(
    platform: &Platform,
    job: Uuid,
    wanted: HashMap<Uuid, Option<Timestamp>>,
    tick: Instant,
) -> scaleway::Result<HashMap<Uuid, Run>> {
    let mut claims = Vec::new();
    for (&run, &created_at) in &wanted {
        claims.push(Claim::AwaitedRun {
            job,
            run,
            created_at,
        });
    }
    let polling = poll_with_others(platform, job, wanted, tick);
    platform.while_claiming(&claims, Box::pin(polling)).await
}

async fn poll_with_others(
    platform: &Platform,
    job: Uuid,
    mut wanted: HashMap<Uuid, Option<Timestamp>>,
    tick: Instant,
) -> scaleway::Result<HashMap<Uuid, Run>> {
    platform.clock().race(sleep_until(tick)).await?;
    let mut has_read = false;
    let read = async {
        has_read = true;
        let mut awaited = wanted.clone();
        awaited.extend(platform.run_claims(|claim| match *claim {
            Claim::AwaitedRun {
                job: of,
                run,
                created_at,
            } if of == job => Some((run, created_at)),
            _ => None,
        }));
        history::current(&platform.client, job, &awaited).await
    };
    let is_wanted = |run: &Run| wanted.contains_key(&run.id);
    let mut runs = platform
        .runs(RunList::Awaited, job, tick, read, is_wanted)
        .await?;
    if !has_read {
        // Absence from another's poll proves nothing.
        for run in &runs {
            wanted.remove(&run.id);
        }
        runs.extend(history::current(&platform.client, job, &wanted).await?);
    }
    Ok(runs.into_iter().map(|run| (run.id, run)).collect())
}
