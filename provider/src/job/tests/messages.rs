use scaleway::{Id, Region};

use super::*;
use crate::{
    job::{Error, Warning},
    references,
    testing::{failure, render},
};

fn region() -> Region {
    "fr-par".parse().unwrap()
}

fn id(number: u128) -> Id {
    Id::new(&region(), uuid(number))
}

#[test]
fn errors() {
    let name = || "reprot".to_owned();
    insta::assert_snapshot!(render(&[
        Error::NoSuchName {
            name: name(),
            project: uuid(1),
            region: region(),
            names_in_use: vec!["report".to_owned()]
        },
        Error::AmbiguousName {
            name: name(),
            project: uuid(1),
            region: region(),
            jobs: vec![id(2), id(3)]
        },
        Error::NameUnchecked { source: failure() },
        Error::StorageRefused { source: failure() },
        Error::ImageNotFound { source: failure() },
        Error::VariableTaken {
            source: references::Error::Platform(failure())
        },
        Error::VariablesNotTaken {
            names: vec!["A".to_owned()]
        },
        Error::ScheduleNotTaken,
        Error::SwitchedOffSincePlan,
        Error::ScheduleLeftOff {
            schedule: settings().schedule.unwrap(),
            source: Box::new(failure().into())
        },
    ]));
}

#[test]
fn warnings() {
    let name = || "report".to_owned();
    insta::assert_snapshot!(render(&[
        Warning::SharedName {
            name: name(),
            job: id(2),
            other: id(3)
        },
        Warning::Double {
            name: name(),
            other: id(3)
        },
        Warning::UnclaimedSecrets {
            name: name(),
            secrets: vec!["report-A-0a1b2c3d".to_owned()]
        },
        Warning::LegacyCommand { name: name() },
    ]));
}
