//! The arguments of a run, which the resource and the action share.

use std::collections::BTreeMap;

use plugin::{Declared, Diagnostics, Literal, Nested, Nesting, Object, Result, error};
use scaleway::{GoDuration, Id};

use super::keywords::RunOn;
use crate::{
    rules::{self, require},
    run::{Inputs, Options, WaitUntil},
    terraform::{Attribute, if_given, plain_variables, words},
};

pub static JOB: Attribute<Id> = Attribute::required(
    "job_definition_id",
    "The job to run, as `<region>/<uuid>` or a bare UUID.",
);
/// Only the resource has it.
pub static RUN_ON: Attribute<RunOn> = Attribute::defaulted(
    "run_on",
    Literal::Text(RunOn::Create.keyword()),
    RunOn::DESCRIPTION,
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
     Under `for_each`, include `each.key`. They have no effect on an action. So that a killed apply's run can be \
     recognised, the run shows a slow, salted digest of them. Whoever can read it can test guesses, slowly: \
     trigger on a job's `fingerprint` rather than on a weak password.",
);
pub static IDEMPOTENCY_KEY: Attribute<Option<String>> = Attribute::<Option<String>>::optional(
    "idempotency_key",
    "Names one piece of work. Nothing starts while a successful run with this key is in the job's 60-day \
     history, even if the state is lost. An unfinished one is picked up, and applies that race settle it between \
     them. Another's run with this key and another `command`, `args` or `env` is an error, so under `for_each` \
     include `each.key`. It cannot go with `replicas` above 1.",
)
.rule(|key| {
    require(!key.is_empty(), || {
        "The key is empty. Use null for no key.".to_owned()
    })
});
pub static WAIT: Attribute<bool> = Attribute::defaulted(
    "wait",
    Literal::Bool(true),
    "Whether to wait for the run. Without that, the apply waits only until the quota has admitted every replica, and a failure goes unnoticed.",
);
pub static WAIT_UNTIL: Attribute<WaitUntil> = Attribute::defaulted(
    "wait_until",
    Literal::Text(WaitUntil::Ended.keyword()),
    WaitUntil::DESCRIPTION,
);
pub static EXCLUSIVE: Attribute<bool> = Attribute::defaulted(
    "exclusive",
    Literal::Bool(false),
    "Begins only once every other run of the job has ended, and takes turns with other applies. It does not hold \
     back a schedule that fires meanwhile, and warns of that.",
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

/// An attribute of `timeouts`.
pub const fn limit(name: &'static str, description: &'static str) -> Attribute<Option<GoDuration>> {
    Attribute::<Option<GoDuration>>::optional(name, description).rule(|limit| {
        require(!limit.0.is_zero(), || {
            "Expected a duration above zero.".to_owned()
        })
    })
}
pub static CREATE_TIMEOUT: Attribute<Option<GoDuration>> = limit(
    "create",
    "For a run made by a create, an update or an action, such as `\"30m\"`.",
);
pub static DELETE_TIMEOUT: Attribute<Option<GoDuration>> = limit(
    "delete",
    "For a destroy, and its run under `run_on = \"destroy\"`.",
);

/// The `timeouts` argument, with these attributes.
pub const fn timeouts(limits: &'static [&'static dyn Declared]) -> Nested {
    let description = "How long each wait, and the search for a key, may take. By default: the job's `timeout` plus 15 minutes of \
                       queueing, for each attempt.";
    Nested::new("timeouts", Nesting::Object, description, limits)
}
pub static TIMEOUTS: Nested = timeouts(&[&CREATE_TIMEOUT, &DELETE_TIMEOUT]);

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

/// Refuses what no single attribute's rule can. A value that is unknown passes.
pub fn validate(config: &Object, diagnostics: &mut Diagnostics) {
    let has_key = config.peek(&IDEMPOTENCY_KEY).flatten().is_some();
    let has_replicas = config.peek(&REPLICAS).is_some_and(|count| count > 1);
    if has_key && has_replicas {
        let detail = "`idempotency_key` stands for one run, so it cannot go with `replicas` above 1. Remove one of them.";
        diagnostics.add_error(error(
            "Conflicting arguments",
            detail,
            IDEMPOTENCY_KEY.path(),
        ));
    }
    check_exit_codes(config, diagnostics);
    crate::terraform::check_command(config, diagnostics);
}

