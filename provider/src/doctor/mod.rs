//! Finding out whether the provider is safe on an account.
//!
//! [`examine`] only reads. [`try_assumptions`] makes throwaway objects, tries each assumption on them, and
//! removes them. [`recording`] turns the traffic of both into something that can be handed on.

mod account;
mod check;
mod inventory;
mod live;
mod name;
mod probes;
mod progress;
pub mod recording;
#[cfg(test)]
mod tests;
mod throwaways;
mod wait;

pub use self::{
    account::{Sequel, examine, without_settings},
    check::{Check, Outcome},
    live::{skip_assumptions, try_assumptions},
    name::DoctorName,
    progress::{Listener, Progress},
};
