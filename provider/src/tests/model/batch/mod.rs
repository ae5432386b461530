//! One batch through edits, faults, losses, rivals and destroys.
//!
//! | File | Its part |
//! |---|---|
//! | `mod` | What is drawn |
//! | `walk` | Takes the steps |
//! | `command` | One command, and what came of it |
//! | `checks` | What must hold of the runs |
//! | `failures` | What must have happened for each error |

mod checks;
mod command;
mod failures;
mod walk;

use std::collections::BTreeMap;

use proptest::{collection::vec, option, prelude::*, sample::select};
use scwjobs_emulator::Reading;
use serde_json::{Value as Json, json};
use uuid::Uuid;

pub use self::checks::Sight;
use super::network::{At, Fault, Kind};

/// Runs wait 3 s in the queue.
const SHORT_LAG_MILLIS: u64 = 2000;

#[derive(Clone, Debug)]
pub struct Story {
    config: Config,
    retries: u8,
    reading: Option<Reading>,
    lag_millis: u64,
    /// What [`Step::Lose`] loses. With both gone, nothing could know what is done.
    loss: Loss,
    /// For each attempt in turn, its seconds and its exit code.
    programs: Vec<(u64, i32)>,
    /// Each with the seconds that pass before it.
    steps: Vec<(u64, Step)>,
}

#[derive(Clone, Debug)]
struct Config {
    /// Each task's one argument.
    tasks: BTreeMap<String, u8>,
    trigger: u8,
    max_concurrent: usize,
    max_failures: Option<usize>,
    stop_on_cancel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Loss {
    State,
    History,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply(Option<Fault>),
    Replace(Option<Fault>),
    Destroy(Option<Fault>),
    /// An apply, and after a delay in milliseconds another from an empty state.
    TwoApplies([Option<Fault>; 2], u64),
    Edit(Edit),
    Lose,
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Add,
    Change(usize),
    Remove(usize),
    Trigger,
    MaxConcurrent(usize),
}

/// What is to succeed once: a task's key, its argument, and the batch's trigger.
type Work = (String, String, u8);

impl Story {
    pub fn any() -> impl Strategy<Value = Self> {
        let config = (
            1..14_usize,
            1..8_usize,
            option::weighted(0.2, 1..3_usize),
            any::<bool>(),
        )
            .prop_map(
                |(tasks, max_concurrent, max_failures, stop_on_cancel)| Config {
                    tasks: (0..tasks)
                        .map(|number| (format!("task-{number:02}"), 0))
                        .collect(),
                    trigger: 0,
                    max_concurrent,
                    max_failures,
                    stop_on_cancel,
                },
            );
        let readings = vec![
            Reading::FailedBeforeRetry,
            Reading::RetryAsNewRun,
            Reading::IgnoredStateFilter,
            Reading::IgnoredStop,
            Reading::AttemptsFromZero,
        ];
        (
            config,
            select(vec![0, 0, 1]),
            option::of(select(readings)),
            select(vec![0, 0, 500, SHORT_LAG_MILLIS, SHORT_LAG_MILLIS, 8000]),
            select(vec![Loss::State, Loss::History]),
            vec(
                (
                    prop_oneof![5 => 1..15_u64, 1 => Just(30)],
                    select(vec![0, 0, 0, 0, 0, 1]),
                ),
                7,
            ),
            Step::any_sequence(),
        )
            .prop_map(
                |(config, retries, reading, lag_millis, loss, programs, steps)| Self {
                    config,
                    retries,
                    reading,
                    lag_millis,
                    loss,
                    programs,
                    steps,
                },
            )
    }
}

impl Step {
    /// Some begin with a batch that is there and has an update to come or abandoned, which few would reach by chance.
    fn any_sequence() -> impl Strategy<Value = Vec<(u64, Self)>> {
        let update = vec![(0, Self::Apply(None)), (0, Self::Edit(Edit::Trigger))];
        let kill = Fault {
            kind: Kind::KillAfter,
            at: At::Write(0),
        };
        let mut abandoned = update.clone();
        abandoned.extend([(0, Self::Apply(Some(kill))), (12, Self::Destroy(None))]);
        let beginning = prop_oneof![6 => Just(Vec::new()), 2 => Just(update), 1 => Just(abandoned)];
        let rest = vec((select(vec![0, 0, 5, 12, 12, 100]), Self::any()), 1..8);
        (beginning, rest).prop_map(|(beginning, rest)| [beginning, rest].concat())
    }

    fn any() -> impl Strategy<Value = Self> {
        let fault = |chance| {
            let at = prop_oneof![
                (0..10_usize).prop_map(At::Write),
                (0..60_usize).prop_map(At::Request)
            ];
            let fault = (select(Kind::ALL.to_vec()), at).prop_map(|(kind, at)| Fault { kind, at });
            option::weighted(chance, fault)
        };
        let edit = prop_oneof![
            Just(Edit::Add),
            (0..14_usize).prop_map(Edit::Change),
            (0..14_usize).prop_map(Edit::Remove),
            Just(Edit::Trigger),
            (1..8_usize).prop_map(Edit::MaxConcurrent),
        ];
        let delay = prop_oneof![0..600_u64, 0..8000_u64];
        prop_oneof![
            8 => fault(0.8).prop_map(Self::Apply),
            1 => fault(0.5).prop_map(Self::Replace),
            3 => fault(0.3).prop_map(Self::Destroy),
            3 => (fault(0.3), fault(0.3), delay).prop_map(|(one, other, delay)| Self::TwoApplies([one, other], delay)),
            5 => edit.prop_map(Self::Edit),
            3 => Just(Self::Lose),
        ]
    }
}

impl Config {
    /// `fresh` has not been used in any edit before.
    fn edit(&mut self, edit: Edit, fresh: u8) {
        let key_at = |index: usize| {
            self.tasks
                .keys()
                .nth(index % self.tasks.len().max(1))
                .cloned()
        };
        match edit {
            Edit::Add => self.tasks.extend([(format!("added-{fresh}"), 0)]),
            Edit::Change(index) => self.tasks.extend(key_at(index).map(|key| (key, fresh))),
            Edit::Remove(index) => {
                let removed = key_at(index);
                self.tasks.retain(|key, _| Some(key) != removed.as_ref());
            }
            Edit::Trigger => self.trigger = fresh,
            Edit::MaxConcurrent(count) => self.max_concurrent = count,
        }
    }

    fn works(&self) -> Vec<Work> {
        let work =
            |(key, argument): (&String, &u8)| (key.clone(), argument.to_string(), self.trigger);
        self.tasks.iter().map(work).collect()
    }

    fn to_json(&self, job: Uuid) -> Json {
        let tasks = self
            .works()
            .into_iter()
            .map(|(key, argument, _)| (key, json!({ "args": [argument] })));
        json!({
            "job_definition_id": job,
            "name": "backfill",
            "tasks": tasks.collect::<Json>(),
            "triggers": { "release": self.trigger.to_string() },
            "max_concurrent": self.max_concurrent,
            "max_failures": self.max_failures,
            "stop_on_cancel": self.stop_on_cancel,
        })
    }
}
