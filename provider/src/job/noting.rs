//! What each write to a job puts in its note. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use scaleway::jobs::{CronSchedule, Definition, DefinitionFields, Reference};

use super::{Job, Schedule, Settings, Spec, fingerprint::Basis, troubles, unfinished};
use crate::{
    job_secrets::ExistingSecrets,
    platform::{
        Deployment,
        job_key::JobKey,
        note::{self, Note, Suspension, reference_mark},
    },
    references::References,
};

/// What an apply has to say in a note. The rest follows from the job.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub pause: Pause,
    /// The declared schedule, if the apply goes on after this write. It is suspended while the job lacks it.
    pub to_restore: Option<Schedule>,
    /// The highest serial that the state knows, which matters once the note is lost.
    pub serial: u32,
    pub fingerprint: Vec<String>,
    pub references: BTreeSet<String>,
    /// Whether the update takes one of the job's own secrets away, which earlier runs may have printed.
    pub loses_secret: bool,
    /// Whether it is worth a request of its own, since no setting of the job will show the change.
    pub is_news: bool,
    /// Whether requests for secrets or references come first, during which the job may change.
    pub follows_other_requests: bool,
    /// The key among the variables that the job has after the write.
    pub key: Option<JobKey>,
    /// Whether the job is still marked as unfinished after the write.
    pub keeps_mark: bool,
}

impl Intent {
    /// The same, for a write after which the job has these `settings`.
    pub fn towards(&self, settings: &Settings) -> Self {
        Self {
            key: settings.key(),
            keeps_mark: unfinished::is_mark(&settings.description),
            ..self.clone()
        }
    }
}

/// Whether the job is paused after a write.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pause {
    #[default]
    None,
    Begins,
    GoesOn,
}

impl Pause {
    fn between(was_paused: bool, is_paused: bool) -> Self {
        match (was_paused, is_paused) {
            (_, false) => Self::None,
            (false, true) => Self::Begins,
            (true, true) => Self::GoesOn,
        }
    }
}

/// What the writes of an update say, in their order.
pub struct Intents {
    /// Before the references change. It announces them, since nothing on a reference says whose it is.
    pub rewiring: Intent,
    /// With the settings.
    pub settings: Intent,
    /// Once the references that are no longer wanted are gone.
    pub last: Intent,
}

impl Intents {
    pub fn note_other_requests(&mut self) {
        for intent in [&mut self.rewiring, &mut self.settings, &mut self.last] {
            intent.follows_other_requests = true;
        }
    }

    /// Has the note say that the job loses a secret: before, in case of a kill, and after, for the runs in between.
    pub fn note_lost_secret(&mut self) {
        self.rewiring.loses_secret = true;
        self.rewiring.is_news = true;
        self.last.loses_secret = true;
    }
}

/// For a create, once it has finished.
pub fn of_create(spec: &Spec) -> Intent {
    let existing = spec.existing_secrets();
    Intent {
        pause: Pause::between(false, spec.is_paused),
        fingerprint: Basis::new(&spec.settings, &existing).words(),
        references: marks(&existing),
        key: spec.settings.key(),
        ..Intent::default()
    }
}

/// For an update from `prior` to `spec`, of a job that is now `job` and has `references`.
pub fn of_update(prior: &Job, spec: &Spec, job: &Definition, references: &References) -> Intents {
    let existing = spec.existing_secrets();
    let mut held = marks(&prior.secrets.existing);
    held.extend(prior.record(Some(job)).announced);
    let mark = |each: &Reference| reference_mark(&each.target, each.pointer.secret);
    let was_paused = prior.is_paused || Note::pause_of(job).is_some();
    let last = Intent {
        pause: Pause::between(was_paused, spec.is_paused),
        serial: prior.serial,
        fingerprint: Basis::after(prior, spec).words(),
        references: marks(&existing),
        ..Intent::default()
    };
    let own = references.own.iter().map(mark);
    let mut both = last.references.clone();
    both.extend(own.filter(|mark| held.contains(mark)));
    Intents {
        rewiring: Intent {
            pause: Pause::between(was_paused, was_paused),
            to_restore: declared_schedule(job),
            serial: prior.serial,
            fingerprint: Basis::while_rewiring(prior, spec).words(),
            references: both.clone(),
            is_news: existing != prior.secrets.existing,
            ..Intent::default()
        },
        settings: Intent {
            references: both,
            is_news: prior.is_paused != spec.is_paused,
            ..last.clone()
        },
        last,
    }
}

