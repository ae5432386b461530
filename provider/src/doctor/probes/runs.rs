//! Runs. The server may execute no commands, so a run counts only if it has ended as its command would.

use std::{collections::BTreeMap, time::Duration};

use scaleway::{
    GoDuration, LIST_LAG,
    jobs::{DefinitionFields, RetryPolicy},
    runs::{Overrides, Run, Scope, state},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Trial, share};
use crate::{
    doctor::{
        check::{Answer, Doubt, Finding, all_of, differs, expect_refused, not_checked},
        wait::{LISTING, Wait, seconds},
    },
    platform::During,
};

/// How long a run is given to end.
const RUNNING: Duration = Duration::from_secs(150);
/// From this wait on, the queue is more than "some seconds".
const LONG_QUEUE: Duration = Duration::from_secs(30);
/// Rivals need about this long to see each other.
const SHORT_QUEUE: Duration = Duration::from_secs(2);
/// A state that shows for this long must not be missed.
const A_MOMENT: Duration = Duration::from_secs(1);
/// How long a failed run is watched for a retry, as the provider does.
const RETRY_GRACE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);

/// What the failing command prints.
pub const OUTPUT: [&str; 3] = ["doctor-line-1", "doctor-line-2", "doctor-line-3"];
const EXIT_CODE: i64 = 3;
const VARIABLE: &str = "DOCTOR_START";

/// A run with a variable, whose command prints [`OUTPUT`] and fails.
pub struct FailedRun {
    /// As it was last read. It may have done otherwise, or not have ended.
    pub run: Run,
    pub read_at: Instant,
}

/// A job whose runs have all ended, and are listed so.
pub struct Replicas {
    pub job: Uuid,
    /// How many runs a start of two replicas made.
    started: usize,
    /// The command of the first, whose start gave only an argument.
    command: Option<Vec<String>>,
    /// At least two.
    pub all: Vec<Run>,
}

fn running(script: &str) -> DefinitionFields {
    DefinitionFields {
        startup_command: Some(["sh", "-c", script].map(str::to_owned).into()),
        ..DefinitionFields::default()
    }
}

fn failing() -> DefinitionFields {
    running(&format!(
        "echo {}; exit {EXIT_CODE}",
        OUTPUT.join("; echo ")
    ))
}

pub fn start_of(replicas: i64) -> Overrides {
    Overrides {
        command: String::new(),
        startup_command: Vec::new(),
        args: Vec::new(),
        environment_variables: BTreeMap::from([(VARIABLE.to_owned(), "1".to_owned())]),
        replicas,
    }
}

async fn start(trial: &Trial<'_>, job: Uuid) -> Result<Run, Doubt> {
    let started = trial.client().start(job, &start_of(1)).await;
    match started.during("start a job")?.pop() {
        Some(run) => Ok(run),
        None => not_checked("A start made no run."),
    }
}

/// Reads the run until it shows a final state, or its time is up.
async fn follow(trial: &Trial<'_>, id: Uuid) -> Result<Run, Doubt> {
    let mut wait = Wait::up_to(RUNNING, trial.clock());
    loop {
        let run = trial.client().retrying_not_found().run(id).await;
        let run = run.during("read a run")?;
        if run.has_ended() || !wait.pause().await? {
            return Ok(run);
        }
    }
}

async fn await_end(trial: &Trial<'_>, id: Uuid) -> Result<Run, Doubt> {
    let run = follow(trial, id).await?;
    if !run.has_ended() {
        return Err(ended_otherwise(trial, &run));
    }
    Ok(run)
}

/// Waits for a run whose end shows nothing, and says whether it came. If not, the removal of its job stops it.
pub async fn let_end(trial: &Trial<'_>, run: &Run) -> bool {
    let ended = await_end(trial, run.id).await;
    ended
        .inspect_err(|doubt| tracing::debug!(?doubt, "a run is left to be stopped"))
        .is_ok()
}

/// Starts a run when there is a place for it, and follows it.
async fn run_once(trial: &Trial<'_>, job: Uuid) -> Result<Run, Doubt> {
    let place = trial.places_for(1).await?;
    let run = follow(trial, start(trial, job).await?.id).await?;
    place.give_back(run.has_ended());
    Ok(run)
}

fn ended_otherwise(trial: &Trial<'_>, run: &Run) -> Doubt {
    let state = trial.client().clean(&run.state);
    if !run.has_ended() {
        return Doubt::NotChecked(format!(
            "A run was still {state} after {}.",
            seconds(RUNNING)
        ));
    }
    if run.state == state::SUCCEEDED {
        return Doubt::NotChecked(
            "A run succeeded whose command cannot, so commands are not executed here.".to_owned(),
        );
    }
    let reason = trial
        .client()
        .clean(run.reason.as_deref().unwrap_or("no reason"));
    Doubt::NotChecked(format!(
        "A run ended as {state} ({reason}), which is not how its command ends."
    ))
}

async fn failed_run<'t>(trial: &'t Trial<'_>) -> Result<&'t FailedRun, Doubt> {
    let make = async {
        let job = trial.job_with("output", failing()).await?;
        let run = run_once(trial, job.id).await?;
        let read_at = Instant::now();
        Ok(FailedRun { run, read_at })
    };
    share(&trial.failed_run, make).await
}

