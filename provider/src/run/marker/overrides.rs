//! Whether a run had the command, the arguments and the variables that some inputs set.

use scaleway::runs::Run;

use super::{
    Facts,
    digests::{variables_digest, words_digest},
    unchecked_forms::{is_as_typed, shows_variables, shows_words},
};
use crate::run::Inputs;

/// An input that a start lays over the job's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Override {
    Command,
    Args,
    Env,
}

impl Override {
    /// The overrides in which `run` differs from `inputs`.
    pub fn differing(inputs: &Inputs, run: &Run) -> Vec<Self> {
        let facts = Facts::on(run).unwrap_or_default();
        let has_words = |recorded: Option<String>,
                         shown: &Option<Vec<String>>,
                         words: &[String]| match recorded {
            Some(recorded) => recorded == words_digest(words) || is_as_typed(&recorded, &words),
            None => shows_words(shown.as_deref(), words),
        };
        let has_variables = match facts.env {
            Some(recorded) => {
                recorded == variables_digest(&inputs.env) || is_as_typed(&recorded, &inputs.env)
            }
            None => shows_variables(run, &inputs.env),
        };
        let all = [
            (
                Self::Command,
                has_words(facts.command, &run.startup_command, &inputs.command),
            ),
            (Self::Args, has_words(facts.args, &run.args, &inputs.args)),
            (Self::Env, has_variables),
        ];
        all.into_iter()
            .filter(|(_, is_same)| !is_same)
            .map(|(each, _)| each)
            .collect()
    }
}