/// Refuses an empty list of [`SUCCESS_EXIT_CODES`].
pub fn check_exit_codes(config: &Object, diagnostics: &mut Diagnostics) {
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

/// The inputs among `values`.
///
/// # Errors
/// If one is unknown.
pub fn inputs(values: &Object) -> Result<Inputs> {
    let mut inputs = Inputs {
        job: values.get(&JOB)?.uuid,
        env: values.get(&ENV)?,
        replicas: values.get(&REPLICAS)?,
        triggers: values.get(&TRIGGERS)?,
        idempotency_key: values.get(&IDEMPOTENCY_KEY)?,
        ..Inputs::default()
    };
    inputs.set_words(if_given(values, &COMMAND)?, if_given(values, &ARGS)?);
    Ok(inputs)
}

/// Inputs that have only the overrides among `values`. `None` if one is unknown.
pub fn overrides(values: &Object) -> Option<Inputs> {
    Some(Inputs {
        command: values.peek(&COMMAND)?,
        args: values.peek(&ARGS)?,
        env: values.peek(&ENV)?,
        ..Inputs::default()
    })
}

/// The options among `values`, with `limit` as the attribute of `timeouts` that applies. They resume
/// nothing and stream no log.
///
/// # Errors
/// If one is unknown.
pub fn options(values: &Object, limit: &Attribute<Option<GoDuration>>) -> Result<Options> {
    let wait = if values.get(&WAIT)? {
        Some(values.get(&WAIT_UNTIL)?)
    } else {
        None
    };
    let timeouts = values.nested(&TIMEOUTS).pop().unwrap_or_default();
    Ok(Options {
        wait,
        exclusive: values.get(&EXCLUSIVE)?,
        stop_on_cancel: values.get(&STOP_ON_CANCEL)?,
        success_exit_codes: values.get(&SUCCESS_EXIT_CODES)?,
        log_lines: usize::try_from(values.get(&LOG_LINES)?).unwrap_or_default(),
        timeout: timeouts.get(limit)?.map(|limit| limit.0),
        ..Options::default()
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const UUID: &str = "11111111-2222-4333-8444-555555555555";

    fn map(key: &str, value: &str) -> BTreeMap<String, String> {
        BTreeMap::from([(key.to_owned(), value.to_owned())])
    }

    #[test]
    fn each_input_comes_from_its_argument() {
        let mut values = Object::default();
        values.set(&JOB, format!("nl-ams/{UUID}").parse::<Id>().unwrap());
        values.set(&COMMAND, ["migrate".to_owned()]);
        values.set(&ARGS, ["up".to_owned()]);
        values.set(&ENV, map("A", "1"));
        values.set(&REPLICAS, 3);
        values.set(&TRIGGERS, map("image", "app:1"));
        values.set(&IDEMPOTENCY_KEY, "v1".to_owned());

        let inputs = inputs(&values).unwrap();
        assert_eq!(inputs.job.to_string(), UUID);
        assert_eq!(inputs.command, ["migrate"]);
        assert_eq!(inputs.args, ["up"]);
        assert_eq!(inputs.env, map("A", "1"));
        assert_eq!(inputs.replicas, 3);
        assert_eq!(inputs.triggers, map("image", "app:1"));
        assert_eq!(inputs.idempotency_key.as_deref(), Some("v1"));
    }

    #[test]
    fn each_option_comes_from_its_argument() {
        let hour = Duration::from_secs(3600);
        let mut timeouts = Object::default();
        timeouts.set(&DELETE_TIMEOUT, GoDuration(hour));
        let mut values = Object::default();
        values.set(&WAIT, true);
        values.set(&WAIT_UNTIL, WaitUntil::Running);
        values.set(&EXCLUSIVE, true);
        values.set(&STOP_ON_CANCEL, false);
        values.set(&SUCCESS_EXIT_CODES, [0, 2]);
        values.set(&LOG_LINES, 7);
        values.set_nested(&TIMEOUTS, [timeouts]);

        let for_delete = options(&values, &DELETE_TIMEOUT).unwrap();
        assert_eq!(for_delete.wait, Some(WaitUntil::Running));
        assert!(for_delete.exclusive && !for_delete.stop_on_cancel);
        assert_eq!(for_delete.success_exit_codes, [0, 2]);
        assert_eq!(for_delete.log_lines, 7);
        assert_eq!(for_delete.timeout, Some(hour));

        values.set(&WAIT, false);
        let for_create = options(&values, &CREATE_TIMEOUT).unwrap();
        assert_eq!(for_create.wait, None);
        assert_eq!(for_create.timeout, None);
    }
}
