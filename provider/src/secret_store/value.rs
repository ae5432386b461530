//! A value to store, and the record of one that has been.

use std::fmt;

use scaleway::{Secret, jobs::Pointer, secrets::Version};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::platform::digest;

/// The argument that a value came from. It is kept with the version, so that an import can name it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    SecretEnv,
    SecretWiring,
    SecretEnvWo,
    Files,
    Value,
    /// No argument: it is a secret key, whose stamp is its access key.
    Identity,
}

/// The argument's name.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A configured value.
#[derive(Clone, Debug)]
pub struct Value {
    pub source: Source,
    /// Stands for the value in the state. It differs exactly when the value has to be sent again.
    pub stamp: String,
    pub bytes: Secret,
}

impl Value {
    /// A value that is in the state anyway, and so may be recognised by a digest.
    pub fn in_state(source: Source, bytes: Secret) -> Self {
        Self {
            source,
            stamp: digest(&bytes.expose()),
            bytes,
        }
    }

    /// A write-only value. Nothing derived from it is kept: its configured version stands for it.
    pub fn write_only(source: Source, bytes: Secret, version: Option<i64>) -> Self {
        Self {
            source,
            stamp: Self::write_only_stamp(version),
            bytes,
        }
    }

    /// The stamp of every write-only value of this version.
    pub fn write_only_stamp(version: Option<i64>) -> String {
        match version {
            Some(version) => format!("version {version}"),
            None => "unversioned".to_owned(),
        }
    }
}

/// Where a value was stored. This is part of private state, so its form must stay readable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub secret: Uuid,
    pub revision: u32,
    /// How many values the entry has had. A repair does not count.
    pub counter: u32,
    pub source: Source,
    /// Not known after an import.
    pub stamp: Option<String>,
}

impl Stored {
    /// What a reference needs to get exactly this value.
    pub fn pointer(&self) -> Pointer {
        Pointer {
            secret: self.secret,
            version: self.revision.to_string(),
        }
    }

    /// The counter once `value` is stored in its place. The first value after an import is taken to be the
    /// one that was there.
    pub fn counter_after(&self, value: &Value) -> u32 {
        match &self.stamp {
            Some(stamp) if *stamp != value.stamp => self.counter.saturating_add(1),
            _ => self.counter,
        }
    }
}

/// The description of every version that this provider writes. It lives on in users' accounts.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    #[serde(rename = "scwjobs")]
    pub source: Source,
    pub counter: u32,
    /// Tells the version whose answer was lost from one that another apply added meanwhile.
    #[serde(default)]
    pub nonce: String,
    /// Set if the value is the secret key of this access key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access_key: Option<String>,
}

impl Note {
    /// `None` for a version that somebody else added.
    pub fn on(version: &Version) -> Option<Self> {
        serde_json::from_str(&version.description).ok()
    }

    pub fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_and_notes_keep_their_text() {
        let value = Value::in_state(Source::SecretEnv, Secret::new("ab"));
        assert_eq!(value.stamp, "58aa68524a36e7b02159ebcba3d56eb0");
        assert_eq!(Value::write_only_stamp(Some(2)), "version 2");
        assert_eq!(Value::write_only_stamp(None), "unversioned");
        let note = Note {
            access_key: None,
            source: Source::SecretEnvWo,
            counter: 3,
            nonce: "0a1b2c3d".to_owned(),
        };
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&note.text()).unwrap(),
            serde_json::json!({ "scwjobs": "secret_env_wo", "counter": 3, "nonce": "0a1b2c3d" })
        );
        let without_nonce = r#"{"scwjobs":"secret_env_wo","counter":3}"#;
        assert_eq!(
            serde_json::from_str::<Note>(without_nonce).unwrap().counter,
            3
        );
    }
}
