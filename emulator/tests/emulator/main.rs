//! The emulator, held to Scaleway's recorded traffic and to its documented behaviour.

#![expect(
    clippy::unwrap_used,
    reason = "the helpers of tests may fail like the tests"
)]

#[cfg(unix)]
mod binary;
mod cockpit;
mod definitions;
#[cfg(unix)]
mod exec;
mod iam;
mod readings;
mod references;
mod replay;
mod runs;
mod secrets;
mod support;
mod transport;
