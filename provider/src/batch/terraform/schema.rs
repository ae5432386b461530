//! The attributes of a batch.

use std::collections::BTreeMap;

use plugin::{Declared, Diagnostics, Literal, Nested, Nesting, Object, Schema, error, warning};
use scaleway::{GoDuration, Id};

use crate::{
    rules::{self, TASK_PREFIX, Verdict, require},
    run::terraform::arguments::{self, SUCCESS_EXIT_CODES, limit},
    terraform::{
        Attribute, JOB_DEFINITION_ID, check_exactly_one, command_advice, plain_variables, words,
    },
};

const MOST_TASKS: usize = 10_000;
/// The most runs in parallel that Scaleway documents. An organization's quota may be far lower.
const MOST_AT_ONCE: i64 = 400;
const LONGEST_NAME: usize = 200;

pub static NAME: Attribute<String> = Attribute::<String>::required(
    "name",
    "With the job, this identifies the batch in the job's history. Two batches of one job need two names.",
)
.rule(|name| label("A batch's name", name))
.replaces();

pub static COMMAND: Attribute<Vec<String>> =
    words("command", "Replaces the job's `command` in this task.");
pub static ARGS: Attribute<Vec<String>> = words("args", "Replaces the job's `args` in this task.");
pub static TASK_ENV: Attribute<BTreeMap<String, String>> =
    plain_variables("Plain variables, laid over the batch's and the job's.")
        .key_rule(variable_name);
pub static TASKS: Nested = Nested::new(
    "tasks",
    Nesting::Map,
    "The tasks by their keys, up to 10,000. Each run gets its key as `TASK_KEY`. Give this or `shards`.",
    &[&COMMAND, &ARGS, &TASK_ENV],
);
pub static SHARDS: Attribute<Option<i64>> = Attribute::<Option<i64>>::optional(
    "shards",
    "That many tasks, up to 10,000, with the keys `\"0\"`, `\"1\"` and so on. Each run also gets `TASK_INDEX` and \
     `TASK_COUNT`, so a change runs them all.",
)
.rule(|&count| rules::within(count, 1, MOST_TASKS as i64));
pub static ENV: Attribute<BTreeMap<String, String>> = plain_variables(
    "Plain variables for every task. Anyone who can read a run can read them. No name may begin with `TASK_`.",
)
.key_rule(variable_name);
pub static TRIGGERS: Attribute<BTreeMap<String, String>> = Attribute::optional(
    "triggers",
    "Any values whose change should run every task again, such as the job's `image`. The runs show a slow, salted \
     digest of them, against which guesses can be tested: do not trigger on a weak password.",
);
pub static MAX_CONCURRENT: Attribute<i64> = Attribute::<i64>::defaulted(
    "max_concurrent",
    Literal::Int(5),
    "How many tasks go at once, from 1 to 400. A new organization may have 10 runs at once, its scheduled ones among \
     them. Tasks start in the order of their keys, and shards by number.",
)
.rule(|&count| rules::within(count, 1, MOST_AT_ONCE));
pub static MAX_FAILURES: Attribute<Option<i64>> = Attribute::<Option<i64>>::optional(
    "max_failures",
    "After this many failed tasks no more start, and those that are going are waited for. No limit if left out.",
)
.rule(|&count| rules::within(count, 1, MOST_TASKS as i64));
pub static LOG_LINES: Attribute<i64> = Attribute::<i64>::defaulted(
    "log_lines",
    Literal::Int(0),
    "How many last log lines the error shows for each of the first five failed tasks, up to 5000. The job's secrets are read \
     to mask them, and no line is shown if they cannot be.",
)
.rule(|&count| rules::within(count, 0, 5000));
pub static STOP_ON_CANCEL: Attribute<bool> = Attribute::defaulted(
    "stop_on_cancel",
    Literal::Bool(true),
    "Whether Ctrl-C or a timeout stops the tasks that this apply has started. If not, they go on, and the next \
     apply picks them up.",
);
pub static CREATE_TIMEOUT: Attribute<Option<GoDuration>> = limit(
    "create",
    "For the whole batch, in a create or an update, such as `\"6h\"`.",
);
pub static DELETE_TIMEOUT: Attribute<Option<GoDuration>> = limit(
    "delete",
    "For stopping its tasks at a destroy: 10 minutes if left out.",
);
pub static TIMEOUTS: Nested = Nested::new(
    "timeouts",
    Nesting::Object,
    "Without `create`, each task has the job's `timeout` plus 15 minutes of queueing, for each attempt.",
    &[&CREATE_TIMEOUT, &DELETE_TIMEOUT],
);

