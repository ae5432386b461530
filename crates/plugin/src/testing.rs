//! Helpers for this crate's tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases at every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        ..Config::default()
    }
}
