//! An IAM application, policy and API key that may start the jobs of one project.
//!
//! `observe` reads what exists, `decide` lists the steps from there to the [`Spec`], and `act` takes
//! them. A runner has drifted when `decide` returns steps. A job's identity takes the same steps, for another [`Purpose`].

mod act;
mod decide;
mod error;
mod import;
mod messages;
mod names;
mod observe;
mod purpose;
mod spec;
mod step;
mod tags;
pub mod terraform;
#[cfg(test)]
mod tests;

use scaleway::iam::{ApiKey, Entities, Entity};
use uuid::Uuid;

use self::error::Result;
pub use self::{
    act::{create_application, delete_new_key, perform},
    decide::{KeyChange, Upkeep, decide},
    error::{Error, RefusedSetting},
    messages::finding,
    names::{listed, reserve, reserve_if_renamed},
    observe::{Lookup, Observed, look_up},
    purpose::Purpose,
    spec::Spec,
    step::Step,
    tags::project_of,
};
use crate::platform::{During, Partial, Platform};

/// The ids by which a runner is found again, whatever has become of its names and tags.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub purpose: Purpose,
    pub organization: Uuid,
    pub application: Uuid,
    pub policy: Option<Uuid>,
    pub access_key: Option<String>,
    /// The access keys of replaced keys that are still to be deleted.
    pub old_keys: Vec<String>,
}

impl Record {
    /// Of an application of which nothing else is known.
    pub fn bare(spec: &Spec, application: Uuid) -> Self {
        Self {
            purpose: spec.purpose,
            organization: spec.organization,
            application,
            policy: None,
            access_key: None,
            old_keys: Vec::new(),
        }
    }
}

/// A runner as it is now.
#[derive(Debug)]
struct Runner {
    application: Uuid,
    policy: Option<Uuid>,
    /// It has its secret only if it was just made.
    key: Option<ApiKey>,
    /// The access keys of replaced keys that are still to be deleted.
    old_keys: Vec<String>,
    /// What exists, as far as a spec can express it.
    actual: Spec,
    upkeep: Upkeep,
    /// The steps from what exists to `actual`: the drift that no argument can show.
    repairs: Vec<Step>,
}

impl Runner {
    /// Describes what was observed of the runner that `spec` asks for.
    fn new(observed: Observed, spec: &Spec, upkeep: Upkeep) -> Self {
        let actual = observed.as_spec(spec);
        let repairs = decide(&actual, &observed, KeyChange::Keep, upkeep);
        let full_repairs = decide(&actual, &observed, KeyChange::Keep, Upkeep::Full);
        // An imported runner that needs no allowance is held to the same standard as a created one.
        let upkeep = if repairs == full_repairs {
            Upkeep::Full
        } else {
            upkeep
        };
        Self {
            application: observed.application.id,
            policy: observed.policy.map(|policy| policy.entity.id),
            key: observed.key,
            old_keys: observed.old_keys,
            actual,
            upkeep,
            repairs,
        }
    }
}

/// Makes a runner, after deleting what unfinished creates of its name left.
///
/// # Errors
/// If a finished runner has the name, or a request fails. Once the application exists it comes with
/// the error, and without a key unless the error says that one is left.
async fn create(platform: &Platform, spec: &Spec) -> Result<Runner, Partial<Runner, Error>> {
    let reservation = names::reserve(platform, spec, None).await?;
    for &application in &reservation.unfinished {
        destroy(platform, &Record::bare(spec, application)).await?;
    }

    let client = platform.client.retrying_not_found();
    let mut observed = Observed {
        application: act::create_application(&client, spec).await?,
        policy: None,
        key: None,
        old_keys: Vec::new(),
    };
    let steps = decide(spec, &observed, KeyChange::Renew, Upkeep::Full);
    let mut result = act::perform(&client, spec, &mut observed, steps).await;
    if let Err(failure) = result {
        result = Err(act::roll_back_key(&client, &mut observed.key, failure).await);
    }
    Partial::of(Runner::new(observed, spec, Upkeep::Full), result)
}

/// Makes the change from `prior` to `planned`, and repairs drift. A name or permission sets that are
/// the same in both stay as they are now, even if somebody has changed them since.
///
/// # Errors
/// If another runner has the new name, if the application or a key that is to be kept has been
/// deleted, or if a request fails. After any write, the runner as it then is comes with the error.
async fn update(
    platform: &Platform,
    record: &Record,
    prior: &Spec,
    planned: &Spec,
    key_change: KeyChange,
) -> Result<Runner, Partial<Runner, Error>> {
    let Lookup::Found(mut observed) = observe::look_up(&platform.client, record).await? else {
        return Err(Error::DeletedSincePlan.into());
    };
    if key_change == KeyChange::Keep && observed.key.is_none() {
        return Err(Error::DeletedSincePlan.into());
    }
    let spec = planned.rebased(prior, &observed.as_spec(prior));

    let _reservation = names::reserve_if_renamed(platform, &spec, &observed.application).await?;
    let steps = decide(&spec, &observed, key_change, Upkeep::Full);
    let result = act::perform(&platform.client, &spec, &mut observed, steps).await;
    Partial::of(Runner::new(*observed, &spec, Upkeep::Full), result)
}

/// Deletes the keys first and the application last, so that a destroy cut short can be finished.
/// What is already gone is no error.
pub async fn destroy(platform: &Platform, record: &Record) -> Result<()> {
    let client = &platform.client;
    let mut access_keys = Vec::new();
    let policy = match observe::look_up(client, record).await? {
        Lookup::Found(observed) => {
            access_keys.extend(observed.key.map(|key| key.access_key));
            access_keys.extend(observed.old_keys);
            observed.policy.map(|policy| policy.entity.id)
        }
        Lookup::OnlyPolicy(policy) => Some(policy),
        Lookup::Deleted => None,
    };
    for access_key in access_keys {
        client
            .delete_api_key(&access_key)
            .await
            .during(format!("delete the {}'s key", record.purpose))?;
    }
    if let Some(policy) = policy {
        client
            .delete_entity(Entities::Policies, policy)
            .await
            .during(format!("delete the {}'s policy", record.purpose))?;
    }
    client
        .delete_entity(Entities::Applications, record.application)
        .await
        .during(format!("delete the {}'s application", record.purpose))?;
    Ok(())
}

/// Whether the application is that of a runner or an identity of `project` whose create is under way, or was cut short.
pub fn is_unfinished(application: &Entity, project: Uuid) -> bool {
    let is_ours = |purpose| tags::is_owned_by(application, purpose, project);
    (is_ours(Purpose::Runner) || is_ours(Purpose::Identity)) && tags::is_unfinished(application)
}
