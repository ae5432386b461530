//! Finding out whether the provider is safe on an account.
//!
//! [`examine`] only reads. [`try_assumptions`] makes throwaway objects, tries each assumption on them, and
//! removes them. [`recording`] turns the traffic of both into something that can be handed on.

mod account;
mod check;
mod live;
mod name;
mod probes;
pub mod recording;
#[cfg(test)]
mod tests;
mod wait;

pub use self::{
    account::{Sequel, examine, without_settings},
    check::{Check, Outcome},
    live::{Listener, Progress, skip_assumptions, try_assumptions},
    name::DoctorName,
};
