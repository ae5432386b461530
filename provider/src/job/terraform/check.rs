//! A job's errors and warnings that concern more than one attribute.

use plugin::{
    AttributePath, Declared, Diagnostic, Diagnostics, Object, Plan, Result, error, warning,
};
use scaleway::{Region, jobs::Target};

use super::{identity, model, schema::*};
use crate::{
    job::{Job, Report, Warning, names, noting::marks},
    message::{Audience, Explain},
    platform::{ConfiguredJob, JobPlan, Platform},
    references::{
        self,
        terraform::{ENVIRONMENT, FILE, check_region, target},
    },
    rules,
    secret_store::terraform::warn_of_kept_values,
    terraform::{self, Context, PROJECT_ID, REGION, check_exactly_one, configured, diagnostic},
};

/// The maps of which each entry takes a reference.
static SECRET_MAPS: [&Secrets; 4] = [&SECRET_ENV, &SECRET_WIRING, &SECRET_ENV_WO, &FILES];

/// The checks that need nothing but the configuration.
pub fn configuration(config: &Object, diagnostics: &mut Diagnostics) {
    let is_pinning_waived =
        !config.is_null(&ALLOW_UNPINNED_IMAGE) && config.peek(&ALLOW_UNPINNED_IMAGE) != Some(false);
    if !is_pinning_waived
        && let Some(image) = config.peek(&IMAGE)
        && let Err(reason) = rules::pinned(&image)
    {
        let detail = format!("{reason} To allow it, set `allow_unpinned_image = true`.");
        diagnostics.add_error(error("Unpinned image", detail, IMAGE.path()));
    }
    terraform::check_command(config, diagnostics);
    for block in config.nested(&SECRET_REFERENCE) {
        if let Err(mistake) = check_exactly_one(&block, &[&ENVIRONMENT, &FILE]) {
            let detail = format!("In each `secret_reference`: {}", mistake.detail);
            diagnostics.add_error(error(mistake.summary, detail, SECRET_REFERENCE.path()));
        }
    }
    if let Err(mistake) = identity::check_whole(config) {
        diagnostics.add_error(mistake);
    }
    for mistake in duplicates(config) {
        diagnostics.add_error(mistake);
    }
}

/// An error for each variable or path that is given twice.
fn duplicates(values: &Object) -> Vec<Diagnostic> {
    let mut mistakes = Vec::new();
    for duplicate in rules::duplicates(targets(values)) {
        mistakes.push(error(
            format!("Invalid {}", duplicate.field),
            duplicate.message,
            AttributePath::new(duplicate.field).key(duplicate.key),
        ));
    }
    mistakes
}

/// Each variable and path that is known, with the argument that gives it.
fn targets(config: &Object) -> Vec<(&'static str, Target)> {
    let of_identity = identity::targets(config);
    let mut targets = Vec::from_iter(of_identity.map(|target| (IDENTITY.about().name, target)));
    for target in config.nested(&SECRET_REFERENCE).iter().filter_map(target) {
        targets.push((SECRET_REFERENCE.about().name, target));
    }
    let maps: [&dyn Declared; 5] = [&ENV, &SECRET_ENV, &SECRET_WIRING, &SECRET_ENV_WO, &FILES];
    for map in maps {
        for key in config.keys(map) {
            targets.push((map.about().name, Target::from(key.to_owned())));
        }
    }
    targets
}

/// The checks that need the state, the region or the account.
pub async fn plan(cx: &Context, plan: &Plan, prior: Option<&Job>) -> Result<()> {
    placeholders(cx, plan, prior)?;
    if let (Some(platform), Some(job)) = (configured(cx), prior)
        && plan.replace.is_empty()
        && plan.planned.peek(&NAME).as_ref() == Some(&job.settings.name)
    {
        platform.claim(ConfiguredJob(job.id));
    }
    if let (Some(platform), Some(job), Some(state)) = (configured(cx), prior, &plan.prior) {
        let kept = model::existing_secrets(&model::with_any_key(&plan.planned)).unwrap_or_default();
        let planned = JobPlan {
            has_change: !SCHEMA.agree(&state.values, &plan.planned),
            is_paused: plan.planned.peek(&PAUSED),
            command: plan.planned.peek(&COMMAND),
            args: plan.planned.peek(&ARGS),
            dropped_references: &marks(&job.secrets.existing) - &marks(&kept),
        };
        platform.note_job_plan(job.id, planned);
    }
    // Validation has passed, and saw the configuration without what `ignore_changes` keeps.
    let mut checked = plan.planned.clone();
    if plan
        .prior
        .as_ref()
        .is_some_and(|state| holds_variables_of_identity(&state.values, &checked))
    {
        checked.set_unknown(&IDENTITY);
    }
    if let Some(mut mistake) = duplicates(&checked).pop() {
        mistake.detail = format!(
            "{} `ignore_changes` keeps one of them from the state.",
            mistake.detail
        )
        .into();
        return Err(mistake.into());
    }
    if !plan.planned.keys(&SECRET_ENV_WO).is_empty() {
        warn_of_kept_values(cx, plan, &NAME, &SECRET_ENV_WO_VERSION);
    }
    identity::check_place(&plan.planned)?;
    let Some(region) = plan.planned.peek(&REGION) else {
        return Ok(());
    };
    secret_regions(&plan.planned, &region)?;
    let Some(platform) = configured(cx) else {
        return Ok(());
    };
    // The apply checks both again, and the key may not be allowed into the project until then.
    let platform = platform.in_region(&region).failing_fast();
    let (counted, ()) = tokio::join!(
        count_secrets(cx, &platform, plan),
        warn_of_name(cx, &platform, plan)
    );
    counted
}

