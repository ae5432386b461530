//! Taking the steps of a story, as Terraform would.

use std::{collections::BTreeSet, sync::mpsc, time::Duration};

use plugin::{
    Catalog, Failure, Object, Provider, Schema,
    driver::{Change, Instance, Process},
};
use scwjobs_emulator::{Attempt, Emulator, Latency, Options, Reading, Timing};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    Config, Loss, SHORT_LAG_MILLIS, Step, Story,
    checks::{Record, Sight},
    command::{Command, Told, has_ended},
};
use crate::{
    batch::terraform::JobBatch,
    platform::Platform,
    provider::Scwjobs,
    terraform::Context,
    testing::{platform, seed_job},
    tests::{
        model::{
            Violation,
            network::{Fault, Network},
        },
        text,
    },
};

const TYPE: &str = "scwjobs_job_batch";
/// Longer than any lag, and than any request takes to arrive.
const SETTLED: u64 = 12;

/// The provider with only its batch, whose errors and warnings it passes on with their types.
struct Witnessed(mpsc::Sender<Told>);

impl Provider for Witnessed {
    type Session = Platform;

    fn schema(&self) -> &'static Schema {
        Scwjobs.schema()
    }

    fn catalog(&self) -> Catalog<Platform> {
        Catalog {
            resources: vec![Box::new(JobBatch {
                witness: self.0.clone(),
            })],
            ..Catalog::default()
        }
    }

    fn configure(&self, cx: &Context, config: &Object) -> plugin::Result<Platform> {
        Scwjobs.configure(cx, config)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Apply,
    Replace,
    Destroy,
}

struct Walk<'a> {
    story: &'a Story,
    emulator: Emulator,
    job: Uuid,
    config: Config,
    state: Option<Instance>,
    /// The runs that the state has no excuse not to know of, and which may therefore expire.
    known_to_state: Vec<Json>,
    /// The seconds since the last command.
    idle: u64,
    record: Record,
}

impl Story {
    /// Takes the steps on a paused clock, and then finishes the batch. `seed` decides the latencies and the jitter.
    pub fn take(&self, seed: u64) -> Result<BTreeSet<Sight>, Violation> {
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        runtime.unwrap().block_on(async {
            let mut walk = Walk::new(self, seed);
            let outcome = Box::pin(walk.take()).await;
            outcome.map_err(|violation| {
                format!("{violation}\n{}", walk.record.story(&walk.emulator))
            })?;
            Ok(walk.record.sights)
        })
    }
}

impl<'a> Walk<'a> {
    fn new(story: &'a Story, seed: u64) -> Self {
        let emulator = Emulator::new(Options {
            seed,
            record_calls: false,
            timing: Timing {
                lag: Duration::from_millis(story.lag_millis),
                ..Timing::default()
            },
            ..Options::default()
        });
        emulator.set_latency(Latency::Uneven);
        emulator.set_readings(story.reading.into_iter().chain([Reading::LaggingLists]));
        let mut programs = story.programs.clone().into_iter().cycle();
        emulator.script_runs(move |_| {
            let attempt =
                |(seconds, code)| Attempt::exits(code).lasting(Duration::from_secs(seconds));
            programs.by_ref().take(2).map(attempt).collect()
        });
        Self {
            story,
            job: seed_job(
                &emulator,
                json!({ "retry_policy": { "max_retries": story.retries } }),
            ),
            emulator,
            config: story.config.clone(),
            state: None,
            known_to_state: Vec::new(),
            idle: SETTLED,
            record: Record::new(story.lag_millis <= SHORT_LAG_MILLIS),
        }
    }

    async fn take(&mut self) -> Result<(), Violation> {
        for (&(pause, step), number) in self.story.steps.iter().zip(1..) {
            self.pause(pause).await;
            match step {
                Step::Apply(fault) => self.alone(Mode::Apply, fault).await?,
                Step::Replace(fault) => self.alone(Mode::Replace, fault).await?,
                Step::Destroy(fault) => self.alone(Mode::Destroy, fault).await?,
                Step::TwoApplies(faults, delay) => self.two_applies(faults, delay).await?,
                Step::Edit(edit) => self.config.edit(edit, number),
                Step::Lose => self.lose(),
            }
        }
        self.finish().await
    }

    async fn pause(&mut self, seconds: u64) {
        sleep(Duration::from_secs(seconds)).await;
        self.idle += seconds;
    }

    /// With nothing in its way, one apply does all that is left.
    async fn finish(&mut self) -> Result<(), Violation> {
        self.pause(100).await;
        self.emulator.script_runs(|_| Vec::new());
        let undone = self.record.undone(&self.emulator, &self.config);
        let is_tainted = self.state.as_ref().is_some_and(|state| state.is_tainted);
        self.alone(Mode::Apply, None).await?;
        self.record
            .check_last_apply(&self.emulator, undone, is_tainted)?;

        let process = Process::start(Scwjobs, platform(&self.emulator));
        let config = self.config.to_json(self.job);
        let planned = process.plan(TYPE, self.state.as_ref(), &config).await;
        if planned.map_or(true, |planned| planned.change.is_some()) {
            return Err("The plan after the last apply is not empty.".to_owned());
        }
        self.record.check_nothing_is_doubled(&self.emulator)
    }

