//! Which runs under a key are a resource's own. Their overrides may differ from its present ones without a clash.

use scaleway::runs::Run;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Inputs,
    marker::{Marker, short_digest},
    state_v0::Presumed,
};

/// How many of its keyed starts a resource remembers.
const REMEMBERED: usize = 100;

/// The keyed starts that one resource has made itself. A run that it only took is not among them. Private state
/// stores this, so its form must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnRuns {
    /// A short digest of the sender in each marker, oldest first.
    starts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    presumed: Option<Presumed>,
}

impl OwnRuns {
    /// Those of a state that has recorded `run` beside `inputs`, and does not say who started it.
    pub fn presuming(run: Uuid, inputs: &Inputs) -> Self {
        Self {
            starts: Vec::new(),
            presumed: Some(Presumed::new(run, inputs)),
        }
    }

    /// Adds the start with this marker. Past a limit, the oldest is forgotten.
    pub fn remember(&mut self, marker: &str) {
        let start = short_digest(&Marker::sender_in(marker));
        if !self.starts.contains(&start) {
            self.starts.push(start);
        }
        if self.starts.len() > REMEMBERED {
            self.starts.remove(0);
        }
    }

    /// Whether the run is one of them.
    pub fn includes(&self, run: &Run) -> bool {
        Marker::sender_on(run).is_some_and(|sender| self.starts.contains(&short_digest(&sender)))
            || self
                .presumed
                .as_ref()
                .is_some_and(|presumed| presumed.is(run))
    }
}