/// The failed run, if its command was carried out.
pub async fn executed_run<'t>(trial: &'t Trial<'_>) -> Result<&'t FailedRun, Doubt> {
    let failed = failed_run(trial).await?;
    if failed.run.exit_code != Some(EXIT_CODE) {
        return Err(ended_otherwise(trial, &failed.run));
    }
    Ok(failed)
}

async fn timed_out_run<'t>(trial: &'t Trial<'_>) -> Result<&'t Run, Doubt> {
    let make = async {
        let slow = DefinitionFields {
            job_timeout: Some(GoDuration(TIMEOUT)),
            ..running(&format!("echo {}; sleep 60; exit 1", OUTPUT[0]))
        };
        let job = trial.job_with("timeout", slow).await?;
        let run = run_once(trial, job.id).await?;
        if !run.has_ended() || run.reason.as_deref() != Some("timeout") {
            return Err(ended_otherwise(trial, &run));
        }
        Ok(run)
    };
    share(&trial.timed_out_run, make).await
}

pub async fn replicas<'t>(trial: &'t Trial<'_>) -> Result<&'t Replicas, Doubt> {
    let make = async {
        let job = trial.job("replicas").await?.id;
        // Should the job's command be dropped, the argument is one that does as little.
        let with_an_argument = Overrides {
            args: vec!["true".to_owned()],
            ..start_of(2)
        };
        let places = trial.places_for(2).await?;
        let runs = trial.client().start(job, &with_an_argument).await;
        let mut runs = runs.during("start two replicas")?;
        let started = runs.len();
        let command = runs.first().and_then(|run| run.startup_command.clone());
        if started < 2 {
            runs.push(start(trial, job).await?);
        }
        let all = listed_when(trial, job, RUNNING, |listed| {
            listed.len() >= runs.len() && listed.iter().all(Run::has_ended)
        });
        let all = all.await?;
        places.give_back(all.is_some());
        match all {
            Some(all) => Ok(Replicas {
                job,
                started,
                command,
                all,
            }),
            None => not_checked(format!(
                "Two runs were not listed as ended after {}.",
                seconds(RUNNING)
            )),
        }
    };
    share(&trial.replicas, make).await
}

/// The job's runs, once the list is as `is_wanted`. `None` if it has not been within `limit`.
async fn listed_when(
    trial: &Trial<'_>,
    job: Uuid,
    limit: Duration,
    is_wanted: impl Fn(&[Run]) -> bool,
) -> Result<Option<Vec<Run>>, Doubt> {
    let mut wait = Wait::up_to(limit, trial.clock());
    loop {
        let listed = trial.client().newest_runs(Scope::Job(job), &[], 10).await;
        let listed = listed.during("list the runs")?;
        if is_wanted(&listed) {
            return Ok(Some(listed));
        }
        if !wait.pause().await? {
            return Ok(None);
        }
    }
}

pub async fn show_variables(trial: &Trial<'_>) -> Finding {
    let run = &failed_run(trial).await?.run;
    let shows_it = |run: &Run| run.environment_variables.contains_key(VARIABLE);
    if !shows_it(run) {
        return differs("A run did not show a variable of its start.");
    }
    let listed = listed_when(trial, run.job_definition_id, LISTING, |all| !all.is_empty());
    match listed.await? {
        None => not_checked("A run showed a variable of its start, and was never listed."),
        Some(listed) if listed.iter().all(shows_it) => {
            Ok("A run showed a variable of its start, in a list too.".to_owned())
        }
        Some(_) => differs("A run showed a variable of its start, but not in a list."),
    }
}

pub async fn error_message(trial: &Trial<'_>) -> Finding {
    let quotes = |run: &Run, line: &str| {
        run.error_message
            .as_ref()
            .is_some_and(|it| it.contains(line))
    };
    let after_an_error = executed_run(trial).await.and_then(|failed| {
        if quotes(&failed.run, OUTPUT[2]) {
            Ok("After an exit with an error, the message was the end of the output.".to_owned())
        } else {
            differs("After an exit with an error, the message lacked the end of the output.")
        }
    });
    let after_a_timeout = timed_out_run(trial).await.and_then(|run| {
        if quotes(run, OUTPUT[0]) {
            differs("After a timeout, the message held the run's output.")
        } else {
            Ok("After a timeout, it held no output.".to_owned())
        }
    });
    all_of([after_an_error, after_a_timeout])
}

