//! Seeded histories, beyond the checker's bound. `MODEL_SEED=n` takes one again, exactly.

use std::{collections::BTreeMap, env, ops::Range, thread, time::Duration};

use engine::{Goal, Timing, Wanted};
use fastrand::Rng;

use crate::{
    checker::{SECOND, coarse_timing, pipeline},
    cloud::{Platform, Retry},
    process::{Cue, Purpose},
    world::{Action, Fault, Scenario, World},
};

const QUICK_HISTORIES: u64 = 4000;
/// Those that the checker leaves out, each of which can meet any request.
const RARE_FAULTS: [Fault; 8] = [
    Fault::Outage(2),
    Fault::Outage(6),
    Fault::Outage(30),
    Fault::NotFound(2),
    Fault::NotFound(30),
    Fault::Denied,
    Fault::CtrlC,
    Fault::HangUp,
];

fn pick<T: Clone>(dice: &mut Rng, choices: &[T]) -> T {
    choices[dice.usize(..choices.len())].clone()
}

fn one_in(dice: &mut Rng, count: u8) -> bool {
    dice.u8(..count) == 0
}

fn draw_platform(dice: &mut Rng) -> Platform {
    const HOUR: i64 = 3_600_000_000;

    Platform {
        queue: pick(dice, &[3, 3, 4, 6]) * SECOND,
        program: pick(dice, &[1, 1, 2, 6]) * SECOND,
        moment: SECOND,
        lag: pick(dice, &[0, 0, 1, 1, 1, 2, 4, 8]) * SECOND,
        quota: pick(dice, &[1, 2, 3, 10, 10, 10, 10]),
        quota_refuses_start: one_in(dice, 3),
        retry: pick(
            dice,
            &[Retry::None, Retry::None, Retry::SameRun, Retry::NewRun],
        ),
        failing: if dice.bool() {
            dice.u64(..) & dice.u64(..)
        } else {
            0
        },
        hides_markers: one_in(dice, 12),
        epoch: 500_000 * HOUR + dice.i64(-2 * HOUR..2 * HOUR),
    }
}

/// The kinds of command, each with a key of its own.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With a key, as an apply, `run` or the `rerun` of a failure has it.
    Keyed,
    /// An update without a key, which may have replicas.
    Update,
    Batch,
    /// A create without a key, `run`, or the `rerun` of a success.
    Once,
    Stop,
    Wait,
}

fn draw_purpose(dice: &mut Rng, kind: Kind, replicas: usize, timing: &Timing) -> Purpose {
    let common = Wanted {
        stops_on_give_up: !one_in(dice, 5),
        task_limit: one_in(dice, 10).then(|| dice.u32(2..12) * SECOND),
        renews_limit: dice.bool(),
        quota_patience: Some(60 * SECOND),
        timing: timing.clone(),
        ..Wanted::default()
    };
    let run = Wanted {
        goal: pick(
            dice,
            &[
                Goal::Succeeded,
                Goal::Succeeded,
                Goal::Succeeded,
                Goal::Running,
                Goal::Started,
            ],
        ),
        is_exclusive: one_in(dice, 3),
        is_shared: kind != Kind::Once,
        needs_markers: kind == Kind::Keyed,
        replicas: if kind == Kind::Keyed { 1 } else { replicas },
        ..common.clone()
    };
    let wanted = match kind {
        Kind::Keyed | Kind::Update | Kind::Once => run,
        Kind::Batch => Wanted {
            tasks: dice.usize(1..5),
            is_shared: true,
            needs_markers: true,
            max_concurrent: dice.usize(1..4),
            max_failures: one_in(dice, 4).then_some(1),
            ..common
        },
        Kind::Stop => Wanted {
            goal: Goal::Stopped,
            ..common
        },
        Kind::Wait => Wanted {
            goal: Goal::Watched,
            ..common
        },
    };
    Purpose {
        wanted,
        key: kind as u8,
        version: u8::from(matches!(kind, Kind::Keyed | Kind::Batch) && one_in(dice, 8)),
        is_batch: kind == Kind::Batch,
        inherits: None,
        job: 0,
        waits_for: Cue::Nothing,
        arrives_at: pick(dice, &[0, 0, 0, 1, 1, 2, 3, 5, 8]) * SECOND,
        clock_skew: dice.u32(..20_000) * SECOND / 2,
        knows_lag: one_in(dice, 8),
    }
}

