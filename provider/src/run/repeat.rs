//! Running again what an earlier run ran, on its job as it is now. No I/O.

use std::collections::BTreeMap;

use scaleway::{jobs::Definition, runs::Run};

use super::{Inputs, Options, marker::Marker};
use crate::rules;

/// The start that repeats a run. A run shows its job's variables merged with its own, so those that the job has now
/// are left to the job.
pub struct Repeat {
    pub inputs: Inputs,
    pub options: Options,
    /// The run's variables that the job defines.
    pub defined: Vec<String>,
    /// Those of them for which the job has another value.
    pub changed: Vec<String>,
    /// The run's variables that the job gets as secrets.
    pub secret: Vec<String>,
    /// Whether the job has a command or arguments where the run had none. A start cannot take them away.
    pub gains_words: bool,
}

impl Repeat {
    /// `secrets` are the names that the job gets as secrets. `overrides` win over the run's and the job's variables.
    pub fn of(
        run: &Run,
        job: &Definition,
        secrets: &[String],
        overrides: BTreeMap<String, String>,
    ) -> Self {
        let (mut defined, mut changed, mut secret) = (Vec::new(), Vec::new(), Vec::new());
        let mut env = overrides;
        for (name, value) in &run.environment_variables {
            let is_reserved = rules::variable_name(name).is_err();
            if is_reserved || env.contains_key(name) {
                continue;
            }
            if secrets.contains(name) {
                secret.push(name.clone());
            } else if let Some(now) = job.environment_variables.get(name) {
                defined.push(name.clone());
                changed.extend((now != value).then(|| name.clone()));
            } else {
                env.insert(name.clone(), value.clone());
            }
        }
        let inputs = Inputs {
            job: job.id,
            command: run.startup_command.clone().unwrap_or_default(),
            args: run.args.clone().unwrap_or_default(),
            env,
            replicas: 1,
            ..Inputs::default()
        };
        Self {
            gains_words: (inputs.command.is_empty() && !job.startup_command.is_empty())
                || (inputs.args.is_empty() && !job.args.is_empty()),
            inputs,
            options: Options {
                repeats: Marker::repeating(run),
                exclusive: Marker::says_exclusive(run),
                ..Options::default()
            },
            defined,
            changed,
            secret,
        }
    }
}
