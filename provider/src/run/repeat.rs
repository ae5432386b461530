//! Running again what an earlier run ran, on its job as it is now. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::{jobs::Definition, runs::Run};

use super::{
    Inputs, Options,
    marker::{Facts, Marker, Override, WorkId},
    success::succeeded_as_marked,
    variables::{self, OwnVariables},
};
use crate::{platform::note::is_access_key, rules};

/// The start that repeats a run: its command, its arguments and the variables that it set itself.
pub struct Repeat {
    pub inputs: Inputs,
    pub options: Options,
    /// Variables that are left to the job, although the run had other values and may have set them.
    pub doubtful: Vec<String>,
    /// The run's variables that are left out, since the job gets them as secrets.
    pub secret: Vec<String>,
}

/// Why a run is not repeated.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// The API does not show its variables.
    HiddenVariables,
    UnreadableMarker,
    /// It is a step of a deploy, whose image its job may no longer have.
    PartOfDeploy,
    /// It has set variables of its own, and these may be among them.
    DoubtfulVariables(Vec<String>),
    /// It has a key or is a task, which other work would pass for.
    OtherWork(Difference),
}

/// What makes a repeat other work than its run.
#[derive(Debug, PartialEq)]
pub enum Difference {
    Image,
    /// The job has been changed, and the marker is too old to say what it had.
    Job,
    /// The run had its job's command or arguments, and the job has others now.
    Words,
    Variables(Vec<String>),
}

impl Repeat {
    /// `secrets` are the names that the job gets as secrets. `overrides` win over the run's and the job's variables.
    pub fn of(
        run: &Run,
        job: &Definition,
        secrets: &[String],
        overrides: BTreeMap<String, String>,
    ) -> Result<Self, Obstacle> {
        if variables::are_hidden(job, std::slice::from_ref(run)) {
            return Err(Obstacle::HiddenVariables);
        }
        if WorkId::is_of_deploy(run) {
            return Err(Obstacle::PartOfDeploy);
        }
        let facts = Facts::on(run).map_err(|_| Obstacle::UnreadableMarker)?;
        let own = OwnVariables::of(run, job);
        let (secret, mut env): (BTreeMap<_, _>, _) = own
            .known
            .into_iter()
            .partition(|(name, _)| secrets.contains(name));
        let secret: Vec<String> = secret.into_keys().collect();
        let mut doubtful: Vec<String> = own.doubtful.into_keys().collect();
        doubtful.retain(|name| !overrides.contains_key(name));
        if own.has_set_any && !doubtful.is_empty() {
            return Err(Obstacle::DoubtfulVariables(doubtful));
        }

        for (name, value) in overrides {
            if env.get(&name).or(job.environment_variables.get(&name)) != Some(&value) {
                env.insert(name, value);
            }
        }
        let changed = changed_variables(run, job, &env);

        let difference = match facts.had_image(&job.image_uri) {
            Some(false) => Some(Difference::Image),
            None if !variables::is_unchanged_since(job, run) => Some(Difference::Job),
            _ if has_former_words_of(job, run) => Some(Difference::Words),
            _ if !changed.is_empty() => Some(Difference::Variables(changed)),
            _ => None,
        };
        let marker = match difference {
            None => Marker::repeating(run, succeeded_as_marked(run), &job.image_uri),
            Some(_) if WorkId::key_on(run).is_none() => None,
            Some(difference) => return Err(Obstacle::OtherWork(difference)),
        };
        Ok(Self {
            inputs: Inputs {
                env,
                ..words_of(run)
            },
            options: Options {
                marker,
                exclusive: facts.is_exclusive,
                success_exit_codes: facts.success_exit_codes.unwrap_or(vec![0]),
                ..Options::default()
            },
            doubtful,
            secret,
        })
    }
}

/// The plain variables in which a start of `job` that sets `env` would differ from the run.
fn changed_variables(run: &Run, job: &Definition, env: &BTreeMap<String, String>) -> Vec<String> {
    let (had, mut gets) = (
        &run.environment_variables,
        job.environment_variables.clone(),
    );
    gets.extend(env.clone());
    let names: BTreeSet<_> = had.keys().chain(gets.keys()).collect();
    // A new key is no other work.
    let differs = |name: &&String| {
        rules::variable_name(name).is_ok()
            && (env.contains_key(*name) || !is_access_key(job, name))
            && had.get(*name) != gets.get(*name)
    };
    names.into_iter().filter(differs).cloned().collect()
}

