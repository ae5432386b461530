//! The engine that stores values as secrets and wires them to a job.
//!
//! It serves a job's own secrets, a separate wiring and a shared secret alike. Its order is
//! always: store the new value, point the job at it, and only then retire the old one.

mod act;
mod decide;
mod inspect;
mod labels;
mod observe;
mod send;
pub mod terraform;

use std::collections::BTreeMap;

use futures::future::join_all;
use scaleway::{
    Secret,
    jobs::{Pointer, Target},
    secrets::SecretInfo,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    legacy::{During, Result},
    platform::{Platform, digest},
};

pub(super) use act::{Executor, Step};
pub use decide::check_reference_count;
pub(super) use decide::{Changes, Situation, decide, taken};
pub use inspect::Entry;
pub(super) use labels::{Attempt, FOLDER, Owner, name as secret_name};
pub(super) use observe::{Observed, Search};

/// What should be at each variable or path.
pub type Wires = BTreeMap<Target, Wire>;
/// Where each value was stored when it was last applied.
pub type Record = BTreeMap<Target, Stored>;

#[derive(Clone, Debug)]
pub enum Wire {
    /// A value, in a secret of the resource's own.
    Own(Content),
    /// Somebody else's secret.
    Existing(Pointer),
    /// Whatever is there now: the value is not known, and changes to it are ignored.
    Keep,
}

/// The argument that a value came from. Kept with the secret, so that an import can name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    SecretEnv,
    SecretWiring,
    SecretEnvWo,
    Files,
    Value,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Content {
    pub source: Source,
    /// Differs exactly when the value has to be sent again.
    pub stamp: String,
    pub value: Secret,
}

impl Content {
    /// A value that is in the state anyway, and so may be recognised by a digest.
    pub fn in_state(source: Source, value: Secret) -> Self {
        let stamp = digest(&value.expose());
        Self {
            source,
            stamp,
            value,
        }
    }

    /// A write-only value. Nothing derived from it is kept: its version stands for it.
    pub fn write_only(source: Source, value: Secret, version: Option<i64>) -> Self {
        let stamp = Self::write_only_stamp(version);
        Self {
            source,
            stamp,
            value,
        }
    }

    pub fn write_only_stamp(version: Option<i64>) -> String {
        version.map_or("unversioned".to_owned(), |version| {
            format!("version {version}")
        })
    }

    /// The counter once this is stored in place of `before`.
    pub(super) fn counter_after(&self, before: Option<&Stored>) -> u32 {
        before.map_or(1, |before| {
            let changed = before
                .stamp
                .as_ref()
                .is_some_and(|stamp| *stamp != self.stamp);
            before.counter.saturating_add(changed.into())
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub secret: Uuid,
    pub revision: u32,
    /// How many values the entry has had. A repair does not count.
    pub counter: u32,
    pub source: Source,
    /// Not known after an import, since values are never read back.
    pub stamp: Option<String>,
}

impl Stored {
    /// The secret and the revision, as a [`Search`] takes them.
    pub(super) fn place(&self) -> (Uuid, u32) {
        (self.secret, self.revision)
    }

    pub fn pointer(&self) -> Pointer {
        Pointer {
            secret: self.secret,
            version: self.revision.to_string(),
        }
    }
}

/// Deletes whole secrets, side by side.
pub(super) async fn delete_secrets(platform: &Platform, secrets: Vec<SecretInfo>) -> Result<()> {
    let deletions = secrets
        .into_iter()
        .map(|SecretInfo { id, name, .. }| async move {
            platform
                .client
                .delete_secret(id)
                .await
                .during(format!("delete the secret {FOLDER}/{name}"))
        });
    join_all(deletions.collect::<Vec<_>>())
        .await
        .into_iter()
        .collect()
}
