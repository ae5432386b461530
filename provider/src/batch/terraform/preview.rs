//! What a plan says of the tasks that it will run.

use std::collections::HashSet;

use plugin::{AttributePath, Declared, Diagnostic, Object, warning};

use super::{
    model,
    schema::{SCHEMA, SHARDS, TASKS},
};
use crate::{
    batch::{Ledger, Spec, history, messages::tasks, spec::Assignment},
    platform::Platform,
};

/// How many keys are named.
const NAMED: usize = 5;

/// The warning for a create, or for an update whose inputs differ or may. It quotes keys, and no other value.
pub async fn tasks_to_run(
    platform: Option<Platform>,
    planned: &Object,
    ledger: Ledger,
) -> Diagnostic {
    let Some(keys) = keys(planned) else {
        return say(
            "This plan may run tasks".to_owned(),
            "Which there are is not known until apply. Those that are done do not run again."
                .to_owned(),
        );
    };
    // The tasks whose own inputs are known can be judged without the rest.
    let (known, mut open) = without_unknown_tasks(planned);
    let slow = platform.as_ref().map(|platform| platform.slow_digest);
    let Ok(spec) = model::spec(slow.unwrap_or_default(), &known) else {
        let unknown = SCHEMA
            .attributes
            .iter()
            .filter(|each| !planned.is_known(**each) && is_argument(**each));
        let names: Vec<_> = unknown
            .map(|each| format!("`{}`", each.about().name))
            .collect();
        let detail = format!(
            "The keys: {}. Not known until apply: {}. Any that turns out to be done does not run again.",
            first_few(&keys),
            names.join(", ")
        );
        return say(
            format!("This plan runs up to {}", tasks(keys.len())),
            detail,
        );
    };

    let mut undone = ledger.undone(&spec.tasks);
    let going = drop_those_in_the_history(platform, &spec, &mut undone).await;
    let done = spec.tasks.len() - undone.len() - going.unwrap_or(0);

    let mut sentences = Vec::new();
    let is_certain = going.is_some() && open.is_empty();
    if !open.is_empty() {
        sentences.push(format!(
            "The inputs of {} are not known until apply.",
            tasks(open.len())
        ));
    }
    if going.is_none() {
        sentences.push(
            "The job's history could not be read, and may show that some are done.".to_owned(),
        );
    }
    open.extend(undone.iter().map(|task| task.key.clone()));
    let to_run: Vec<String> = keys.into_iter().filter(|key| open.contains(key)).collect();
    if !to_run.is_empty() {
        sentences.insert(0, format!("To run: {}.", first_few(&to_run)));
    }
    if let Some(going @ 1..) = going {
        sentences.push(format!("Going already, and picked up: {}.", tasks(going)));
    }
    if done > 0 || sentences.is_empty() {
        sentences.push(format!("Done already: {}.", tasks(done)));
    }
    let summary = match (to_run.len(), is_certain) {
        (0, _) => "This plan runs no task".to_owned(),
        (count, true) => format!("This plan runs {}", tasks(count)),
        (count, false) => format!("This plan runs up to {}", tasks(count)),
    };
    say(summary, sentences.join(" "))
}

fn say(summary: String, detail: String) -> Diagnostic {
    warning(summary, detail, AttributePath::root())
}

fn is_argument(attribute: &dyn Declared) -> bool {
    attribute.about().presence != plugin::Presence::Output
}

/// The keys in the order in which their tasks start, if they are known.
fn keys(planned: &Object) -> Option<Vec<String>> {
    match planned.peek(&SHARDS)? {
        Some(shards) => Some((0..shards).map(|index| index.to_string()).collect()),
        None => Some(planned.entries(&TASKS).ok()?.into_keys().collect()),
    }
}

/// The values without the tasks whose own inputs are unknown, and the keys of those.
fn without_unknown_tasks(planned: &Object) -> (Object, HashSet<String>) {
    let mut known = planned.clone();
    if planned.is_known(&TASKS) {
        return (known, HashSet::new());
    }
    let entries = planned.entries(&TASKS).unwrap_or_default().into_iter();
    let (whole, open): (Vec<_>, Vec<_>) =
        entries.partition(|(_, task)| model::overrides(task).is_ok());
    known.set_entries(&TASKS, whole);
    (known, open.into_iter().map(|(key, _)| key).collect())
}

/// Drops the tasks that the job's history shows to be done or going, and counts the latter. `None` if it
/// cannot be read. The apply then reports why.
async fn drop_those_in_the_history(
    platform: Option<Platform>,
    spec: &Spec,
    undone: &mut Vec<&Assignment>,
) -> Option<usize> {
    if undone.is_empty() {
        return Some(0);
    }
    let mut client = platform?.client.failing_fast();
    if let Some(limit) = spec.options.timeout {
        client = client.with_clock(client.clock.within(limit));
    }
    let history = history::search(&client, spec, undone, &[]).await.ok()?;
    undone.retain(|task| !history.has_done(task));
    let not_done = undone.len();
    undone.retain(|task| !history.is_doing(task));
    Some(not_done - undone.len())
}

fn first_few(keys: &[String]) -> String {
    let mut named: Vec<_> = keys
        .iter()
        .take(NAMED)
        .map(|key| format!("{key:?}"))
        .collect();
    if keys.len() > NAMED {
        named.push(format!("and {} more", keys.len() - NAMED));
    }
    named.join(", ")
}
