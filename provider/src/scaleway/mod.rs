//! Scaleway's API: credentials, pacing, retries, paging and typed endpoints. Nothing here knows
//! of Terraform.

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
mod pacer;
mod request;
pub mod runs;
mod secret;
pub mod secrets;
#[cfg(test)]
mod tests {
    mod client;
    mod credentials;
}
mod transport;

pub use client::Client;
pub use clock::{Clock, Halt};
pub use duration::GoDuration;
pub use error::{Error, Kind, Optional, Result};
pub use id::{Id, Region};
pub use secret::Secret;
#[cfg(test)]
pub use transport::{Transport, TransportError};

/// Reads an explicit `null` as the type's default, as a missing key is.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
