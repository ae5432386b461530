//! Scaleway's API: credentials, pacing, retries, paging and typed endpoints. Nothing here knows
//! of Terraform.

mod answer;
mod certificates;
mod client;
mod clock;
pub mod cockpit;
mod config_file;
pub mod credentials;
mod duration;
mod error;
pub mod iam;
mod id;
pub mod jobs;
mod once;
mod outage;
mod pacer;
mod paging;
mod proxy;
mod request;
pub mod runs;
mod secret;
pub mod secrets;
#[cfg(test)]
mod tests {
    mod client;
    mod credentials;
    mod lists;
}
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod transport;

pub use client::Client;
pub use clock::{Clock, Halt};
pub use duration::GoDuration;
pub use error::{Error, Kind, Optional, PROTECTED, Result};
pub use id::{Id, Region};
pub use once::{Identified, LIST_LAG, Made};
pub use outage::QUIET;
pub use secret::Secret;
pub use transport::{Transport, TransportError};

/// Reads an explicit `null` as the type's default, as a missing key is.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
