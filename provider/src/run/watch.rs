//! Following runs that are there already, through their retries: to their ends, or while they are stopped.

use engine::{GiveUp, Goal, Outcome, Report, Role, Wanted};
use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Error, Event, Inputs, Listener, Result, Warn, Warning,
    driver::{self, Outset, Work},
    error::{Purpose, RunStatus},
    feed::{Feed, Snapshot},
    history,
    marker::Marker,
    progress::{Progress, status_line},
    retry::{Retries, can_be_retry_of},
    verdict,
};
use crate::platform::{During, Platform};

const LIST: &str = "list the job's runs";

/// Waits for runs that somebody else started, and gives them as they ended, whatever their outcome.
///
/// # Errors
/// On Ctrl-C, or if the API stays down.
pub async fn await_end(platform: &Platform, job: &Definition, runs: Vec<Run>) -> Result<Vec<Run>> {
    let (progress, report) = follow(platform, job, runs, Goal::Watched, &mut |_| {}).await?;
    Ok(progress.elected(&report))
}

/// Waits for a run that somebody else started, and judges it. It is never stopped.
///
/// # Errors
/// Unless it succeeds.
pub async fn await_success(
    platform: &Platform,
    job: &Definition,
    run: Run,
    listener: Listener<'_>,
) -> Result<()> {
    let mut shown = String::new();
    let mut show = |progress: &Progress| {
        let status = status_line(platform, &progress.elected(&progress.engine.report(0)));
        if status != shown {
            shown.clone_from(&status);
            listener(Event::Status(status));
        }
    };
    let (progress, report) = follow(platform, job, vec![run], Goal::Watched, &mut show).await?;
    match verdict::failure(platform, job, &progress.verdicts(&report)) {
        Some((failure, _)) => Err(Error::Failed(Box::new(failure))),
        None => Ok(()),
    }
}

/// Stops runs and their retries, and gives the last attempt of each once it has ended.
///
/// # Errors
/// If a stop keeps being refused, or the platform's clock halts first.
pub async fn stop_and_wait(
    platform: &Platform,
    job: &Definition,
    runs: Vec<Run>,
) -> Result<Vec<Run>> {
    let (progress, report) = follow(platform, job, runs, Goal::Stopped, &mut |_| {}).await?;
    Ok(progress.elected(&report))
}

/// Like [`stop_and_wait`], and tells of the runs that it has cut short, also if others then outlast the wait.
///
/// # Errors
/// As for [`stop_and_wait`].
pub async fn cut_short(
    platform: &Platform,
    job: &Definition,
    mut runs: Vec<Run>,
    warn: Warn<'_>,
) -> Result<()> {
    runs.retain(|run| !run.has_ended() || run.state == state::FAILED);
    let progress = drive(platform, job, runs, Goal::Stopped, &mut |_| {}).await?;
    let attempts = progress.elected(&progress.engine.report(0));
    let stopped = attempts
        .iter()
        .filter(|run| [state::INTERRUPTING, state::INTERRUPTED].contains(&run.state.as_str()));
    let runs = Vec::from_iter(stopped.map(|run| RunStatus::of(platform, run)));
    if !runs.is_empty() {
        let job = job.name.clone();
        warn(Warning::Stopped { job, runs });
    }
    report(platform, &progress, Goal::Stopped).map(drop)
}

/// The job's runs that have not ended or may yet be retried, whoever started them, oldest first.
///
/// # Errors
/// If the list cannot be read.
pub async fn unfinished(platform: &Platform, job: &Definition) -> Result<Vec<Run>> {
    let (client, feed) = (&platform.client, Feed::of(platform, job.id));
    let listed = history::newest_and_unfinished(client, job.id)
        .await
        .during(LIST)?;
    feed.note_listed(&listed);
    let mut runs = feed.read_unlisted(client, |_| true).await.during(LIST)?;
    runs.extend(listed);
    runs.sort_by_key(|run| (run.created_at, run.id));
    runs.dedup_by_key(|run| run.id);
    runs.retain(|run| history::is_unfinished(client, job, run));
    Ok(runs)
}

/// The run itself or its retry, if that is going or may yet come.
///
/// # Errors
/// If the runs cannot be read.
pub async fn unfinished_attempt(
    platform: &Platform,
    job: &Definition,
    run: &Run,
) -> Result<Option<Run>> {
    let (client, mut attempts) = (&platform.client, vec![run.clone()]);
    let listed = history::possible_retries(client, job, &attempts).await;
    let listed = listed.during(LIST)?;
    let retries = Retries::new(job.retries()).learn_from(&listed);
    // Any of the runs that look like a retry may be the real one.
    for later in listed.into_iter().rev() {
        let follows = |failed| can_be_retry_of(&later, failed, retries);
        if attempts.iter().any(follows) {
            attempts.push(later);
        }
    }
    let read = history::read_again(client, &attempts).await;
    let mut attempts = read.during("read the run's attempts")?;
    attempts.retain(|each| history::is_unfinished(client, job, each));
    Ok(attempts.into_iter().max_by_key(|each| each.created_at))
}

async fn follow(
    platform: &Platform,
    job: &Definition,
    runs: Vec<Run>,
    goal: Goal,
    observe: &mut (dyn FnMut(&Progress) + Send),
) -> Result<(Progress, Report)> {
    let progress = drive(platform, job, runs, goal, observe).await?;
    let report = report(platform, &progress, goal)?;
    Ok((progress, report))
}

async fn drive(
    platform: &Platform,
    job: &Definition,
    runs: Vec<Run>,
    goal: Goal,
    observe: &mut (dyn FnMut(&Progress) + Send),
) -> Result<Progress> {
    let given = Given(runs.iter().map(|run| run.id).collect());
    let mut history = Snapshot::begin(&platform.client);
    let listed = history::possible_retries(&platform.client, job, &runs).await;
    history.listed = listed.during(LIST)?;
    history.read = runs;
    let outset = Outset {
        job,
        job_read_at: Instant::now(),
        history,
    };
    let wanted = Wanted {
        goal,
        ..Wanted::default()
    };
    Ok(driver::drive(platform, wanted, &given, outset, observe).await)
}

/// The engine's report, unless it has given up.
fn report(platform: &Platform, progress: &Progress, goal: Goal) -> Result<Report> {
    let report = progress.engine.report(0);
    let Some(Outcome::GivenUp(cause)) = report.outcome else {
        return Ok(report);
    };
    let halt = progress.halt.filter(|_| cause == GiveUp::Interrupted);
    let error = progress.wait_error(progress.statuses(platform, &report.pending), halt);
    Err(error.during(if goal == Goal::Stopped {
        Purpose::Stop
    } else {
        Purpose::Watch
    }))
}

/// The runs to follow.
struct Given(Vec<Uuid>);

impl Work for Given {
    fn role(&self, run: &Run, _is_history: bool) -> Role {
        if self.0.contains(&run.id) {
            Role::Same(0)
        } else {
            Role::Unrelated
        }
    }

    fn success_exit_codes(&self) -> &[i64] {
        &[0]
    }

    fn prepare_start(&self, _task: usize, _job: &Definition) -> Result<(Marker, Inputs)> {
        unreachable!("neither goal starts a run")
    }
}
