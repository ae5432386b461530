//! A job's own identity: a runner's application and policy, and keys whose secret halves only Secret Manager holds.
//!
//! Each version of the identity's secret names its access key, so the account alone tells which key is current.
//! A key lives exactly as long as its version, and a version as long as it is one of the last two or a job has it.

mod apply;
mod destroy;
mod error;
mod observe;
mod permissions;
mod rotation;
pub mod terraform;

use scaleway::jobs::Pointer;
use uuid::Uuid;

/// What the state knows of an identity, beside its settings.
#[derive(Clone, Debug)]
struct Record {
    application: Uuid,
    policy: Option<Uuid>,
    /// The version that it last gave to jobs.
    version: Option<Pointer>,
}

impl Record {
    fn bare(application: Uuid) -> Self {
        Self {
            application,
            policy: None,
            version: None,
        }
    }
}
