//! Showing other doctors that this one is at work, by updating its job.

use std::{convert::Infallible, time::Duration};

use scaleway::jobs::DefinitionFields;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::platform::Platform;

const PERIOD: Duration = Duration::from_secs(2);
/// A doctor whose job has not been updated for this long is taken to be dead.
pub const SILENCE: Duration = Duration::from_secs(15);
/// An update that has had no answer for this long makes way for the next.
const PATIENCE: Duration = Duration::from_secs(4);

pub const LOST: &str = "The probes were stopped since the doctor's job could not be updated for 15 s, after \
    which another doctor may remove their objects. Run the doctor again.";

/// Updates the job `heart` until `work` is done. Cancels `stop` if that fails for so long that the objects
/// may be taken for abandoned, since the probes could then see anything.
pub async fn during<T>(
    work: impl Future<Output = T>,
    platform: &Platform,
    heart: Uuid,
    stop: &CancellationToken,
) -> T {
    tokio::select! {
        done = work => done,
        never = beat(platform, heart, stop) => match never {},
    }
}

async fn beat(platform: &Platform, heart: Uuid, stop: &CancellationToken) -> Infallible {
    let client = platform.client.for_cleanup(Duration::MAX);
    // An empty update moves `updated_at` too.
    let no_change = DefinitionFields::default();
    let mut last_sent = Instant::now();
    let mut last_answered = Instant::now();
    loop {
        sleep_until(last_sent + client.clock.scaled(PERIOD)).await;
        if last_answered.elapsed() > SILENCE {
            stop.cancel();
        }
        last_sent = Instant::now();
        let update = client.update_definition(heart, &no_change);
        if let Ok(Ok(_)) = timeout(PATIENCE, update).await {
            last_answered = Instant::now();
        }
    }
}