fn draw_scenario(dice: &mut Rng) -> Scenario {
    use Kind::*;

    let timing = if one_in(dice, 20) {
        Timing::default()
    } else {
        coarse_timing()
    };
    let (main, replicas) = (
        pick(dice, &[Keyed, Keyed, Update, Batch, Once]),
        pick(dice, &[1, 1, 2, 3]),
    );
    let mut purposes = vec![draw_purpose(dice, main, replicas, &timing)];
    for _ in 0..dice.usize(0..4) {
        let kind = pick(dice, &[main, main, main, main, Keyed, Once, Stop, Wait]);
        purposes.push(draw_purpose(dice, kind, replicas, &timing));
    }
    if main == Update && one_in(dice, 3) {
        // The next apply of the same resource, whose state knows the first one's start.
        let mut next = purposes[0].clone();
        next.inherits = Some(0);
        next.arrives_at = 100 * SECOND;
        next.wanted.has_lost_start = dice.bool();
        purposes.push(next);
    }
    if one_in(dice, 10) {
        purposes = pipeline(dice.u32(..12) * SECOND, &timing);
    }
    Scenario {
        platform: draw_platform(dice),
        purposes,
        firing: one_in(dice, 5).then(|| dice.u32(..10) * SECOND),
        faults: dice.u8(..6),
        bug: None,
    }
}

/// Takes the history of this seed, and gives each action to `note` first.
fn take(seed: u64, mut note: impl FnMut(&World, Action)) -> (Scenario, World) {
    let dice = &mut Rng::with_seed(seed);
    let scenario = draw_scenario(dice);
    let mut world = World::new(&scenario);
    let rarity = pick(dice, &[3, 8, 20]);
    while let Some(mut action) = dice.choice(world.actions(&scenario)) {
        if let Action::Serve(number, _) = action
            && !world.faults(number).is_empty()
            && one_in(dice, rarity)
        {
            let fault = match one_in(dice, 8) {
                true => pick(dice, &RARE_FAULTS),
                false => pick(dice, world.faults(number)),
            };
            action = Action::Serve(number, Some(fault));
        }
        note(&world, action);
        world.take(&scenario, action);
    }
    (scenario, world)
}

/// Counts the reports of each kind, and panics at the first history that breaks a property.
fn take_all(seeds: impl Iterator<Item = u64>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for seed in seeds {
        let (_, world) = take(seed, |_, _| {});
        if let Some(property) = world.broken {
            let mut lines = Vec::new();
            let (scenario, world) =
                take(seed, |world, action| lines.extend(world.describe(action)));
            lines.extend(world.describe_end());
            panic!(
                "MODEL_SEED={seed} breaks {property:?}:\n{}\n{scenario:?}",
                lines.join("\n")
            );
        }
        let summaries = world.processes.iter().flat_map(|process| &process.summary);
        for report in summaries.flat_map(|summary| &summary.reports) {
            let outcome = report
                .outcome
                .as_ref()
                .map(|outcome| format!("{outcome:?}"));
            let name = outcome.as_deref().and_then(|text| text.split('(').next());
            let names = [
                name,
                report.double.map(|_| "Double"),
                report.overlap.map(|_| "Overlap"),
            ];
            for name in names.into_iter().flatten() {
                *counts.entry(name.to_owned()).or_default() += 1;
            }
        }
    }
    counts
}

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().expect("a whole number"))
}

#[test]
fn a_quick_set_of_histories_keeps_every_property() {
    if let Some(seed) = setting("MODEL_SEED") {
        take_all(seed..=seed);
        return;
    }
    let counts = take_all(0..QUICK_HISTORIES);
    for seen in [
        "Done",
        "Failed",
        "Cancelled",
        "Clash",
        "GivenUp",
        "StartAmbiguous",
        "StartRefused",
        "Double",
        "Overlap",
    ] {
        assert!(
            counts.contains_key(seen),
            "no history has {seen}: {counts:?}"
        );
    }
}

#[test]
#[ignore = "takes a minute: run it with `make soak`"]
fn soak() {
    let first = setting("MODEL_SEED").unwrap_or(QUICK_HISTORIES);
    let seeds: Range<u64> = first..first + setting("MODEL_HISTORIES").unwrap_or(1_000_000);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut counts = BTreeMap::<String, usize>::new();
    thread::scope(|scope| {
        let share = |offset| seeds.clone().skip(offset).step_by(threads);
        let workers: Vec<_> = (0..threads)
            .map(|offset| scope.spawn(move || take_all(share(offset))))
            .collect();
        for (name, count) in workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
        {
            *counts.entry(name).or_default() += count;
        }
    });
    println!("{} histories: {counts:?}", seeds.end - seeds.start);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(take(7, |_, _| {}), take(7, |_, _| {}));
    assert_ne!(take(7, |_, _| {}).1.now, Duration::ZERO);
}
