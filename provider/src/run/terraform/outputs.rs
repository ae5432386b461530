//! Runs as attributes.

use std::collections::HashMap;

use plugin::{Declared, Nested, Nesting, Object};
use scaleway::{
    Id,
    runs::{Run, state},
};
use uuid::Uuid;

use crate::{
    platform::Platform,
    run::error::RunStatus,
    terraform::{self, Attribute, Time},
};

pub static RUN_ID: Attribute<Id> = Attribute::output("id", "`<region>/<uuid>`.");
pub static RUN_STATE: Attribute<String> = Attribute::output(
    "state",
    "Such as `queued`, `running`, `succeeded`, `failed` or `interrupted`.",
);
pub static RUN_EXIT_CODE: Attribute<Option<i64>> =
    Attribute::output("exit_code", "The program's exit code, if it gave one.");
pub static REASON: Attribute<Option<String>> = Attribute::output(
    "reason",
    "Why it did not succeed, such as `memory_usage_exceeded`.",
);
pub static ATTEMPTS: Attribute<Option<i64>> =
    Attribute::output("attempts", "Scaleway's count of its attempts.");
pub static STARTED_AT: Attribute<Option<Time>> =
    Attribute::output("started_at", "When it began to run, in RFC 3339.");
pub static TERMINATED_AT: Attribute<Option<Time>> =
    Attribute::output("terminated_at", "When it ended, in RFC 3339.");

/// The attributes of one run.
static RUN: [&dyn Declared; 7] = [
    &RUN_ID,
    &RUN_STATE,
    &RUN_EXIT_CODE,
    &REASON,
    &ATTEMPTS,
    &STARTED_AT,
    &TERMINATED_AT,
];

pub static ID: Attribute<Option<Id>> = terraform::ID
    .as_output("`<region>/<uuid>` of the first replica's run. Null if nothing has run.");
pub static STATE: Attribute<String> = RUN_STATE
    .as_output("The state of the first replica that has not succeeded, or else `succeeded`.");
pub static EXIT_CODE: Attribute<Option<i64>> =
    RUN_EXIT_CODE.as_output("The exit code of that same replica.");
pub static RUNS: Nested = Nested::new(
    "runs",
    Nesting::OutputList,
    "One run for each replica.",
    &RUN,
);

/// A run in the platform's region as an object of [`RUN`]. It holds none of the job's output.
pub fn object(platform: &Platform, run: &Run) -> Object {
    let mut object = Object::default();
    object.set(&RUN_ID, platform.id(run.id));
    object.set(&RUN_STATE, run.state.clone());
    object.set(&RUN_EXIT_CODE, run.exit_code);
    object.set(&REASON, run.reason.clone());
    object.set(&ATTEMPTS, run.attempts);
    object.set(&STARTED_AT, run.started_at.map(Time));
    object.set(&TERMINATED_AT, run.terminated_at.map(Time));
    object
}

/// Sets all the resource's outputs. With no runs, all but `runs` are null.
pub fn set(platform: &Platform, values: &mut Object, runs: &[Run]) {
    let objects = runs.iter().map(|run| object(platform, run));
    set_objects(values, objects.collect());
}

/// Plans all the resource's outputs as "known after apply".
pub fn set_unknown(values: &mut Object) {
    values.set_unknown(&ID);
    values.set_unknown(&STATE);
    values.set_unknown(&EXIT_CODE);
    values.set_unknown(&RUNS);
}

/// Brings the recorded runs up to date. One that is not among the `current` stays as recorded.
pub fn refresh(platform: &Platform, values: &mut Object, current: &HashMap<Uuid, Run>) {
    let mut objects = values.nested(&RUNS);
    for recorded in &mut objects {
        if let Some(id) = recorded.peek(&RUN_ID)
            && let Some(run) = current.get(&id.uuid)
        {
            *recorded = object(platform, run);
        }
    }
    set_objects(values, objects);
}

/// The recorded runs that may still change. A failed one may be about to be retried.
pub fn open_runs(values: &Object) -> Vec<Id> {
    let is_open = |run: &Object| !is_in(run, state::SUCCEEDED) && !is_in(run, state::INTERRUPTED);
    values
        .nested(&RUNS)
        .into_iter()
        .filter(is_open)
        .filter_map(|run| run.peek(&RUN_ID))
        .collect()
}

