//! What is fixed when an emulator is made.

use std::time::Duration;

use jiff::Timestamp;

/// How an [`Emulator`](crate::Emulator) behaves for its whole life.
#[derive(Clone, Debug)]
pub struct Options {
    /// Run each job's command as a local process and fire schedules, instead of playing scripts.
    /// Both happen only while a [`Server`](crate::Server) is up. This is no sandbox.
    pub exec: bool,
    /// With `exec`, the program that runs each job's real image instead, such as `podman`.
    pub container_engine: Option<&'static str>,
    /// How long a run stays in each state.
    pub timing: Timing,
    /// What the emulator's clock reads at first. By default, the real time.
    pub starts_at: Option<Timestamp>,
    /// Keep requests for [`Emulator::calls`](crate::Emulator::calls). On by default.
    pub record_calls: bool,
    /// Decides how latency varies and where lists shift. The same requests, in the same order,
    /// meet the same variation.
    pub seed: u64,
    /// Older lines make way, so that a job that never stops writing does not exhaust the memory.
    pub log_lines_per_run: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            exec: false,
            container_engine: None,
            timing: Timing::default(),
            starts_at: None,
            record_calls: true,
            seed: 0,
            log_lines_per_run: 20_000,
        }
    }
}

/// How long a run stays in each state. The default is life-like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// From the start request to `queued`.
    pub validated: Duration,
    /// From `queued` to `running`, for each attempt.
    pub queued: Duration,
    /// The length of a scripted attempt that does not give its own.
    pub running: Duration,
    /// How long `failed` shows before a retry, under the readings that show it.
    pub failed: Duration,
    /// From `retrying` back to `queued`.
    pub retrying: Duration,
    /// From `interrupting` to `interrupted`.
    pub interrupting: Duration,
    /// How long a change takes to show, under the readings in which something lags.
    pub lag: Duration,
}

impl Timing {
    /// 20 ms in each state, and a lag of 400 ms.
    pub fn quick() -> Self {
        let step = Duration::from_millis(20);
        Self {
            validated: step,
            queued: step,
            running: step,
            failed: step,
            retrying: step,
            interrupting: step,
            lag: 20 * step,
        }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            validated: Duration::from_secs(1),
            queued: Duration::from_secs(3),
            running: Duration::from_secs(2),
            failed: Duration::from_secs(1),
            retrying: Duration::from_secs(1),
            interrupting: Duration::from_secs(1),
            lag: Duration::from_secs(8),
        }
    }
}
