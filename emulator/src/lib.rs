//! A local stand-in for the parts of Scaleway's API that the provider uses: Serverless Jobs,
//! Secret Manager, IAM and Cockpit logs.
//!
//! An [`Emulator`] keeps one organization in memory. Reach it over a loopback socket with
//! [`Emulator::serve`], or with no socket through [`Emulator::handle`]. Tests script its runs,
//! latency, rate limit and faults through the same handle; none of that is exposed over HTTP.
//!
//! Every clock derives from [`tokio::time::Instant`], so a paused runtime controls them all.

mod api;
mod calls;
mod clock;
mod cloud;
mod emulator;
mod exec;
mod options;
mod pipeline;
mod reading;
pub mod replay;
mod server;
mod snapshot;
mod traffic;
mod wire;

pub use calls::{Call, Fault};
pub use cloud::account::Account;
pub use cloud::script::{Attempt, Outcome};
pub use emulator::Emulator;
pub use exec::container::find_container_engine;
pub use options::{Options, Timing};
pub use reading::Reading;
pub use server::Server;
pub use snapshot::Snapshot;
pub use traffic::Latency;
