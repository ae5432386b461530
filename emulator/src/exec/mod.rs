//! Running jobs as local processes, or in containers.
//!
//! The store still decides when an attempt begins, times out or is stopped. This module only
//! gives each attempt its process, and reports the output and the exit.

mod command;
pub mod container;
mod expand;
mod process;

use std::mem;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{self, Interval, MissedTickBehavior};

use crate::Emulator;
use crate::cloud::run::State;
use crate::cloud::script::Outcome;

const PERIOD: Duration = Duration::from_millis(20);

/// Keeps time moving when nobody is asking, and owns the processes.
pub struct Executor {
    emulator: Emulator,
    ticks: Interval,
    processes: JoinSet<()>,
}

impl Executor {
    pub fn new(emulator: Emulator) -> Self {
        let mut ticks = time::interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            emulator,
            ticks,
            processes: JoinSet::new(),
        }
    }

    /// Waits a moment, then starts what has come due. Safe to cancel.
    pub async fn step(&mut self) {
        self.ticks.tick().await;
        let mut cloud = self.emulator.cloud();
        cloud.fire_schedules();
        for launch in mem::take(&mut cloud.launches) {
            self.processes
                .spawn(process::supervise(self.emulator.clone(), launch));
        }
        while self.processes.try_join_next().is_some() {}
    }

    /// Interrupts the runs that have a process, and waits until those are gone.
    pub async fn shut_down(mut self) {
        self.interrupt_running();
        while self.processes.join_next().await.is_some() {}
    }

    fn interrupt_running(&self) {
        let mut cloud = self.emulator.cloud();
        let running = cloud.runs.unfinished();
        let running = running.filter(|run| {
            matches!(
                run.state,
                State::Running {
                    _process: Some(_),
                    ..
                }
            )
        });
        for id in running.map(|run| run.id).collect::<Vec<_>>() {
            let reason = "technical_error".to_owned();
            cloud.finish_attempt(id, Outcome::Interrupted { reason });
        }
    }
}
