//! What the private state lacks up to schema version 1.

use uuid::Uuid;

use crate::run::marker::short_digest;

/// It gives the state no name, so the recorded run stands for that.
pub fn name(run: Option<Uuid>) -> Option<String> {
    run.as_ref().map(short_digest)
}
