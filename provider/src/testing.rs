//! Helpers for this crate's tests.

use std::num::NonZeroU32;

use proptest::test_runner::{Config, RngSeed};
use scaleway::Client;
use scwjobs_emulator::Emulator;

use crate::{
    message::{Audience, Explain},
    platform::{self, During, Platform, SlowDigest},
};
pub use scaleway::testing::*;

/// The model tests make tens of thousands of digests.
pub const ONE_ROUND: SlowDigest = SlowDigest {
    rounds: NonZeroU32::MIN,
};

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
    platform_over(client(emulator), emulator)
}

/// The same, with a client of the test's own.
pub fn platform_over(client: Client, emulator: &Emulator) -> Platform {
    let mut platform = Platform::new(client, &credentials(emulator));
    platform.slow_digest = ONE_ROUND;
    platform
}

/// A request that failed, to stand for the cause of another error.
pub fn failure() -> platform::Error {
    let failed: Result<(), scaleway::Halt> = Err(scaleway::Halt::Cancelled);
    failed.during("write").unwrap_err()
}

/// Errors or warnings as Terraform's user reads them, for a snapshot.
pub fn render(all: &[impl Explain]) -> String {
    let mut text = String::new();
    for each in all {
        let message = each.explain(Audience::Terraform);
        let argument = message.argument.unwrap_or("the resource");
        text += &format!(
            "# {} (at {argument})\n{}\n\n",
            message.summary, message.detail
        );
    }
    text
}
