//! IAM, on one application.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use scaleway::{
    Client, Kind,
    iam::{ApiKey, Entities, Entity, EntityFields, NewApiKey},
};

use super::{Trial, runs, share};
use crate::{
    doctor::{
        check::{Doubt, Finding, all_of, differs, expect_refused, not_checked, one_line},
        wait::{Wait, seconds},
    },
    platform::During,
};

/// What it is assumed to take to make a reference. They are in the order in which they are sent.
const SETS: [&str; 3] = [
    "SecretManagerReadOnly",
    "SecretManagerSecretAccess",
    "ServerlessJobsFullAccess",
];
/// How long the key with those rights lasts, if the doctor is killed.
const KEY_LIFE: SignedDuration = SignedDuration::from_mins(15);
/// How long a new key is given to work.
const SPREADING: Duration = Duration::from_secs(60);

/// A new key with [`SETS`] on the project, which has started a job. It is nowhere but in this process.
pub struct RunnerKey {
    client: Client,
    /// How long that took, unless it worked at once.
    pub delay: Option<Duration>,
}

async fn application<'t>(trial: &'t Trial<'_>) -> Result<&'t Entity, Doubt> {
    let make = async {
        trial.room.for_policies.clone()?;
        let organization = trial.platform.default_organization()?;
        let created = trial.throwaways.application(organization).await;
        Ok(created.during("create an application")?)
    };
    share(&trial.application, make).await
}

async fn policy<'t>(trial: &'t Trial<'_>) -> Result<&'t Entity, Doubt> {
    let make = async {
        let application = application(trial).await?;
        let created = trial.throwaways.policy(application, "runner", &SETS).await;
        Ok(created.during("create a policy")?)
    };
    share(&trial.policy, make).await
}

async fn create_key(
    trial: &Trial<'_>,
    application: &Entity,
    expires_at: Option<Timestamp>,
) -> scaleway::Result<ApiKey> {
    let key = NewApiKey {
        application_id: application.id,
        description: trial.throwaways.name.as_str(),
        default_project_id: trial.throwaways.project,
        expires_at,
    };
    trial.client().create_api_key(&key).await
}

pub async fn runner_key<'t>(trial: &'t Trial<'_>) -> Result<&'t RunnerKey, Doubt> {
    share(&trial.runner_key, make_runner_key(trial)).await
}

/// A client with the new key. That it never worked is no difference of the caller's.
pub async fn working_runner_key<'t>(trial: &'t Trial<'_>) -> Result<&'t Client, Doubt> {
    match runner_key(trial).await {
        Ok(key) => Ok(&key.client),
        Err(Doubt::Differs(seen) | Doubt::NotChecked(seen)) => not_checked(seen),
    }
}

async fn make_runner_key(trial: &Trial<'_>) -> Result<RunnerKey, Doubt> {
    policy(trial).await?;
    let job = trial.job("new-key").await?;
    // Before the key is made, as a wait after that would hide how long it takes to work.
    let place = trial.places_for(1).await?;
    let now = trial.client().now().or(job.created_at);
    let expiry =
        now.and_then(|now| Timestamp::from_second(now.as_second() + KEY_LIFE.as_secs()).ok());
    if expiry.is_none() {
        return not_checked("No answer told the server's time.");
    }
    let key = create_key(trial, application(trial).await?, expiry).await;
    let Some(secret_key) = key.during("create an API key")?.secret_key else {
        return not_checked("A new API key came without its secret key.");
    };
    let client = trial.client().with_key(&secret_key);

    let mut wait = Wait::up_to(SPREADING, trial.clock());
    let started = loop {
        match client.start(job.id, &runs::start_of(1)).await {
            Err(error) if error.is(Kind::Denied) || error.is(Kind::Unauthenticated) => {}
            started => break started.during("start a job with a new key")?,
        }
        if !wait.pause().await? {
            let limit = seconds(SPREADING);
            return differs(format!(
                "A new key still could not start a job after {limit}."
            ));
        }
    };
    let delay = wait.delay();
    let mut have_ended = true;
    for run in &started {
        have_ended &= runs::let_end(trial, run).await;
    }
    place.give_back(have_ended);
    Ok(RunnerKey { client, delay })
}

