//! A job's errors and warnings that concern more than one attribute.

use plugin::{AttributePath, Declared, Diagnostics, Object, Plan, Result, error, warning};
use scaleway::jobs::Target;

use super::{model, schema::*};
use crate::{
    job as definition,
    job::{Prior, Report},
    legacy::{check_choice, check_secret_region},
    platform::Platform,
    rules, secret_store as wiring,
    terraform::{self, Context, PROJECT_ID, REGION, configured},
};

pub fn configuration(config: &Object, diagnostics: &mut Diagnostics) {
    let is_pinning_waived =
        !config.is_null(&ALLOW_UNPINNED_IMAGE) && config.peek(&ALLOW_UNPINNED_IMAGE) != Some(false);
    if !is_pinning_waived
        && let Some(Err(reason)) = config.peek(&IMAGE).map(|image| rules::pinned(&image))
    {
        let detail = format!("{reason} To allow it, set `allow_unpinned_image = true`.");
        diagnostics.add_error(error("Unpinned image", detail, IMAGE.path()));
    }

    if let Some(advice) = config
        .peek(&COMMAND)
        .and_then(|words| rules::command_advice(&words))
    {
        diagnostics.add_warning(warning("Doubtful command", advice, COMMAND.path()));
    }

    let maps: [&dyn Declared; 5] = [&ENV, &SECRET_ENV, &SECRET_WIRING, &SECRET_ENV_WO, &FILES];
    let mut given = Vec::new();
    for block in config.nested(&SECRET_REFERENCE) {
        if let Err(mut mistake) = check_choice(&block, &[&ENVIRONMENT, &FILE], true) {
            mistake.attribute = SECRET_REFERENCE.path();
            mistake.detail = format!("In each `secret_reference`: {}", mistake.detail).into();
            diagnostics.add_error(mistake);
        }
        given.extend(model::target(&block).map(|target| (SECRET_REFERENCE.about().name, target)));
    }
    for map in maps {
        let targets = config
            .keys(map)
            .into_iter()
            .map(|key| Target::from(key.to_owned()));
        given.extend(targets.map(|target| (map.about().name, target)));
    }
    crate::legacy::report_faults(rules::duplicates(given), diagnostics);
}

pub async fn plan(cx: &Context, plan: &Plan, prior: Option<&Prior>) -> Result<()> {
    let planned = &plan.planned;
    for &(attribute, _) in &model::STORED_MAPS {
        let stored = plan
            .prior
            .as_ref()
            .and_then(|prior| prior.values.peek(attribute))
            .unwrap_or_default();
        for (key, value) in planned.peek(attribute).unwrap_or_default() {
            if value.expose() != model::UNKNOWN_VALUE.as_bytes() {
                continue;
            }
            if stored.get(&key) != Some(&value) {
                let detail =
                    format!("{key} has the placeholder of an import. Give it its real value.");
                return Err(error("Missing value", detail, attribute.path().key(key)).into());
            }
            if prior.is_some_and(|prior| prior.record.was_applied(&key.clone().into())) {
                let detail = format!(
                    "{key} needs an apply, and `ignore_changes` hides its value from the \
                     provider. Stop ignoring `{}` for one apply.",
                    attribute.about().name
                );
                cx.warn(warning(
                    "A damaged secret cannot be repaired",
                    detail,
                    attribute.path(),
                ));
            }
        }
    }

    let Some(region) = planned.peek(&REGION) else {
        return Ok(());
    };
    for block in planned.nested(&SECRET_REFERENCE) {
        if let Some((secret, target)) = block.peek(&SECRET_ID).zip(model::target(&block)) {
            check_secret_region(
                &secret,
                &region,
                &format!("the {target}"),
                SECRET_REFERENCE.path(),
            )?;
        }
    }

    let Some(platform) = configured(cx) else {
        return Ok(());
    };
    // The apply checks both again, and the key may not be allowed into the project until then.
    let platform = platform.in_region(&region).failing_fast();
    let (counted, ()) = tokio::join!(
        count_secrets(cx, &platform, plan),
        warn_of_name(cx, &platform, planned, prior)
    );
    counted
}

/// The maps of which each entry takes a reference.
static SECRET_MAPS: [&Secrets; 4] = [&SECRET_ENV, &SECRET_WIRING, &SECRET_ENV_WO, &FILES];

