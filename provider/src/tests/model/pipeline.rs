//! Firings of one pipeline that come close together, under faults, kills and Scaleway's retries.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use proptest::{collection::vec, option, prelude::*, sample::select};
use scaleway::testing::JOBS;
use scwjobs_emulator::{Attempt, Emulator, Latency, Options, Outcome, Reading, Timing};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    Violation,
    network::{Fault, Kind, Network},
    on_a_paused_clock,
};
use crate::{
    pipeline::{self, Overlap, Step},
    run::{self, Inside, Refusal},
    testing::seed_job,
    tests::text,
};

const STEPS: usize = 3;
const TICK: Duration = Duration::from_millis(250);
/// An hour. A process gives up after an outage of about 20 minutes.
const MOST_TICKS: u32 = 14_400;

#[derive(Clone, Debug)]
pub struct Night {
    overlap: Overlap,
    lag_millis: u64,
    retries: u8,
    reading: Option<Reading>,
    /// The tick of each firing.
    firings: Vec<u32>,
    /// What each attempt of the pipeline's runs meets, in the order in which they begin.
    faults: Vec<Option<Fault>>,
    /// Whether each run of a step fails, in the order in which they are made.
    failures: Vec<bool>,
}

/// What a night has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Success,
    Skip,
    Failure,
    Kill,
    Replacement,
    SuccessOfRetry,
}

impl Event {
    pub const COUNT: usize = 6;
}

/// One attempt of one of the pipeline's runs.
struct Process {
    /// The same for the attempts of one firing.
    firing: String,
    network: Network,
    /// The fault that it met.
    fault: Option<Kind>,
    /// `None` if it was killed.
    outcome: Option<Result<pipeline::Outcome, pipeline::Error>>,
}

impl Process {
    fn has_fault_for(&self, error: &run::Error) -> bool {
        self.fault.is_some_and(|kind| kind.explains(error))
    }
}

/// A run of a step whose program has begun.
#[derive(Debug)]
struct Program {
    firing: String,
    step: usize,
    began_at: Timestamp,
    ended_at: Timestamp,
    has_succeeded: bool,
    was_stopped: bool,
}

struct World {
    emulator: Emulator,
    pipeline: Uuid,
    steps: Vec<Uuid>,
}

impl Night {
    pub fn any() -> impl Strategy<Value = Self> {
        let readings = vec![
            Reading::RetryAsNewRun,
            Reading::FailedBeforeRetry,
            Reading::AttemptsFromZero,
        ];
        let parts = (
            select(vec![Overlap::Skip, Overlap::Wait, Overlap::Replace]),
            select(vec![0, 500, 2000, 8000]),
            0..3_u8,
            option::of(select(readings)),
            vec(prop_oneof![Just(0), 0..20_u32, 0..160_u32], 1..=3),
            vec(option::weighted(0.4, Fault::any()), 4),
            vec(prop::bool::weighted(0.12), 8),
        );
        parts.prop_map(
            |(overlap, lag_millis, retries, reading, firings, faults, failures)| Self {
                overlap,
                lag_millis,
                retries,
                reading,
                firings,
                faults,
                failures,
            },
        )
    }

    /// `seed` decides the latencies and the jitter.
    pub fn take(&self, seed: u64) -> Result<BTreeSet<Event>, Violation> {
        on_a_paused_clock(seed, async {
            let world = World::new(self, seed);
            let processes = self.supervise(&world).await?;
            let programs = world.programs(&processes);
            let judged = self.judge(&world, &processes, &programs);
            let outcomes = Vec::from_iter(
                processes
                    .iter()
                    .map(|it| (&it.firing, it.network.hit(), &it.outcome)),
            );
            judged.map_err(|violation| format!("{violation}\n{programs:?}\n{outcomes:?}"))
        })
    }

    /// Does Scaleway's part: fires, and gives each attempt its process, until nothing is going.
    async fn supervise(&self, world: &World) -> Result<Vec<Process>, Violation> {
        let (mut going, mut ended, mut launched) =
            (FuturesUnordered::new(), Vec::new(), BTreeSet::new());
        let mut ticks = tokio::time::interval(TICK);
        let mut last_busy = 0;
        for tick in 0..MOST_TICKS {
            for (number, _) in self
                .firings
                .iter()
                .enumerate()
                .filter(|(_, at)| **at == tick)
            {
                world.fire(number, self.reading == Some(Reading::RetryAsNewRun));
            }
            let runs = world.emulator.snapshot().runs;
            for run in runs
                .iter()
                .filter(|run| world.is_pipeline(run) && run["state"] == "running")
            {
                let fault = self.faults.get(launched.len()).copied().flatten();
                if launched.insert((run["id"].to_string(), run["attempts"].to_string())) {
                    going.push(Box::pin(world.attend(run.clone(), self.overlap, fault)));
                }
            }
            let is_going =
                |run: &Json| !["succeeded", "failed", "interrupted"].contains(&text(&run["state"]));
            if runs.iter().any(is_going)
                || !going.is_empty()
                || self.firings.iter().any(|at| *at >= tick)
            {
                last_busy = tick;
            } else if tick > last_busy + 20 {
                return Ok(ended);
            }
            loop {
                tokio::select! {
                    biased;
                    Some(process) = going.next() => ended.push(process),
                    _ = ticks.tick() => break,
                }
            }
        }
        Err("The night never ends.".to_owned())
    }

