//! One value that many jobs share: the store alone, with no job and no reference.
//!
//! Jobs are repointed after it changes, so the previous version stays readable until the next change.

mod apply;
mod decide;
mod error;
mod namesakes;
mod read;
pub mod terraform;

use scaleway::jobs::Pointer;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    platform::{self, Freshness, Platform},
    secret_store::{Damage, Expectation, OwnSecrets, Owner, Search, Stored},
};

/// Where the value is, and where it was before. This is part of private state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Versions {
    /// Absent only after a create that failed.
    current: Option<Stored>,
    /// Kept until the next change, as jobs may still be on them.
    kept: Vec<Pointer>,
}

/// A shared secret as the state has it.
#[derive(Clone, Debug)]
struct SharedSecret {
    /// The id of its first secret, which it keeps when it moves to another.
    id: Uuid,
    project: Uuid,
    name: String,
    versions: Versions,
}

/// A shared secret as it is now.
#[derive(Debug)]
struct Report {
    secret: SharedSecret,
    /// The worst that the next apply has to put right.
    damage: Option<Damage>,
}

impl SharedSecret {
    async fn observe(
        &self,
        platform: &Platform,
        freshness: Freshness,
    ) -> platform::Result<OwnSecrets> {
        let Versions { current, kept } = &self.versions;
        let mut search = Search {
            project: self.project,
            owner: Owner::Shared(self.id),
            recorded: current.iter().map(Stored::pointer).collect(),
            remembered: kept.iter().map(|pointer| pointer.secret).collect(),
            expectation: Expectation::Likely,
            freshness,
        };
        if current.is_none() {
            // The first secret gets its owner's tag only once it holds a value.
            search.remembered.insert(self.id);
        }
        search.run(platform).await
    }

    fn report(self, secrets: &OwnSecrets) -> Report {
        Report {
            damage: decide::repairs(&self.versions, secrets).damage(),
            secret: self,
        }
    }
}
