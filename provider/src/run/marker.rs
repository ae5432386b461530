//! The variable by which a run is recognised, since the API has no idempotency key.

use scaleway::runs::Run;

use super::{Inputs, Options};
use crate::platform::{digest, nonce};

pub use crate::rules::MARKER_VARIABLE;

/// Written `<family>.<nonce>`. A later try of the same work derives the same family, and the
/// nonce tells one start from another. Runs keep it for 60 days, so the form must not change.
pub struct Marker {
    family: String,
    nonce: String,
}

const BY_KEY: &str = "key-";
const BY_INPUTS: &str = "inputs-";

impl Marker {
    pub fn new(inputs: &Inputs, options: &Options) -> Self {
        let Inputs {
            job,
            command,
            args,
            env,
            replicas,
            triggers,
            idempotency_key,
        } = inputs;
        let family = match idempotency_key {
            Some(key) => format!("{BY_KEY}{}", digest(key)),
            None if options.resume && options.wait.is_some() => {
                format!(
                    "{BY_INPUTS}{}",
                    digest(&(job, command, args, env, replicas, triggers))
                )
            }
            None => format!("once-{}", nonce()),
        };
        Self {
            family,
            nonce: nonce(),
        }
    }

    pub fn on(run: &Run) -> Option<&str> {
        run.environment_variables
            .get(MARKER_VARIABLE)
            .map(String::as_str)
    }

    pub fn text(&self) -> String {
        format!("{}.{}", self.family, self.nonce)
    }

    pub fn family(&self) -> &str {
        &self.family
    }

    pub fn is_key(&self) -> bool {
        self.family.starts_with(BY_KEY)
    }

    pub fn is_resumable(&self) -> bool {
        self.is_key() || self.family.starts_with(BY_INPUTS)
    }

    /// Whether the run comes from any try of the same work.
    pub fn is_kin(&self, run: &Run) -> bool {
        let family = Self::on(run).and_then(|text| text.split_once('.'));
        family.is_some_and(|(family, _)| family == self.family)
    }
}
