//! What the private state of schema version 0 has and lacks.

use plugin::Object;
use scaleway::Id;
use serde::{Deserialize, Serialize};

use super::{arguments, outputs};
use crate::run::OwnRuns;

/// The unfinished runs of a failed update. They are only ever stopped.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strays(Vec<String>);

impl Strays {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().filter_map(|id| id.parse().ok())
    }
}

/// It does not say who started a keyed run, so the recorded one is presumed to be the resource's own.
pub fn own_runs(values: &Object) -> Option<OwnRuns> {
    let inputs = arguments::inputs(values).ok()?;
    let run = values.peek(&outputs::ID).flatten()?;
    let has_key = inputs.idempotency_key.is_some();
    has_key.then(|| OwnRuns::presuming(run.uuid, &inputs))
}
