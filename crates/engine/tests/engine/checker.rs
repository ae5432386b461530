//! Every history of three processes within a bound.

use std::{env, thread, time::Duration};

use engine::{Goal, Timing, Wanted};
use stateright::{Checker, Model};

use crate::{
    cloud::{Platform, Retry},
    process::{Cue, Purpose},
    properties::Property,
    world::{Action, Bug, Scenario, World},
};

pub const SECOND: Duration = Duration::from_secs(1);

/// Time moves in whole seconds, and every wait is as short as the model allows.
pub fn coarse_timing() -> Timing {
    Timing {
        quick_poll: SECOND,
        list_lag: 3 * SECOND,
        listing_limit: 20 * SECOND,
        unwaited: 3 * SECOND,
        retry_delay: 2 * SECOND,
        missing_limit: 3 * SECOND,
        stop_window: 4 * SECOND,
        duplicate_window: 6 * SECOND,
        quota_pause: 2 * SECOND,
    }
}

pub fn plain_platform() -> Platform {
    Platform {
        queue: 3 * SECOND,
        program: SECOND,
        moment: SECOND,
        lag: SECOND,
        quota: 10,
        quota_refuses_start: false,
        retry: Retry::None,
        failing: 0,
        hides_markers: false,
        epoch: 0,
    }
}

fn purpose(wanted: Wanted) -> Purpose {
    Purpose {
        is_batch: wanted.tasks > 1,
        wanted: Wanted {
            timing: coarse_timing(),
            ..wanted
        },
        key: 0,
        version: 0,
        inherits: None,
        job: 0,
        waits_for: Cue::Nothing,
        arrives_at: Duration::ZERO,
        knows_lag: false,
        clock_skew: Duration::ZERO,
    }
}

fn keyed() -> Wanted {
    Wanted {
        is_shared: true,
        needs_markers: true,
        ..Wanted::default()
    }
}

fn exclusive() -> Wanted {
    Wanted {
        is_exclusive: true,
        ..Wanted::default()
    }
}

fn batch() -> Wanted {
    Wanted {
        tasks: 2,
        max_concurrent: 1,
        is_shared: true,
        needs_markers: true,
        ..Wanted::default()
    }
}

/// A pipeline of two steps: a firing, Scaleway's retry of that, and a second firing that nothing has held back.
pub fn pipeline(second_firing_at: Duration, timing: &Timing) -> Vec<Purpose> {
    let step = |key, job, waits_for, inherits| Purpose {
        wanted: Wanted {
            is_exclusive: true,
            timing: timing.clone(),
            ..keyed()
        },
        key,
        job,
        waits_for,
        inherits,
        arrives_at: u32::from(key) * second_firing_at,
        ..purpose(keyed())
    };
    vec![
        step(0, 0, Cue::Nothing, None),
        step(0, 1, Cue::Success(0), None),
        step(0, 0, Cue::FailureOfEither(0, 1), Some(0)),
        step(0, 1, Cue::Success(2), Some(1)),
        step(1, 0, Cue::Nothing, None),
        step(1, 1, Cue::Success(4), None),
    ]
}

/// The second firing comes after these seconds. No program fails, or the first, or the second.
fn pipelines(faults: u8, seconds: &[u32]) -> Vec<Scenario> {
    let scenario = |(&seconds, failing)| Scenario {
        platform: Platform {
            failing,
            ..plain_platform()
        },
        purposes: pipeline(seconds * SECOND, &coarse_timing()),
        firing: None,
        faults,
        bug: None,
    };
    let pairs = seconds
        .iter()
        .flat_map(|seconds| [0, 1, 2].map(|failing| (seconds, failing)));
    pairs.map(scenario).collect()
}

/// What three processes want, and how Scaleway differs from the plainest.
fn families() -> Vec<(&'static str, [Wanted; 3], Platform)> {
    let plain = plain_platform;
    let retried = |retry| Platform {
        retry,
        failing: 1,
        ..plain()
    };
    let both = Wanted {
        is_exclusive: true,
        ..keyed()
    };
    let unwaited = Wanted {
        goal: Goal::Started,
        ..keyed()
    };
    let replicas = Wanted {
        replicas: 2,
        ..keyed()
    };
    let stop = Wanted {
        goal: Goal::Stopped,
        ..Wanted::default()
    };
    let all = |wanted: Wanted| [wanted.clone(), wanted.clone(), wanted];
    vec![
        ("one key", all(keyed()), plain()),
        (
            "one key, and a failure",
            [keyed(), keyed(), unwaited],
            Platform {
                failing: 1,
                ..plain()
            },
        ),
        (
            "one key, and a lag longer than the queue",
            all(keyed()),
            Platform {
                lag: 4 * SECOND,
                ..plain()
            },
        ),
        ("exclusive runs", [both.clone(), both, exclusive()], plain()),
        ("a batch", [batch(), batch(), stop], plain()),
        (
            "a retry in the same run",
            all(keyed()),
            retried(Retry::SameRun),
        ),
        ("a retry as a new run", all(keyed()), retried(Retry::NewRun)),
        (
            "replicas past the quota",
            [replicas.clone(), replicas, Wanted::default()],
            Platform {
                quota: 2,
                ..plain()
            },
        ),
    ]
}