/// Refuses a plan that takes a job past Scaleway's limit of references. An entry whose value is not
/// known yet may turn out null, so where such entries decide, it only warns.
async fn count_secrets(cx: &Context, platform: &Platform, plan: &Plan) -> Result<()> {
    let count = |values: &Object, entries: fn(&Object, &dyn Declared) -> usize| {
        let in_maps = SECRET_MAPS.iter().map(|map| entries(values, *map));
        in_maps.sum::<usize>() + values.nested(&SECRET_REFERENCE).len()
    };
    let at_most = count(&plan.planned, Object::entry_count);
    let at_least = count(&plan.planned, |values, map| values.keys(map).len());
    let before = plan.prior.as_ref().map_or(0, |prior| {
        let write_only = prior.values.peek(&SECRET_ENV_WO_KEYS).unwrap_or_default();
        count(&prior.values, Object::entry_count) + write_only.len()
    });
    if at_most <= before {
        return Ok(());
    }

    let limit = platform.reference_limit().await;
    let used = SECRET_MAPS
        .iter()
        .filter(|map| plan.planned.entry_count(**map) > 0);
    let fullest = used.max_by_key(|map| plan.planned.entry_count(**map));
    let field = fullest.map_or(SECRET_REFERENCE.about().name, |map| map.about().name);
    let check =
        |count| wiring::check_reference_count(count, limit).map_err(|error| error.at(field));
    check(at_least)?;
    if let Err(warning) = check(at_most) {
        let outlook = "The apply will refuse it, unless enough of the values that are not known \
                       yet turn out null.";
        cx.warn(crate::legacy::diagnostic(warning.and(outlook)));
    }
    Ok(())
}

async fn warn_of_name(cx: &Context, platform: &Platform, planned: &Object, prior: Option<&Prior>) {
    let takes_name = |name: &String| prior.is_none_or(|prior| prior.settings.name != *name);
    if planned.peek(&ALLOW_DUPLICATE_NAME) == Some(false)
        && let Some(name) = planned.peek(&NAME).filter(takes_name)
        && let Some(project) = planned.peek(&PROJECT_ID)
    {
        let clash = definition::name_clash(platform, project.0, &name, prior.map(|prior| prior.id));
        terraform::warn_of_check(
            cx,
            clash
                .await
                .map_err(|cause| cause.and("The name will be checked at apply.")),
        );
    }
}

/// Under `ignore_changes`, Terraform hides write-only values from the plan but not from the apply.
pub fn write_only_is_not_ignored(planned: &Object) -> Result<()> {
    if planned
        .get(&SECRET_ENV_WO)?
        .keys()
        .eq(&planned.get(&SECRET_ENV_WO_KEYS)?)
    {
        return Ok(());
    }
    let detail = "`ignore_changes` hid `secret_env_wo` from the plan, which took it for removed. \
                  Nothing was changed. List the ignored arguments by name, without this one: its \
                  values are sent again only when `secret_env_wo_version` changes.";
    Err(error(
        "A write-only argument cannot be ignored",
        detail,
        SECRET_ENV_WO.path(),
    )
    .into())
}

/// Warns of what a refresh found.
pub fn warn_about(cx: &Context, report: &Report) {
    let name = &report.job.settings.name;
    let damaged = report
        .entries
        .iter()
        .filter_map(|(target, entry)| Some(format!("{}: {}.", target.as_str(), entry.damage?)));
    terraform::warn_of_drift(cx, &format!("The job {name}"), &damaged.collect::<Vec<_>>());

    if let Some(legacy) = &report.legacy_command {
        // Quoted as JSON, and then so that HCL finds no template in it.
        let words = legacy
            .split_whitespace()
            .map(|word| serde_json::Value::from(word).to_string());
        let list = words
            .collect::<Vec<_>>()
            .join(", ")
            .replace("${", "$${")
            .replace("%{", "%%{");
        let detail = format!(
            "The job {name} still runs Scaleway's deprecated command string, which is left as it \
             is until `command` is configured. Split at its spaces, it is:\n\n  command = [{list}]"
        );
        cx.warn(warning(
            "Deprecated command string",
            detail,
            AttributePath::root(),
        ));
    }
}
