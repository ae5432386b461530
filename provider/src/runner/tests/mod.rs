//! The runner's rules, directly and against the emulator.

mod decide;
pub mod fixtures;
mod messages;
mod names;
