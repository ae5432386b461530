//! From the board at the end to the ledger, and to an outcome.

use parking_lot::Mutex;
use scaleway::{GoDuration, jobs::Definition, runs::Run};

use super::{
    Error, Ledger, Spec, Warning,
    board::{Board, is_halt},
    error::{Counts, Cut, Double, FailedTask, GoingRun, Reason, Undone},
    ledger::Receipt,
    task::{Rules, Status, Task},
};
use crate::{
    platform::Platform,
    run::{self, Event, error::RunStatus, marker::Marker, verdict},
};

/// Records what is done and what is left going.
///
/// # Errors
/// Unless every task is done, and none was doubled by this apply.
pub async fn conclude(
    platform: &Platform,
    spec: &Spec,
    job: &Definition,
    mut board: Board<'_>,
    cut: Option<Cut>,
    ledger: &mut Ledger,
    warnings: &mut Vec<Warning>,
) -> Result<(), Error> {
    let rules = &board.rules;
    let mut counts = Counts {
        done: spec.tasks.len() - board.tasks.len(),
        ..Counts::default()
    };
    let mut failures = Vec::new();
    let mut first_failed_run = None;
    let (mut doubles, mut doubles_of_others) = (Vec::new(), Vec::new());
    let (mut going, mut spares) = (Vec::new(), Vec::new());
    ledger
        .left_going
        .retain(|run, _| !board.by_run.contains_key(run));

    for task in &mut board.tasks {
        for known in task.pending(rules) {
            let run = &known.tracked.run;
            ledger
                .left_going
                .extend(Marker::on(run).map(|marker| (run.id, marker.to_owned())));
            if task.status != Status::Done {
                going.push(GoingRun {
                    key: task.assignment.key.clone(),
                    run: RunStatus::of(platform, run),
                    has_other_inputs: !task.assignment.family.includes(run),
                });
            }
        }
        if let Some(runs) = task.double(rules) {
            let list = if runs.iter().any(|run| task.is_own(run)) {
                &mut doubles
            } else {
                &mut doubles_of_others
            };
            list.push(Double {
                key: task.assignment.key.clone(),
                runs: runs.each_ref().map(|run| RunStatus::of(platform, run)),
            });
        }
        spares.extend(task.spare(rules).map(|run| RunStatus::of(platform, run)));
        if let Some(run) = task.success(rules) {
            ledger.note_done(task.assignment, Receipt::of(run));
        }
        *count_for(task, rules, &mut counts) += 1;
        if let Some((reason, run)) = reason(platform, job, task, rules) {
            if failures.is_empty() {
                first_failed_run = run;
            }
            let key = task.assignment.key.clone();
            failures.push(FailedTask { key, reason });
        }
    }

    let are_all_done = counts.done == spec.tasks.len();
    if board.has_unlisted_run || (are_all_done && !board.has_caught_up()) {
        warnings.push(Warning::RivalsUnchecked);
    }
    if !doubles_of_others.is_empty() {
        warnings.push(Warning::Doubled(doubles_of_others));
    }
    if are_all_done && doubles.is_empty() && spares.is_empty() && !board.lists_hide_markers {
        return Ok(());
    }
    if let (Some(first), Some(run)) = (failures.first_mut(), first_failed_run) {
        add_log(platform, spec, job, first, &run, warnings).await;
    }
    let max_failures = spec
        .max_failures
        .filter(|&most| failures.len() >= most && counts.not_started > 0);
    Err(Error::Undone(Box::new(Undone {
        name: spec.name.clone(),
        counts,
        failures,
        doubles,
        going,
        spares,
        cut,
        max_failures,
        are_markers_hidden: board.lists_hide_markers,
        is_over_quota: board
            .tasks
            .iter()
            .any(|task| task.status == Status::OverQuota),
    })))
}

fn count_for<'c>(task: &Task<'_>, rules: &Rules<'_>, counts: &'c mut Counts) -> &'c mut usize {
    let has_run = task.current(rules).is_some();
    let may_have_started = task
        .failed_start
        .as_ref()
        .is_some_and(|error| !matches!(error, run::Error::Platform(_)));
    match task.status {
        Status::Done => &mut counts.done,
        _ if task.is_busy(rules) || (may_have_started && !has_run) => &mut counts.left_going,
        Status::Failed => &mut counts.failed,
        Status::GivenUp if task.is_overdue(rules) => &mut counts.failed,
        Status::GivenUp if has_run => &mut counts.stopped,
        _ => &mut counts.not_started,
    }
}

/// Why the task has failed, if it has, and the run whose log may say more.
fn reason(
    platform: &Platform,
    job: &Definition,
    task: &mut Task<'_>,
    rules: &Rules<'_>,
) -> Option<(Reason, Option<Run>)> {
    match task.status {
        Status::GivenUp if task.is_overdue(rules) => {
            let run = task
                .known
                .last()
                .map(|known| RunStatus::of(platform, &known.tracked.run));
            let limit = GoDuration(rules.limit?);
            return Some((Reason::Overdue { limit, run }, None));
        }
        Status::Failed => {}
        _ => return None,
    }
    let Some(current) = task.current(rules) else {
        let error = task.failed_start.take().filter(|error| !is_halt(error))?;
        return Some((Reason::Run(error), None));
    };
    let judged = [(&current.tracked.run, current.tracked.phase(rules.retries))];
    let (failure, run) =
        verdict::failure(platform, job, &judged, &rules.options.success_exit_codes)?;
    Some((
        Reason::Run(run::Error::Failed(Box::new(failure))),
        Some(run.clone()),
    ))
}

async fn add_log(
    platform: &Platform,
    spec: &Spec,
    job: &Definition,
    failed: &mut FailedTask,
    run: &Run,
    warnings: &mut Vec<Warning>,
) {
    let Reason::Run(run::Error::Failed(failure)) = &mut failed.reason else {
        return;
    };
    let warnings = Mutex::new(warnings);
    let listener = |event| {
        if let Event::Warning(warning) = event {
            warnings.lock().push(Warning::Run(warning));
        }
    };
    failure.log = run::log_of_failure(platform, job, run, spec.options.log_lines, &listener).await;
}
