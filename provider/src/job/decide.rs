//! The settings that a job has at each stage of an apply. No I/O.

use scaleway::jobs::{Definition, DefinitionFields, Target};

use super::{Job, Settings, Spec, unfinished};
use crate::{
    job_secrets::{Entries, Entry},
    platform::note::Note,
    references::References,
};

/// The settings with which a job is made. One that still has secrets to get has no schedule yet, and is
/// marked as unfinished.
pub fn first_settings(spec: &Spec) -> Settings {
    if spec.entries.is_empty() {
        return spec.settings.clone();
    }
    Settings {
        description: unfinished::new_mark(),
        schedule: None,
        ..spec.settings.clone()
    }
}

/// Whether an apply has paused `job` or suspended its schedule, and the plan from `prior` to `spec` has not seen that.
/// To leave it off would pass for health, and to switch it on could let it fire with half its secrets.
pub fn is_off_unseen(spec: &Spec, prior: &Job, job: &Definition) -> bool {
    let note = Note::of(job).unwrap_or_default();
    (note.suspension.is_some() && prior.settings.schedule.is_some())
        || (note.paused_since.is_some() && !prior.is_paused && !spec.is_paused)
}

/// The settings with which an update ends: the `current` ones, with the changes that the plan showed.
pub fn last_settings(spec: &Spec, prior: &Job, current: &Settings) -> Settings {
    let mut settings = spec.settings.rebased(&prior.settings, current);
    settings
        .env
        .retain(|name, _| !is_wired(&spec.entries, name));
    settings
}

/// The settings while the references change. A name is never a plain variable and a reference at once, so the
/// variable goes first. Then, or if rewiring itself `leaves_a_gap`, the schedule is off.
pub fn settings_while_rewiring(
    current: &Settings,
    entries: &Entries,
    leaves_a_gap: bool,
) -> Settings {
    let mut settings = current.clone();
    settings.env.retain(|name, _| !is_wired(entries, name));
    if let Some(identity) = &mut settings.identity {
        identity
            .variables
            .retain(|name, _| !is_wired(entries, name));
    }
    if leaves_a_gap || settings != *current {
        settings.schedule = None;
    }
    settings
}

fn is_wired(entries: &Entries, name: &str) -> bool {
    let entry = entries.get(&Target::Variable(name.to_owned()));
    matches!(entry, Some(Entry::Value(_) | Entry::Existing(_)))
}

/// The plain variables that `wanted` adds.
pub fn new_variables(current: &Settings, wanted: &Settings) -> Vec<Target> {
    let current = current.variables();
    let names = wanted.variables().into_keys();
    let added = names.filter(|name| !current.contains_key(name));
    added.map(Target::Variable).collect()
}

/// Whether the job gets another key. Its two halves take a request each.
pub fn changes_key(current: &Settings, wanted: &Settings) -> bool {
    wanted.identity.is_some() && wanted.identity != current.identity
}

/// The entries of an update. A reference to an existing secret that the plan did not change stays as it is
/// now, like any setting.
pub fn entries(spec: &Spec, prior: &Job, references: &References) -> Entries {
    let mut entries = spec.entries.clone();
    for (target, pointer) in spec.existing_secrets() {
        let is_unchanged = prior.secrets.existing.get(&target) == Some(&pointer);
        let found = references
            .own
            .iter()
            .filter(|reference| reference.target == target);
        if is_unchanged && found.count() == 1 {
            entries.insert(target, Entry::Unchanged);
        }
    }
    entries
}

/// The request that gives `job` the `wanted` settings, unless it has them.
pub fn update(job: &Definition, wanted: &Settings) -> Option<DefinitionFields> {
    let mut fields = wanted.changes_from(&Settings::from(job));
    // Otherwise the deprecated string would come back into force when `command` is removed.
    if fields.startup_command.is_some() && !job.command.is_empty() {
        fields.command = Some(String::new());
    }
    if fields == DefinitionFields::default() {
        None
    } else {
        Some(fields)
    }
}
