//! The one tree that configuration, plans and state are decoded into.

use std::fmt;

use crate::Entries;

/// A Terraform value: known, null, or (while validating and planning) unknown.
pub type Value = tf_provider::value::Value<Known>;

/// The content of a known value. Sets are lists, so that unknown elements never merge.
#[derive(Clone, PartialEq)]
pub enum Known {
    /// A `bool`.
    Bool(bool),
    /// A `number` that is whole and fits.
    Int(i64),
    /// A string, or the decimal text of a number that is no `i64`, as the wire allows.
    Text(String),
    /// A list, a set or a tuple, whose elements may be null or unknown.
    List(Vec<Value>),
    /// A map or an object, whose values may be null or unknown.
    Map(Entries<Value>),
    /// The value of an attribute that takes any type, after its type in Terraform's JSON. It goes back as it came.
    Typed(String, Box<Value>),
}

/// Shows the shape only: any text may be a secret.
impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(_) => f.write_str("<bool>"),
            Self::Int(_) => f.write_str("<number>"),
            Self::Text(_) => f.write_str("<text>"),
            Self::List(items) => items.fmt(f),
            Self::Map(entries) => entries.fmt(f),
            Self::Typed(_, value) => value.fmt(f),
        }
    }
}

/// Whether the value, or any part of it, is unknown.
pub(crate) fn has_unknown(value: &Value) -> bool {
    match value {
        Value::Unknown => true,
        Value::Value(Known::List(items)) => items.iter().any(has_unknown),
        Value::Value(Known::Map(entries)) => entries.values().any(has_unknown),
        Value::Value(Known::Typed(_, value)) => has_unknown(value),
        _ => false,
    }
}
