//! Many runs of one job as one piece of work, each of which is done once.
//!
//! The run engine does that. A batch only says which tasks it wants (`spec`, `execute`), finds what the job's `history`
//! and its own `ledger` know of them, and words the outcome (`report`).

pub mod error;
mod execute;
mod history;
mod ledger;
mod messages;
mod report;
mod spec;
mod stop;
mod tasks;
pub mod terraform;
#[cfg(test)]
mod tests;

pub use self::{
    error::{Error, Warning},
    ledger::Ledger,
    spec::Spec,
};
