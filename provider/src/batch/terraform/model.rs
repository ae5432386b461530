//! Between a batch's attributes and its [`Spec`] and [`Ledger`].

use std::time::Duration;

use plugin::{Object, Result, State};

use super::schema::{
    ARGS, COMMAND, CREATE_TIMEOUT, DELETE_TIMEOUT, ENV, EXIT_CODE, LOG_LINES, MAX_CONCURRENT,
    MAX_FAILURES, NAME, RESULTS, RUN_ID, RUN_STATE, SHARDS, STOP_ON_CANCEL, TASK_ENV, TASKS,
    TIMEOUTS, TRIGGERS,
};
use crate::{
    batch::{
        Ledger, Spec,
        ledger::Receipt,
        spec::{Division, Overrides},
    },
    platform::{Platform, SlowDigest},
    run::{
        Options,
        marker::{Series, short_digest},
        terraform::arguments::SUCCESS_EXIT_CODES,
    },
    terraform::{JOB_DEFINITION_ID, if_given},
};

fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or_default()
}

/// # Errors
/// If any part is unknown.
pub fn overrides(task: &Object) -> Result<Overrides> {
    Ok(Overrides {
        command: if_given(task, &COMMAND)?,
        args: if_given(task, &ARGS)?,
        env: task.get(&TASK_ENV)?,
    })
}

/// The batch that `values` describe.
///
/// # Errors
/// If one that it needs is unknown.
pub fn spec(slow: SlowDigest, values: &Object) -> Result<Spec> {
    let job = values.get(&JOB_DEFINITION_ID)?.uuid;
    let name = values.get(&NAME)?;
    let series = Series::new(slow, job, &name, &values.get(&TRIGGERS)?);
    let division = match values.get(&SHARDS)? {
        Some(shards) => Division::Shards(count(shards)),
        None => {
            let entries = values.entries(&TASKS)?.into_iter();
            let tasks = entries.map(|(key, task)| Ok((key, overrides(&task)?)));
            Division::Tasks(tasks.collect::<Result<_>>()?)
        }
    };
    let timeouts = values.nested(&TIMEOUTS).pop().unwrap_or_default();
    Ok(Spec {
        job,
        name,
        tasks: division.assign(&series, &values.get(&ENV)?),
        series,
        max_concurrent: count(values.get(&MAX_CONCURRENT)?),
        max_failures: values.get(&MAX_FAILURES)?.map(count),
        options: Options {
            stop_on_cancel: values.get(&STOP_ON_CANCEL)?,
            success_exit_codes: values.get(&SUCCESS_EXIT_CODES)?,
            log_lines: count(values.get(&LOG_LINES)?),
            timeout: timeouts.get(&CREATE_TIMEOUT)?.map(|limit| limit.0),
            ..Options::default()
        },
    })
}

pub fn lacks_results(values: &Object) -> bool {
    let shards = values.peek(&SHARDS).flatten().map(count);
    values.entry_count(&RESULTS) < shards.unwrap_or_else(|| values.entry_count(&TASKS))
}

pub fn delete_limit(values: &Object) -> Result<Option<Duration>> {
    let timeouts = values.nested(&TIMEOUTS).pop().unwrap_or_default();
    Ok(timeouts.get(&DELETE_TIMEOUT)?.map(|limit| limit.0))
}

/// All that a state knows: its results, which are those of its own inputs, and its private notes. A tainted
/// resource has lost the notes.
pub fn ledger(slow: SlowDigest, state: &State) -> Result<Ledger> {
    let mut ledger: Ledger = state.private()?.unwrap_or_default();
    let results = state.values.entries(&RESULTS)?;
    if ledger.sender.is_empty() {
        // The destroy after an update that was killed has to derive the same.
        let runs: Vec<_> = results
            .values()
            .filter_map(|result| result.text("id"))
            .collect();
        ledger.sender = short_digest(&runs);
    }
    for task in spec(slow, &state.values)?.tasks {
        if let Some(result) = results.get(&task.key) {
            let receipt = Receipt {
                run: result.get(&RUN_ID)?.uuid,
                state: result.get(&RUN_STATE)?,
                exit_code: result.get(&EXIT_CODE)?,
            };
            ledger.note_done(&task, receipt);
        }
    }
    Ok(ledger)
}

/// The state of the batch `spec`, which `values` describe, with the results of those tasks that are done.
pub fn state(platform: &Platform, mut values: Object, spec: &Spec, ledger: Ledger) -> State {
    let mut results = Vec::new();
    for (task, receipt) in spec.tasks.iter().zip(ledger.receipts(&spec.tasks)) {
        results.extend(receipt.map(|receipt| (task.key.clone(), result(platform, receipt))));
    }
    values.set_entries(&RESULTS, results);
    State::from(values).with_private(&ledger.beside(&spec.tasks))
}

/// Keeps the results of the tasks that are done out of the plan's changes, if it is known which those are.
pub fn plan_results(platform: Option<&Platform>, planned: &mut Object, ledger: &Ledger) {
    let Some((platform, Ok(spec))) =
        platform.map(|platform| (platform, spec(platform.slow_digest, planned)))
    else {
        planned.set_unknown(&RESULTS);
        return;
    };
    let mut unknown = Object::default();
    unknown.set_unknown(&RUN_ID);
    unknown.set_unknown(&RUN_STATE);
    unknown.set_unknown(&EXIT_CODE);
    let results = spec
        .tasks
        .iter()
        .zip(ledger.receipts(&spec.tasks))
        .map(|(task, receipt)| {
            let known = receipt.map(|receipt| result(platform, receipt));
            (task.key.clone(), known.unwrap_or_else(|| unknown.clone()))
        });
    planned.set_entries(&RESULTS, results.collect::<Vec<_>>());
}

fn result(platform: &Platform, receipt: Receipt) -> Object {
    let mut result = Object::default();
    result.set(&RUN_ID, platform.id(receipt.run));
    result.set(&RUN_STATE, receipt.state);
    result.set(&EXIT_CODE, receipt.exit_code);
    result
}