    fn lose(&mut self) {
        if self.story.loss == Loss::State {
            self.record
                .sights
                .extend(self.state.take().map(|_| Sight::LostState));
            return;
        }
        for run in self.known_to_state.drain(..) {
            self.emulator.forget_run(text(&run["id"]));
            self.record.expired.push(run);
            self.record.sights.insert(Sight::ExpiredHistory);
        }
    }

    async fn alone(&mut self, mode: Mode, fault: Option<Fault>) -> Result<(), Violation> {
        let mut state = self.state.take();
        let had_state = state.is_some();
        let was_going = !self.emulator.snapshot().runs.iter().all(has_ended);
        let command = self.command(mode, &mut state, fault).await;
        let has_destroyed =
            mode == Mode::Destroy && had_state && command.is_success && command.began_settled;
        self.save(state, [command])?;
        if has_destroyed {
            self.record
                .sights
                .extend(was_going.then_some(Sight::StoppedAtDestroy));
            if !self.emulator.snapshot().runs.iter().all(has_ended) {
                return Err("A destroy has left a run going.".to_owned());
            }
        }
        Ok(())
    }

    async fn two_applies(
        &mut self,
        faults: [Option<Fault>; 2],
        delay_millis: u64,
    ) -> Result<(), Violation> {
        let mut state = self.state.take();
        // An empty state beside an expired history would be both losses.
        let mut other_state = if self.record.expired.is_empty() {
            None
        } else {
            state.clone()
        };
        let rival = async {
            sleep(Duration::from_millis(delay_millis)).await;
            self.command(Mode::Apply, &mut other_state, faults[1]).await
        };
        let (own, other) = tokio::join!(self.command(Mode::Apply, &mut state, faults[0]), rival);
        let (own_network, other_network) = (own.network.clone(), other.network.clone());
        let commands =
            [(own, other_network), (other, own_network)].map(|(command, rival)| Command {
                rival: Some(rival),
                ..command
            });
        self.save(state, commands)
    }

    fn save<const N: usize>(
        &mut self,
        state: Option<Instance>,
        commands: [Command; N],
    ) -> Result<(), Violation> {
        if state.is_none() {
            self.known_to_state.clear();
            self.record.forget_expired();
        } else {
            self.known_to_state
                .extend(commands[0].runs_seen_to_end(&self.emulator));
        }
        self.state = state;
        self.idle = 0;
        self.record.add(&self.emulator, commands.into())
    }

    async fn command(
        &self,
        mode: Mode,
        state: &mut Option<Instance>,
        fault: Option<Fault>,
    ) -> Command {
        let network = Network::new(&self.emulator, fault);
        let began = self.emulator.now();
        let (sender, told) = mpsc::channel();
        let process = Process::start(Witnessed(sender), network.platform());
        let ctrl_c = async {
            network.interrupt.cancelled().await;
            process.interrupt();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            never = ctrl_c => never,
            () = network.kill.cancelled() => None,
            outcome = Box::pin(self.plan_and_apply(&process, mode, state)) => Some(outcome),
        };
        let is_success = matches!(outcome, Some(Ok(())));
        let results = state
            .as_ref()
            .filter(|_| is_success)
            .map(|state| state.values["results"].clone());
        Command {
            config: self.config.clone(),
            fault: network.hit().and(fault).map(|fault| fault.kind),
            network,
            began,
            ended: self.emulator.now(),
            began_settled: self.idle >= SETTLED,
            rival: None,
            is_success,
            results,
            is_killed: outcome.is_none(),
            told: told.try_iter().collect(),
            warnings: process.take_warnings(),
        }
    }

    async fn plan_and_apply(
        &self,
        process: &Process<Witnessed>,
        mode: Mode,
        state: &mut Option<Instance>,
    ) -> Result<(), Failure> {
        let config = self.config.to_json(self.job);
        let prior = state.as_ref().filter(|_| mode == Mode::Apply);
        let planned = match mode {
            Mode::Destroy => None,
            Mode::Apply | Mode::Replace => Some(process.plan(TYPE, prior, &config).await?),
        };
        let change = planned.as_ref().and_then(|planned| planned.change);
        if let Some(prior) = state.as_ref()
            && (mode != Mode::Apply || change == Some(Change::Replace))
        {
            // Terraform drops the private state of a tainted resource that it replaces.
            let private = if prior.is_tainted && mode != Mode::Destroy {
                Vec::new()
            } else {
                prior.private.clone()
            };
            let destroyed = process.destroy(TYPE, prior, private).await;
            *state = destroyed.instance;
            destroyed.result?;
        }
        let Some(planned) = planned.filter(|planned| planned.change.is_some()) else {
            return Ok(());
        };
        let applied = process.apply(TYPE, state.as_ref(), &planned, &config).await;
        *state = applied.instance;
        applied.result
    }
}