pub async fn tags(trial: &Trial<'_>) -> Finding {
    let application = application(trial).await?;
    let tag = async |text: &str| {
        let fields = EntityFields {
            name: &application.name,
            tags: &[text.to_owned()],
            ..EntityFields::default()
        };
        let kind = Entities::Applications;
        trial
            .client()
            .update_entity(kind, application.id, &fields)
            .await
    };
    tag("doctor.plain").await.during("tag an application")?;
    expect_refused("A tag with a colon", tag("doctor:colon").await)
}

pub async fn keys_need_no_expiry(trial: &Trial<'_>) -> Finding {
    let created = create_key(trial, application(trial).await?, None).await;
    let key = match created {
        // A quota may refuse it too, so a refusal counts only if it is about the expiry.
        Err(scaleway::Error::Refused(refusal)) if refusal.mentions("expir") => {
            return differs(format!(
                "A key with no expiry was refused. {}",
                one_line(&refusal)
            ));
        }
        created => created.during("create an API key")?,
    };
    let deleted = trial.client().delete_api_key(&key.access_key).await;
    deleted.during("delete an API key")?;
    match key.expires_at {
        None => Ok("A key was made with no expiry.".to_owned()),
        Some(time) => differs(format!(
            "A key that was asked for with no expiry got one: {time}."
        )),
    }
}

pub async fn names_repeat(trial: &Trial<'_>) -> Finding {
    let application = application(trial).await?;
    let namesake = trial
        .throwaways
        .application(application.organization_id)
        .await;
    let applications = judge_namesake("application", namesake);
    let policies = async {
        policy(trial).await?;
        let namesake = trial
            .throwaways
            .policy(application, "runner", &SETS[..1])
            .await;
        judge_namesake("policy", namesake)
    };
    all_of([applications, policies.await])
}

/// A quota may refuse it too, so a refusal counts only if it is about the name.
fn judge_namesake(what: &str, created: scaleway::Result<Entity>) -> Finding {
    match created {
        Err(scaleway::Error::Refused(refusal))
            if refusal.status == 409 || refusal.mentions("name") =>
        {
            differs(format!(
                "A second {what} of one name was refused. {}",
                one_line(&refusal)
            ))
        }
        created => {
            created.during(format!("create a second {what}"))?;
            Ok(format!("A second {what} of one name was accepted."))
        }
    }
}

pub async fn rules_echoed(trial: &Trial<'_>) -> Finding {
    let policy = policy(trial).await?;
    let rules = trial.client().permission_sets_in_order(policy.id).await;
    let rules = rules.during("list a policy's rules")?;
    let echoed = if rules == [SETS] {
        Ok("A rule gave its permission sets back as they were sent.".to_owned())
    } else {
        differs("A rule did not give its permission sets back as they were sent.")
    };

    let mix = ["ProjectReadOnly", "ServerlessJobsReadOnly"];
    let mixed = match trial
        .throwaways
        .policy(application(trial).await?, "mixed", &mix)
        .await
    {
        Err(error) if error.is(Kind::Quota) => {
            Err(error).during("create a policy").map_err(Doubt::from)
        }
        created => expect_refused(
            "A rule with a project's and the organization's sets",
            created,
        ),
    };
    all_of([echoed, mixed])
}

pub async fn sets_listed(trial: &Trial<'_>) -> Finding {
    let organization = policy(trial).await?.organization_id;
    let listed = match trial
        .client()
        .failing_fast()
        .permission_sets(organization)
        .await
    {
        // The key has just made a policy, so it has the rights of one that applies an identity.
        Err(scaleway::Error::Refused(refusal)) if [403, 404].contains(&refusal.status.as_u16()) => {
            return differs(format!(
                "The list of permission sets was refused. {}",
                one_line(&refusal)
            ));
        }
        listed => listed.during("list the permission sets")?,
    };
    let is_listed = |name: &str| {
        listed
            .iter()
            .any(|set| set.name == name && set.is_for_projects())
    };
    match SETS.into_iter().find(|name| !is_listed(name)) {
        None => Ok("Three sets that a rule grants on a project were listed so.".to_owned()),
        Some(name) => differs(format!("{name} was not listed as a project's set.")),
    }
}
