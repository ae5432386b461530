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
    platform::Platform,
    run::{Options, marker::Series, terraform::arguments::SUCCESS_EXIT_CODES},
    terraform::JOB_DEFINITION_ID,
};

fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or_default()
}

/// # Errors
/// If any part is unknown.
pub fn overrides(task: &Object) -> Result<Overrides> {
    Ok(Overrides {
        command: task.get(&COMMAND)?,
        args: task.get(&ARGS)?,
        env: task.get(&TASK_ENV)?,
    })
}

/// The batch that `values` describe.
///
/// # Errors
/// If one that it needs is unknown.
pub fn spec(values: &Object) -> Result<Spec> {
    let job = values.get(&JOB_DEFINITION_ID)?.uuid;
    let name = values.get(&NAME)?;
    let series = Series::new(job, &name, &values.get(&TRIGGERS)?);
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

pub fn delete_limit(values: &Object) -> Result<Option<Duration>> {
    let timeouts = values.nested(&TIMEOUTS).pop().unwrap_or_default();
    Ok(timeouts.get(&DELETE_TIMEOUT)?.map(|limit| limit.0))
}

/// All that a state knows: its results, which are those of its own inputs, and its private notes. A tainted
/// resource has lost the notes.
pub fn ledger(state: &State) -> Result<Ledger> {
    let mut ledger: Ledger = state.private()?.unwrap_or_default();
    let results = state.values.entries(&RESULTS)?;
    for task in spec(&state.values)?.tasks {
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
        let Some(receipt) = receipt else {
            continue;
        };
        let mut result = Object::default();
        result.set(&RUN_ID, platform.id(receipt.run));
        result.set(&RUN_STATE, receipt.state);
        result.set(&EXIT_CODE, receipt.exit_code);
        results.push((task.key.clone(), result));
    }
    values.set_entries(&RESULTS, results);
    State::from(values).with_private(&ledger.beside(&spec.tasks))
}
