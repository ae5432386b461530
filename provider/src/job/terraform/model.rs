//! A job's attributes and private state, to and from its types. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use plugin::{Object, Result, State};
use scaleway::{
    GoDuration, Id, Region, Secret,
    jobs::{Pointer, Target},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::schema::*;
use crate::{
    job::{
        Job, Report, Schedule, Settings, Spec,
        credentials::{self, Identity},
        fingerprint::Basis,
    },
    job_secrets::{Entries, Entry, ExistingSecrets, LooseEnds, Record},
    references::terraform::{set_target, target},
    schedule::terraform::TIMEZONE,
    secret_store::{Source, Stored, Value},
    terraform::{BareId, Blankable, ID, PROJECT_ID, REGION, own_id},
};

/// Stands in the state for a value that is damaged, or that an import could not read. It differs
/// from the configured value, which is what makes the plan show the entry.
pub const UNKNOWN_VALUE: &str = "(not known to Terraform)";
/// Does the same for a key of `secret_env_wo_keys`.
const STALE_KEY: &str = " (needs an apply)";

/// The maps whose values are kept in the state.
pub static STORED_MAPS: [(&Secrets, Source); 3] = [
    (&SECRET_ENV, Source::SecretEnv),
    (&SECRET_WIRING, Source::SecretWiring),
    (&FILES, Source::Files),
];

/// A job's private state. The fields with a default are missing from older schema versions.
#[derive(Serialize, Deserialize)]
pub struct Private {
    secrets: BTreeMap<Target, Stored>,
    basis: Basis,
    /// Whether the job was deleted elsewhere, and stays in the state only to be replaced.
    #[serde(rename = "gone")]
    pub is_gone: bool,
    #[serde(default, skip_serializing_if = "LooseEnds::is_empty")]
    loose_ends: LooseEnds,
    #[serde(default)]
    secretless_at: Option<Timestamp>,
    #[serde(default)]
    may_share_name: bool,
    #[serde(default)]
    serial: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_stale_note: bool,
}

impl Private {
    /// What has to be kept of a job beside its attributes.
    pub fn of(job: &Job) -> Self {
        Self {
            secrets: job.secrets.values.clone(),
            basis: job.basis.clone(),
            is_gone: false,
            loose_ends: job.secrets.loose_ends.clone(),
            secretless_at: job.secretless_at,
            may_share_name: job.may_share_name,
            serial: job.serial,
            has_stale_note: job.has_stale_note,
        }
    }

    /// The same, for a job that was deleted elsewhere.
    pub fn gone(self) -> Self {
        Self {
            is_gone: true,
            ..self
        }
    }
}

fn settings(values: &Object) -> Result<Settings> {
    let timezone = values.get(&TIMEZONE)?;
    // A schedule that is paused or suspended does not exist at Scaleway.
    let is_live = !is_paused(values) && values.peek(&RECURRING) != Some(false);
    let cron = values.get(&SCHEDULE)?.filter(|_| is_live);
    Ok(Settings {
        name: values.get(&NAME)?,
        description: values.get(&DESCRIPTION)?.0,
        image: values.get(&IMAGE)?,
        command: values.get(&COMMAND)?,
        args: values.get(&ARGS)?,
        cpu: values.get(&CPU)?,
        memory: values.get(&MEMORY)?,
        storage: values.get(&STORAGE)?,
        timeout: values.get(&TIMEOUT)?,
        retries: values.get(&RETRIES)?,
        schedule: cron.map(|cron| Schedule { cron, timezone }),
        env: values.get(&ENV)?,
        identity: Identity::of(&values.get(&IDENTITY)?),
    })
}

/// Whether the job is known to be paused.
fn is_paused(values: &Object) -> bool {
    values.peek(&PAUSED) == Some(true)
}

/// The attributes, with empty text for each entry of `identity` that is not known yet.
pub fn with_any_key(planned: &Object) -> Object {
    let mut values = planned.clone();
    let entries = planned.partial_map(&IDENTITY).into_iter();
    let entries: BTreeMap<_, _> = entries
        .map(|(name, text)| (name, text.unwrap_or_default()))
        .collect();
    if !entries.is_empty() {
        values.set(&IDENTITY, entries);
    }
    values
}

pub fn existing_secrets(values: &Object) -> Result<ExistingSecrets> {
    let mut existing = ExistingSecrets::new();
    for block in values.nested(&SECRET_REFERENCE) {
        let pointer = Pointer {
            secret: block.get(&SECRET_ID)?.uuid,
            version: block.get(&SECRET_VERSION)?,
        };
        if let Some(target) = target(&block) {
            existing.insert(target, pointer);
        }
    }
    existing.extend(credentials::references(&values.get(&IDENTITY)?));
    Ok(existing)
}

/// What a plan wants.
///
/// # Errors
/// If any of it is not known yet.
pub fn spec(planned: &Object) -> Result<Spec> {
    let mut entries = Entries::new();
    for &(attribute, source) in &STORED_MAPS {
        for (key, value) in planned.get(attribute)? {
            let entry = if is_placeholder(&value) {
                Entry::Unchanged
            } else {
                Entry::Value(Value::in_state(source, value))
            };
            entries.insert(key.into(), entry);
        }
    }
    let version = planned.get(&SECRET_ENV_WO_VERSION)?;
    for (key, value) in planned.get(&SECRET_ENV_WO)? {
        entries.insert(
            key.into(),
            Entry::Value(Value::write_only(Source::SecretEnvWo, value, version)),
        );
    }
    for (target, pointer) in existing_secrets(planned)? {
        entries.insert(target, Entry::Existing(pointer));
    }
    Ok(Spec {
        settings: settings(planned)?,
        entries,
        is_paused: is_paused(planned),
        allow_duplicate_name: planned.get(&ALLOW_DUPLICATE_NAME)?,
    })
}

/// Whether it is [`UNKNOWN_VALUE`].
pub fn is_placeholder(value: &Secret) -> bool {
    value.expose() == UNKNOWN_VALUE.as_bytes()
}

/// The fingerprint, if all that it is made of is known.
pub fn planned_fingerprint(planned: &Object, prior: Option<&Job>) -> Option<String> {
    if !planned.is_known(&SECRET_REFERENCE) {
        return None;
    }
    // The arguments that play no part may still be unknown, so any value stands in for them.
    let mut known = with_any_key(planned);
    for number in [&CPU, &MEMORY, &STORAGE, &RETRIES] {
        known.set(number, 1);
    }
    known.set(&NAME, "");
    known.set(&DESCRIPTION, Blankable(String::new()));
    known.set(&TIMEOUT, GoDuration(Duration::ZERO));
    known.set(&SCHEDULE, None);
    known.set(&TIMEZONE, "");
    known.set(&ALLOW_DUPLICATE_NAME, false);
    Some(spec(&known).ok()?.fingerprint(prior))
}

/// The job that a state records. Without private state, it is taken as its attributes show it.
pub fn job(state: &State) -> Result<Job> {
    let values = &state.values;
    let settings = settings(values)?;
    let existing = existing_secrets(values)?;
    let private = state.private()?.unwrap_or_else(|| Private {
        secrets: BTreeMap::new(),
        basis: Basis::new(&settings, &existing),
        is_gone: false,
        loose_ends: LooseEnds::default(),
        secretless_at: None,
        may_share_name: false,
        serial: 0,
        has_stale_note: false,
    });
    let has_stored_values = STORED_MAPS
        .iter()
        .any(|(attribute, _)| !values.keys(*attribute).is_empty());
    Ok(Job {
        id: own_id(values)?.uuid,
        project: values.get(&PROJECT_ID)?.0,
        settings,
        secrets: Record {
            values: private.secrets,
            existing,
            loose_ends: private.loose_ends,
            announced: BTreeSet::new(),
        },
        has_values: has_stored_values || !values.get(&SECRET_ENV_WO_KEYS)?.is_empty(),
        secretless_at: private.secretless_at,
        may_share_name: private.may_share_name,
        is_paused: is_paused(values),
        basis: private.basis,
        serial: private.serial,
        has_stale_note: private.has_stale_note,
    })
}

/// Sets the attributes that the settings give.
pub fn set_settings(values: &mut Object, settings: Settings) {
    values.set(&NAME, settings.name);
    values.set(&DESCRIPTION, Blankable(settings.description));
    values.set(&IMAGE, settings.image);
    values.set(&COMMAND, settings.command);
    values.set(&ARGS, settings.args);
    values.set(&CPU, settings.cpu);
    values.set(&MEMORY, settings.memory);
    values.set(&STORAGE, settings.storage);
    values.set(&TIMEOUT, settings.timeout);
    values.set(&RETRIES, settings.retries);
    values.set(&ENV, settings.env);
    values.set(&RECURRING, settings.schedule.is_some());
    match settings.schedule {
        Some(Schedule { cron, timezone }) => {
            values.set(&SCHEDULE, Some(cron));
            values.set(&TIMEZONE, timezone);
        }
        // Without a schedule the API holds no time zone, and the configured one stays.
        None => values.set(&SCHEDULE, None),
    }
}

/// Sets the attributes that say which job it is.
pub fn set_place(values: &mut Object, region: &Region, id: Uuid, project: Uuid) {
    values.set(&ID, Id::new(region, id));
    values.set(&REGION, region.clone());
    values.set(&PROJECT_ID, BareId(project));
}

/// The state of a job after a refresh of the `stored` attributes.
pub fn refreshed(report: &Report, region: &Region, stored: &Object) -> Result<State> {
    after_failure(report, region, stored, stored)
}

/// The state of a job that may be anywhere between the `stored` and the `planned` attributes. Secret values are
/// never read back: each is taken from one of those if that is the value in place.
pub fn after_failure(
    report: &Report,
    region: &Region,
    stored: &Object,
    planned: &Object,
) -> Result<State> {
    let job = &report.job;
    let mut values = stored.clone();
    set_place(&mut values, region, job.id, job.project);
    set_settings(&mut values, job.settings.clone());
    values.set(&PAUSED, job.is_paused);
    if job.is_paused {
        values.copy(&SCHEDULE, stored);
        values.set(&RECURRING, !stored.is_null(&SCHEDULE));
    } else if let Some(Schedule { cron, timezone }) = report.suspended.clone() {
        // `recurring` stays false, so the plan has an update even where `schedule` is ignored or was removed.
        values.set(&SCHEDULE, Some(cron));
        values.set(&TIMEZONE, timezone);
    }
    values.set(&FINGERPRINT, job.fingerprint());
    for &(attribute, source) in &STORED_MAPS {
        values.set(
            attribute,
            shown_values(
                report,
                source,
                [stored.get(attribute)?, planned.get(attribute)?],
            ),
        );
    }
    values.set(
        &SECRET_ENV_WO_KEYS,
        write_only_keys(report, stored.get(&SECRET_ENV_WO_VERSION)?),
    );

    let identity = job.settings.identity.as_ref();
    let credentials = identity.map(|it| it.credentials(region, &job.secrets.existing));
    values.set(&IDENTITY, credentials.unwrap_or_default());

    let known_blocks = [
        stored.nested(&SECRET_REFERENCE),
        planned.nested(&SECRET_REFERENCE),
    ]
    .concat();
    let blocks = job
        .secrets
        .existing
        .iter()
        .filter(|(target, _)| !identity.is_some_and(|it| it.fills(target)))
        .map(|(target, pointer)| reference_block(region, target, pointer, &known_blocks));
    values.set_nested(&SECRET_REFERENCE, blocks.collect::<Vec<_>>());
    Ok(State::from(values).with_private(&Private::of(job)))
}

/// The entries that came from `source`, each with the stamp of its value if that is known and sound.
///
/// A leftover that no entry records counts as one of `secret_env`, so that the plan shows it going.
fn stamps(report: &Report, source: Source) -> BTreeMap<&Target, Option<&String>> {
    let values = &report.job.secrets.values;
    let mut stamps = BTreeMap::new();
    for (target, stored) in values.iter().filter(|(_, stored)| stored.source == source) {
        stamps.insert(target, stored.stamp.as_ref());
    }
    for target in report.damage.keys() {
        let source_of_leftover = match target {
            Target::Variable(_) => Source::SecretEnv,
            Target::File(_) => Source::Files,
        };
        if values
            .get(target)
            .map_or(source_of_leftover, |stored| stored.source)
            == source
        {
            stamps.insert(target, None);
        }
    }
    stamps
}

fn shown_values(
    report: &Report,
    source: Source,
    candidates: [BTreeMap<String, Secret>; 2],
) -> BTreeMap<String, Secret> {
    let mut shown = BTreeMap::new();
    for (target, stamp) in stamps(report, source) {
        let mut known = candidates
            .iter()
            .filter_map(|map| map.get(target.as_str()).cloned());
        let in_place =
            known.find(|value| stamp == Some(&Value::in_state(source, value.clone()).stamp));
        shown.insert(
            target.as_str().to_owned(),
            in_place.unwrap_or_else(|| Secret::new(UNKNOWN_VALUE)),
        );
    }
    shown
}

fn write_only_keys(report: &Report, version: Option<i64>) -> BTreeSet<String> {
    let wanted = Value::write_only_stamp(version);
    let mut keys = BTreeSet::new();
    for (target, stamp) in stamps(report, Source::SecretEnvWo) {
        let suffix = if stamp == Some(&wanted) {
            ""
        } else {
            STALE_KEY
        };
        keys.insert(format!("{}{suffix}", target.as_str()));
    }
    keys
}

/// A `secret_reference` block. Its id is spelt as in any of the `known` blocks that has the same one.
fn reference_block(region: &Region, at: &Target, pointer: &Pointer, known: &[Object]) -> Object {
    let id = Id::new(region, pointer.secret);
    let mut block = Object::default();
    match known.iter().find(|other| {
        target(other).as_ref() == Some(at) && other.peek(&SECRET_ID).as_ref() == Some(&id)
    }) {
        Some(other) => block.copy(&SECRET_ID, other),
        None => block.set(&SECRET_ID, id),
    }
    block.set(&SECRET_VERSION, pointer.version.clone());
    set_target(&mut block, at);
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        job::tests::{job as sample_job, settings as sample_settings},
        secret_store::{Damage, testing::at},
    };

    fn region() -> Region {
        "fr-par".parse().unwrap()
    }

    fn with_secret_env(value: &str) -> Object {
        let mut values = Object::default();
        values.set(&ALLOW_DUPLICATE_NAME, false);
        values.set(
            &SECRET_ENV,
            BTreeMap::from([("A".to_owned(), Secret::new(value))]),
        );
        values
    }

    /// A job whose variable A holds `value`.
    fn report(value: &str) -> Report {
        let mut job = sample_job(sample_settings());
        let stored = Stored {
            stamp: Some(Value::in_state(Source::SecretEnv, Secret::new(value)).stamp),
            ..crate::secret_store::testing::stored(1, 1)
        };
        job.secrets.values.insert("A".to_owned().into(), stored);
        job.secrets
            .existing
            .insert("/f".to_owned().into(), at(2, "latest"));
        Report {
            job,
            damage: BTreeMap::new(),
            runs_legacy_command: false,
            suspended: None,
        }
    }

    fn secret_env(state: &State) -> Vec<(String, String)> {
        let shown = state.values.get(&SECRET_ENV).unwrap().into_iter();
        shown
            .map(|(key, value)| (key, value.expose_text()))
            .collect()
    }

    #[test]
    fn a_job_reads_back_from_its_state_as_it_was() {
        let report = report("one");
        let state = refreshed(&report, &region(), &with_secret_env("one")).unwrap();
        let read_back = job(&state).unwrap();
        assert_eq!(read_back.settings, report.job.settings);
        assert_eq!(read_back.secrets, report.job.secrets);
        assert_eq!(
            spec(&state.values).unwrap().fingerprint(Some(&read_back)),
            report.job.fingerprint()
        );
    }

    #[test]
    fn after_a_failure_the_state_shows_whichever_value_is_in_place() {
        for (in_place, shown) in [("old", "old"), ("new", "new"), ("neither", UNKNOWN_VALUE)] {
            let state = after_failure(
                &report(in_place),
                &region(),
                &with_secret_env("old"),
                &with_secret_env("new"),
            )
            .unwrap();
            assert_eq!(secret_env(&state), [("A".to_owned(), shown.to_owned())]);
        }
    }

    #[test]
    fn damage_and_leftovers_show_as_placeholders_which_a_plan_leaves_unchanged() {
        let mut report = report("one");
        report
            .damage
            .insert("A".to_owned().into(), Damage::SecretDeleted);
        report
            .damage
            .insert("STRAY".to_owned().into(), Damage::Leftovers);
        let state = refreshed(&report, &region(), &with_secret_env("one")).unwrap();
        assert_eq!(
            secret_env(&state),
            ["A", "STRAY"].map(|key| (key.to_owned(), UNKNOWN_VALUE.to_owned()))
        );
        let entries = spec(&state.values).unwrap().entries;
        assert!(matches!(entries[&"A".to_owned().into()], Entry::Unchanged));
    }

    #[test]
    fn a_write_only_key_is_stale_unless_its_version_is_in_place() {
        let mut report = report("one");
        let stored = report.job.secrets.values.values_mut().next().unwrap();
        stored.source = Source::SecretEnvWo;
        stored.stamp = Some(Value::write_only_stamp(Some(2)));
        assert_eq!(write_only_keys(&report, Some(2)), ["A".to_owned()].into());
        assert_eq!(
            write_only_keys(&report, Some(1)),
            ["A (needs an apply)".to_owned()].into()
        );
    }
}
