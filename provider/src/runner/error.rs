//! What can go wrong with a runner, and what is worth a warning.

use jiff::Timestamp;
use scaleway::Kind;
use uuid::Uuid;

use super::step::Step;
use crate::platform;

/// Why a runner could not be planned, read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    /// IAM refused a write because of one of the runner's settings.
    #[error("IAM refused one of the runner's settings")]
    Refused {
        setting: RefusedSetting,
        source: platform::Error,
    },
    /// The application, or a key that the plan keeps, no longer exists.
    #[error("The runner has changed")]
    DeletedSincePlan,
    #[error("Not a job runner")]
    NotARunner { application: Uuid },
    /// A key is to be made with an expiry that has passed.
    #[error("Invalid expires_at")]
    ExpiryInThePast { expires_at: Timestamp },
    #[error("The organization changed the key's expiry")]
    ExpiryChanged {
        asked: Timestamp,
        given: Option<Timestamp>,
    },
    /// After `failure`, the key that the apply had made could not be deleted again.
    #[error("The key {access_key} could not be deleted")]
    KeyLeft {
        failure: Box<Error>,
        access_key: String,
        source: Box<scaleway::Error>,
    },
}

/// The result of work on a runner.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What IAM objected to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RefusedSetting {
    /// A permission set that applies to a whole organization.
    OrganizationSet,
    UnknownPermissionSet,
    Expiry,
    Name,
}

impl Error {
    /// The error of a failed write: [`Error::Refused`] if IAM's answer points at a setting.
    pub fn of_write(source: platform::Error) -> Self {
        match refused_setting(&source) {
            Some(setting) => Self::Refused { setting, source },
            None => Self::Platform(source),
        }
    }
}

/// IAM gives these refusals no type of their own, so their text is all there is to go by.
fn refused_setting(error: &platform::Error) -> Option<RefusedSetting> {
    if !error.is(Kind::Other) && !error.is(Kind::NotFound) {
        None
    } else if error.mentions("scope type") {
        Some(RefusedSetting::OrganizationSet)
    } else if error.mentions("permission_set") || error.mentions("permission set") {
        Some(RefusedSetting::UnknownPermissionSet)
    } else if error.mentions("expiration") || error.mentions("expires_at") {
        Some(RefusedSetting::Expiry)
    } else if error.mentions("already exists") {
        Some(RefusedSetting::Name)
    } else {
        None
    }
}

/// Something about a runner that stops nothing, and that its owner should know.
#[derive(Debug)]
pub enum Warning {
    /// The application `other` is a runner of the same name on the same project.
    Double {
        name: String,
        other: Uuid,
    },
    /// The runner needs these repairs, of which there is at least one.
    Drifted {
        name: String,
        repairs: Vec<Step>,
    },
    /// Only the runner's policy is left.
    ApplicationDeleted {
        name: String,
    },
    KeyExpired {
        expires_at: Timestamp,
    },
    /// An import cannot give the secret key.
    SecretKeyUnreadable,
}
