//! Taking over a job: by import, or by `moved` from the official provider.

use plugin::{AttributePath, Failure, Nested, Nesting, Object, Result, State, warning};
use scaleway::{GoDuration, Region};
use uuid::Uuid;

use super::{check, model, schema::*};
use crate::{
    job as definition,
    job::Report,
    platform::Platform,
    rules,
    schedule::terraform::TIMEZONE,
    terraform::{Attribute, Context, ID, PROJECT_ID, REGION, own_id},
};

/// The first read of a job that has no record yet.
pub async fn read(
    cx: &Context,
    platform: &Platform,
    id: Uuid,
    base: &Object,
) -> Result<Option<State>> {
    let Some(report) = definition::adopt(platform, id).await? else {
        return Ok(None);
    };
    check::warn_about(cx, &report);
    if !report.entries.is_empty() {
        let entries = report
            .entries
            .iter()
            .map(|(target, entry)| format!("\n  - {}[{:?}]", entry.source, target.as_str()));
        let detail = format!(
            "The job {} has secrets of its own, whose values are never read back. Fill these \
             entries in before applying, as the apply removes any that the configuration lacks:{}",
            report.job.settings.name,
            entries.collect::<String>()
        );
        cx.warn(warning(
            "Secret values cannot be imported",
            detail,
            AttributePath::root(),
        ));
    }
    state(&report, platform.region(), base).map(Some)
}

/// The state of an adopted job, from which a valid configuration can be generated.
pub fn state(report: &Report, region: &Region, base: &Object) -> Result<State> {
    let mut base = base.clone();
    base.set(
        &ALLOW_UNPINNED_IMAGE,
        !rules::is_pinned(&report.job.settings.image),
    );
    model::state(report, region, &base, None)
}

/// The attributes of `scaleway_job_definition` whose names differ from ours.
mod official {
    use super::*;

    const fn named<T: plugin::Codec<crate::terraform::Tag>>(name: &'static str) -> Attribute<T> {
        Attribute::optional(name, "")
    }

    pub static IMAGE_URI: Attribute<String> = named("image_uri");
    pub static STARTUP_COMMAND: Attribute<Vec<String>> = named("startup_command");
    pub static CPU_LIMIT: Attribute<i64> = named("cpu_limit");
    pub static MEMORY_LIMIT: Attribute<i64> = named("memory_limit");
    pub static LOCAL_STORAGE_CAPACITY: Attribute<Option<i64>> = named("local_storage_capacity");
    pub static MAX_RETRIES: Attribute<i64> = named("max_retries");
    pub static TIMEOUT: Attribute<GoDuration> = named("timeout");
    pub static CRON: Nested = Nested::new("cron", Nesting::Blocks, "", &[]);
    pub static RETRY_POLICY: Nested = Nested::new("retry_policy", Nesting::Blocks, "", &[]);
}

/// Converts the official provider's state. The read that follows adds the references.
pub fn from_official(stored: &Object) -> Result<State> {
    let id = own_id(stored)?;
    let region = id.region.clone().or(stored.peek(&REGION));
    let region = region.ok_or_else(|| {
        Failure::new(
            "Unreadable state",
            "The job's stored id has no region. Import the job instead.",
        )
    })?;

    let mut values = Object::default();
    values.set(&ID, scaleway::Id::new(&region, id.uuid));
    values.set(&REGION, region);
    values.set(&PROJECT_ID, stored.get(&PROJECT_ID)?);
    values.set(&NAME, stored.get(&NAME)?);
    values.set(&DESCRIPTION, stored.get(&DESCRIPTION)?);
    values.set(&IMAGE, stored.get(&official::IMAGE_URI)?);
    values.set(&COMMAND, stored.get(&official::STARTUP_COMMAND)?);
    values.set(&ARGS, stored.get(&ARGS)?);
    values.set(&ENV, stored.get(&ENV)?);
    values.set(&CPU, stored.get(&official::CPU_LIMIT)?);
    values.set(&MEMORY, stored.get(&official::MEMORY_LIMIT)?);
    if let Some(storage) = stored.get(&official::LOCAL_STORAGE_CAPACITY)? {
        values.set(&STORAGE, storage);
    }
    if let Some(timeout) = stored.peek(&official::TIMEOUT) {
        values.set(&TIMEOUT, timeout);
    }
    for policy in stored.nested(&official::RETRY_POLICY) {
        values.set(&RETRIES, policy.peek(&official::MAX_RETRIES).unwrap_or(0));
    }
    for cron in stored.nested(&official::CRON) {
        values.copy(&SCHEDULE, &cron);
        values.copy(&TIMEZONE, &cron);
    }
    let references = stored.nested(&SECRET_REFERENCE).into_iter().map(|old| {
        let given = |attribute| {
            old.peek(attribute)
                .flatten()
                .filter(|text: &String| !text.is_empty())
        };
        let mut block = Object::default();
        block.copy(&SECRET_ID, &old);
        let version = old
            .peek(&SECRET_VERSION)
            .filter(|version| !version.is_empty());
        block.set(
            &SECRET_VERSION,
            version.unwrap_or_else(|| "latest".to_owned()),
        );
        block.set(&ENVIRONMENT, given(&ENVIRONMENT));
        block.set(&FILE, given(&FILE));
        block
    });
    values.set_nested(&SECRET_REFERENCE, references);
    Ok(values.into())
}
