//! How Rust types map to Terraform's. A type's `PartialEq` decides which spellings mean the same.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    str::FromStr,
};

use crate::{AttributeType, Known, Value};

/// Why a value could not be decoded.
pub enum Mismatch {
    /// Part of it is known only after apply. Validation lets that pass.
    Unknown,
    /// It is no value of the type. Holds the cause and the remedy, as sentences for the user.
    Invalid(String),
}

impl Mismatch {
    fn expected(what: &str, found: &Value) -> Self {
        match found {
            Value::Unknown => Self::Unknown,
            Value::Null => Self::Invalid(format!("Expected {what}, got null. Leave it out.")),
            Value::Value(_) => Self::Invalid(format!("Expected {what}.")),
        }
    }
}

/// A type that an attribute can have.
///
/// Decoding also reads stored state, which may hold whatever the API allowed, so it only parses.
/// Limits on what may be configured belong in [`Attribute::rule`](super::Attribute::rule).
///
/// Rust lets a crate implement this for another crate's type only if `Tag` is a type of its own. A
/// provider that needs that declares one tag, and uses it for all its attributes.
pub trait Codec<Tag = ()>: Sized + PartialEq {
    /// What rules are applied to: a collection's elements, or else the value itself.
    type Item: Codec<Tag>;

    /// The type that the schema announces.
    fn kind() -> AttributeType;

    /// Reads a configured or stored value.
    ///
    /// # Errors
    /// If part of it is unknown, or it does not parse.
    fn decode(value: &Value) -> Result<Self, Mismatch>;

    /// The value to plan or store. Decoding it gives an equal value.
    fn encode(&self) -> Value;
}

/// Decodes a string through `FromStr`.
///
/// # Errors
/// If the value is no known string, or with the text of `FromStr`'s error, which the user is shown.
pub fn parse_text<T: FromStr<Err: Display>>(value: &Value) -> Result<T, Mismatch> {
    match value {
        Value::Value(Known::Text(text)) => text
            .parse()
            .map_err(|reason: T::Err| Mismatch::Invalid(reason.to_string())),
        other => Err(Mismatch::expected("a string", other)),
    }
}

impl<Tag> Codec<Tag> for String {
    type Item = Self;

    fn kind() -> AttributeType {
        AttributeType::String
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        parse_text(value)
    }

    fn encode(&self) -> Value {
        Known::Text(self.clone()).into()
    }
}

impl<Tag> Codec<Tag> for bool {
    type Item = Self;

    fn kind() -> AttributeType {
        AttributeType::Bool
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        match value {
            Value::Value(Known::Bool(flag)) => Ok(*flag),
            other => Err(Mismatch::expected("true or false", other)),
        }
    }

    fn encode(&self) -> Value {
        Known::Bool(*self).into()
    }
}

impl<Tag> Codec<Tag> for i64 {
    type Item = Self;

    fn kind() -> AttributeType {
        AttributeType::Number
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        match value {
            Value::Value(Known::Int(n)) => Ok(*n),
            Value::Value(Known::Text(text)) => text.parse().map_err(|_| {
                let size = if text.contains('.') {
                    ""
                } else {
                    " of at most 18 digits"
                };
                Mismatch::Invalid(format!("Expected a whole number{size}, got {text}."))
            }),
            other => Err(Mismatch::expected("a whole number", other)),
        }
    }

    fn encode(&self) -> Value {
        Known::Int(*self).into()
    }
}

impl<Tag, T: Codec<Tag>> Codec<Tag> for Option<T> {
    type Item = T::Item;

    fn kind() -> AttributeType {
        T::kind()
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        if value.is_null() {
            return Ok(None);
        }
        T::decode(value).map(Some)
    }

    fn encode(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::encode)
    }
}

/// Null is the empty list.
impl<Tag, T: Codec<Tag>> Codec<Tag> for Vec<T> {
    type Item = T;

    fn kind() -> AttributeType {
        AttributeType::List(Box::new(T::kind()))
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        match value {
            Value::Null => Ok(Self::new()),
            Value::Value(Known::List(items)) => items.iter().map(T::decode).collect(),
            other => Err(Mismatch::expected("a list", other)),
        }
    }

    fn encode(&self) -> Value {
        Known::List(self.iter().map(T::encode).collect()).into()
    }
}

/// Null is the empty set.
impl<Tag, T: Codec<Tag> + Ord> Codec<Tag> for BTreeSet<T> {
    type Item = T;

    fn kind() -> AttributeType {
        AttributeType::Set(Box::new(T::kind()))
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        <Vec<T> as Codec<Tag>>::decode(value).map(Self::from_iter)
    }

    fn encode(&self) -> Value {
        Known::List(self.iter().map(T::encode).collect()).into()
    }
}

/// Null is the empty map, and a null entry is left out.
impl<Tag, T: Codec<Tag>> Codec<Tag> for BTreeMap<String, T> {
    type Item = T;

    fn kind() -> AttributeType {
        AttributeType::Map(Box::new(T::kind()))
    }

    fn decode(value: &Value) -> Result<Self, Mismatch> {
        match value {
            Value::Null => Ok(Self::new()),
            Value::Value(Known::Map(entries)) => entries
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| Ok((key.clone(), T::decode(value)?)))
                .collect(),
            other => Err(Mismatch::expected("a map", other)),
        }
    }

    fn encode(&self) -> Value {
        let entries = self
            .iter()
            .map(|(key, value)| (key.clone(), value.encode()));
        Known::Map(entries.collect()).into()
    }
}
