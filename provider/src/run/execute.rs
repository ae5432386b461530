//! Running a job once: finding what earlier tries have left, driving the engine, and concluding.

use futures::future::OptionFuture;
use jiff::Timestamp;
use scaleway::{jobs::Definition, runs::Run};
use tokio::{sync::mpsc, time::Instant};

use super::{
    Error, Inputs, Leftovers, Listener, Options, Refusal, Result, Warning,
    attempt::Attempt,
    claims::Sender,
    conclusion::{Conclusion, Outcome},
    driver::{self, Outset},
    earlier::{Earlier, Next},
    feed::{Feed, Snapshot},
    history,
    marker::Marker,
    narrator::Narrator,
    output::{self, Announcer},
    progress::Progress,
    refusal,
    single::Single,
    variables,
};
use crate::platform::{During, Guard, Lock, Platform};

const LIST: &str = "list the job's runs";

/// Makes sure that the job runs once with these inputs, and waits as `options` ask.
///
/// The `leftovers` are first stopped or, if they do this same work, taken over. Afterwards their
/// attempt is the last start that was or may have been made, which is worth keeping after an error.
///
/// # Errors
/// If the run did not succeed, or its outcome is unknown. Runs that were left going for the next try
/// to find are not among those `reached`.
pub async fn execute(
    platform: &Platform,
    inputs: &Inputs,
    options: &Options,
    leftovers: &mut Leftovers,
    listener: Listener<'_>,
) -> Outcome {
    let job = &platform
        .job(inputs.job)
        .await
        .map_err(Error::UnreadableJob)?;
    let job_read_at = Instant::now();
    let marker = Marker::new(platform.slow_digest, inputs, options, &job.image_uri);
    platform.claim(Sender(marker.sender.clone()));
    check_variables(platform, job, inputs).await?;

    let key_lock = Lock::IdempotencyKey {
        job: job.id,
        work_id: marker.work_id.to_string(),
    };
    let _key_lock = lock_if(marker.is_keyed(), platform, key_lock).await?;
    let mut single = Single {
        platform,
        job,
        inputs,
        options,
        listener,
        marker,
        earlier: Earlier::default(),
        are_markers_hidden: false,
    };
    let next = single.timed();
    Box::pin(check_can_start(&next.platform, &single)).await?;
    single.earlier = Box::pin(next.clear_the_way(leftovers, &mut single.marker)).await?;
    let found_going = Box::pin(pick_up_before_lock(&next, &mut single)).await?;
    let job_lock = Lock::ExclusiveRuns { job: job.id };
    let _job_lock = lock_if(options.exclusive, platform, job_lock).await?;

    let mut history = Box::pin(read_history(&mut single)).await?;
    if let Some(found) = found_going {
        // The engine follows them from then on, so that no end since then is old news.
        history.server_time = found.server_time;
        history.listed.splice(..0, found.listed);
    }
    let not_before = history::newest_time(&history.listed);
    let outset = Outset {
        job,
        job_read_at,
        history,
    };
    Box::pin(see_through(&single, outset, |progress| {
        note_attempt(&single, progress, not_before, &mut leftovers.attempt);
    }))
    .await
}

/// The variables and paths that the job gets as secrets, and that a run therefore cannot set.
///
/// # Errors
/// If the job's references cannot be listed.
pub async fn secret_names(platform: &Platform, job: &Definition) -> Result<Vec<String>> {
    let references = platform.client_for(job.id).references(job.id).await;
    let references = references.during("list the job's secret references")?;
    Ok(references
        .into_iter()
        .map(|reference| reference.target.into())
        .collect())
}

async fn check_variables(platform: &Platform, job: &Definition, inputs: &Inputs) -> Result<()> {
    if inputs.env.is_empty() {
        return Ok(());
    }
    let secrets = secret_names(platform, job).await?;
    match secrets
        .into_iter()
        .find(|name| inputs.env.contains_key(name))
    {
        Some(name) => Err(Error::VariableIsSecret {
            job: job.name.clone(),
            name,
        }),
        None => Ok(()),
    }
}

/// Refuses inputs that the job cannot run, before anything is stopped for them. A key that is taken needs no start.
async fn check_can_start(platform: &Platform, single: &Single<'_>) -> Result<()> {
    let Err(refusal) = refusal::check(single.job, single.inputs) else {
        return Ok(());
    };
    let keyed = single.keyed(platform);
    if single.marker.is_keyed() && keyed.holder(&keyed.runs().await?)?.is_some() {
        return Ok(());
    }
    Err(refusal.into())
}

/// An exclusive run picks up before it waits for its turn, since what it finds may end meanwhile.
async fn pick_up_before_lock(next: &Next<'_>, single: &mut Single<'_>) -> Result<Option<Snapshot>> {
    let Single {
        marker, earlier, ..
    } = single;
    if !next.options.exclusive || !next.may_pick_up(marker, earlier) {
        return Ok(None);
    }
    let client = next.platform.client_for(next.job.id);
    let mut found = Snapshot::begin(&client);
    let listed = history::newest_and_unfinished(&client, next.job.id).await;
    found.listed = next.pick_up(marker, &listed.during(LIST)?, earlier).await?;
    Ok((!found.listed.is_empty()).then_some(found))
}