    fn judge(
        &self,
        world: &World,
        processes: &[Process],
        programs: &[Program],
    ) -> Result<BTreeSet<Event>, &'static str> {
        for (place, later) in programs.iter().enumerate() {
            let earlier = || programs[..place].iter();
            let has_done = |step| {
                earlier()
                    .any(|it| (&it.firing, it.step) == (&later.firing, step) && it.has_succeeded)
            };
            if has_done(later.step) {
                return Err("A step has begun again after its success.");
            }
            if earlier().any(|it| it.firing == later.firing && it.was_stopped) {
                return Err("A firing has gone on after a step was stopped.");
            }
            if later.step > 0 && !has_done(later.step - 1) {
                return Err("A step has begun, and the one before it has not succeeded.");
            }
            if earlier().any(|it| it.ended_at > later.began_at) {
                return Err("A step has begun while another was going.");
            }
        }

        let is_hindered = |it: &Process| {
            it.fault
                .is_some_and(|kind| kind.fails_requests() || kind.is_kill())
        };
        let is_calm =
            !processes.iter().any(is_hindered) && programs.iter().all(|it| it.has_succeeded);
        let runs = world.emulator.snapshot().runs;
        let mut events = BTreeSet::new();
        for (place, process) in processes.iter().enumerate() {
            let own = || programs.iter().filter(|it| it.firing == process.firing);
            let is_retry = processes[..place]
                .iter()
                .any(|it| it.firing == process.firing);
            let has_ended_as = |state| {
                runs.iter()
                    .any(|run| firing_of(run) == process.firing && run["state"] == state)
            };
            let is_replaced = self.overlap == Overlap::Replace && has_ended_as("interrupted");
            events.insert(match &process.outcome {
                Some(Ok(pipeline::Outcome::Done))
                    if own().filter(|it| it.has_succeeded).count() < STEPS =>
                {
                    return Err("A pipeline has succeeded, and not all its steps have.");
                }
                Some(Ok(pipeline::Outcome::Done)) if is_retry => Event::SuccessOfRetry,
                Some(Ok(pipeline::Outcome::Done)) => Event::Success,
                Some(Ok(pipeline::Outcome::Skipped)) => {
                    if self.overlap != Overlap::Skip || self.firings.len() == 1 {
                        return Err("A pipeline was skipped for no reason.");
                    }
                    if !is_hindered(process) && (own().count() > 0 || !has_ended_as("interrupted"))
                    {
                        return Err(
                            "A pipeline that was skipped has run a step, or is not cancelled.",
                        );
                    }
                    Event::Skip
                }
                None if is_replaced => Event::Replacement,
                Some(Err(error)) if is_replaced && comes_of_a_stop(error) => Event::Replacement,
                None if process.fault.is_some_and(Kind::is_kill) => Event::Kill,
                // An earlier attempt has stopped its step for the fault that it met.
                Some(Err(pipeline::Error::Step { source, .. }))
                    if let run::Error::Refused(Refusal::StepStopped { run: named, .. }) =
                        &**source =>
                {
                    let run = runs
                        .iter()
                        .find(|it| it["id"] == json!(named.uuid))
                        .unwrap();
                    let mut earlier = processes[..place]
                        .iter()
                        .filter(|it| it.firing == process.firing);
                    let has_succeeded = |it: &Program| {
                        it.has_succeeded && run["job_definition_id"] == json!(world.steps[it.step])
                    };
                    let is_true = run["state"] == "interrupted" && !own().any(has_succeeded);
                    if !is_true || !earlier.any(is_hindered) {
                        return Err("A retry has refused a step that no fault had stopped.");
                    }
                    Event::Failure
                }
                Some(Err(pipeline::Error::Run(error))) if process.has_fault_for(error) => {
                    Event::Failure
                }
                Some(Err(pipeline::Error::Step { source, .. }))
                    if process.has_fault_for(source) =>
                {
                    Event::Failure
                }
                Some(Err(pipeline::Error::Step { source, .. }))
                    if matches!(**source, run::Error::Failed(_))
                        && own().any(|it| !it.has_succeeded) =>
                {
                    Event::Failure
                }
                _ => return Err("A pipeline has failed for no reason."),
            });
        }
        let successes = runs
            .iter()
            .filter(|run| world.is_pipeline(run) && run["state"] == "succeeded");
        let fewest = if self.overlap == Overlap::Wait {
            self.firings.len()
        } else {
            1
        };
        if is_calm && successes.count() < fewest {
            return Err("Nothing went wrong, and the work was not done.");
        }
        Ok(events)
    }
}

