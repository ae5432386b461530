//! The one tree that configuration, plans and state are decoded into.

use std::{collections::BTreeMap, fmt};

use crate::{Attribute, AttributePath, Codec, Declared, Mismatch, Nested, Result, error};

/// A Terraform value: known, null, or (while validating and planning) unknown.
pub type Value = tf_provider::value::Value<Known>;

/// The content of a known value. Sets are lists, so that unknown elements never merge.
#[derive(Clone, PartialEq)]
pub enum Known {
    Bool(bool),
    Int(i64),
    /// A string, or the decimal text of a number that is no `i64`, as the wire allows.
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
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
        }
    }
}

pub(super) fn has_unknown(value: &Value) -> bool {
    match value {
        Value::Unknown => true,
        Value::Value(Known::List(items)) => items.iter().any(has_unknown),
        Value::Value(Known::Map(entries)) => entries.values().any(has_unknown),
        _ => false,
    }
}

/// The attributes of a resource or of a nested block, read and written through their declarations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(pub(super) BTreeMap<String, Value>);

impl Object {
    pub(super) fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Value(Known::Map(entries)) => Some(Self(entries.clone())),
            _ => None,
        }
    }

    pub(super) fn into_value(self) -> Value {
        Known::Map(self.0).into()
    }

    pub(super) fn raw(&self, attribute: &dyn Declared) -> &Value {
        self.0.get(attribute.about().name).unwrap_or(&Value::Null)
    }

    pub(super) fn put(&mut self, attribute: &dyn Declared, value: Value) {
        self.0.insert(attribute.about().name.to_owned(), value);
    }

    /// The attribute's value, which must be wholly known.
    pub fn get<T: Codec<Tag>, Tag>(&self, attribute: &Attribute<T, Tag>) -> Result<T> {
        T::decode(self.raw(attribute)).map_err(|mismatch| {
            let name = attribute.about().name;
            let detail = match mismatch {
                Mismatch::Unknown => format!("The value of `{name}` is not known yet."),
                Mismatch::Invalid(reason) => reason,
            };
            error(format!("Invalid {name}"), detail, AttributePath::new(name)).into()
        })
    }

    /// The attribute's value, unless part of it is unknown or invalid.
    pub fn peek<T: Codec<Tag>, Tag>(&self, attribute: &Attribute<T, Tag>) -> Option<T> {
        T::decode(self.raw(attribute)).ok()
    }

    /// A string attribute by name, for callers that hold names rather than declarations.
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Value::Value(Known::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// The keys of a map whose entries are known not to be null, even if others are unknown.
    pub fn keys(&self, attribute: &dyn Declared) -> Vec<&str> {
        let Value::Value(Known::Map(entries)) = self.raw(attribute) else {
            return Vec::new();
        };
        let present = entries.iter().filter(|(_, value)| value.is_value());
        present.map(|(key, _)| key.as_str()).collect()
    }

    /// How many entries of a map are not null. Those with an unknown value count.
    pub fn entry_count(&self, attribute: &dyn Declared) -> usize {
        match self.raw(attribute) {
            Value::Value(Known::Map(entries)) => {
                entries.values().filter(|value| !value.is_null()).count()
            }
            _ => 0,
        }
    }

    /// Whether no part of the attribute is unknown.
    pub fn is_known(&self, attribute: &dyn Declared) -> bool {
        !has_unknown(self.raw(attribute))
    }

    /// Whether the attribute is known to be null.
    pub fn is_null(&self, attribute: &dyn Declared) -> bool {
        self.raw(attribute).is_null()
    }

    /// Whether the attribute is known to mean the same in both objects.
    pub fn agrees_with(&self, other: &Self, attribute: &dyn Declared) -> bool {
        attribute.same(self.raw(attribute), other.raw(attribute))
    }

    /// Sets an attribute. An empty optional argument becomes null, as if it were left out.
    pub fn set<T: Codec<Tag>, Tag>(&mut self, attribute: &Attribute<T, Tag>, value: impl Into<T>) {
        let value = value.into().encode();
        let empty = match &value {
            Value::Value(Known::List(items)) => items.is_empty(),
            Value::Value(Known::Map(entries)) => entries.is_empty(),
            _ => false,
        };
        let omit = empty && attribute.about().presence == super::Presence::Optional;
        self.put(attribute, if omit { Value::Null } else { value });
    }

    /// Plans an attribute as "known after apply".
    pub fn set_unknown(&mut self, attribute: &dyn Declared) {
        self.put(attribute, Value::Unknown);
    }

    /// Takes an attribute over from another object.
    pub fn copy(&mut self, attribute: &dyn Declared, from: &Self) {
        self.put(attribute, from.raw(attribute).clone());
    }

    /// The known objects of a nested attribute or block.
    pub fn nested(&self, nested: &Nested) -> Vec<Self> {
        objects(self.raw(nested))
    }

    /// Sets the objects of a nested list or block.
    pub fn set_nested(&mut self, nested: &Nested, objects: impl IntoIterator<Item = Self>) {
        let items = objects.into_iter().map(Self::into_value).collect();
        self.put(nested, Known::List(items).into());
    }
}

pub(super) fn objects(value: &Value) -> Vec<Object> {
    match value {
        Value::Value(Known::List(items)) => items.iter().filter_map(Object::from_value).collect(),
        single => Object::from_value(single).into_iter().collect(),
    }
}
