//! A run's output, from Cockpit. Logs are best effort: nothing here changes an outcome.
//!
//! No function gives a line before the job's secrets have been read and masked in it. If they cannot be, it fails.
//!
//! Unless the user has given a token, each function makes one and deletes it before it returns, also
//! after an error or Ctrl-C.

mod exposure;
mod line;
mod mask;
mod reader;
mod source;
mod token;

use std::{collections::VecDeque, slice, time::Duration};

use parking_lot::Mutex;
use scaleway::{jobs::Definition, readable, runs::Run};
use tokio_util::sync::CancellationToken;

pub use self::token::is_abandoned;
use self::{mask::Mask, reader::Reader};
use super::{Event, Listener, Result, Warning};
use crate::platform::Platform;

/// How long [`watch`] waits for the log host once the runs have ended.
const PATIENCE: Duration = Duration::from_mins(5);

/// Whether any line was passed on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Streamed {
    /// At least one was.
    Lines,
    /// Cockpit had none.
    Nothing,
}

/// The last `count` lines of a run that has ended, once late ones have had some seconds to arrive.
///
/// # Errors
/// If Cockpit cannot be read within half a minute.
pub async fn tail(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
    listener: Listener<'_>,
) -> Result<Vec<String>> {
    let mut reader = Reader::new(platform, job, slice::from_ref(run));
    let lines = reader.final_tail(count).await;
    reader.close(listener).await;
    Ok(lines?.iter().map(|line| readable(line)).collect())
}

/// Passes on the lines that the runs have so far, and warns if there is none.
///
/// # Errors
/// If Cockpit cannot be read.
pub async fn read(
    platform: &Platform,
    job: &Definition,
    runs: &[Run],
    listener: Listener<'_>,
) -> Result<Streamed> {
    let mut reader = Reader::new(platform, job, runs);
    let count = reader.pass_on_new(listener).await;
    reader.close(listener).await;
    Ok(conclude(count?, job, listener))
}

/// Passes on the runs' lines as they come until `over`, and then the late ones. Warns if there is none.
///
/// # Errors
/// If Cockpit cannot be read, or the platform's clock halts.
pub async fn follow(
    platform: &Platform,
    job: &Definition,
    runs: &[Run],
    over: &CancellationToken,
    listener: Listener<'_>,
) -> Result<Streamed> {
    let mut reader = Reader::for_following(platform, job, runs, over);
    let count = reader.follow(listener).await;
    reader.close(listener).await;
    Ok(conclude(count?, job, listener))
}

/// Like [`follow`], for somebody who waits for nothing but the log. Of the lines that are there at first it passes on
/// only the last `count`.
///
/// # Errors
/// As for [`follow`].
pub async fn watch(
    platform: &Platform,
    job: &Definition,
    runs: &[Run],
    count: Option<usize>,
    over: &CancellationToken,
    listener: Listener<'_>,
) -> Result<Streamed> {
    let mut reader = Reader::for_following(platform, job, runs, over);
    reader.time_limit = PATIENCE;
    let followed = async {
        let Some(count) = count else {
            return reader.follow(listener).await;
        };
        let last = Mutex::new(VecDeque::new());
        let keep = |event| {
            let mut last = last.lock();
            last.extend(matches!(event, Event::Output(_)).then_some(event));
            if last.len() > count {
                last.pop_front();
            }
        };
        let at_first = reader.pass_on_new(&keep).await?;
        last.into_inner().into_iter().for_each(listener);
        Ok::<_, super::Error>(at_first + reader.follow(listener).await?)
    };
    let count = followed.await;
    reader.close(listener).await;
    Ok(conclude(count?, job, listener))
}

/// Passes on the last `count` lines that the run has so far, and warns if there is none.
///
/// # Errors
/// If Cockpit cannot be read.
pub async fn read_tail(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
    listener: Listener<'_>,
) -> Result<Streamed> {
    let mut reader = Reader::new(platform, job, slice::from_ref(run));
    let lines = reader.tail(count).await;
    reader.close(listener).await;
    let lines = lines?;
    let streamed = conclude(lines.len(), job, listener);
    lines.into_iter().map(Event::Output).for_each(listener);
    Ok(streamed)
}

/// The last `count` lines of the output that Scaleway keeps with a failed run.
///
/// # Errors
/// If there are any, and the job's secrets cannot be read to mask them.
pub async fn kept(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
) -> Result<Vec<String>> {
    if !run.keeps_output() {
        return Ok(Vec::new());
    }
    let client = platform.client.failing_fast();
    let client = client.with_clock(client.clock.within(reader::TIME_LIMIT));
    Mask::new(job, slice::from_ref(run))
        .prepare(&client)
        .await?;
    Ok(client.output_kept_with(run, count))
}

fn conclude(line_count: usize, job: &Definition, listener: Listener<'_>) -> Streamed {
    if line_count > 0 {
        return Streamed::Lines;
    }
    listener(Event::Warning(Warning::NoLog {
        job: job.name.clone(),
    }));
    Streamed::Nothing
}
