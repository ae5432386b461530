//! Bytes that must not be shown.

use std::{fmt, sync::Arc};

use secrecy::{ExposeSecret, SecretSlice};
use serde::{Deserialize, Deserializer};

/// What is shown in place of a secret.
pub const MASK: &str = "[redacted]";

/// Bytes that never print, and are wiped when the last clone is dropped.
#[derive(Clone)]
pub struct Secret(Arc<SecretSlice<u8>>);

impl Secret {
    /// Takes the bytes over. Copies that the caller has made are not wiped.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(bytes.into().into()))
    }

    /// The bytes themselves, which must reach no log or message.
    pub fn expose(&self) -> &[u8] {
        self.0.expose_secret()
    }

    /// A copy as text, for a secret that came from text. The copy is not wiped.
    pub fn expose_text(&self) -> String {
        String::from_utf8_lossy(self.expose()).into_owned()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}
