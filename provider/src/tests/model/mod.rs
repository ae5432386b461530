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
//!
//! A failure prints its seed and the shortest walk that still fails. `MODEL_SEED=n` takes that walk alone.

mod damage;
mod declared;
mod fleet;
mod invariants;
mod ledger;
mod network;
mod terraform;
mod walk;

use std::{env, sync::Mutex, thread};

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use self::walk::{Coverage, Walk};

const QUICK_STEPS: usize = 400;

/// What was broken, in a sentence or two.
type Violation = String;

/// Takes the walk of this seed, and adds what it did to `coverage`.
fn take_walk(seed: u64, coverage: &Mutex<Coverage>) {
    let mut runner = TestRunner::new(Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 600,
        ..Config::default()
    });
    let outcome = runner.run(&Walk::any(), |walk| {
        let covered = walk.take(seed).map_err(TestCaseError::fail)?;
        coverage.lock().unwrap().add(covered);
        Ok(())
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(violation, walk)) => {
            panic!("MODEL_SEED={seed}: {violation}\n\nThe shrunk walk:\n{walk}")
        }
        Err(TestError::Abort(reason)) => panic!("MODEL_SEED={seed}: {reason}"),
    }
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
