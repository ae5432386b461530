//! Between an identity's attributes and its types. No I/O.

use plugin::{Object, Result, State};
use serde::{Deserialize, Serialize};

use super::schema::*;
use crate::{
    identity::{
        Record,
        apply::KeyPlan,
        observe::Observed,
        rotation::{Age, life_of},
    },
    job::credentials::{self, Credentials, Identity},
    platform::{
        Platform,
        job_key::{self, JobKey},
    },
    runner::{Purpose, Spec},
    terraform::{BareId, ID, PROJECT_ID, REGION, Time, own_id},
};

/// What the next plan must know beside the attributes.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// `None` if there is no key that works.
    pub age: Option<Age>,
    /// Whether it has drift that no argument shows.
    pub needs_repair: bool,
    /// Whether an apply has made a key and then failed or was killed, so that older ones may be left.
    pub is_unfinished: bool,
    /// Whether its application was deleted, and it stays in the state only to be replaced.
    pub is_gone: bool,
    /// Whether a replacement has failed to delete it.
    pub must_be_replaced: bool,
    /// Tells a delete that a create follows.
    pub is_replaced: bool,
}

pub fn private(state: &State) -> Result<Private> {
    Ok(state.private()?.unwrap_or_default())
}

pub fn spec(values: &Object) -> Result<Spec> {
    Ok(Spec {
        purpose: Purpose::Identity,
        name: values.get(&NAME)?,
        organization: values.get(&ORGANIZATION_ID)?.0,
        project: values.get(&PROJECT_ID)?.0,
        extra_permission_sets: values.get(&PERMISSION_SETS)?,
        registry_project: None,
        expires_at: None,
    })
}

pub fn record(values: &Object) -> Result<Record> {
    let references = credentials::references(&values.get(&CREDENTIALS)?);
    Ok(Record {
        application: own_id(values)?.uuid,
        policy: values.get(&POLICY_ID)?.map(|id| id.0),
        version: references.into_values().next(),
    })
}

/// What the plan has decided.
pub fn key_plan(planned: &Object) -> Result<KeyPlan> {
    Ok(match planned.peek(&ACCESS_KEY).flatten() {
        Some(access_key) => KeyPlan::Keep(access_key),
        None => KeyPlan::Renew(planned.get(&EXPIRES_AFTER)?.map(|time| time.0)),
    })
}

/// Plans the credentials with all their names, so that a job can check them, and with what is known of their values.
pub fn plan_credentials(planned: &mut Object, keeps_key: bool) {
    let Some(has_s3) = planned.peek(&S3) else {
        return planned.set_unknown(&CREDENTIALS);
    };
    let mut known = Credentials::new();
    if keeps_key {
        known = planned.peek(&CREDENTIALS).unwrap_or_default();
        copy_for_s3(&mut known);
    }
    if let (Some(region), Some(project), Some(organization)) = (
        planned.peek(&REGION),
        planned.peek(&PROJECT_ID),
        planned.peek(&ORGANIZATION_ID),
    ) {
        known.extend(credentials::of_place(&region, project.0, organization.0));
    }
    let entries = credentials::names(has_s3).map(|name| (name.to_owned(), known.remove(name)));
    planned.set_partial_map(&CREDENTIALS, entries.collect());
}

/// S3 takes the same key under other names.
fn copy_for_s3(credentials: &mut Credentials) {
    for (name, for_s3) in [
        (job_key::ACCESS_KEY, job_key::S3_ACCESS_KEY),
        (job_key::SECRET_KEY, job_key::S3_SECRET_KEY),
    ] {
        if let Some(value) = credentials.get(name).cloned() {
            credentials.insert(for_s3.to_owned(), value);
        }
    }
}

/// The state of what is `observed`, with the arguments of `values`. With no key that works, their outputs stay.
pub fn state(
    platform: &Platform,
    mut values: Object,
    observed: &Observed,
    private: Private,
) -> Result<State> {
    let application = &observed.iam.application;
    values.set(&ID, platform.id(application.id));
    values.set(&APPLICATION_ID, BareId(application.id));
    values.set(
        &POLICY_ID,
        observed.iam.policy.as_ref().map(|it| BareId(it.entity.id)),
    );
    let Some((key, stored)) = observed.current() else {
        if !values.is_known(&CREDENTIALS) {
            values.set(&CREDENTIALS, Credentials::new());
        }
        return Ok(State::from(values).with_private(&private));
    };

    let spec = spec(&values)?;
    let job_key = JobKey {
        has_s3: values.get(&S3)?,
        life: life_of(key),
    };
    let mut variables = credentials::of_place(platform.region(), spec.project, spec.organization);
    variables.insert(job_key::ACCESS_KEY.to_owned(), key.access_key.clone());
    copy_for_s3(&mut variables);
    let names = job_key.secrets().iter();
    let references = names.map(|&name| (name.to_owned().into(), stored.pointer()));
    let identity = Identity::among(job_key, &variables);
    values.set(
        &CREDENTIALS,
        identity.credentials(platform.region(), &references.collect()),
    );
    values.set(&ACCESS_KEY, key.access_key.clone());
    values.set(&EXPIRES_AT, key.expires_at.map(Time));
    Ok(State::from(values).with_private(&Private {
        age: Some(Age::of(key, platform.now())),
        ..private
    }))
}