pub static ID: Attribute<String> = Attribute::output("id", "`<region>/<uuid of the job>/<name>`.");
pub static RUN_ID: Attribute<Id> = Attribute::output(
    "id",
    "The run that has done the task, as `<region>/<uuid>`.",
);
pub static RUN_STATE: Attribute<String> = Attribute::output(
    "state",
    "`succeeded`, or `failed` with a code that was among the `success_exit_codes` then.",
);
pub static EXIT_CODE: Attribute<Option<i64>> =
    Attribute::output("exit_code", "The program's exit code, if it gave one.");
pub static RESULTS: Nested = Nested::new(
    "results",
    Nesting::OutputMap,
    "The tasks that are done, by their keys. After a successful apply, that is all of them.",
    &[&RUN_ID, &RUN_STATE, &EXIT_CODE],
);

/// A change to any of these may run tasks, and no other change does.
pub static INPUTS: [&dyn Declared; 6] =
    [&JOB_DEFINITION_ID, &NAME, &TASKS, &SHARDS, &ENV, &TRIGGERS];

pub static SCHEMA: Schema = Schema {
    name: "scwjobs_job_batch",
    version: 1,
    description: "Runs a job once for each of many tasks: a backfill, a migration for each tenant, a sharded scan. A \
                  task that has succeeded is not repeated, even after a failed or killed apply. Any that fails \
                  fails the apply. See the [guide to batches](../guides/batches.md).",
    attributes: &[
        &JOB_DEFINITION_ID,
        &NAME,
        &TASKS,
        &SHARDS,
        &ENV,
        &TRIGGERS,
        &MAX_CONCURRENT,
        &MAX_FAILURES,
        &SUCCESS_EXIT_CODES,
        &LOG_LINES,
        &STOP_ON_CANCEL,
        &TIMEOUTS,
        &ID,
        &RESULTS,
    ],
};

fn variable_name(name: &str) -> Verdict {
    rules::variable_name(name)?;
    require(!name.starts_with(TASK_PREFIX), || {
        format!(
            "{name} is reserved: names that begin with {TASK_PREFIX} tell a run which task it is. Rename it."
        )
    })
}

/// `what` is the subject of a sentence.
fn label(what: &str, text: &str) -> Verdict {
    let is_fit =
        (1..=LONGEST_NAME).contains(&text.chars().count()) && !text.contains(char::is_control);
    require(is_fit, || {
        format!("{what} has 1 to {LONGEST_NAME} characters, and no control character. Change it.")
    })
}

/// Refuses what no single attribute's rule can. A value that is unknown passes.
pub fn validate(config: &Object, diagnostics: &mut Diagnostics) {
    if let Err(conflict) = check_exactly_one(config, &[&TASKS, &SHARDS]) {
        diagnostics.add_error(conflict);
    }
    arguments::check_exit_codes(config, diagnostics);

    let count = config.entry_count(&TASKS);
    if count > MOST_TASKS {
        let detail = format!(
            "A batch has up to 10,000 tasks, and this one has {count}. Split it into batches of different names, \
             or give each task more to do."
        );
        diagnostics.add_error(error("Too many tasks", detail, TASKS.path()));
        return;
    }
    let tasks = config.entries(&TASKS).unwrap_or_default();
    if let Some((key, advice)) = tasks
        .iter()
        .find_map(|(key, task)| Some((key, command_advice(task)?)))
    {
        let detail = format!("tasks[{key:?}]: {advice}");
        diagnostics.add_warning(warning(
            "Doubtful command",
            detail,
            TASKS.path().key(key.clone()),
        ));
    }
    for key in tasks.into_keys() {
        if let Err(reason) = label("A task's key", &key) {
            let detail = format!("tasks[{:?}]: {reason}", format!("{key:.LONGEST_NAME$}"));
            diagnostics.add_error(error("Invalid tasks", detail, TASKS.path().key(key)));
            return;
        }
    }
}
