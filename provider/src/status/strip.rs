//! A job's recent runs at a glance, and what they have used.

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{jobs::Definition, runs::Run};

use super::past::{Outcome, Past};

/// How many slices of time a strip has.
pub const SLICES: usize = 24;

/// What stands for the runs that were made in one slice. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    None,
    Cancelled,
    Succeeded,
    Going,
    Failed,
}

/// The marks for the time `since` before `now`, oldest first.
pub fn strip(runs: &[Past], since: Duration, now: Timestamp) -> [Mark; SLICES] {
    let mut marks = [Mark::None; SLICES];
    // Its start is sent again, and is a problem by itself if that never succeeds.
    let was_turned_away = |run: &&Past| run.is_over_quota && run.marker.is_some();
    for run in runs.iter().filter(|run| !was_turned_away(run)) {
        let age = Duration::try_from(now.duration_since(run.created_at)).unwrap_or_default();
        let slices_ago = (age.div_duration_f64(since) * SLICES as f64) as usize;
        if let Some(mark) = marks.iter_mut().nth_back(slices_ago) {
            *mark = (*mark).max(match run.outcome {
                Outcome::Waiting(_) | Outcome::Running => Mark::Going,
                Outcome::Succeeded => Mark::Succeeded,
                Outcome::Failed(_) => Mark::Failed,
                Outcome::Cancelled => Mark::Cancelled,
            });
        }
    }
    marks
}

/// In the units by which Scaleway bills.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub vcpu_seconds: f64,
    pub gb_seconds: f64,
}

impl Usage {
    /// Adds the time from the run's beginning to its end, or to `now`.
    pub(super) fn add(&mut self, run: &Run, job: &Definition, now: Timestamp) {
        let Some(began) = run.started_at else {
            return;
        };
        let seconds = run
            .ended_at()
            .unwrap_or(now)
            .duration_since(began)
            .as_secs_f64()
            .max(0.0);
        self.vcpu_seconds += seconds * run.cpu_limit.unwrap_or(job.cpu_limit) as f64 / 1000.0;
        self.gb_seconds += seconds * run.memory_limit.unwrap_or(job.memory_limit) as f64 / 1024.0;
    }
}
