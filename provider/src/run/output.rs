//! Showing what runs have printed: as they go, or at the end of an error.

use std::collections::HashSet;

use engine::{Report, Start};
use futures::{StreamExt, stream};
use scaleway::{jobs::Definition, runs::Run};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::{
    Error, Event, Listener, Warning,
    driver::time_to_stop,
    error::{Log, Output},
    logs::{self, Streamed},
    progress::Progress,
    single::Single,
};
use crate::platform::{Partial, Platform};

/// Runs whose log is to be passed on until the token is cancelled.
pub type Begun = (Vec<Run>, CancellationToken);

/// Says which runs have a log to pass on. Dropping it ends their streams.
pub struct Announcer {
    sender: mpsc::UnboundedSender<Begun>,
    announced: HashSet<Uuid>,
    /// Each with its runs.
    streams: Vec<(Vec<Uuid>, DropGuard)>,
}

impl Announcer {
    pub fn new(sender: mpsc::UnboundedSender<Begun>) -> Self {
        Self {
            sender,
            announced: HashSet::new(),
            streams: Vec::new(),
        }
    }

    /// Announces the elected runs that are new, once one of them has begun. Until then, others may take their places.
    /// Ends the streams of runs that are over.
    pub fn announce(&mut self, progress: &Progress, report: &Report) {
        let is_new = |id: &Uuid| {
            let known = &progress.runs[id];
            (known.was_going || matches!(known.start, Start::Sent(_)))
                && !self.announced.contains(id)
        };
        let new = report.elected.iter().map(|each| each.run).filter(is_new);
        let runs: Vec<Run> = new.map(|id| progress.run(id).clone()).collect();
        if runs.iter().any(Run::has_begun) {
            let ids: Vec<_> = runs.iter().map(|run| run.id).collect();
            self.announced.extend(&ids);
            let over = CancellationToken::new();
            self.streams.push((ids, over.clone().drop_guard()));
            // The receiver outlives this.
            drop(self.sender.send((runs, over)));
        }
        self.streams
            .retain(|(ids, _)| ids.iter().any(|id| report.pending.contains(id)));
    }
}

/// Passes on the logs of the runs that are announced. A failure is only a warning. `None` if no output may be shown.
pub async fn stream(
    platform: &Platform,
    job: &Definition,
    mut announced: mpsc::UnboundedReceiver<Begun>,
    listener: Listener<'_>,
) -> Option<Streamed> {
    let follow = |(runs, over): Begun| async move {
        match logs::follow(platform, job, &runs, &over, listener).await {
            Ok(streamed) => Some(streamed),
            // The wait reports the halt.
            Err(_) if platform.clock().check().is_err() => Some(Streamed::Nothing),
            Err(error) => {
                let is_withheld = matches!(error, Error::Withheld(_));
                listener(Event::Warning(Warning::LogUnreadable(error)));
                (!is_withheld).then_some(Streamed::Nothing)
            }
        }
    };
    let streams = stream::poll_fn(|cx| announced.poll_recv(cx)).map(follow);
    let all: Vec<_> = streams.buffer_unordered(usize::MAX).collect().await;
    let all: Vec<Streamed> = all.into_iter().collect::<Option<_>>()?;
    Some(if all.contains(&Streamed::Lines) {
        Streamed::Lines
    } else {
        Streamed::Nothing
    })
}

/// Ends the error with as much of the log as was asked for, and has not been `streamed`.
pub async fn add_to_error(
    single: &Single<'_>,
    failed: &mut Partial<Vec<Run>, Error>,
    streamed: Option<Streamed>,
) {
    let Single {
        platform,
        job,
        options,
        listener,
        ..
    } = *single;
    let runs = failed.reached.as_deref().map_or(&[][..], Vec::as_slice);
    if let Error::Failed(failure) = &mut failed.error {
        if options.stream_logs {
            failure.log = Log::Streamed;
        } else if let Some(run) = runs
            .iter()
            .find(|run| run.id == failure.first.status.id.uuid)
        {
            failure.log = log_of_failure(platform, job, run, options.log_lines, listener).await;
        }
    }

    // What Scaleway keeps with a run stands in for a stream that gave nothing.
    let has_streamed_nothing = options.stream_logs && streamed == Some(Streamed::Nothing);
    let Some(run) = runs
        .iter()
        .find(|run| has_streamed_nothing && run.keeps_output())
    else {
        return;
    };
    let platform = platform.with_clock(platform.clock().for_cleanup(time_to_stop(0)));
    match (
        logs::kept(&platform, job, run, usize::MAX).await,
        &mut failed.error,
    ) {
        (Err(error), _) => single.warn(Warning::LogUnreadable(error)),
        (Ok(lines), Error::Failed(failure)) => failure.log = Log::Kept(Output(lines)),
        (Ok(lines), Error::Abandoned(abandoned)) => abandoned.kept = Output(lines),
        (Ok(_), _) => {}
    }
}

/// The last `count` lines of a failed run's log, or why there are none.
pub async fn log_of_failure(
    platform: &Platform,
    job: &Definition,
    run: &Run,
    count: usize,
    listener: Listener<'_>,
) -> Log {
    if count == 0 {
        return Log::NotRequested;
    }
    let unreadable = |cause, kept| Log::Unreadable {
        cause: Box::new(cause),
        kept: Output(kept),
    };
    let failure = match logs::tail(platform, job, run, count, listener).await {
        Ok(lines) if !lines.is_empty() => return Log::Tail(Output(lines)),
        Ok(_) => None,
        Err(cause @ Error::Withheld(_)) => return unreadable(cause, Vec::new()),
        Err(cause) => Some(cause),
    };
    match (logs::kept(platform, job, run, count).await, failure) {
        (Err(cause), _) => unreadable(cause, Vec::new()),
        (Ok(kept), Some(cause)) => unreadable(cause, kept),
        (Ok(kept), None) if kept.is_empty() => Log::Empty,
        (Ok(kept), None) => Log::Kept(Output(kept)),
    }
}
