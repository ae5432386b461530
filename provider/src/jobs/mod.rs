//! The rules of the product: valid specs, secret wiring, runs and workloads. Nothing here knows
//! of Terraform.
//!
//! A change is made in three moves. *Observe* what exists, *decide* on the steps in a pure
//! function, then *act* on them. Create, update, repair and recovery all take that path.

pub mod attachment;
pub mod cron;
pub mod definition;
mod digest;
mod error;
mod inventory;
pub mod logs;
mod platform;
pub mod rules;
pub mod run;
pub mod runner;
pub mod shared_secret;
pub mod trigger;
pub mod wiring;
pub mod workload;

pub use error::{During, Error, Fault, Partial, Result};
pub use platform::Platform;
