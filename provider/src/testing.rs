//! Helpers for this crate's tests.

use proptest::test_runner::{Config, RngSeed};
use scwjobs_emulator::Emulator;

use crate::platform::Platform;
pub use scaleway::testing::*;

/// Property tests draw the same cases at every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        ..Config::default()
    }
}

/// What a newly started provider process has.
pub fn platform(emulator: &Emulator) -> Platform {
    Platform::new(client(emulator), &credentials(emulator))
}
