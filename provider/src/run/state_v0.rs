//! The keyed run of a state of schema version 0, which does not say who started it.

use std::collections::BTreeMap;

use scaleway::runs::Run;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Inputs;
use crate::platform::digest;

/// The run in a state of schema version 0, which may have been another resource's. It counts as this one's only if it
/// shows the overrides that were stored beside it, of which these are the digests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presumed {
    run: Uuid,
    command: Option<String>,
    args: Option<String>,
    env: BTreeMap<String, String>,
}

impl Presumed {
    pub fn new(run: Uuid, inputs: &Inputs) -> Self {
        let if_set = |words: &Vec<String>| (!words.is_empty()).then(|| digest(words));
        let env = inputs
            .env
            .iter()
            .map(|(name, value)| (name.clone(), digest(value)));
        Self {
            run,
            command: if_set(&inputs.command),
            args: if_set(&inputs.args),
            env: env.collect(),
        }
    }

    pub fn is(&self, run: &Run) -> bool {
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