async fn lock_if(is_needed: bool, platform: &Platform, lock: Lock) -> Result<Option<Guard>> {
    let guard = OptionFuture::from(is_needed.then(|| platform.lock(lock))).await;
    Ok(guard.transpose()?)
}

/// The job's newest runs, and the older ones that do the work or stand in its way.
async fn read_history(single: &mut Single<'_>) -> Result<Snapshot> {
    let next = single.timed();
    let (platform, job, options) = (&next.platform, next.job, next.options);
    let may_pick_up = next.may_pick_up(&single.marker, &single.earlier);
    let client = platform.client_for(job.id);

    let mut history = Snapshot::begin(&client);
    let list = async {
        let listed = match may_pick_up || options.exclusive {
            true => history::newest_and_unfinished(&client, job.id).await,
            false => history::newest(&client, job.id).await,
        };
        Ok(listed.during(LIST)?)
    };
    let keyed = single.keyed(platform);
    let search = async {
        if single.marker.is_keyed() {
            keyed.runs().await
        } else {
            Ok(Vec::new())
        }
    };
    let (under_key, listed) = tokio::try_join!(biased; search, list)?;
    if options.firing.is_some() {
        check_step_was_not_stopped(platform, single, [&under_key, &listed]).await?;
    }
    single.are_markers_hidden = variables::are_hidden(job, &listed);
    // Only the newest page says up to when the list is known, so what else was found goes with the runs that were read.
    (history.listed, history.read) = (listed, under_key);

    if may_pick_up {
        let found = next
            .pick_up(&single.marker, &history.listed, &mut single.earlier)
            .await?;
        history.read.extend(found);
    }
    if options.exclusive {
        let feed = Feed::of(platform, job.id);
        feed.note_listed(&history.listed);
        history
            .read
            .extend(feed.read_unlisted(&client, |_| true).await.during(LIST)?);
    }
    history.read.extend(single.earlier.runs.iter().cloned());
    Ok(history)
}

/// The engine would take a run that was stopped before its `history` for old news.
async fn check_step_was_not_stopped(
    platform: &Platform,
    single: &Single<'_>,
    history: [&[Run]; 2],
) -> Result<()> {
    let mut of_step = history.concat();
    of_step.retain(|run| single.marker.work_id.includes(run));
    let runs = history::read_again(&platform.client, &of_step).await;
    match refusal::stopped_run(&runs.during("read the step's earlier runs")?) {
        Some(run) => Err(Error::Refused(Refusal::StepStopped {
            job: single.job.name.clone(),
            run: platform.id(run.id),
        })),
        None => Ok(()),
    }
}

/// Drives the engine with the log beside it, so that a slow log host never holds up a stop.
async fn see_through(
    single: &Single<'_>,
    outset: Outset<'_>,
    record: impl FnOnce(&Progress),
) -> Outcome {
    let (begun, to_stream) = mpsc::unbounded_channel();
    let mut narrator = Narrator::new(single);
    let driving = async {
        let mut announcer = Announcer::new(begun);
        let mut observe = |progress: &Progress| {
            let report = progress.engine.report(0);
            narrator.tell(progress, &report);
            if single.options.stream_logs {
                announcer.announce(progress, &report);
            }
        };
        driver::drive(
            single.platform,
            single.wanted(),
            single,
            outset,
            &mut observe,
        )
        .await
    };
    let streaming = output::stream(single.platform, single.job, to_stream, single.listener);
    let (progress, streamed) = tokio::join!(driving, streaming);
    record(&progress);

    if progress.last_marker.is_some()
        && let Some(advice) = refusal::unseen_arguments(single.job, single.inputs)
    {
        single.warn(Warning::UnseenArguments(advice));
    }
    let mut outcome = Conclusion::new(single, progress, narrator.awaited).draw();
    if let Err(failed) = &mut outcome {
        output::add_to_error(single, failed, streamed).await;
    }
    outcome
}

/// Records the runs by which the next try knows this one.
fn note_attempt(
    single: &Single<'_>,
    progress: &Progress,
    not_before: Option<Timestamp>,
    attempt: &mut Option<Attempt>,
) {
    let report = progress.engine.report(0);
    let elected = progress.elected(&report);
    let is_inherited = |run: &&Run| single.earlier.is_inherited(run);
    let mut own = progress.started();
    own.extend(elected.iter().filter(is_inherited));
    let own: Vec<_> = own.iter().map(|run| run.id).collect();
    // A key finds its run again. As an attempt, another's run would be stopped for the sake of other work.
    let has_taken_all =
        !elected.is_empty() && report.elected.iter().all(|each| !each.start.is_own());
    if has_taken_all && !single.marker.is_keyed() {
        *attempt = Some(Attempt::taken_over(
            single.platform,
            single.inputs,
            &elected,
        ));
    } else if let Some(marker) = progress.last_marker.clone() {
        let job = single.platform.id(single.job.id);
        *attempt = Some(Attempt::started(
            job,
            single.inputs,
            marker,
            not_before,
            own,
        ));
    } else if let Some(attempt) = attempt.as_mut().filter(|_| !own.is_empty()) {
        attempt.runs = own;
    }
}
