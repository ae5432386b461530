//! The attributes of a run, shared by the resource and the action.

use std::collections::BTreeMap;

use plugin::{Declared, Diagnostics, Literal, Nested, Nesting, Object, Result, error};
use scaleway::{GoDuration, Id};

use crate::{
    rules::{self, require},
    run::{Inputs, Options, Until},
    terraform::{Attribute, plain_variables, words},
};

pub fn one_of(text: &str, allowed: &[&str]) -> rules::Verdict {
    require(allowed.contains(&text), || {
        format!(
            "Expected one of {allowed:?}, got {text:?}.{}",
            rules::did_you_mean(text, allowed.iter().copied())
        )
    })
}

pub static JOB: Attribute<Id> = Attribute::required(
    "job_definition_id",
    "The job to run, as `<region>/<uuid>` or a bare UUID.",
);
pub static COMMAND: Attribute<Vec<String>> =
    words("command", "Replaces the job's `command` in this run.");
pub static ARGS: Attribute<Vec<String>> = words("args", "Replaces the job's `args` in this run.");
pub static ENV: Attribute<BTreeMap<String, String>> = plain_variables(
    "Plain variables, laid over the job's. Anyone who can read the run can read them.",
);
pub static REPLICAS: Attribute<i64> = Attribute::<i64>::defaulted(
    "replicas",
    Literal::Int(1),
    "How many copies run side by side.",
)
.rule(|&count| rules::size(count))
.advice(|&count| rules::replicas_advice(count));
pub static TRIGGERS: Attribute<BTreeMap<String, String>> = Attribute::optional(
    "triggers",
    "Any values whose change should run the job again, such as its `image` or `fingerprint`. \
     Under `for_each`, include `each.key`. They have no effect on an action.",
);
pub static IDEMPOTENCY_KEY: Attribute<Option<String>> = Attribute::<Option<String>>::optional(
    "idempotency_key",
    "Nothing starts while a successful run with this key is in the job's 60-day history, even if \
     the state is lost. An unfinished run with this key is picked up.",
)
.rule(|key| {
    require(!key.is_empty(), || {
        "The key is empty. Use null for no key.".to_owned()
    })
});
pub static WAIT: Attribute<bool> = Attribute::defaulted(
    "wait",
    Literal::Bool(true),
    "Whether to wait for the run. Without waiting, a failure goes unnoticed.",
);
pub static WAIT_UNTIL: Attribute<String> = Attribute::<String>::defaulted(
    "wait_until",
    Literal::Text("ended"),
    "`\"ended\"` waits until every replica has ended, and `\"running\"` until each has started.",
)
.rule(|text| one_of(text, &["ended", "running"]));
pub static EXCLUSIVE: Attribute<bool> = Attribute::defaulted(
    "exclusive",
    Literal::Bool(false),
    "Before starting, waits until every other run of the job has ended. It does not hold back the \
     schedule or other applies.",
);
pub static STOP_ON_CANCEL: Attribute<bool> = Attribute::defaulted(
    "stop_on_cancel",
    Literal::Bool(true),
    "Whether Ctrl-C or a timeout stops the run. If not, the run goes on, and a resource's next \
     apply picks it up.",
);
pub static SUCCESS_EXIT_CODES: Attribute<Vec<i64>> = Attribute::<Vec<i64>>::defaulted(
    "success_exit_codes",
    Literal::Ints(&[0]),
    "The exit codes that count as success, once the job's own retries are spent.",
)
.rule(|&code| rules::within(code, 0, 255));
pub static LOG_LINES: Attribute<i64> = Attribute::<i64>::defaulted(
    "log_lines",
    Literal::Int(0),
    "How many of a failed run's last log lines the error shows, up to 5000. In an action, any \
     number above 0 streams the log. A job's output may hold secrets.",
)
.rule(|&count| rules::within(count, 0, 5000));

const fn limit(name: &'static str, description: &'static str) -> Attribute<Option<GoDuration>> {
    Attribute::<Option<GoDuration>>::optional(name, description).rule(|limit| {
        require(!limit.0.is_zero(), || {
            "Expected a duration above zero.".to_owned()
        })
    })
}
pub static CREATE: Attribute<Option<GoDuration>> = limit(
    "create",
    "For a run made by a create, an update or an action, such as `\"30m\"`.",
);
pub static DELETE: Attribute<Option<GoDuration>> = limit(
    "delete",
    "For a destroy, and its run under `run_on = \"destroy\"`.",
);
pub const fn timeouts(limits: &'static [&'static dyn Declared]) -> Nested {
    let description = "How long to wait. By default: the job's `timeout` plus 15 minutes of \
                       queueing, for each attempt.";
    Nested::new("timeouts", Nesting::Object, description, limits)
}
pub static TIMEOUTS: Nested = timeouts(&[&CREATE, &DELETE]);

/// A change to any of these runs the job again, and no other change does.
pub static INPUTS: [&dyn Declared; 7] = [
    &JOB,
    &COMMAND,
    &ARGS,
    &ENV,
    &REPLICAS,
    &TRIGGERS,
    &IDEMPOTENCY_KEY,
];

pub fn validate(config: &Object, diagnostics: &mut Diagnostics) {
    if config.peek(&IDEMPOTENCY_KEY).flatten().is_some()
        && config.peek(&REPLICAS).is_some_and(|count| count > 1)
    {
        let detail = "`idempotency_key` stands for one run, so it cannot go with `replicas` above 1. Remove one of them.";
        diagnostics.add_error(error(
            "Conflicting arguments",
            detail,
            IDEMPOTENCY_KEY.path(),
        ));
    }
    if !config.is_null(&SUCCESS_EXIT_CODES)
        && config
            .peek(&SUCCESS_EXIT_CODES)
            .is_some_and(|codes| codes.is_empty())
    {
        let detail = "With no exit code, no run could succeed. Give at least one.";
        diagnostics.add_error(error(
            "Invalid success_exit_codes",
            detail,
            SUCCESS_EXIT_CODES.path(),
        ));
    }
}

pub fn inputs(values: &Object) -> Result<Inputs> {
    Ok(Inputs {
        job: values.get(&JOB)?.uuid,
        command: values.get(&COMMAND)?,
        args: values.get(&ARGS)?,
        env: values.get(&ENV)?,
        replicas: values.get(&REPLICAS)?,
        triggers: values.get(&TRIGGERS)?,
        idempotency_key: values.get(&IDEMPOTENCY_KEY)?,
    })
}

/// `limit` is the attribute of `timeouts` that applies.
pub fn options(values: &Object, limit: &Attribute<Option<GoDuration>>) -> Result<Options> {
    let until = if values.get(&WAIT_UNTIL)? == "running" {
        Until::Running
    } else {
        Until::Ended
    };
    let timeouts = values.nested(&TIMEOUTS).pop().unwrap_or_default();
    Ok(Options {
        wait: values.get(&WAIT)?.then_some(until),
        exclusive: values.get(&EXCLUSIVE)?,
        stop_on_cancel: values.get(&STOP_ON_CANCEL)?,
        success_exit_codes: values.get(&SUCCESS_EXIT_CODES)?,
        log_lines: usize::try_from(values.get(&LOG_LINES)?).unwrap_or_default(),
        timeout: timeouts.get(limit)?.map(|limit| limit.0),
        ..Options::default()
    })
}
