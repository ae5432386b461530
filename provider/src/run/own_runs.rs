//! Which runs under a key are a resource's own. Their overrides may differ from its present ones without a clash.

use std::collections::BTreeMap;

use scaleway::runs::Run;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Inputs,
    marker::{Marker, short_digest},
};
use crate::platform::digest;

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

/// The run in a state of schema version 0, which may have been another resource's. It counts as this one's only if it
/// shows the overrides that were stored beside it, of which these are the digests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Presumed {
    run: Uuid,
    command: Option<String>,
    args: Option<String>,
    env: BTreeMap<String, String>,
}

impl Presumed {
    fn is(&self, run: &Run) -> bool {
        let shows = |shown: &Option<Vec<String>>, stored: &Option<String>| {
            stored.is_none() || shown.as_ref().map(digest) == *stored
        };
        let has_variable = |(name, stored): (&String, &String)| {
            run.environment_variables.get(name).map(digest).as_ref() == Some(stored)
        };
        run.id == self.run
            && shows(&run.startup_command, &self.command)
            && shows(&run.args, &self.args)
            && self.env.iter().all(has_variable)
    }
}

impl OwnRuns {
    /// Those of a state that has recorded `run` beside `inputs`, and does not say who started it.
    pub fn presuming(run: Uuid, inputs: &Inputs) -> Self {
        let if_set = |words: &Vec<String>| (!words.is_empty()).then(|| digest(words));
        let env = inputs.env.iter();
        Self {
            starts: Vec::new(),
            presumed: Some(Presumed {
                run,
                command: if_set(&inputs.command),
                args: if_set(&inputs.args),
                env: env
                    .map(|(name, value)| (name.clone(), digest(value)))
                    .collect(),
            }),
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
