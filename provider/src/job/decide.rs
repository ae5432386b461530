//! Puts a job's own steps around those of its secrets, so that the schedule is never live while
//! a secret is missing. No I/O.

use scaleway::jobs::{Definition, DefinitionFields, Target};
use uuid::Uuid;

use super::Settings;
use crate::{
    legacy::Result,
    secret_store::{Attempt, Changes, Situation, Step, taken},
};

/// The stages that take a job from `job`, or from nothing, to `wanted`.
pub fn stages(
    wanted: &Settings,
    project: Uuid,
    job: Option<&Definition>,
    situation: &Situation<'_>,
    changes: Changes,
    attempt: &Attempt,
) -> Result<Vec<Vec<Step>>> {
    let Changes {
        mut create,
        fill,
        mut clear,
        attach,
        mut prune,
        retire,
        ..
    } = changes;

    let mut current = match job {
        Some(job) => Settings::from(job),
        None => {
            let mut first = wanted.clone();
            if !attach.is_empty() {
                (first.description, first.schedule) = (attempt.job_mark(), None);
            }
            let fields = DefinitionFields {
                project_id: Some(project),
                ..first.changes_from(None)
            };
            create.insert(0, Step::CreateJob(Box::new(fields)));
            first
        }
    };

    // A name is never a plain variable and a reference at once, so the old form goes first.
    for name in wanted
        .env
        .keys()
        .filter(|name| !current.env.contains_key(*name))
    {
        if let Some(found) = situation.seen.reference(&Target::Variable(name.clone())) {
            let detach = Step::Detach(found.clone());
            if clear.contains(&detach) {
                continue;
            }
            let at = prune.iter().position(|step| *step == detach);
            clear.push(prune.remove(at.ok_or_else(|| taken(found).at("env"))?));
        }
    }
    let mut paused = current.clone();
    paused.env.retain(|name, _| {
        !situation
            .wires
            .contains_key(&Target::Variable(name.clone()))
    });
    if !clear.is_empty() || paused.env != current.env {
        paused.schedule = None;
    }
    let suspend = update(&paused, &current, None);
    current = paused;

    let finish = update(wanted, &current, job);
    Ok(vec![
        create, fill, suspend, clear, attach, finish, prune, retire,
    ])
}

fn update(wanted: &Settings, current: &Settings, job: Option<&Definition>) -> Vec<Step> {
    let mut fields = wanted.changes_from(Some(current));
    // Otherwise the deprecated string would come back into force when `command` is removed.
    if fields.startup_command.is_some() && job.is_some_and(|job| !job.command.is_empty()) {
        fields.command = Some(String::new());
    }
    match fields == DefinitionFields::default() {
        true => Vec::new(),
        false => vec![Step::UpdateJob(Box::new(fields))],
    }
}
