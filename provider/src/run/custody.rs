//! Whether a run goes on that one resource has left behind, and another counts on. The first to speak decides.

use std::collections::HashMap;

use parking_lot::Mutex;
use uuid::Uuid;

use crate::platform::Platform;

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    TakenOver,
    ToBeStopped,
}

#[derive(Default)]
struct Decisions(Mutex<HashMap<Uuid, Decision>>);

fn decide(platform: &Platform, run: Uuid, decision: Decision) -> bool {
    let decisions = platform.singleton::<Decisions>();
    *decisions.0.lock().entry(run).or_insert(decision) == decision
}

/// Counts on a run, so that no resource of this process stops it. False if one is about to.
pub fn take_over(platform: &Platform, run: Uuid) -> bool {
    decide(platform, run, Decision::TakenOver)
}

/// Announces the stop of a run. False if a resource of this process counts on it.
pub fn claim_stop(platform: &Platform, run: Uuid) -> bool {
    decide(platform, run, Decision::ToBeStopped)
}

/// Whether a resource of this process counts on the run, which it has not started.
pub fn is_taken_over(platform: &Platform, run: Uuid) -> bool {
    let decisions = platform.singleton::<Decisions>();
    decisions.0.lock().get(&run) == Some(&Decision::TakenOver)
}
