//! Many runs of one job as one piece of work, each of which is done once.
//!
//! A task is started, marked, ranked against its rivals and judged as a keyed run is, by the code of `run`. What
//! is the batch's own is the order of things: one `survey` of the job's runs serves all tasks, each `task` draws
//! its conclusions from that, the `board` says which may start, and `work` keeps it all going.

mod board;
mod error;
mod ledger;
mod messages;
mod pace;
mod report;
mod spec;
mod stop;
mod survey;
mod task;
pub mod terraform;
#[cfg(test)]
mod tests;
mod work;

pub use self::{
    error::{Error, Warning},
    ledger::Ledger,
    spec::{KEY_VARIABLE, Spec},
};
