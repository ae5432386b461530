//! The product's own types as attribute values.

use std::{convert::Infallible, fmt, str::FromStr};

use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    plugin::{AttributeType, Codec, Known, Mismatch, Value, parse_text},
    scaleway::{GoDuration, Id, Region, Secret},
    text_codec,
};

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

impl Codec for Blankable {
    type Item = String;

    fn kind() -> AttributeType {
        AttributeType::String
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        Option::decode(value).map(|text| Self(text.unwrap_or_default()))
    }

    fn encode(&self) -> Value {
        (!self.0.is_empty()).then(|| self.0.clone()).encode()
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::new(text))
    }
}

impl Codec for Secret {
    type Item = Self;

    fn kind() -> AttributeType {
        AttributeType::String
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        parse_text(value)
    }

    fn encode(&self) -> Value {
        Known::Text(self.expose_text()).into()
    }
}
