//! Running again what an earlier run ran, on its job as it is now. No I/O.

use std::collections::BTreeMap;

use scaleway::{jobs::Definition, runs::Run};

use super::{
    Inputs, Options,
    marker::{Marker, Override, Series},
};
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
    /// Whether a success would count for a key or a task, whose own value of a `changed` variable may be lost.
    pub may_pass_for_other_work: bool,
}

impl Repeat {
    /// `secrets` are the names that the job gets as secrets. `overrides` win over the run's and the job's variables.
    pub fn of(
        run: &Run,
        job: &Definition,
        secrets: &[String],
        overrides: BTreeMap<String, String>,
    ) -> Self {
        let is_task = Series::text_on(run).is_some();
        let (mut defined, mut changed, mut secret) = (Vec::new(), Vec::new(), Vec::new());
        let mut carried = BTreeMap::new();
        for (name, value) in &run.environment_variables {
            let is_reserved = rules::variable_name(name).is_err();
            if is_reserved {
                continue;
            }
            let is_from_the_batch = is_task && name.starts_with(rules::TASK_PREFIX);
            match job.environment_variables.get(name) {
                _ if secrets.contains(name) => secret.push(name.clone()),
                Some(now) if !is_from_the_batch => {
                    defined.push(name.clone());
                    changed.extend((now != value).then(|| name.clone()));
                }
                _ => {
                    carried.insert(name.clone(), value.clone());
                }
            }
        }
        for names in [&mut defined, &mut changed, &mut secret] {
            names.retain(|name| !overrides.contains_key(name));
        }

        let repeats = Marker::repeating(run);
        let may_pass_for_other_work = repeats.as_ref().is_some_and(Marker::is_keyed)
            && !changed.is_empty()
            && !Override::are_own_variables(carried.clone(), run);
        carried.extend(overrides);
        let inputs = Inputs {
            job: job.id,
            command: run.startup_command.clone().unwrap_or_default(),
            args: run.args.clone().unwrap_or_default(),
            env: carried,
            replicas: 1,
            ..Inputs::default()
        };
        Self {
            gains_words: (inputs.command.is_empty() && !job.startup_command.is_empty())
                || (inputs.args.is_empty() && !job.args.is_empty()),
            inputs,
            options: Options {
                repeats,
                exclusive: Marker::says_exclusive(run),
                ..Options::default()
            },
            defined,
            changed,
            secret,
            may_pass_for_other_work,
        }
    }
}
