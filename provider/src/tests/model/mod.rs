//! The model test: seeded walks of a fleet through edits, reverts, damage and faults.
//!
//! | File | Its part |
//! |---|---|
//! | `fleet` | The configuration, and the edits to it |
//! | `terraform` | Plans and applies it, through the plugin's gRPC service |
//! | `network`, `damage` | What goes wrong with a request, and what others do meanwhile |
//! | `invariants` | What must hold after every request |
//! | `declared`, `ledger` | What must hold after the next apply: the objects, and the runs |
//! | `walk` | One walk, step by step |
//! | `known` | Walks that once broke a promise, and that chance seldom draws |
//! | `race`, `referee` | Several processes that run one job at once, and what must hold afterwards |
//! | `batch` | One batch through edits, faults, losses and rivals |
//! | `deploy` | A deploy with each request broken, and several at once |
//! | `pipeline` | Firings of a pipeline that come close together, with kills and retries |
//!
//! A failure prints its seed and the shortest walk that still fails. `MODEL_SEED=n` takes that walk alone.

mod batch;
mod damage;
mod declared;
mod deploy;
mod fleet;
mod invariants;
mod known;
mod ledger;
mod network;
mod pipeline;
mod race;
mod referee;
mod terraform;
mod walk;

use std::{collections::BTreeMap, env, fmt::Debug, ops::Range, sync::Mutex, thread};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner},
};

use self::{
    batch::{Sight, Story},
    deploy::{Ending, Rivalry},
    pipeline::{Event, Night},
    race::Race,
    referee::Verdict,
    walk::{Coverage, Walk},
};

const QUICK_STEPS: usize = 400;
const QUICK_RACES: u64 = 300;
const QUICK_BATCHES: u64 = 150;
const QUICK_RIVALRIES: u64 = 300;
const QUICK_NIGHTS: u64 = 120;

/// What was broken, in a sentence or two.
type Violation = String;

fn on_a_paused_clock<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build();
    runtime.unwrap().block_on(work)
}

/// Draws the case of this seed and gives it to `take`. If that fails, it panics with the shrunk case.
fn try_seed<T: Debug>(
    seed: u64,
    cases: impl Strategy<Value = T>,
    describe: impl Fn(&T) -> String,
    take: impl Fn(&T) -> Result<(), Violation>,
) {
    let mut runner = TestRunner::new(Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 600,
        ..Config::default()
    });
    match runner.run(&cases, |case| take(&case).map_err(TestCaseError::fail)) {
        Ok(()) => {}
        Err(TestError::Fail(violation, case)) => {
            panic!(
                "MODEL_SEED={seed}: {violation}\n\nShrunk:\n{}",
                describe(&case)
            )
        }
        Err(TestError::Abort(reason)) => panic!("MODEL_SEED={seed}: {reason}"),
    }
}

/// Takes the walk of this seed, and adds what it did to `coverage`.
fn take_walk(seed: u64, coverage: &Mutex<Coverage>) {
    try_seed(seed, Walk::any(), Walk::to_string, |walk| {
        let covered = walk.take(seed)?;
        coverage.lock().unwrap().add(covered);
        Ok(())
    });
}

/// Runs the races of `seeds`, and counts their verdicts.
fn take_races(seeds: Range<u64>) -> BTreeMap<Verdict, usize> {
    let verdicts = Mutex::new(BTreeMap::new());
    for seed in seeds {
        try_seed(
            seed,
            Race::any(),
            |race| format!("{race:?}"),
            |race| {
                let verdict = race.take(seed)?;
                *verdicts.lock().unwrap().entry(verdict).or_default() += 1;
                Ok(())
            },
        );
    }
    verdicts.into_inner().unwrap()
}

/// Takes the batches of `seeds` through their stories, and counts those that met each thing.
fn take_batches(seeds: Range<u64>) -> BTreeMap<Sight, usize> {
    let sights = Mutex::new(BTreeMap::new());
    for seed in seeds {
        try_seed(
            seed,
            Story::any(),
            |story| format!("{story:?}"),
            |story| {
                for sight in story.take(seed)? {
                    *sights.lock().unwrap().entry(sight).or_default() += 1;
                }
                Ok(())
            },
        );
    }
    sights.into_inner().unwrap()
}

/// Runs the rival deploys of `seeds`, and counts their endings.
fn take_rivalries(seeds: Range<u64>) -> BTreeMap<Ending, usize> {
    let endings = Mutex::new(BTreeMap::new());
    for seed in seeds {
        let describe = |rivalry: &Rivalry| format!("{rivalry:?}");
        try_seed(seed, Rivalry::any(), describe, |rivalry| {
            let ending = rivalry.take(seed)?;
            *endings.lock().unwrap().entry(ending).or_default() += 1;
            Ok(())
        });
    }
    endings.into_inner().unwrap()
}

/// Takes a pipeline through the nights of `seeds`, and counts those that had each event.
fn take_nights(seeds: Range<u64>) -> BTreeMap<Event, usize> {
    let events = Mutex::new(BTreeMap::new());
    for seed in seeds {
        let describe = |night: &Night| format!("{night:?}");
        try_seed(seed, Night::any(), describe, |night| {
            for event in night.take(seed)? {
                *events.lock().unwrap().entry(event).or_default() += 1;
            }
            Ok(())
        });
    }
    events.into_inner().unwrap()
}