fn firing_of(run: &Json) -> String {
    let named = run["environment_variables"]["FIRING"].as_str();
    named.unwrap_or(text(&run["id"])).to_owned()
}

impl World {
    fn new(night: &Night, seed: u64) -> Self {
        let emulator = Emulator::new(Options {
            seed,
            record_calls: false,
            timing: Timing {
                lag: Duration::from_millis(night.lag_millis),
                ..Timing::default()
            },
            ..Options::default()
        });
        emulator.set_latency(Latency::Uneven);
        emulator.set_readings(night.reading.into_iter().chain([Reading::LaggingLists]));
        let pipeline = seed_job(
            &emulator,
            json!({ "retry_policy": { "max_retries": night.retries } }),
        );
        let mut failures = night.failures.clone().into_iter();
        emulator.script_runs(
            move |run| match run["job_definition_id"] == pipeline.to_string() {
                true => vec![Attempt::endless()],
                false => vec![Attempt::exits(failures.next().unwrap_or(false).into())],
            },
        );
        let steps = (0..STEPS).map(|_| seed_job(&emulator, json!({}))).collect();
        Self {
            emulator,
            pipeline,
            steps,
        }
    }

    fn is_pipeline(&self, run: &Json) -> bool {
        run["job_definition_id"] == self.pipeline.to_string()
    }

    /// Where a retry is a new run, nothing tells it from a firing just after the failure, unless the firings differ.
    fn fire(&self, number: usize, is_named: bool) {
        let variables = Json::from_iter(is_named.then(|| ("FIRING", number.to_string())));
        let start = format!("{JOBS}/job-definitions/{}/start", self.pipeline);
        self.emulator.call(
            "POST",
            &start,
            json!({ "environment_variables": variables }),
        );
    }

    /// Runs the command as the program of `run`. A stop is SIGTERM, and a second later a kill.
    async fn attend(&self, run: Json, overlap: Overlap, fault: Option<Fault>) -> Process {
        let (id, network) = (text(&run["id"]), Network::new(&self.emulator, fault));
        let platform = network.platform().cancelled_by(&network.interrupt);
        let command = async {
            let mut steps = Vec::new();
            for &job in &self.steps {
                let job = platform.job(job).await.map_err(run::Error::from)?;
                steps.push(Step {
                    platform: platform.clone(),
                    job,
                });
            }
            let inside = Inside::find(platform.clone(), self.pipeline, id.parse().unwrap()).await?;
            pipeline::run(&steps, overlap, Some(&inside), &drop).await
        };
        let state = || {
            self.emulator
                .call("GET", &format!("{JOBS}/job-runs/{id}"), Json::Null)
                .1["state"]
                .clone()
        };
        let signals = async {
            while state() == "running" {
                sleep(TICK).await;
            }
            network.interrupt.cancel();
            while state() == "interrupting" {
                sleep(TICK).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            () = network.kill.cancelled() => None,
            outcome = Box::pin(command) => Some(outcome),
            () = signals => None,
        };
        let is_done = matches!(outcome, Some(Ok(pipeline::Outcome::Done)));
        self.emulator
            .finish_run(id, Outcome::Exit((!is_done).into()));
        Process {
            firing: firing_of(&run),
            fault: network.hit().and(fault).map(|fault| fault.kind),
            network,
            outcome,
        }
    }

    /// In the order in which they began.
    fn programs(&self, processes: &[Process]) -> Vec<Program> {
        let program = |run: &Json| {
            let time = |name: &str| run[name].as_str()?.parse().ok();
            Some(Program {
                step: self
                    .steps
                    .iter()
                    .position(|job| run["job_definition_id"] == job.to_string())?,
                began_at: time("started_at")?,
                ended_at: time("terminated_at").unwrap(),
                firing: processes
                    .iter()
                    .find(|it| it.network.has_started(run))
                    .unwrap()
                    .firing
                    .clone(),
                has_succeeded: run["state"] == "succeeded",
                was_stopped: run["state"] == "interrupted",
            })
        };
        let mut programs = Vec::from_iter(self.emulator.snapshot().runs.iter().filter_map(program));
        programs.sort_by_key(|program| program.began_at);
        programs
    }
}

/// Whether SIGTERM explains the error, or a stop of its step.
fn comes_of_a_stop(error: &pipeline::Error) -> bool {
    let error = match error {
        pipeline::Error::Run(error) => error,
        pipeline::Error::Step { source, .. } => source,
        _ => return false,
    };
    Kind::CtrlC.explains(error)
        || matches!(error, run::Error::Failed(failure) if failure.cause == run::error::Cause::Cancelled)
}
