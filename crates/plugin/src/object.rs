//! Typed access to the attributes of a resource or a block.

use std::collections::BTreeMap;

use crate::{
    Attribute, AttributePath, Codec, Declared, Diagnostic, Entries, Known, Mismatch, Nested,
    Presence, Shape, Value, error, loose, value::has_unknown,
};

/// The attributes of a resource or of a nested block, read and written through their declarations.
/// One that was never set is null. `Debug` shows names and keys, and no value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    attributes: Entries<Value>,
}

impl Object {
    pub(crate) fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Value(Known::Map(entries)) => Some(Self {
                attributes: entries.clone(),
            }),
            _ => None,
        }
    }

    pub(crate) fn into_value(self) -> Value {
        Known::Map(self.attributes).into()
    }

    pub(crate) fn is_wholly_known(&self) -> bool {
        !self.attributes.values().any(has_unknown)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.attributes.keys().map(String::as_str)
    }

    pub(crate) fn raw(&self, attribute: &dyn Declared) -> &Value {
        match self.as_sent(attribute) {
            Value::Value(Known::Typed(_, value)) => value,
            value => value,
        }
    }

    /// The value with its type, if it came with one.
    pub(crate) fn as_sent(&self, attribute: &dyn Declared) -> &Value {
        self.attributes
            .get(attribute.about().name)
            .unwrap_or(&Value::Null)
    }

    pub(crate) fn put(&mut self, attribute: &dyn Declared, value: Value) {
        self.attributes
            .insert(attribute.about().name.to_owned(), value);
    }

    /// The attribute's value.
    ///
    /// # Errors
    /// At the attribute, if part of it is unknown or it does not decode. Its rules are not applied.
    pub fn get<T: Codec<Tag>, Tag>(&self, attribute: &Attribute<T, Tag>) -> Result<T, Diagnostic> {
        T::decode(self.raw(attribute)).map_err(|mismatch| {
            let name = attribute.about().name;
            let detail = match mismatch {
                Mismatch::Unknown => format!("The value of `{name}` is not known yet."),
                Mismatch::Invalid(reason) => reason,
            };
            error(format!("Invalid {name}"), detail, AttributePath::new(name))
        })
    }

    /// The attribute's value, unless part of it is unknown or invalid.
    pub fn peek<T: Codec<Tag>, Tag>(&self, attribute: &Attribute<T, Tag>) -> Option<T> {
        T::decode(self.raw(attribute)).ok()
    }

    /// A string attribute by name, for callers that hold names rather than declarations.
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.attributes.get(name)? {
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
        let is_empty = match &value {
            Value::Value(Known::List(items)) => items.is_empty(),
            Value::Value(Known::Map(entries)) => entries.is_empty(),
            _ => false,
        };
        if is_empty && attribute.about().presence == Presence::Optional {
            self.put(attribute, Value::Null);
        } else {
            self.put(attribute, value);
        }
    }

    /// Plans an attribute as "known after apply".
    pub fn set_unknown(&mut self, attribute: &dyn Declared) {
        self.put(attribute, Value::Unknown);
    }

    /// The entries of a map of strings, with `None` for a value that is not known yet. A map that is not known has none.
    pub fn partial_map(&self, attribute: &dyn Declared) -> BTreeMap<String, Option<String>> {
        let Value::Value(Known::Map(entries)) = self.raw(attribute) else {
            return BTreeMap::new();
        };
        let entries = entries.iter().filter_map(|(key, value)| match value {
            Value::Value(Known::Text(text)) => Some((key.clone(), Some(text.clone()))),
            Value::Unknown => Some((key.clone(), None)),
            _ => None,
        });
        entries.collect()
    }

    /// Sets a map of strings whose keys are known, and whose values may not be.
    pub fn set_partial_map(
        &mut self,
        attribute: &dyn Declared,
        entries: BTreeMap<String, Option<String>>,
    ) {
        let value = |text: Option<String>| text.map_or(Value::Unknown, |it| Known::Text(it).into());
        let entries = entries.into_iter().map(|(key, text)| (key, value(text)));
        self.put(attribute, Known::Map(entries.collect()).into());
    }

    /// Takes an attribute over from another object.
    pub fn copy(&mut self, attribute: &dyn Declared, from: &Self) {
        self.put(attribute, from.as_sent(attribute).clone());
    }

    /// The known objects of a nested attribute or block.
    pub fn nested(&self, nested: &Nested) -> Vec<Self> {
        objects(self.raw(nested), nested)
    }

    /// The objects of a nested map, by their keys. One that is unknown has all its attributes unknown.
    ///
    /// # Errors
    /// At the attribute, if not even its keys are known.
    pub fn entries(&self, nested: &Nested) -> Result<BTreeMap<String, Self>, Diagnostic> {
        if matches!(self.raw(nested), Value::Unknown) {
            let name = nested.about().name;
            let detail = format!("The value of `{name}` is not known yet.");
            return Err(error(format!("Invalid {name}"), detail, nested.path()));
        }
        Ok(entries(self.raw(nested), nested))
    }

    /// Sets the objects of a nested map.
    pub fn set_entries(
        &mut self,
        nested: &Nested,
        objects: impl IntoIterator<Item = (String, Self)>,
    ) {
        let entries = objects
            .into_iter()
            .map(|(key, object)| (key, object.into_value()));
        self.put(nested, Known::Map(entries.collect()).into());
    }

    /// Sets the objects of a nested list or block.
    pub fn set_nested(&mut self, nested: &Nested, objects: impl IntoIterator<Item = Self>) {
        let items = objects.into_iter().map(Self::into_value).collect();
        self.put(nested, Known::List(items).into());
    }
}

/// The entries of a nested map that are not null.
pub(crate) fn entries(value: &Value, nested: &Nested) -> BTreeMap<String, Object> {
    let Value::Value(Known::Map(entries)) = value else {
        return BTreeMap::new();
    };
    let mut objects = BTreeMap::new();
    for (key, entry) in entries.iter().filter(|(_, entry)| !entry.is_null()) {
        let mut object = object(entry, nested).unwrap_or_default();
        if matches!(entry, Value::Unknown) {
            for &attribute in nested.attributes {
                object.set_unknown(attribute);
            }
        }
        objects.insert(key.clone(), object);
    }
    objects
}

/// The known objects in a list, or the value itself if it is one.
pub(crate) fn objects(value: &Value, nested: &Nested) -> Vec<Object> {
    match value {
        Value::Value(Known::List(items)) => items
            .iter()
            .filter_map(|item| object(item, nested))
            .collect(),
        single => object(single, nested).into_iter().collect(),
    }
}

/// The value as one of `nested`'s objects, if it is a known one.
pub(crate) fn object(value: &Value, nested: &Nested) -> Option<Object> {
    let mut object = Object::from_value(value)?;
    if loose::announced_type(nested).is_some() {
        for &attribute in nested.attributes {
            let value = object.attributes.get_mut(attribute.about().name);
            if let (Shape::Plain(kind), Some(value)) = (attribute.shape(), value) {
                loose::convert(value, &kind);
            }
        }
    }
    Some(object)
}
