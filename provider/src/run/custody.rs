//! Whether a run goes on that one resource has left behind, and another counts on. The first to speak decides.

use std::collections::HashMap;

use parking_lot::Mutex;
use scaleway::runs::Run;

use super::marker::Marker;
use crate::platform::Platform;

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    TakenOver,
    ToBeStopped,
}

/// Each under the [names](names_of) of its run.
#[derive(Default)]
struct Decisions(Mutex<HashMap<String, Decision>>);

/// Its marker, which its replicas and retries share, and its id, since the API may hide that.
fn names_of(run: &Run) -> impl Iterator<Item = String> {
    let marker = Marker::on(run).map(str::to_owned);
    marker.into_iter().chain([run.id.to_string()])
}

fn decide(platform: &Platform, run: &Run, decision: Decision) -> bool {
    let decisions = platform.singleton::<Decisions>();
    let mut decisions = decisions.0.lock();
    let earlier = names_of(run).find_map(|name| decisions.get(&name).copied());
    let standing = earlier.unwrap_or(decision);
    decisions.extend(names_of(run).map(|name| (name, standing)));
    standing == decision
}

/// Counts on a run, so that no resource of this process stops it. False if one is about to.
pub fn take_over(platform: &Platform, run: &Run) -> bool {
    decide(platform, run, Decision::TakenOver)
}

/// Announces the stop of a run. False if a resource of this process counts on it.
pub fn claim_stop(platform: &Platform, run: &Run) -> bool {
    decide(platform, run, Decision::ToBeStopped)
}

/// Whether a resource of this process counts on the run, which it has not started.
pub fn is_taken_over(platform: &Platform, run: &Run) -> bool {
    let decisions = platform.singleton::<Decisions>();
    let decisions = decisions.0.lock();
    names_of(run).any(|name| decisions.get(&name) == Some(&Decision::TakenOver))
}
