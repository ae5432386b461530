//! One value of a secret, and its states.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::{DAY, after};
use crate::wire::{ApiError, Result, Seconds};

/// How long a deleted secret or version can still be restored.
pub const RESTORABLE_DAYS: u32 = 7;

#[derive(Clone)]
pub struct Version {
    pub revision: u32,
    pub description: String,
    pub data: Vec<u8>,
    pub data_crc32: Option<u32>,
    /// Kept through a deletion, for the version to be restored as it was.
    pub enabled: bool,
    pub expiry: Option<Expiry>,
    /// Whether `expiry` has had its effect, which it has only once.
    pub expired: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub deletion_requested_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Enabled,
    Disabled,
    ScheduledForDeletion,
    Deleted,
}

/// How a request names a version.
#[derive(Clone, Copy)]
pub enum Revision {
    Number(u32),
    /// The newest, even if it is disabled or deleted.
    Latest,
    LatestEnabled,
}

/// When the versions made from now on expire.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EphemeralPolicy {
    time_to_live: Option<Seconds>,
    expires_once_accessed: Option<bool>,
    action: Action,
}

/// When one version expires.
#[derive(Clone, Copy, Serialize)]
pub struct Expiry {
    expires_at: Option<Timestamp>,
    expires_once_accessed: Option<bool>,
    action: Action,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Delete,
    Disable,
}

impl Status {
    pub const ALL: [Self; 4] = [
        Self::Enabled,
        Self::Disabled,
        Self::ScheduledForDeletion,
        Self::Deleted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::ScheduledForDeletion => "scheduled_for_deletion",
            Self::Deleted => "deleted",
        }
    }
}

impl Revision {
    pub fn parse(argument: &str, text: &str) -> Result<Self> {
        match (text, text.parse()) {
            ("", _) => Err(ApiError::required(argument)),
            ("latest", _) => Ok(Self::Latest),
            ("latest_enabled", _) => Ok(Self::LatestEnabled),
            (_, Ok(number @ 1..)) => Ok(Self::Number(number)),
            _ => Err(ApiError::format(
                argument,
                "must be a number from 1, latest or latest_enabled",
            )),
        }
    }

    /// The version that is meant is the newest one admitted.
    pub fn admits(self, version: &Version) -> bool {
        match self {
            Self::Number(number) => version.revision == number,
            Self::Latest => true,
            Self::LatestEnabled => version.status() == Status::Enabled,
        }
    }
}

impl EphemeralPolicy {
    pub fn expiry(self, created_at: Timestamp) -> Expiry {
        Expiry {
            expires_at: self.time_to_live.map(|life| after(created_at, life.0)),
            expires_once_accessed: self.expires_once_accessed,
            action: self.action,
        }
    }
}

impl Version {
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.data)
    }

    pub fn status(&self) -> Status {
        match (self.deleted_at, self.deletion_requested_at, self.enabled) {
            (Some(_), _, _) => Status::Deleted,
            (None, Some(_), _) => Status::ScheduledForDeletion,
            (None, None, true) => Status::Enabled,
            (None, None, false) => Status::Disabled,
        }
    }

    /// The value, or the status that stands in the way. Reading can make a version expire.
    pub fn read(&mut self, at: Timestamp) -> std::result::Result<Vec<u8>, Status> {
        self.expire(at);
        if self.status() != Status::Enabled {
            return Err(self.status());
        }
        let data = self.data.clone();
        if let Some(expiry) = self.expiry
            && expiry.expires_once_accessed == Some(true)
        {
            self.take_action(expiry.action, at);
        }
        Ok(data)
    }

    /// Applies what time does to a version.
    pub fn expire(&mut self, now: Timestamp) {
        if let Some(Expiry {
            expires_at: Some(time),
            action,
            ..
        }) = self.expiry
            && time <= now
            && !self.expired
        {
            self.take_action(action, time);
        }
        if let (Some(requested), None) = (self.deletion_requested_at, self.deleted_at) {
            let time = after(requested, DAY * RESTORABLE_DAYS);
            if time <= now {
                self.take_action(Action::Delete, time);
            }
        }
    }

    fn take_action(&mut self, action: Action, at: Timestamp) {
        self.expired = true;
        self.updated_at = at;
        match action {
            Action::Disable => self.enabled = false,
            Action::Delete => {
                self.deleted_at = Some(at);
                self.data = Vec::new();
            }
        }
    }
}
