//! Helpers for this crate's tests.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases at every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A path in the reference material beside the checkout. Says so when it is absent.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared")
        .join(path);
    if !found.exists() {
        // Written directly, since the test harness swallows `eprintln!`.
        writeln!(io::stderr(), "SKIPPED: ../shared/{path} is absent").unwrap();
        return None;
    }
    Some(found)
}
