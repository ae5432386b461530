//! Job definitions and their triggers.

use std::collections::BTreeMap;

use scaleway::{
    Kind, Optional,
    jobs::{Definition, DefinitionFields},
};

use super::{
    Trial,
    fields::{scheduled, with_variables},
    references,
};
use crate::{
    doctor::{
        check::{Answer, Doubt, Finding, all_of, differs, expect_accepted, not_checked, one_line},
        wait::{LISTING, Wait},
    },
    platform::During,
};

/// For a schedule that is not meant to fire, even if the doctor is killed.
const LEAP_DAY: &str = "0 0 29 2 *";

pub async fn unchecked_images(trial: &Trial<'_>) -> Finding {
    let job = trial.job("image").await?;
    let absent = DefinitionFields {
        image_uri: Some(format!(
            "rg.{}.scw.cloud/{}/absent:1",
            trial.platform.region(),
            trial.throwaways.name
        )),
        ..DefinitionFields::default()
    };
    let judge = |what: &str, result: scaleway::Result<Definition>| match result {
        Err(scaleway::Error::Refused(refusal)) if refusal.kind == Kind::NotFound => {
            differs(format!("{what} was refused. {}", one_line(&refusal)))
        }
        Err(error) if error.is(Kind::Quota) => Err(error).during("create a job")?,
        result => expect_accepted(what, result),
    };
    let updated = trial.client().update_definition(job.id, &absent).await;
    let updated = judge("An update to an image that does not exist", updated)?;
    let created = trial.throwaways.job("absent-image", absent).await;
    all_of([Ok(updated), judge("A new job with that image", created)])
}

pub async fn storage_ceiling(trial: &Trial<'_>) -> Finding {
    let job = trial.job("storage").await?;
    let largest = DefinitionFields {
        local_storage_capacity: Some(10_240),
        ..DefinitionFields::default()
    };
    let what = format!(
        "10240 MiB of storage with {} MiB of memory",
        job.memory_limit
    );
    let updated = trial.client().update_definition(job.id, &largest).await;
    if let Ok(job) = &updated
        && job.local_storage_capacity != 10_240
    {
        return differs(format!("{what} became {} MiB.", job.local_storage_capacity));
    }
    expect_accepted(&what, updated)
}

pub async fn variables_replaced(trial: &Trial<'_>) -> Finding {
    let job = trial
        .job_with("variables", with_variables(&[("A", "1")]))
        .await?;
    if !job.environment_variables.contains_key("A") {
        return not_checked("A job did not show the variable that it was made with.");
    }
    let variables_after = async |variables| {
        let fields = with_variables(variables);
        let updated = trial.client().update_definition(job.id, &fields).await;
        let updated = updated.during("update a job");
        updated.map(|job| job.environment_variables)
    };
    if variables_after(&[("B", "2")]).await?.contains_key("A") {
        return differs("A variable stayed after an update that left it out.");
    }
    if variables_after(&[]).await? != BTreeMap::new() {
        return differs("A variable stayed after an update with an empty map.");
    }
    Ok("An update replaced the variables, and an empty map cleared them.".to_owned())
}

pub async fn variable_limits(trial: &Trial<'_>) -> Finding {
    let job = trial
        .job_with("long-variables", with_variables(&[("A", "1")]))
        .await?;
    let long_name = "N".repeat(101);
    let long_value = "v".repeat(7000);
    let mut parts = Vec::new();
    for (what, variable) in [
        ("A name of 101 characters", (long_name.as_str(), "1")),
        ("A value of 7000 characters", ("A", long_value.as_str())),
        ("The name SCW_DEFAULT_ZONE", ("SCW_DEFAULT_ZONE", "1")),
    ] {
        let fields = with_variables(&[variable]);
        let updated = trial.client().update_definition(job.id, &fields).await;
        parts.push(expect_accepted(what, updated));
    }
    all_of(parts)
}

pub async fn plain_cron(trial: &Trial<'_>) -> Finding {
    let job = trial.job_with("cron", scheduled(LEAP_DAY)).await?;
    let mut accepted = Vec::new();
    for cron in [
        "@yearly",
        "0 0 29 2 ?",
        "0 0 L 2 *",
        "0 0 9W 2 *",
        "0 0 * 2 1#2",
        "0 0 0 29 2 *",
    ] {
        let updated = trial
            .client()
            .update_definition(job.id, &scheduled(cron))
            .await;
        if let Answer::Accepted(_) = Answer::to("update a job", updated)? {
            accepted.push(format!("`{cron}`"));
        }
    }
    if accepted.is_empty() {
        return Ok("A name, six fields, and each of ?, L, W and # were refused.".to_owned());
    }
    differs(format!(
        "These schedules were accepted: {}.",
        accepted.join(", ")
    ))
}

pub async fn deleted_jobs(trial: &Trial<'_>) -> Finding {
    let client = trial.client();
    let job = trial.job("deleted").await?;
    let trigger = trial.throwaways.trigger(job.id, "deleted", LEAP_DAY).await;
    let trigger = trigger.during("create a trigger");
    let reference = references::add_one(trial, job.id).await;
    let deleted = trial.throwaways.delete_job_whole(job.id).await;
    deleted.during("delete a job")?;

    let of_the_job = match client.definition(job.id).await {
        Err(error) if error.is(Kind::Denied) => differs("A deleted job answered 403."),
        read => judge_gone("job", read),
    };
    let of_the_trigger = match trigger {
        Ok(trigger) => judge_gone("job's trigger", client.trigger(trigger.id).await),
        Err(error) => Err(error.into()),
    };
    let of_the_reference = match reference {
        Ok(reference) => judge_gone("job's reference", client.reference(reference.id).await),
        Err(doubt) => Err(doubt),
    };
    all_of([of_the_job, of_the_trigger, of_the_reference])
}

fn judge_gone<T>(what: &str, read: scaleway::Result<T>) -> Finding {
    match read.optional().during(format!("read a deleted {what}"))? {
        None => Ok(format!("A deleted {what} answered 404.")),
        Some(_) => differs(format!("A deleted {what} could still be read.")),
    }
}

pub async fn independent_triggers(trial: &Trial<'_>) -> Finding {
    let job = trial.job_with("triggers", scheduled(LEAP_DAY)).await?;
    let create = async |purpose| trial.throwaways.trigger(job.id, purpose, LEAP_DAY).await;
    let first = create("first").await.during("create a trigger")?;

    let mut wait = Wait::up_to(LISTING, trial.clock());
    let listed = loop {
        let listed = trial.client().triggers(job.id).await;
        let listed = listed.during("list the triggers")?;
        if listed.iter().any(|trigger| trigger.id == first.id) {
            break listed;
        }
        if !wait.pause().await? {
            return not_checked("A new trigger was never listed.");
        }
    };
    let apart = if listed.len() > 1 {
        differs("A job's own schedule was listed among its triggers.")
    } else {
        Ok("A job's own schedule was none of its triggers.".to_owned())
    };

    let several = expect_accepted("A second trigger", create("second").await);
    if several.is_err() {
        return all_of([apart, several]);
    }
    let named_once: Result<_, Doubt> = match Answer::to("create a trigger", create("first").await)?
    {
        Answer::Accepted(_) => differs("Two triggers of a job got one name."),
        Answer::Refused(refusal) if refusal.kind == Kind::Quota => differs(format!(
            "A third trigger was refused. {}",
            one_line(&refusal)
        )),
        Answer::Refused(_) => Ok("A name that was taken was refused.".to_owned()),
    };
    all_of([apart, several, named_once])
}