/// The scenarios in which the second and the third process arrive after these seconds.
fn scenarios(
    wanted: &[Wanted; 3],
    platform: &Platform,
    faults: u8,
    arrivals: &[[u64; 2]],
) -> Vec<Scenario> {
    let scenario = |&[second, third]: &[u64; 2]| {
        let purposes = wanted
            .iter()
            .zip([0, second, third])
            .map(|(wanted, seconds)| Purpose {
                arrives_at: Duration::from_secs(seconds),
                ..purpose(wanted.clone())
            });
        Scenario {
            platform: platform.clone(),
            purposes: purposes.collect(),
            firing: None,
            faults,
            bug: None,
        }
    };
    arrivals.iter().map(scenario).collect()
}

impl Model for Scenario {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        vec![World::new(self)]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        for action in world.actions(self) {
            actions.push(action);
            if let Action::Serve(number, _) = action {
                actions.extend(
                    world
                        .faults(number)
                        .iter()
                        .map(|&fault| Action::Serve(number, Some(fault))),
                );
            }
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut next = world.clone();
        next.take(self, action);
        Some(next)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![stateright::Property::always(ALL, |_, world: &World| {
            world.broken.is_none()
        })]
    }
}

const ALL: &str = "every property";

/// Gives the number of states, or the property that is broken with the shortest history that breaks it.
fn check(scenario: &Scenario, threads: usize) -> Result<usize, (Property, String)> {
    let checked = scenario
        .clone()
        .checker()
        .threads(threads)
        .spawn_dfs()
        .join();
    if checked.discovery(ALL).is_none() {
        return Ok(checked.unique_state_count());
    }
    let path = scenario
        .clone()
        .checker()
        .spawn_bfs()
        .join()
        .discovery(ALL)
        .unwrap();
    let end = path.last_state().clone();
    let steps = path.into_vec().into_iter();
    let mut lines: Vec<_> = steps
        .filter_map(|(world, action)| world.describe(action?))
        .collect();
    lines.extend(end.describe_end());
    Err((end.broken.unwrap(), lines.join("\n")))
}

fn check_families(faults: u8, arrivals: &[[u64; 2]], threads: usize) {
    let only = env::var("MODEL_FAMILY").unwrap_or_default();
    let of_three = families().into_iter();
    let of_three = of_three
        .map(|(name, wanted, platform)| (name, scenarios(&wanted, &platform, faults, arrivals)));
    let all = of_three.chain([("a pipeline", pipelines(faults, &[0, 4]))]);
    for (name, scenarios) in all.filter(|(name, _)| name.contains(&only)) {
        let mut states = 0;
        for scenario in scenarios {
            match check(&scenario, threads) {
                Ok(count) => states += count,
                Err((property, history)) => {
                    panic!("With {name}, {property:?} is broken:\n{history}")
                }
            }
        }
        println!("{name}: {states} states");
    }
}

#[test]
fn every_history_with_one_fault_keeps_every_property() {
    check_families(1, &[[0, 1], [2, 5]], 1);
}

#[test]
#[ignore = "takes a minute: run it with `make check-model`"]
fn every_history_with_two_faults_keeps_every_property() {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    check_families(2, &[[0, 0], [0, 1], [1, 2], [2, 5]], threads);
}

/// The file has each bug with the history in which it was found. `UPDATE_DOCS=1` rewrites it.
#[test]
fn each_property_is_broken_by_a_deliberate_bug() {
    let families = families();
    let mut found = String::new();
    for (bug, family, property) in [
        (
            Bug::TakesFailureForSuccess,
            "one key, and a failure",
            Property::DoneOnlyIfSucceeded,
        ),
        (Bug::DropsStops, "one key", Property::NothingIsDoubled),
        (
            Bug::KeepsQuietOfDoubles,
            "one key, and a lag longer than the queue",
            Property::SurvivorReports,
        ),
        (
            Bug::IgnoresKeys,
            "exclusive runs",
            Property::StopsOnlyItsOwn,
        ),
        (
            Bug::AllowsOneMore,
            "a batch",
            Property::KeepsToMaxConcurrent,
        ),
        (
            Bug::NeverSeesStopsEnd,
            "exclusive runs",
            Property::WorkIsFinished,
        ),
        (
            Bug::InventsRefusals,
            "one key",
            Property::FailureIsExplained,
        ),
        (
            Bug::TakesLostAnswerForRefusal,
            "a batch",
            Property::KeepsToMaxConcurrent,
        ),
        (
            Bug::GoesOnAfterFailure,
            "a pipeline",
            Property::StepsAreInOrder,
        ),
    ] {
        let faults = u8::from(bug == Bug::TakesLostAnswerForRefusal);
        let mut scenario = match families.iter().find(|(name, ..)| *name == family) {
            Some((_, wanted, platform)) => scenarios(wanted, platform, faults, &[[0, 0]]).remove(0),
            None => pipelines(faults, &[0]).remove(1),
        };
        scenario.bug = Some(bug);
        let (broken, history) = check(&scenario, 1).expect_err("the bug is found");
        assert_eq!(broken, property, "{bug:?}:\n{history}");
        found += &format!("# {bug:?} breaks {property:?}, with {family}\n{history}\n\n");
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/bugs.txt");
    if env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &found).unwrap();
    }
    assert_eq!(found, std::fs::read_to_string(path).unwrap());
}
