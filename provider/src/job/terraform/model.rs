//! A job's attributes to and from the types of `jobs`. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use plugin::{Object, Result, State};
use scaleway::{
    Id, Region, Secret,
    jobs::{Pointer, Target},
};

use super::schema::*;
use crate::{
    job::{Borrowed, Prior, Record, Report, Schedule, Settings, Spec},
    schedule::terraform::TIMEZONE,
    secret_store::{Content, Source, Wire, Wires},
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

fn settings(values: &Object) -> Result<Settings> {
    let timezone = values.get(&TIMEZONE)?;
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
        schedule: values
            .get(&SCHEDULE)?
            .map(|cron| Schedule { cron, timezone }),
        env: values.get(&ENV)?,
    })
}

/// The variable or path of a `secret_reference` block or a wiring, if it is known.
pub fn target(values: &Object) -> Option<Target> {
    let variable = values.peek(&ENVIRONMENT).flatten().map(Target::Variable);
    variable.or(values.peek(&FILE).flatten().map(Target::File))
}

pub fn set_target(values: &mut Object, target: &Target) {
    let is_file = matches!(target, Target::File(_));
    values.set(&ENVIRONMENT, (!is_file).then(|| target.as_str().to_owned()));
    values.set(&FILE, is_file.then(|| target.as_str().to_owned()));
}

fn borrowed(values: &Object) -> Result<Borrowed> {
    let mut borrowed = Borrowed::new();
    for block in values.nested(&SECRET_REFERENCE) {
        let pointer = Pointer {
            secret: block.get(&SECRET_ID)?.uuid,
            version: block.get(&SECRET_VERSION)?,
        };
        borrowed.extend(target(&block).map(|target| (target, pointer)));
    }
    Ok(borrowed)
}

pub fn spec(planned: &Object) -> Result<Spec> {
    let existing = borrowed(planned)?.into_iter();
    let mut wires: Wires = existing
        .map(|(target, pointer)| (target, Wire::Existing(pointer)))
        .collect();
    for &(attribute, source) in &STORED_MAPS {
        for (key, value) in planned.get(attribute)? {
            let wire = match value.expose() == UNKNOWN_VALUE.as_bytes() {
                true => Wire::Keep,
                false => Wire::Own(Content::in_state(source, value)),
            };
            wires.insert(key.into(), wire);
        }
    }
    let version = planned.get(&SECRET_ENV_WO_VERSION)?;
    for (key, value) in planned.get(&SECRET_ENV_WO)? {
        wires.insert(
            key.into(),
            Wire::Own(Content::write_only(Source::SecretEnvWo, value, version)),
        );
    }
    Ok(Spec {
        settings: settings(planned)?,
        wires,
        allow_duplicate_name: planned.get(&ALLOW_DUPLICATE_NAME)?,
    })
}

/// The fingerprint, if all that it is made of is known.
pub fn planned_fingerprint(planned: &Object, prior: Option<&Prior>) -> Option<String> {
    if !planned.is_known(&SECRET_REFERENCE) {
        return None;
    }
    // The fields that play no part may still be unknown, so any value stands in for them.
    let mut known = planned.clone();
    for (attribute, any) in [(&CPU, 1), (&MEMORY, 1), (&STORAGE, 1), (&RETRIES, 0)] {
        known.set(attribute, any);
    }
    known.set(&NAME, "");
    known.set(&DESCRIPTION, Blankable(String::new()));
    known.set(&TIMEOUT, scaleway::GoDuration(Default::default()));
    known.set(&SCHEDULE, None);
    known.set(&TIMEZONE, "");
    known.set(&ALLOW_DUPLICATE_NAME, false);
    Some(spec(&known).ok()?.fingerprint(prior))
}

pub fn prior(state: &State) -> Result<Prior> {
    let values = &state.values;
    let (settings, borrowed) = (settings(values)?, borrowed(values)?);
    let holds_values = STORED_MAPS
        .iter()
        .any(|(attribute, _)| !values.keys(*attribute).is_empty())
        || !values.get(&SECRET_ENV_WO_KEYS)?.is_empty();
    Ok(Prior {
        id: own_id(values)?.uuid,
        project: values.get(&PROJECT_ID)?.0,
        record: state
            .private()?
            .unwrap_or_else(|| Record::starting_from(&settings, &borrowed)),
        settings,
        borrowed,
        holds_values,
    })
}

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
    let (cron, timezone) = settings
        .schedule
        .map(|each| (each.cron, each.timezone))
        .unzip();
    values.set(&SCHEDULE, cron);
    // Without a schedule the API holds no time zone, and the configured one stays.
    if let Some(timezone) = timezone {
        values.set(&TIMEZONE, timezone);
    }
}

pub fn set_place(values: &mut Object, region: &Region, id: uuid::Uuid, project: uuid::Uuid) {
    values.set(&ID, Id::new(region, id));
    values.set(&REGION, region.clone());
    values.set(&PROJECT_ID, BareId(project));
}

/// The state of a job as reported. Secret values are never read back: each is taken from `base`
/// or `planned` if that is the value in place.
pub fn state(
    report: &Report,
    region: &Region,
    base: &Object,
    planned: Option<&Object>,
) -> Result<State> {
    let (job, mut values) = (&report.job, base.clone());
    set_place(&mut values, region, job.id, job.project);
    set_settings(&mut values, job.settings.clone());
    values.set(&FINGERPRINT, job.record.fingerprint());

    let entries_of = |source| {
        report
            .entries
            .iter()
            .filter(move |(_, entry)| entry.source == source)
    };
    for &(attribute, source) in &STORED_MAPS {
        let candidates = [
            base.get(attribute)?,
            planned.unwrap_or(base).get(attribute)?,
        ];
        let shown = entries_of(source).map(|(target, entry)| {
            let mut known = candidates
                .iter()
                .filter_map(|map| map.get(target.as_str()).cloned());
            let value =
                known.find(|value| entry.holds(&Content::in_state(source, value.clone()).stamp));
            (
                target.as_str().to_owned(),
                value.unwrap_or_else(|| Secret::new(UNKNOWN_VALUE)),
            )
        });
        values.set(attribute, shown.collect::<BTreeMap<_, _>>());
    }
    let stamp = Content::write_only_stamp(base.get(&SECRET_ENV_WO_VERSION)?);
    let keys = entries_of(Source::SecretEnvWo).map(|(target, entry)| {
        format!(
            "{}{}",
            target.as_str(),
            if entry.holds(&stamp) { "" } else { STALE_KEY }
        )
    });
    values.set(&SECRET_ENV_WO_KEYS, keys.collect::<BTreeSet<_>>());

    let spelt = [base, planned.unwrap_or(base)]
        .map(|each| each.nested(&SECRET_REFERENCE))
        .concat();
    let blocks = job.borrowed.iter().map(|(target, pointer)| {
        let (id, mut block) = (Id::new(region, pointer.secret), Object::default());
        match spelt.iter().find(|old| {
            self::target(old).as_ref() == Some(target) && old.peek(&SECRET_ID).as_ref() == Some(&id)
        }) {
            Some(old) => block.copy(&SECRET_ID, old),
            None => block.set(&SECRET_ID, id),
        }
        block.set(&SECRET_VERSION, pointer.version.clone());
        set_target(&mut block, target);
        block
    });
    values.set_nested(&SECRET_REFERENCE, blocks.collect::<Vec<_>>());
    Ok(State::from(values).with_private(&job.record))
}
