//! Secrets made up for the tests of pure functions.

use scaleway::{jobs::Pointer, secrets::Version};
use serde_json::json;
use uuid::Uuid;

use super::{
    OwnSecrets, Owner, Slot, Source, Stored,
    observe::OwnSecret,
    tags::{Tag, tags},
    value::Note,
};
use crate::platform::SECRET_FOLDER;

/// The job that owns every sample.
pub const JOB: Uuid = Uuid::from_u128(1000);

pub fn uuid(number: u128) -> Uuid {
    Uuid::from_u128(number)
}

pub fn at(secret: u128, version: &str) -> Pointer {
    Pointer {
        secret: uuid(secret),
        version: version.to_owned(),
    }
}

/// An entry of `secret_env` with the stamp `stamp`.
pub fn stored(secret: u128, revision: u32) -> Stored {
    Stored {
        secret: uuid(secret),
        revision,
        counter: 1,
        source: Source::SecretEnv,
        stamp: Some("stamp".to_owned()),
    }
}

pub fn own_secrets(samples: impl IntoIterator<Item = Sample>) -> OwnSecrets {
    let mut own = OwnSecrets::none(uuid(2000), Owner::Job(JOB));
    own.secrets.extend(
        samples
            .into_iter()
            .map(|Sample(secret)| (secret.info.id, secret)),
    );
    own
}

pub struct Sample(OwnSecret);

impl Sample {
    /// The secret of a variable, with its tags and one version.
    pub fn new(number: u128, variable: &str) -> Self {
        let tags = tags(
            &[Tag::Owner(Owner::Job(JOB)), Tag::Slot(Self::slot(variable))],
            &[],
        );
        let info = json!({ "id": uuid(number), "project_id": uuid(2000), "name": format!("secret-{number}"), "path": SECRET_FOLDER, "tags": tags });
        let secret = OwnSecret {
            info: serde_json::from_value(info).unwrap(),
            versions: Vec::new(),
            is_recorded: false,
        };
        Self(secret).versions(&["enabled"])
    }

    pub fn slot(variable: &str) -> Slot {
        Slot::of(&variable.to_owned().into())
    }

    /// One version of each status, from revision 1.
    pub fn versions(mut self, statuses: &[&str]) -> Self {
        let description = Note {
            access_key: None,
            source: Source::SecretEnv,
            counter: 1,
            nonce: String::new(),
        }
        .text();
        let version = |(revision, status): (u32, &&str)| Version {
            revision,
            status: (*status).to_owned(),
            description: description.clone(),
            ..Version::default()
        };
        self.0.versions = (1..).zip(statuses).map(version).collect();
        self
    }

    /// Its newest version is somebody else's.
    pub fn written_by_hand(mut self) -> Self {
        self.0.versions.last_mut().unwrap().description.clear();
        self
    }

    pub fn tags(mut self, tags: &[&str]) -> Self {
        self.0.info.tags = tags.iter().map(|&tag| tag.to_owned()).collect();
        self
    }

    pub fn in_folder(mut self, path: &str) -> Self {
        path.clone_into(&mut self.0.info.path);
        self
    }

    pub fn recorded(mut self) -> Self {
        self.0.is_recorded = true;
        self
    }
}