/// Those of them that were going at the last refresh.
pub fn going_runs(values: &Object) -> Vec<RunStatus> {
    let status = |run: Object| {
        Some(RunStatus {
            id: run.peek(&RUN_ID)?,
            state: run.peek(&RUN_STATE)?,
        })
    };
    let runs = values.nested(&RUNS).into_iter().filter_map(status);
    runs.filter(|run| state::UNFINISHED.contains(&run.state.as_str()))
        .collect()
}

fn set_objects(values: &mut Object, runs: Vec<Object>) {
    let all_null = Object::default();
    let first = runs.first().unwrap_or(&all_null);
    let unsuccessful = runs.iter().find(|run| !is_in(run, state::SUCCEEDED));
    let representative = unsuccessful.unwrap_or(first);
    values.copy(&ID, first);
    values.copy(&STATE, representative);
    values.copy(&EXIT_CODE, representative);
    values.set_nested(&RUNS, runs);
}

fn is_in(run: &Object, state: &str) -> bool {
    run.peek(&RUN_STATE).as_deref() == Some(state)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{emulator, platform};

    fn run(number: u128, state: &str, exit_code: Option<i64>) -> Run {
        Run {
            id: Uuid::from_u128(number),
            state: state.to_owned(),
            exit_code,
            ..Run::default()
        }
    }

    fn outputs_of(runs: &[Run]) -> Object {
        let mut values = Object::default();
        set(&platform(&emulator()), &mut values, runs);
        values
    }

    #[tokio::test]
    async fn each_field_of_a_run_goes_to_its_attribute() {
        let run = Run {
            reason: Some("timeout".to_owned()),
            attempts: Some(2),
            started_at: "2026-01-31T08:00:00Z".parse().ok(),
            terminated_at: "2026-01-31T09:00:00Z".parse().ok(),
            ..run(1, "failed", Some(137))
        };
        let object = object(&platform(&emulator()), &run);
        let id = "fr-par/00000000-0000-0000-0000-000000000001";
        assert_eq!(object.text("id"), Some(id));
        assert_eq!(object.text("state"), Some("failed"));
        assert_eq!(object.text("reason"), Some("timeout"));
        assert_eq!(object.text("started_at"), Some("2026-01-31T08:00:00Z"));
        assert_eq!(object.text("terminated_at"), Some("2026-01-31T09:00:00Z"));
        assert_eq!(object.get(&RUN_EXIT_CODE).unwrap(), Some(137));
        assert_eq!(object.get(&ATTEMPTS).unwrap(), Some(2));
    }

    #[tokio::test]
    async fn the_id_is_the_first_replicas_and_the_state_that_of_the_first_not_to_succeed() {
        let values = outputs_of(&[
            run(1, "succeeded", Some(0)),
            run(2, "failed", Some(9)),
            run(3, "running", None),
        ]);
        assert_eq!(values.get(&ID).unwrap().unwrap().uuid.as_u128(), 1);
        assert_eq!(values.text("state"), Some("failed"));
        assert_eq!(values.get(&EXIT_CODE).unwrap(), Some(9));
        assert_eq!(values.nested(&RUNS).len(), 3);
    }

    #[tokio::test]
    async fn with_no_run_the_outputs_are_null_and_the_list_empty() {
        let values = outputs_of(&[]);
        assert!(values.is_null(&ID) && values.is_null(&STATE) && values.is_null(&EXIT_CODE));
        assert!(!values.is_null(&RUNS) && values.nested(&RUNS).is_empty());
    }

    #[tokio::test]
    async fn a_refresh_closes_the_runs_that_have_ended_and_keeps_those_that_are_gone() {
        let open = |values: &Object| -> Vec<u128> {
            let ids = open_runs(values);
            ids.iter().map(|id| id.uuid.as_u128()).collect()
        };
        let mut values = outputs_of(&[
            run(1, "running", None),
            run(2, "failed", Some(1)),
            run(3, "interrupted", None),
        ]);
        assert_eq!(open(&values), [1, 2]);

        let ended = run(1, "succeeded", Some(0));
        let current = HashMap::from([(ended.id, ended)]);
        refresh(&platform(&emulator()), &mut values, &current);
        assert_eq!(open(&values), [2]);
        assert_eq!(values.text("state"), Some("failed"));
    }
}