/// Takes the walks of `seeds` in turn, until `coverage` counts `steps` and has every kind of fault and damage.
fn take_walks(seeds: impl Iterator<Item = u64>, steps: usize, coverage: &Mutex<Coverage>) {
    for seed in seeds {
        if coverage.lock().unwrap().is_enough(steps) {
            return;
        }
        take_walk(seed, coverage);
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number")),
    )
}

#[test]
fn a_fleet_keeps_its_promises_on_a_quick_set_of_walks() {
    let coverage = Mutex::default();
    if let Some(seed) = setting("MODEL_SEED") {
        return take_walk(seed, &coverage);
    }
    take_walks(0..200, QUICK_STEPS, &coverage);
    let coverage = coverage.into_inner().unwrap();
    assert!(coverage.is_enough(QUICK_STEPS), "{coverage}");
}

#[test]
#[ignore = "takes minutes: run it with `make soak`"]
fn soak() {
    let steps = setting("MODEL_STEPS").unwrap_or(20_000) as usize;
    let first_seed = setting("MODEL_SEED").unwrap_or(1000);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let coverage = Mutex::default();
    thread::scope(|scope| {
        for offset in 0..threads as u64 {
            let seeds = (first_seed + offset..).step_by(threads);
            scope.spawn(|| take_walks(seeds, steps, &coverage));
        }
    });
    println!("{}", coverage.into_inner().unwrap());
}

#[test]
fn rivals_keep_their_promises_in_a_quick_set_of_races() {
    if let Some(seed) = setting("MODEL_SEED") {
        take_races(seed..seed + 1);
        return;
    }
    // A start is lost just as the schedule fires. A run that others have picked up gives way too late.
    for seed in [4448, 17_763] {
        take_races(seed..seed + 1);
    }
    let verdicts = take_races(0..QUICK_RACES);
    assert!(
        verdicts[&Verdict::Settled] > 50 && verdicts[&Verdict::Reported] > 20,
        "{verdicts:?}"
    );
}

#[test]
#[ignore = "takes minutes: run it with `make soak`"]
fn soak_with_rivals() {
    let races = setting("MODEL_STEPS").unwrap_or(20_000);
    let first_seed = setting("MODEL_SEED").unwrap_or(1000);
    println!(
        "{races} races: {:?}",
        take_races(first_seed..first_seed + races)
    );
}

#[test]
fn batches_keep_their_promises_in_a_quick_set_of_stories() {
    if let Some(seed) = setting("MODEL_SEED") {
        take_batches(seed..seed + 1);
        return;
    }
    // A retry is a run of its own, and is made just as a destroy looks, or shows late in a list.
    // In the last, a tainted batch is destroyed.
    for seed in [1370, 1493, 1960] {
        take_batches(seed..seed + 1);
    }
    let sights = take_batches(0..QUICK_BATCHES);
    assert_eq!(sights.len(), Sight::COUNT, "{sights:?}");
}

#[test]
#[ignore = "takes minutes: run it with `make soak`"]
fn soak_with_batches() {
    // A story has four steps on average.
    let stories = setting("MODEL_STEPS").unwrap_or(20_000) / 4;
    let first_seed = setting("MODEL_SEED").unwrap_or(1000);
    println!(
        "{stories} batches: {:?}",
        take_batches(first_seed..first_seed + stories)
    );
}

#[test]
fn deploys_keep_their_promises_in_a_quick_set_of_rivalries() {
    if let Some(seed) = setting("MODEL_SEED") {
        take_rivalries(seed..seed + 1);
        return;
    }
    // The job is changed before a lost start is sent again. Ctrl-C stops one of two queued runs of one image.
    for seed in [1092, 20_267] {
        take_rivalries(seed..seed + 1);
    }
    let endings = take_rivalries(0..QUICK_RIVALRIES);
    assert!(
        endings.len() == 3 && endings.values().all(|&count| count > 20),
        "{endings:?}"
    );
}

#[test]
#[ignore = "takes minutes: run it with `make soak`"]
fn soak_with_deploys() {
    let count = setting("MODEL_STEPS").unwrap_or(20_000);
    let first_seed = setting("MODEL_SEED").unwrap_or(1000);
    println!(
        "{count} rivalries: {:?}",
        take_rivalries(first_seed..first_seed + count)
    );
}

#[test]
fn pipelines_keep_their_promises_in_a_quick_set_of_nights() {
    if let Some(seed) = setting("MODEL_SEED") {
        take_nights(seed..seed + 1);
        return;
    }
    // A firing is replaced just after it has sent a start, which lands late.
    take_nights(260..261);
    let events = take_nights(0..QUICK_NIGHTS);
    assert_eq!(events.len(), Event::COUNT, "{events:?}");
}

#[test]
#[ignore = "takes minutes: run it with `make soak`"]
fn soak_with_pipelines() {
    // A night has about four attempts of the pipeline.
    let nights = setting("MODEL_STEPS").unwrap_or(20_000) / 4;
    let first_seed = setting("MODEL_SEED").unwrap_or(1000);
    println!(
        "{nights} nights: {:?}",
        take_nights(first_seed..first_seed + nights)
    );
}
