//! Runs as attributes.

use plugin::{Declared, Object};
use scaleway::{Id, runs::Run};

use crate::{
    platform::Platform,
    terraform::{Attribute, Time},
};

pub static ID: Attribute<Id> = Attribute::output("id", "`<region>/<uuid>`.");
pub static STATE: Attribute<String> = Attribute::output(
    "state",
    "Such as `queued`, `running`, `succeeded`, `failed` or `interrupted`.",
);
pub static EXIT_CODE: Attribute<Option<i64>> =
    Attribute::output("exit_code", "The program's exit code, if it gave one.");
static REASON: Attribute<Option<String>> = Attribute::output(
    "reason",
    "Why it did not succeed, such as `memory_usage_exceeded`.",
);
static ATTEMPTS: Attribute<Option<i64>> =
    Attribute::output("attempts", "Scaleway's count of its attempts.");
static STARTED_AT: Attribute<Option<Time>> =
    Attribute::output("started_at", "When it began to run, in RFC 3339.");
static TERMINATED_AT: Attribute<Option<Time>> =
    Attribute::output("terminated_at", "When it ended, in RFC 3339.");

pub static RUN: [&dyn Declared; 7] = [
    &ID,
    &STATE,
    &EXIT_CODE,
    &REASON,
    &ATTEMPTS,
    &STARTED_AT,
    &TERMINATED_AT,
];

pub fn object(platform: &Platform, run: &Run) -> Object {
    let mut object = Object::default();
    object.set(&ID, platform.id(run.id));
    object.set(&STATE, run.state.clone());
    object.set(&EXIT_CODE, run.exit_code);
    object.set(&REASON, run.reason.clone());
    object.set(&ATTEMPTS, run.attempts);
    object.set(&STARTED_AT, run.started_at.map(Time));
    object.set(&TERMINATED_AT, run.terminated_at.map(Time));
    object
}
