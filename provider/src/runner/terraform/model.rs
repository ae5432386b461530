//! Between a runner's attributes and its types. No I/O.

use plugin::{Object, Result, State};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::schema::{
    ACCESS_KEY, APPLICATION_ID, EXPIRES_AT, EXTRA_PERMISSION_SETS, ID, KEY_VERSION, NAME,
    ORGANIZATION_ID, POLICY_ID, PROJECT_ID, REGISTRY_PROJECT_ID, SECRET_KEY,
};
use crate::{
    runner::{
        Purpose, Record, Runner,
        decide::{KeyChange, Upkeep},
        spec::Spec,
    },
    terraform::{BareId, Time},
};

/// What the provider remembers of a runner beside its attributes.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// Whether the key's expiry was configured, rather than set by the organization.
    pub expiry_was_asked: bool,
    /// Whether the runner has drift that no argument shows.
    pub needs_repair: bool,
    /// Whether only the policy is left.
    pub application_gone: bool,
    /// The access keys of replaced keys that are still to be deleted.
    pub old_keys: Vec<String>,
    /// Absent from state of schema version 0.
    pub upkeep: Option<Upkeep>,
}

/// The private state, or the defaults if there is none.
pub fn private(state: &State) -> Result<Private> {
    Ok(state.private()?.unwrap_or_default())
}

/// The spec in planned or stored values. An expiry that is not known yet is none.
pub fn spec(values: &Object) -> Result<Spec> {
    Ok(Spec {
        purpose: Purpose::Runner,
        name: values.get(&NAME)?,
        organization: values.get(&ORGANIZATION_ID)?.0,
        project: values.get(&PROJECT_ID)?.0,
        extra_permission_sets: values.get(&EXTRA_PERMISSION_SETS)?,
        registry_project: values.get(&REGISTRY_PROJECT_ID)?.map(|id| id.0),
        expires_at: values.peek(&EXPIRES_AT).flatten().map(|time| time.0),
    })
}

/// The stored ids.
pub fn record(state: &State) -> Result<Record> {
    Ok(Record {
        purpose: Purpose::Runner,
        organization: state.values.get(&ORGANIZATION_ID)?.0,
        application: state.values.get(&ID)?.0,
        policy: state.values.get(&POLICY_ID)?.map(|id| id.0),
        access_key: state.values.get(&ACCESS_KEY)?,
        old_keys: private(state)?.old_keys,
    })
}

/// The stored upkeep. Where there is none, a missing secret key tells of an import.
pub fn upkeep(state: &State) -> Result<Upkeep> {
    Ok(match private(state)?.upkeep {
        Some(upkeep) => upkeep,
        None if state.values.is_null(&SECRET_KEY) => Upkeep::AsImported,
        None => Upkeep::Full,
    })
}

/// Whether an update needs a new key. A value that is not known yet counts as changed.
pub fn key_change(prior: &State, config: &Object, planned: &Object) -> Result<KeyChange> {
    let has_no_key = prior.values.is_null(&ACCESS_KEY);
    let version_changes = !planned.agrees_with(&prior.values, &KEY_VERSION);
    let expiry_changes = !planned.agrees_with(&prior.values, &EXPIRES_AT);
    let expiry_is_removed = private(prior)?.expiry_was_asked && config.is_null(&EXPIRES_AT);
    if has_no_key || version_changes || expiry_changes || expiry_is_removed {
        Ok(KeyChange::Renew)
    } else {
        Ok(KeyChange::Keep)
    }
}

/// The state that describes `runner`. What Scaleway does not tell stays as in `prior`: `key_version`, and
/// the secret key for as long as it is the key's.
pub fn refreshed(prior: &State, runner: Runner) -> Result<State> {
    let expiry_was_asked = private(prior)?.expiry_was_asked;
    Ok(overwrite(
        prior.values.clone(),
        runner,
        Private {
            expiry_was_asked,
            ..Private::default()
        },
    ))
}

/// The state after an apply of `planned` that got as far as `runner`. The planned `key_version` is stored
/// only beside a new key, so that a rotation which made none is planned again.
pub fn reached(prior: &State, planned: &Object, runner: Runner) -> Result<State> {
    let prior_key = prior.values.get(&ACCESS_KEY)?;
    let has_new_key = runner
        .key
        .as_ref()
        .is_some_and(|key| Some(&key.access_key) != prior_key.as_ref());
    if !has_new_key {
        return refreshed(prior, runner);
    }
    let mut values = prior.values.clone();
    values.copy(&KEY_VERSION, planned);
    Ok(overwrite(
        values,
        runner,
        Private {
            expiry_was_asked: spec(planned)?.expires_at.is_some(),
            ..Private::default()
        },
    ))
}

/// The state after an apply of `planned` that succeeded.
pub fn applied(prior: &State, planned: &Object, runner: Runner) -> Result<State> {
    let mut state = reached(prior, planned, runner)?;
    // The update may have left others' later changes to these in place. Terraform insists on the planned
    // values, and the next refresh reads the real ones.
    state.values.copy(&NAME, planned);
    state.values.copy(&EXTRA_PERMISSION_SETS, planned);
    Ok(state)
}

/// The state of a runner of which only `policy` is left. It is kept so that a destroy finds the policy.
pub fn without_application(prior: &State, policy: Uuid) -> State {
    let mut values = prior.values.clone();
    values.set(&POLICY_ID, BareId(policy));
    values.set(&ACCESS_KEY, None);
    values.set(&SECRET_KEY, None);
    State::from(values).with_private(&Private {
        application_gone: true,
        ..Private::default()
    })
}

