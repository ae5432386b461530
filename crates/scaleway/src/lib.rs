//! Scaleway's API: credentials, pacing, retries, paging and typed endpoints.
//!
//! [`Credentials::resolve`](credentials::Credentials::resolve) finds the settings, and
//! [`Client::connect`] makes a client, whose methods are the endpoints.
//!
//! Errors state causes, and leave remedies to the caller, which knows who is reading. Each `Display`
//! gives one link: use [`chain`] for all of them.

mod answer;
mod certificates;
mod client;
mod clock;
pub mod cockpit;
pub mod config_file;
pub mod credentials;
mod duration;
mod environment;
mod error;
pub mod iam;
mod id;
pub mod inspection;
pub mod jobs;
mod once;
mod outage;
mod pacer;
mod paging;
mod proxy;
mod refusal;
pub mod registry;
mod request;
mod retry;
pub mod runs;
mod scrubber;
mod secret;
pub mod secrets;
mod seen_jobs;
mod server_time;
#[cfg(test)]
mod tests {
    mod client;
    mod credentials;
    mod lists;
}
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod traffic;
mod transport;
pub mod webhook;

pub use answer::Flaw;
pub use certificates::CertificateFile;
pub use client::Client;
pub use clock::{Clock, Halt};
pub use duration::GoDuration;
pub use error::{Error, Optional, Result, chain};
pub use id::{Id, Region};
pub use once::{Identified, LIST_LAG, Made};
pub use outage::QUIET;
pub use refusal::{Detail, Kind, PROTECTED, Refusal};
pub use scrubber::readable;
pub use secret::Secret;
pub use seen_jobs::SeenJob;
pub use traffic::{Exchange, Traffic};
pub use transport::{ConnectError, NetworkError, Rejection, Transport, TransportError, UrlError};

/// Reads an explicit `null` as the type's default, as a missing key is.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
