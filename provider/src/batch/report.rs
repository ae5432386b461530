//! From the engine's reports to the ledger, and to an outcome.

use std::collections::HashSet;

use engine::{DrainReason, GiveUp, Outcome, Report, Role};
use futures::future::join_all;
use parking_lot::Mutex;
use scaleway::{GoDuration, runs::Run};
use uuid::Uuid;

use super::{
    Error, Ledger, Warning,
    error::{Counts, Cut, Double, FailedTask, GoingRun, Reason, Undone},
    ledger::Receipt,
    tasks::Tasks,
};
use crate::run::{
    self, Event, Refusal,
    error::{NextTry, RunStatus},
    marker::Marker,
    progress::Progress,
    verdict,
};

/// How many failed tasks' logs are read.
const LOGGED: usize = 5;

/// Records what is done and what is left going.
///
/// # Errors
/// Unless every task is done, and none was doubled by this apply.
pub async fn conclude(
    tasks: &Tasks<'_>,
    mut progress: Progress,
    ledger: &mut Ledger,
    warnings: &mut Vec<Warning>,
) -> Result<(), Error> {
    let (spec, drain_reason) = (tasks.spec, progress.engine.drain_reason());
    let lost_sight = progress
        .failed_poll
        .clone()
        .filter(|_| drain_reason == Some(DrainReason::LostSight));
    let mut undone = Undone {
        name: spec.name.clone(),
        counts: Counts {
            done: spec.tasks.len() - tasks.undone.len(),
            ..Counts::default()
        },
        cut: progress
            .halt
            .map(Cut::Halted)
            .or(lost_sight.map(Cut::LostSight)),
        are_markers_hidden: drain_reason == Some(DrainReason::MarkersHidden),
        ..Undone::default()
    };
    let mut doubles_of_others = Vec::new();
    let mut failed_runs = Vec::new();
    // It only waits for an earlier version of a task that another batch has started.
    let of_others: HashSet<Uuid> = progress
        .runs
        .values()
        .filter(|known| matches!(known.role, Role::Outdated(_)) && !ledger.owns(&known.run))
        .map(|known| known.run.id)
        .collect();
    ledger.left_going.retain(|run, _| {
        progress
            .runs
            .get(run)
            .is_none_or(|known| known.role == Role::Unrelated)
    });

    for (number, task) in tasks.undone.iter().enumerate() {
        let report = progress.engine.report(number);
        let status = |run| RunStatus::of(tasks.platform, progress.run(run));
        let is_done = report.outcome == Some(Outcome::Done);
        for &run in &report.pending {
            let has_other_inputs = matches!(progress.runs[&run].role, Role::Outdated(_));
            if let Some(marker) = Marker::on(progress.run(run))
                && !of_others.contains(&run)
            {
                ledger.left_going.insert(run, marker.to_owned());
            }
            if !is_done {
                undone.going.push(GoingRun {
                    key: task.key.clone(),
                    run: status(run),
                    has_other_inputs,
                });
            }
        }
        if let Some(double) = report.double {
            let list = if double.is_own {
                &mut undone.doubles
            } else {
                &mut doubles_of_others
            };
            list.push(Double {
                key: task.key.clone(),
                runs: double.runs.map(status),
            });
        }
        if let Some(success) = report.elected.first().filter(|_| is_done) {
            ledger.note_done(task, Receipt::of(progress.run(success.run)));
            undone
                .spares
                .extend(report.unstopped.iter().copied().map(status));
        }
        undone.is_over_quota |= report.is_over_quota && !is_done;
        if let Some(run::Error::Refused(Refusal::JobChanged { job })) =
            progress.start_errors.get(&number)
        {
            undone.changed_job = Some(job.clone());
            if report.outcome == Some(Outcome::StartRefused) {
                undone.counts.not_started += 1;
                continue;
            }
        }
        *count_for(&report, &mut undone.counts) += 1;
        if let Some((reason, run)) = reason(tasks, &mut progress, number, &report, warnings) {
            failed_runs.extend((failed_runs.len() < LOGGED).then_some(run));
            undone.failures.push(FailedTask {
                key: task.key.clone(),
                reason,
            });
        }
    }

    let are_all_done = undone.counts.done == spec.tasks.len();
    if (are_all_done || undone.cut.is_none()) && !progress.engine.has_checked() {
        warnings.push(Warning::Unchecked);
    }
    if !doubles_of_others.is_empty() {
        warnings.push(Warning::Doubled(doubles_of_others));
    }
    if are_all_done
        && undone.doubles.is_empty()
        && undone.spares.is_empty()
        && !undone.are_markers_hidden
    {
        return Ok(());
    }
    if undone.counts.not_started > 0 {
        undone.max_failures = spec
            .max_failures
            .filter(|_| drain_reason == Some(DrainReason::TooManyFailures));
        undone.was_cancelled = drain_reason == Some(DrainReason::Cancelled);
    }
    let warnings = &Mutex::new(warnings);
    let failures = undone.failures.iter_mut().zip(failed_runs);
    join_all(failures.map(|(failed, run)| add_log(tasks, failed, run, warnings))).await;
    Err(Error::Undone(Box::new(undone)))
}

