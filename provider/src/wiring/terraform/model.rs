//! A wiring's attributes and private state, to and from its types. No I/O.

use plugin::{Object, Result, State};
use scaleway::{Id, Region, jobs::Pointer};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::schema::*;
use crate::{
    job_secrets::{Entry, LooseEnds, Record},
    references::terraform::LATEST,
    secret_store::{
        Stored,
        terraform::{Repair, value},
    },
    terraform::JOB_DEFINITION_ID,
    wiring::{Report, Wiring},
};

/// A wiring's private state. The fields with a default came with schema version 1.
#[derive(Serialize, Deserialize)]
pub struct Private {
    project: Uuid,
    pub stored: Option<Stored>,
    holds_value: bool,
    #[serde(flatten)]
    pub repair: Repair,
    #[serde(default, skip_serializing_if = "LooseEnds::is_empty")]
    loose_ends: LooseEnds,
}

impl Private {
    /// What stands in for the private state that Terraform has dropped.
    pub fn assumed(values: &Object, project: Uuid) -> Self {
        Self {
            project,
            stored: None,
            holds_value: values.is_null(&SECRET_ID),
            repair: Repair::default(),
            loose_ends: LooseEnds::default(),
        }
    }
}

fn existing_secret(values: &Object) -> Result<Option<Pointer>> {
    let Some(secret) = values.get(&SECRET_ID)? else {
        return Ok(None);
    };
    let version = values
        .get(&SECRET_VERSION)?
        .unwrap_or_else(|| LATEST.to_owned());
    Ok(Some(Pointer {
        secret: secret.uuid,
        version,
    }))
}

/// What a plan wants.
pub fn entry(planned: &Object) -> Result<Entry> {
    Ok(match (existing_secret(planned)?, value(planned)?) {
        (Some(pointer), _) => Entry::Existing(pointer),
        (None, Some(value)) => Entry::Value(value),
        (None, None) => Entry::Unchanged,
    })
}

/// The wiring that a state records.
pub fn wiring(values: &Object, private: Private) -> Result<Wiring> {
    let target = known_target(values)?;
    let mut record = Record {
        loose_ends: private.loose_ends,
        ..Record::default()
    };
    if let Some(stored) = private.stored {
        record.values.insert(target.clone(), stored);
    } else if let Some(pointer) = existing_secret(values)? {
        record.existing.insert(target.clone(), pointer);
    }
    Ok(Wiring {
        job: values.get(&JOB_DEFINITION_ID)?.uuid,
        project: private.project,
        target,
        record,
        has_value: private.holds_value,
        reference: values.get(&ID)?.map(|id| id.uuid),
    })
}

/// The state of a wiring as reported, with the value that `values` have.
pub fn state(region: &Region, mut values: Object, report: Report) -> State {
    let Report {
        wiring,
        reference,
        damage,
    } = report;
    values.set(&ID, wiring.reference.map(|id| Id::new(region, id)));
    values.set(
        &REVISION,
        reference.and_then(|found| found.pointer.version.parse().ok()),
    );
    if wiring.stored().is_some() {
        values.set(&SECRET_ID, None);
        values.set(&SECRET_VERSION, None);
    } else if let Some(Pointer { secret, version }) = wiring.record.existing.get(&wiring.target) {
        values.set(&SECRET_ID, Id::new(region, *secret));
        if version != LATEST || !values.is_null(&SECRET_VERSION) {
            values.set(&SECRET_VERSION, Some(version.clone()));
        }
    }
    State::from(values).with_private(&Private {
        project: wiring.project,
        stored: wiring.stored().cloned(),
        holds_value: wiring.has_value,
        repair: Repair::of(damage),
        loose_ends: wiring.record.loose_ends,
    })
}

#[cfg(test)]
mod tests {
    use scaleway::jobs::{Reference, Target};

    use super::*;
    use crate::{
        job_secrets::Status,
        references::terraform::set_target,
        secret_store::testing::{JOB, at, stored, uuid},
    };

    fn target() -> Target {
        Target::Variable("A".to_owned())
    }

    /// The state of a wiring with this record, whose reference has `pointer`.
    fn state_of(record: Record, pointer: Option<Pointer>) -> State {
        let region = "fr-par".parse().unwrap();
        let mut values = Object::default();
        values.set(&JOB_DEFINITION_ID, Id::new(&region, JOB));
        set_target(&mut values, &target());
        let reference = pointer.map(|pointer| Reference {
            id: uuid(5),
            job: JOB,
            target: target(),
            pointer,
        });
        let report = Wiring::new(JOB, uuid(2000), target()).report(
            reference,
            Status {
                record,
                ..Status::default()
            },
        );
        state(&region, values, report)
    }

    fn private(state: &State) -> Private {
        state.private().unwrap().unwrap()
    }

    #[test]
    fn a_wiring_reads_back_from_its_state_as_it_was() {
        let of_value = Record {
            values: [(target(), stored(1, 3))].into(),
            ..Record::default()
        };
        let of_existing = |version| Record {
            existing: [(target(), at(1, version))].into(),
            ..Record::default()
        };
        for (record, version, shown) in [
            (of_value, "3", None),
            (of_existing("3"), "3", Some("3")),
            (of_existing(LATEST), LATEST, None),
        ] {
            let state = state_of(record.clone(), Some(at(1, version)));
            assert_eq!(state.values.get(&SECRET_VERSION).unwrap().as_deref(), shown);
            assert_eq!(state.values.get(&REVISION).unwrap(), version.parse().ok());
            assert!(!private(&state).repair.is_needed);
            let read_back = wiring(&state.values, private(&state)).unwrap();
            assert_eq!(
                (read_back.record, read_back.reference),
                (record, Some(uuid(5)))
            );
        }
    }

    #[test]
    fn a_wiring_without_its_reference_needs_a_repair() {
        assert!(private(&state_of(Record::default(), None)).repair.is_needed);
    }
}