pub async fn retries(trial: &Trial<'_>) -> Finding {
    let once_more = DefinitionFields {
        retry_policy: Some(RetryPolicy {
            max_retries: Some(1),
        }),
        ..failing()
    };
    let job = trial.job_with("retry", once_more).await?.id;
    let place = trial.places_for(1).await?;
    let id = start(trial, job).await?.id;
    let (failed, blind_spot) = follow_through_retry(trial, id).await?;
    // After any other end, a retry may follow.
    place.give_back(
        failed.state == state::SUCCEEDED || (failed.has_ended() && failed.attempts == Some(2)),
    );
    if !failed.has_ended() || failed.exit_code != Some(EXIT_CODE) {
        return Err(ended_otherwise(trial, &failed));
    }
    if failed.attempts == Some(2) {
        if blind_spot >= A_MOMENT {
            return not_checked(format!(
                "A retry kept its run, which was not read for {} just as its first attempt ended.",
                seconds(blind_spot)
            ));
        }
        return Ok(
            "A run that was retried once was not seen as failed until its attempts were 2."
                .to_owned(),
        );
    }

    let waited = trial.clock().sleep(RETRY_GRACE).await;
    waited.during("wait for a retry")?;
    let later = trial.client().run(id).await.during("read a run")?;
    if !later.has_ended() || later.attempts != failed.attempts {
        let_end(trial, &later).await;
        return differs("A run showed as failed, and was then retried.");
    }
    let lag = trial.clock().scaled(LIST_LAG);
    if listed_when(trial, job, lag, |all| all.len() > 1)
        .await?
        .is_some()
    {
        return differs("A retry was a new run.");
    }
    differs(match failed.attempts {
        Some(count) => format!("A run with one retry ended with its attempts at {count}."),
        None => "A run with one retry ended without a count of attempts.".to_owned(),
    })
}

/// Reads the run until it shows a final state. Also gives the time between the two readings on either side of
/// the end of its first attempt.
async fn follow_through_retry(trial: &Trial<'_>, id: Uuid) -> Result<(Run, Duration), Doubt> {
    let mut wait = Wait::up_to(RUNNING, trial.clock()).closely();
    let mut last_read = Instant::now();
    let mut blind_spot = None;
    loop {
        let run = trial.client().retrying_not_found().run(id).await;
        let run = run.during("read a run")?;
        let is_past_first_attempt =
            run.attempts > Some(1) || (run.has_begun() && run.state != state::RUNNING);
        if is_past_first_attempt {
            blind_spot.get_or_insert(last_read.elapsed());
        }
        last_read = Instant::now();
        if run.has_ended() || !wait.pause().await? {
            return Ok((run, blind_spot.unwrap_or_default()));
        }
    }
}

pub async fn timeout_fails(trial: &Trial<'_>) -> Finding {
    let run = timed_out_run(trial).await?;
    let seen = format!("A run that reached its timeout ended as {}.", run.state);
    if run.state == state::FAILED {
        Ok(seen)
    } else {
        differs(seen)
    }
}

pub async fn short_queue(trial: &Trial<'_>) -> Finding {
    let run = &failed_run(trial).await?.run;
    if !run.has_ended() && !run.has_begun() {
        return differs(format!("A run had not begun after {}.", seconds(RUNNING)));
    }
    let Some((created, started)) = run.created_at.zip(run.started_at) else {
        return not_checked("A run did not show when it began.");
    };
    let waited = started.duration_since(created).unsigned_abs();
    let seen = format!("A run began {} after its start.", seconds(waited));
    if waited >= LONG_QUEUE {
        return differs(seen);
    }
    if waited < SHORT_QUEUE {
        return not_checked(format!(
            "{seen} One run is too few to judge by. If that is usual, two applies that race under one key may both \
             begin their run, and report it."
        ));
    }
    Ok(seen)
}

pub async fn one_for_each_replica(trial: &Trial<'_>) -> Finding {
    match replicas(trial).await?.started {
        2 => Ok("A start of two replicas gave two runs.".to_owned()),
        other => differs(format!(
            "A start of two replicas gave {other} instead of 2 runs."
        )),
    }
}

pub async fn start_keeps_command(trial: &Trial<'_>) -> Finding {
    match replicas(trial).await?.command.as_deref() {
        None => not_checked("A run did not show its command."),
        Some([]) => differs("A start with only an argument made a run with no command."),
        Some(_) => Ok("A start with only an argument kept the job's command.".to_owned()),
    }
}

pub async fn early_stop_refused(trial: &Trial<'_>) -> Finding {
    let job = trial.job("stop").await?.id;
    let place = trial.places_for(1).await?;
    let mut tries_left = 3;
    let (id, answer) = loop {
        let id = start(trial, job).await?.id;
        let answer = Answer::to("stop a run", trial.client().stop(id).await)?;
        tries_left -= 1;
        // A stop that was held up on its way says nothing.
        let was_late = matches!(&answer, Answer::Accepted(run) if !run.awaits_admission());
        if !was_late || tries_left == 0 {
            break (id, answer);
        }
        await_end(trial, id).await?;
    };
    let early = match answer {
        Answer::Refused(_) => Ok("A stop just after the start was refused.".to_owned()),
        Answer::Accepted(run) if run.awaits_admission() => {
            differs("A stop of a run that was not yet queued was accepted, and did not show.")
        }
        Answer::Accepted(_) => not_checked(
            "A stop just after the start took effect, but the run may have been queued by then.",
        ),
    };
    let late = async {
        await_end(trial, id).await?;
        place.give_back(true);
        expect_refused(
            "A stop of a run that had ended",
            trial.client().stop(id).await,
        )
    };
    all_of([early, late.await])
}