fn count_for<'c>(report: &Report, counts: &'c mut Counts) -> &'c mut usize {
    match report.outcome {
        Some(Outcome::Done) => &mut counts.done,
        _ if !report.pending.is_empty() => &mut counts.left_going,
        _ if report.has_unconfirmed_start && report.elected.is_empty() => &mut counts.left_going,
        Some(Outcome::GivenUp(GiveUp::Overdue)) => &mut counts.failed,
        Some(Outcome::GivenUp(_)) if !report.elected.is_empty() => &mut counts.stopped,
        Some(Outcome::GivenUp(_)) | None => &mut counts.not_started,
        Some(_) => &mut counts.failed,
    }
}

/// Why the task has failed, if it has, and the run whose log may say more.
fn reason(
    tasks: &Tasks<'_>,
    progress: &mut Progress,
    number: usize,
    report: &Report,
    warnings: &mut Vec<Warning>,
) -> Option<(Reason, Option<Run>)> {
    let Tasks { platform, job, .. } = *tasks;
    let error = match report.outcome.as_ref()? {
        Outcome::GivenUp(GiveUp::Overdue) => {
            let last = report
                .elected
                .first()
                .map(|each| each.run)
                .or(report.pending.last().copied());
            let run = last.map(|run| RunStatus::of(platform, progress.run(run)));
            return Some((
                Reason::Overdue {
                    limit: GoDuration(tasks.task_limit()?),
                    run,
                },
                None,
            ));
        }
        Outcome::Failed | Outcome::Cancelled => {
            let (failure, run) = verdict::failure(platform, job, &progress.verdicts(report))?;
            return Some((
                Reason::Run(run::Error::Failed(Box::new(failure))),
                Some(run.clone()),
            ));
        }
        Outcome::Clash(run) => Refusal::UnreadableMarker {
            run: platform.id(*run),
        }
        .into(),
        Outcome::StartAmbiguous(runs) => run::Error::StartAmbiguous {
            candidates: runs.iter().map(|&run| platform.id(run)).collect(),
        },
        Outcome::StartRefused => progress.start_errors.remove(&number)?,
        Outcome::StartUnconfirmed => {
            let (cause, warning) = progress.lost_start(number);
            warnings.extend(warning.map(Warning::Run));
            run::Error::StartUnconfirmed {
                job: job.name.clone(),
                next_try: NextTry::Recognises,
                source: Box::new(cause?),
            }
        }
        // The last three take replicas or `exclusive`, which a task does not have.
        Outcome::Done
        | Outcome::GivenUp(_)
        | Outcome::TooFewReplicas
        | Outcome::GaveWayTooLate(_)
        | Outcome::NoTurn => {
            return None;
        }
    };
    Some((Reason::Run(error), None))
}

async fn add_log(
    tasks: &Tasks<'_>,
    failed: &mut FailedTask,
    run: Option<Run>,
    warnings: &Mutex<&mut Vec<Warning>>,
) {
    let (Reason::Run(run::Error::Failed(failure)), Some(run)) = (&mut failed.reason, &run) else {
        return;
    };
    let listener = |event| {
        if let Event::Warning(warning) = event {
            warnings.lock().push(Warning::Run(warning));
        }
    };
    failure.log = run::log_of_failure(
        tasks.platform,
        tasks.job,
        run,
        tasks.spec.options.log_lines,
        &listener,
    )
    .await;
}
