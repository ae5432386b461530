//! The product's own types as attribute values.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use plugin::{AttributeType, Codec, Known, Mismatch, Value, parse_text};
use scaleway::{GoDuration, Id, Region, Secret};
use uuid::Uuid;

/// Lets this crate implement [`Codec`] for the `scaleway` crate's types.
pub enum Tag {}

/// Implements [`Codec`] for types that are written as strings, through `FromStr` and `Display`.
macro_rules! text_codec {
    ($($type:ty),+) => {$(
        impl Codec<Tag> for $type {
            type Item = Self;

            fn kind() -> AttributeType {
                AttributeType::String
            }

            fn decode(value: &Value) -> Result<Self, Mismatch> {
                parse_text(value)
            }

            fn encode(&self) -> Value {
                Known::Text(self.to_string()).into()
            }
        }
    )+};
}

text_codec!(GoDuration, Id, Region, Time, BareId);

/// An RFC 3339 time. Equal instants are equal, whatever their offsets.
#[derive(Clone, Copy, PartialEq)]
pub struct Time(pub Timestamp);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            format!("Expected an RFC 3339 time such as \"2030-01-31T08:00:00Z\", got {text:?}.")
        })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of something that has no region, such as a project.
#[derive(Clone, Copy, PartialEq)]
pub struct BareId(pub Uuid);

impl FromStr for BareId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uuid = Id::parse_uuid(text).map(Self);
        uuid.ok_or("Expected a UUID, such as 11111111-2222-4333-8444-555555555555.")
    }
}

impl fmt::Display for BareId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Text for which null and `""` mean the same.
#[derive(PartialEq)]
pub struct Blankable(pub String);

impl Codec<Tag> for Blankable {
    type Item = String;

    fn kind() -> AttributeType {
        AttributeType::String
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        if value.is_null() {
            return Ok(Self(String::new()));
        }
        parse_text(value).map(Self)
    }

    fn encode(&self) -> Value {
        if self.0.is_empty() {
            Value::Null
        } else {
            Known::Text(self.0.clone()).into()
        }
    }
}

impl Codec<Tag> for Secret {
    type Item = Self;

    fn kind() -> AttributeType {
        AttributeType::String
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        parse_text::<String>(value).map(Self::new)
    }

    fn encode(&self) -> Value {
        Known::Text(self.expose_text()).into()
    }
}