/// Whether another `stored` argument has a variable of the `planned` identity, as after a lost note. The identity wins.
fn holds_variables_of_identity(stored: &Object, planned: &Object) -> bool {
    let mut held = targets(stored);
    held.retain(|(argument, _)| *argument != IDENTITY.about().name);
    identity::targets(planned).any(|target| held.iter().any(|(_, other)| *other == target))
}

/// A planned placeholder was either pasted from an import, or comes from the state through `ignore_changes`.
fn placeholders(cx: &Context, plan: &Plan, prior: Option<&Job>) -> Result<()> {
    for &(attribute, _) in &model::STORED_MAPS {
        let stored = plan
            .prior
            .as_ref()
            .and_then(|prior| prior.values.peek(attribute))
            .unwrap_or_default();
        for (key, value) in plan.planned.peek(attribute).unwrap_or_default() {
            if !model::is_placeholder(&value) {
                continue;
            }
            if stored.get(&key) != Some(&value) {
                let detail =
                    format!("{key} has the placeholder of an import. Give it its real value.");
                return Err(error("Missing value", detail, attribute.path().key(key)).into());
            }
            let recorded = prior.and_then(|job| job.secrets.values.get(&key.clone().into()));
            let was_applied = recorded.is_some_and(|stored| stored.stamp.is_some());
            if was_applied {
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
    Ok(())
}

fn secret_regions(planned: &Object, region: &Region) -> Result<()> {
    for block in planned.nested(&SECRET_REFERENCE) {
        if let Some(secret) = block.peek(&SECRET_ID)
            && let Some(target) = target(&block)
        {
            check_region(
                &secret,
                region,
                &format!("the {target}"),
                SECRET_REFERENCE.path(),
            )?;
        }
    }
    Ok(())
}

/// How many references the attributes ask for, if no unknown value turns out null.
fn most_references(values: &Object) -> usize {
    let in_maps: usize = SECRET_MAPS.iter().map(|map| values.entry_count(*map)).sum();
    in_maps + values.nested(&SECRET_REFERENCE).len() + identity::reference_count(values)
}

/// How many they ask for if every unknown value does.
fn fewest_references(values: &Object) -> usize {
    let in_maps: usize = SECRET_MAPS.iter().map(|map| values.keys(*map).len()).sum();
    in_maps + values.nested(&SECRET_REFERENCE).len() + identity::reference_count(values)
}

/// Refuses a plan that takes a job past Scaleway's limit of references. Where unknown values decide, it only warns.
async fn count_secrets(cx: &Context, platform: &Platform, plan: &Plan) -> Result<()> {
    let planned = &plan.planned;
    let before = match &plan.prior {
        Some(prior) => {
            most_references(&prior.values)
                + prior
                    .values
                    .peek(&SECRET_ENV_WO_KEYS)
                    .unwrap_or_default()
                    .len()
        }
        None => 0,
    };
    if most_references(planned) <= before {
        return Ok(());
    }

    let limit = platform.reference_limit().await;
    let used = SECRET_MAPS
        .iter()
        .filter(|map| planned.entry_count(**map) > 0);
    let fullest = match used.max_by_key(|map| planned.entry_count(**map)) {
        Some(map) => map.about().name,
        None => SECRET_REFERENCE.about().name,
    };
    if let Err(refusal) = references::check_count(fewest_references(planned), limit) {
        return Err(diagnostic(refusal.explain(Audience::Terraform).at(fullest)).into());
    }
    if let Err(refusal) = references::check_count(most_references(planned), limit) {
        let outlook = "The apply will refuse it, unless enough of the values that are not known \
                       yet turn out null.";
        cx.warn(diagnostic(
            refusal
                .explain(Audience::Terraform)
                .at(fullest)
                .and(outlook),
        ));
    }
    Ok(())
}

/// Warns if a new job's name is taken.
async fn warn_of_name(cx: &Context, platform: &Platform, plan: &Plan) {
    let planned = &plan.planned;
    if plan.prior.is_none()
        && planned.peek(&ALLOW_DUPLICATE_NAME) == Some(false)
        && let Some(name) = planned.peek(&NAME)
        && let Some(project) = planned.peek(&PROJECT_ID)
    {
        terraform::warn_of_check(cx, names::check_free(platform, project.0, &name).await);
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
    let findings: Vec<String> = report
        .damage
        .iter()
        .map(|(target, damage)| format!("{}: {damage}.", target.as_str()))
        .collect();
    terraform::warn_of_drift(cx, &format!("The job {name}"), &findings);
    if report.suspended.is_some() {
        terraform::warn(cx, &Warning::Suspended { name: name.clone() });
    }
    if report.runs_legacy_command {
        terraform::warn(cx, &Warning::LegacyCommand { name: name.clone() });
    }
}
