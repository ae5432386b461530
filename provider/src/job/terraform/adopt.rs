//! Taking over a job: by import, or by `moved` from the official provider.

use plugin::{AttributePath, Failure, Nested, Nesting, Object, Result, State, warning};
use scaleway::{GoDuration, Region};
use uuid::Uuid;

use super::{check, model, schema::*};
use crate::{
    job::{self, Report},
    message::bullets,
    platform::Platform,
    references::terraform::{ENVIRONMENT, FILE, LATEST},
    rules,
    schedule::terraform::TIMEZONE,
    terraform::{Attribute, Context, ID, OrFail, PROJECT_ID, REGION, own_id},
};

/// The first read of a job that has no private state yet. `None` if there is no such job.
pub async fn read(
    cx: &Context,
    platform: &Platform,
    id: Uuid,
    stored: &Object,
) -> Result<Option<State>> {
    let Some(report) = job::adopt(platform, id).await.or_fail()? else {
        return Ok(None);
    };
    check::warn_about(cx, &report);
    let values = &report.job.secrets.values;
    if !values.is_empty() {
        let entries = values
            .iter()
            .map(|(target, stored)| format!("{}[{:?}]", stored.source, target.as_str()));
        let detail = format!(
            "The job {} has secrets of its own, whose values are never read back. Fill these \
             entries in before applying, as the apply removes any that the configuration lacks. Nothing tells \
             whether a value is new, so none moves `fingerprint`. If one is, `-replace` the runs that need it.{}",
            report.job.settings.name,
            bullets(entries)
        );
        cx.warn(warning(
            "Secret values cannot be imported",
            detail,
            AttributePath::root(),
        ));
    }
    state(&report, platform.region(), stored).map(Some)
}

/// The state of an adopted job, from which a valid configuration can be generated.
pub fn state(report: &Report, region: &Region, stored: &Object) -> Result<State> {
    let mut stored = stored.clone();
    stored.set(
        &ALLOW_UNPINNED_IMAGE,
        !rules::is_pinned(&report.job.settings.image),
    );
    model::refreshed(report, region, &stored)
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
    values.set_nested(
        &SECRET_REFERENCE,
        stored.nested(&SECRET_REFERENCE).iter().map(reference_block),
    );
    Ok(values.into())
}

/// The official provider stores an argument that is left out as empty text.
fn reference_block(official: &Object) -> Object {
    let is_given = |text: &String| !text.is_empty();
    let mut block = Object::default();
    block.copy(&SECRET_ID, official);
    block.set(
        &SECRET_VERSION,
        official
            .peek(&SECRET_VERSION)
            .filter(is_given)
            .unwrap_or_else(|| LATEST.to_owned()),
    );
    for attribute in [&ENVIRONMENT, &FILE] {
        block.set(
            attribute,
            official.peek(attribute).flatten().filter(is_given),
        );
    }
    block
}