/// Writes all that is known of `runner` over `values` and `private`.
fn overwrite(mut values: Object, runner: Runner, private: Private) -> State {
    let actual = runner.actual;
    values.set(&NAME, actual.name);
    values.set(&ORGANIZATION_ID, BareId(actual.organization));
    values.set(&PROJECT_ID, BareId(actual.project));
    values.set(&EXTRA_PERMISSION_SETS, actual.extra_permission_sets);
    values.set(&REGISTRY_PROJECT_ID, actual.registry_project.map(BareId));
    values.set(&EXPIRES_AT, actual.expires_at.map(Time));
    values.set(&ID, BareId(runner.application));
    values.set(&APPLICATION_ID, BareId(runner.application));
    values.set(&POLICY_ID, runner.policy.map(BareId));

    let access_key = runner.key.as_ref().map(|key| key.access_key.clone());
    if values.peek(&ACCESS_KEY).flatten() != access_key {
        values.set(&ACCESS_KEY, access_key);
        values.set(&SECRET_KEY, runner.key.and_then(|key| key.secret_key));
    }
    State::from(values).with_private(&Private {
        needs_repair: !runner.repairs.is_empty(),
        old_keys: runner.old_keys,
        upkeep: Some(runner.upkeep),
        ..private
    })
}

#[cfg(test)]
mod tests {
    use scaleway::Secret;

    use super::*;
    use crate::runner::tests::fixtures::{self, APPLICATION, POLICY, key};

    fn runner_with_key(access_key: &str, secret_key: Option<&str>) -> Runner {
        let mut observed = fixtures::in_order();
        let mut key = key(access_key);
        key.secret_key = secret_key.map(Secret::new);
        observed.key = Some(key);
        Runner::new(observed, &fixtures::spec(), Upkeep::Full)
    }

    fn stored() -> State {
        refreshed(
            &State::default(),
            runner_with_key("OLD", Some("old secret")),
        )
        .unwrap()
    }

    fn with_version(version: i64) -> Object {
        let mut values = stored().values;
        values.set(&KEY_VERSION, version);
        values
    }

    fn secret_key(state: &State) -> Option<String> {
        let secret = state.values.get(&SECRET_KEY).unwrap();
        secret.map(|secret| secret.expose_text())
    }

    #[test]
    fn a_spec_and_its_ids_come_back_from_the_state() {
        let mut full = fixtures::spec();
        full.extra_permission_sets.insert("Extra".to_owned());
        full.registry_project = Some(Uuid::from_u128(9));
        full.expires_at = Some("2999-01-01T00:00:00Z".parse().unwrap());
        let mut runner = runner_with_key("KEY", None);
        runner.actual = full.clone();
        runner.old_keys = vec!["OLD".to_owned()];

        let state = refreshed(&State::default(), runner).unwrap();
        assert_eq!(spec(&state.values).unwrap(), full);
        let expected = Record {
            purpose: Purpose::Runner,
            organization: full.organization,
            application: APPLICATION,
            policy: Some(POLICY),
            access_key: Some("KEY".to_owned()),
            old_keys: vec!["OLD".to_owned()],
        };
        assert_eq!(record(&state).unwrap(), expected);
    }

    #[test]
    fn the_secret_key_stays_only_as_long_as_its_key() {
        let same = refreshed(&stored(), runner_with_key("OLD", None)).unwrap();
        assert_eq!(secret_key(&same).as_deref(), Some("old secret"));

        let mut keyless = runner_with_key("OLD", None);
        keyless.key = None;
        assert_eq!(secret_key(&refreshed(&stored(), keyless).unwrap()), None);
        assert_eq!(secret_key(&without_application(&stored(), POLICY)), None);
    }

    #[test]
    fn the_planned_key_version_is_stored_only_beside_a_new_key() {
        let planned = with_version(2);
        let failed = reached(&stored(), &planned, runner_with_key("OLD", None)).unwrap();
        assert_eq!(failed.values.get(&KEY_VERSION).unwrap(), None);

        let renewed = runner_with_key("NEW", Some("new secret"));
        let rotated = reached(&stored(), &planned, renewed).unwrap();
        assert_eq!(rotated.values.get(&KEY_VERSION).unwrap(), Some(2));
        assert_eq!(secret_key(&rotated).as_deref(), Some("new secret"));
    }

    #[test]
    fn any_change_of_key_version_renews_the_key() {
        let change = |from: &Object, to: &Object| {
            key_change(&stored().with_values(from.clone()), to, to).unwrap()
        };
        let unset = stored().values;
        let mut unknown = stored().values;
        unknown.set_unknown(&KEY_VERSION);

        assert_eq!(change(&unset, &unset), KeyChange::Keep);
        assert_eq!(change(&with_version(1), &with_version(1)), KeyChange::Keep);
        assert_eq!(change(&unset, &with_version(0)), KeyChange::Renew);
        assert_eq!(change(&with_version(2), &with_version(1)), KeyChange::Renew);
        assert_eq!(change(&with_version(1), &unset), KeyChange::Renew);
        assert_eq!(change(&unset, &unknown), KeyChange::Renew);
    }

    #[test]
    fn private_state_of_version_0_opens() {
        let notes = serde_json::json!({
            "expiry_was_asked": true, "needs_repair": false, "application_gone": false,
        });
        let mut state = stored().with_private(&notes);
        assert!(private(&state).unwrap().expiry_was_asked);
        assert_eq!(upkeep(&state).unwrap(), Upkeep::Full);

        state.values.set(&SECRET_KEY, None);
        assert_eq!(upkeep(&state).unwrap(), Upkeep::AsImported);
    }
}