/// What stands for these references in a note.
pub fn marks(existing: &ExistingSecrets) -> BTreeSet<String> {
    let references = existing.iter();
    references
        .map(|(target, pointer)| reference_mark(target, pointer.secret))
        .collect()
}

/// The schedule that the job has, or that an apply has suspended.
pub fn declared_schedule(job: &Definition) -> Option<Schedule> {
    Schedule::of(&job.cron_schedule).or_else(|| Schedule::of(&Note::of(job)?.suspension?.schedule))
}

/// The note of `job`, or of a new one, once it has `schedule`.
pub fn next(
    job: Option<&Definition>,
    schedule: &CronSchedule,
    intent: &Intent,
    now: Timestamp,
) -> Note {
    let last = job.and_then(Note::of).unwrap_or_default();
    // What no note dates has been so since the last write, at least.
    let last_write = job.and_then(|job| job.updated_at).unwrap_or(now);
    let live = Schedule::of(schedule);
    let withheld = intent.to_restore.clone().filter(|_| live.is_none());
    let declared = live.as_ref().or(withheld.as_ref());
    let is_as_it_was = declared == job.and_then(declared_schedule).as_ref();
    let serial = last.serial.max(intent.serial).saturating_add(1);
    let mut next = Note {
        paused_since: match intent.pause {
            Pause::Begins if live.is_none() => Some(last.paused_since.unwrap_or(now)),
            Pause::GoesOn if live.is_none() => Some(last.paused_since.unwrap_or(last_write)),
            _ => None,
        },
        schedule_since: declared.map(|_| match is_as_it_was {
            true => last.schedule_since.unwrap_or(last_write),
            false => now,
        }),
        suspension: withheld.map(|schedule| Suspension {
            schedule: schedule.into(),
            since: Some(match last.suspension {
                Some(earlier) => earlier.since.unwrap_or(last_write),
                None => now,
            }),
        }),
        serial,
        fingerprint: intent.fingerprint.clone(),
        references: intent.references.clone(),
        lost_secret: if intent.loses_secret {
            serial
        } else {
            last.lost_secret
        },
        variables: last.variables,
        key: intent.key,
        ended: last.ended,
    };
    if let Some(job) = job {
        let ended = troubles::ended_by(job, &next, intent.keeps_mark, now);
        next.ended.extend(ended);
    }
    next
}

/// Whether the job has a note that says otherwise than `intent`. One that has none waits for its next write.
pub fn is_outdated(job: &Definition, intent: &Intent, now: Timestamp) -> bool {
    Note::of(job).is_some_and(|last| {
        let next = next(Some(job), &job.cron_schedule, intent, now);
        let serial = last.serial;
        Note { serial, ..next } != last
    })
}

/// `fields` of an update of `job` or of a create, with the note that describes their result.
pub fn with_note(
    mut fields: DefinitionFields,
    job: Option<&Definition>,
    intent: &Intent,
    now: Timestamp,
) -> DefinitionFields {
    let schedule = fields.cron_schedule.clone();
    let schedule = schedule.or_else(|| Some(job?.cron_schedule.clone()));
    let schedule = schedule.unwrap_or_default();
    let variables = fields
        .environment_variables
        .get_or_insert_with(|| job.map(note::plain_variables).unwrap_or_default());
    let note = Note {
        variables: note::variables_mark(variables),
        ..next(job, &schedule, intent, now)
    };
    let deployment = job
        .and_then(Deployment::in_force)
        .filter(|_| fields.image_uri.is_none());
    let deployment = deployment.map(|last| last.to_string());
    let value = deployment.unwrap_or_default() + &note.text(&schedule);
    variables.insert(note::VARIABLE.to_owned(), value);
    fields
}

/// The job's variables for a change of its image, unless they stay as they are. Its note does, and its deployment
/// ends or gives way to the `next`.
pub fn with_deployment(
    job: &Definition,
    next: Option<Deployment>,
) -> Option<BTreeMap<String, String>> {
    let mut variables = job.environment_variables.clone();
    let value = variables.entry(note::VARIABLE.to_owned()).or_default();
    *value = match (Deployment::split(value), next) {
        ((_, note), Some(next)) => format!("{next}{note}"),
        ((Some(_), note), None) => format!("{}{note}", Deployment::ENDED),
        ((None, _), None) => return None,
    };
    Some(variables)
}

/// For the write with which a destroy switches the schedule off. A destroy that stops there has suspended it.
pub fn before_destroy(job: &Definition) -> Intent {
    let last = Note::of(job).unwrap_or_default();
    Intent {
        to_restore: Settings::from(job).schedule,
        fingerprint: last.fingerprint,
        references: last.references,
        key: last.key,
        ..Intent::default()
    }
}
