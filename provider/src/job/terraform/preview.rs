//! What a plan says of a job that Terraform's own lines do not show.

use plugin::{AttributePath, Declared, Object, Plan, warning};

use super::{
    model,
    schema::{ARGS, COMMAND, SCHEDULE},
};
use crate::{job::Job, platform::Platform, schedule::terraform::TIMEZONE, terraform::Context};

/// Names the entries that change in the sensitive maps, of which Terraform shows nothing.
pub fn secrets(cx: &Context, stored: &Object, planned: &Object) {
    let [mut changed, mut unknown, mut new, mut removed] = [const { Vec::new() }; 4];
    for &(map, _) in &model::STORED_MAPS {
        let (mut before, after) = (stored.partial_map(map), planned.partial_map(map));
        if !planned.is_known(map) && after.is_empty() {
            continue;
        }
        for (name, value) in after {
            match before.remove(&name) {
                None => new.push(name),
                Some(_) if value.is_none() => unknown.push(name),
                Some(old) if old != value => changed.push(name),
                Some(_) => {}
            }
        }
        removed.extend(before.into_keys());
    }
    let lists = [
        ("Changed", changed),
        ("Not known until apply", unknown),
        ("New", new),
        ("Removed", removed),
    ];
    let lists = lists.iter().filter(|(_, names)| !names.is_empty());
    let sentences =
        Vec::from_iter(lists.map(|(what, names)| format!("{what}: {}.", names.join(", "))));
    if !sentences.is_empty() {
        cx.warn(warning(
            "This plan changes secrets",
            sentences.join(" "),
            AttributePath::root(),
        ));
    }
}

/// Warns if the job gains a schedule that one of its triggers has, as after an import.
pub async fn doubled_schedule(
    cx: &Context,
    platform: &Platform,
    job: &Job,
    stored: &Object,
    plan: &Plan,
) {
    let planned = &plan.planned;
    let (Some(None), Some(Some(schedule))) = (stored.peek(&SCHEDULE), planned.peek(&SCHEDULE))
    else {
        return;
    };
    let triggers = platform.client.triggers(job.id).await.unwrap_or_default();
    for trigger in triggers {
        let cron = &trigger.cron_config;
        if cron
            .schedule
            .split_whitespace()
            .eq(schedule.split_whitespace())
            && (plan.config.is_null(&TIMEZONE)
                || planned.peek(&TIMEZONE).as_ref() == Some(&cron.timezone))
            && (cron.startup_command.is_empty()
                || planned.peek(&COMMAND).as_ref() == Some(&cron.startup_command))
            && (cron.args.is_empty() || planned.peek(&ARGS).as_ref() == Some(&cron.args))
        {
            let detail = format!(
                "The trigger {} already fires this job at {schedule:?}. Leave `schedule` out, and import {} as a \
                 `scwjobs_job_trigger`. Or delete that trigger.",
                trigger.name,
                platform.id(trigger.id)
            );
            cx.warn(warning("The job would run twice", detail, SCHEDULE.path()));
        }
    }
}