fn has_former_words_of(job: &Definition, run: &Run) -> bool {
    let own = Override::differing(&Inputs::default(), run);
    let is_former = |part, shown: &Option<Vec<String>>, now| {
        !own.contains(&part) && shown.as_ref().is_some_and(|shown| shown != now)
    };
    is_former(
        Override::Command,
        &run.startup_command,
        &job.startup_command,
    ) || is_former(Override::Args, &run.args, &job.args)
}

/// Inputs with the run's command and arguments, even where it had none.
fn words_of(run: &Run) -> Inputs {
    let mut inputs = Inputs {
        job: run.job_definition_id,
        replicas: 1,
        ..Inputs::default()
    };
    inputs.set_words(run.startup_command.clone(), run.args.clone());
    if inputs.command.is_empty() && !run.command.is_empty() {
        inputs.deprecated_command.clone_from(&run.command);
        inputs.emptied.push(Override::Command);
    }
    inputs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ONE_ROUND;

    fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        let pairs = pairs.iter();
        pairs
            .map(|&(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn job(image: &str) -> Definition {
        Definition {
            image_uri: image.to_owned(),
            environment_variables: variables(&[("MODE", "live"), ("HOST", "old")]),
            ..Definition::default()
        }
    }

    /// A run on `app:1` that set `MODE`, and got `HOST` from its job.
    fn failed(key: Option<&str>) -> Run {
        let inputs = Inputs {
            env: variables(&[("MODE", "dry")]),
            idempotency_key: key.map(str::to_owned),
            ..Inputs::default()
        };
        let marker = Marker::new(ONE_ROUND, &inputs, &Options::default(), "app:1").to_string();
        Run {
            state: "failed".to_owned(),
            environment_variables: variables(&[
                ("MODE", "dry"),
                ("HOST", "old"),
                ("TF_RUN_KEY", &marker),
            ]),
            ..Run::default()
        }
    }

    #[test]
    fn it_has_the_runs_own_variables_and_the_jobs_others() {
        for key in [None, Some("v1")] {
            let repeat = Repeat::of(&failed(key), &job("app:1"), &[], BTreeMap::new()).unwrap();
            assert_eq!(repeat.inputs.env, variables(&[("MODE", "dry")]));
            assert_eq!(repeat.options.marker.is_some(), key.is_some());
        }
    }

    #[test]
    fn only_the_same_work_may_count_for_a_key() {
        let names = |name: &str| vec![name.to_owned()];
        for (image, secrets, overrides, difference) in [
            ("app:2", vec![], vec![], Difference::Image),
            (
                "app:1",
                vec![],
                vec![("MODE", "live")],
                Difference::Variables(names("MODE")),
            ),
            (
                "app:1",
                names("MODE"),
                vec![],
                Difference::Variables(names("MODE")),
            ),
        ] {
            let repeat =
                |key| Repeat::of(&failed(key), &job(image), &secrets, variables(&overrides));
            assert_eq!(
                repeat(Some("v1")).err(),
                Some(Obstacle::OtherWork(difference))
            );
            assert!(repeat(None).unwrap().options.marker.is_none());
        }
    }

    #[test]
    fn a_variable_that_the_job_has_changed_gained_or_lost_makes_other_work() {
        for (now, name) in [
            (vec![("HOST", "new")], "HOST"),
            (vec![("HOST", "old"), ("NEW", "1")], "NEW"),
            (vec![], "HOST"),
        ] {
            let job = Definition {
                environment_variables: variables(&now),
                ..job("app:1")
            };
            let repeat = |key| Repeat::of(&failed(key), &job, &[], BTreeMap::new());
            let difference = Difference::Variables(vec![name.to_owned()]);
            assert_eq!(
                repeat(Some("v1")).err(),
                Some(Obstacle::OtherWork(difference))
            );
            assert_eq!(
                repeat(None).unwrap().inputs.env,
                variables(&[("MODE", "dry")])
            );
        }
    }

    #[test]
    fn a_variable_that_is_set_as_it_was_changes_nothing() {
        for same in [("MODE", "dry"), ("HOST", "old")] {
            let repeat = Repeat::of(&failed(Some("v1")), &job("app:1"), &[], variables(&[same]));
            assert_eq!(repeat.unwrap().inputs.env, variables(&[("MODE", "dry")]));
        }
    }
}
