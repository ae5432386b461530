//! A schema, and the walks over it that all resources share.

use crate::{
    AttributeType, Declared, Diagnostics, Known, Nesting, Object, Presence, Shape, Value, loose,
    typed, value::has_unknown,
};

/// The declaration of a provider block, resource, data source, action or list resource.
pub struct Schema {
    /// The provider's name, or the type's with that name and `_` in front.
    pub name: &'static str,
    /// Raised whenever what is stored changes, so that older releases refuse the newer state.
    pub version: i64,
    /// One paragraph of Markdown, which also opens the reference page.
    pub description: &'static str,
    /// In the order of the reference page. A value that is not listed here is never stored.
    pub attributes: &'static [&'static dyn Declared],
}

impl Schema {
    /// Whether every attribute is known to mean the same in both objects.
    pub fn agree(&self, a: &Object, b: &Object) -> bool {
        self.attributes.iter().all(|each| a.agrees_with(b, *each))
    }

    /// Holds each attribute to its own type and rules.
    pub(crate) fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        for attribute in self.attributes {
            attribute.validate(config.raw(*attribute), attribute.path(), diagnostics);
        }
    }

    /// The object that a configuration asks for: defaults applied, outputs carried over, and the
    /// stored spelling kept wherever the configured value means the same.
    pub(crate) fn propose(&self, config: &Object, prior: Option<&Object>) -> Object {
        propose(self.attributes, config, prior)
    }

    /// Gives `state` the spelling of `model` wherever the two mean the same.
    pub(crate) fn keep_spelling(&self, state: &mut Object, model: &Object) {
        for &attribute in self.attributes {
            let is_output = attribute.about().presence == Presence::Output;
            if !is_output && state.agrees_with(model, attribute) {
                state.copy(attribute, model);
            }
        }
    }

    /// Where a plan changes nothing but the form of an argument that is an object, gives it the stored form.
    pub(crate) fn keep_form(&self, planned: &mut Object, stored: &Object) {
        let mut objects = self
            .attributes
            .iter()
            .filter(|each| loose_type(**each).is_some())
            .peekable();
        if objects.peek().is_some() && self.agree(planned, stored) {
            // Terraform takes the stored value for the configured one only if neither is null.
            for &attribute in objects {
                if !planned.is_null(attribute) && !stored.is_null(attribute) {
                    planned.copy(attribute, stored);
                }
            }
        }
    }

    /// Gives each stored value of an attribute that takes any type the type that it goes to Terraform with.
    pub(crate) fn restore_types(&self, stored: &mut Object) {
        for &attribute in self.attributes {
            if loose_type(attribute) == Some(AttributeType::Any) {
                stored.put(attribute, typed::from_state(stored.raw(attribute)));
            }
        }
    }

    /// The object as Terraform expects it back: every attribute present, write-only ones null.
    pub(crate) fn seal(&self, object: &Object) -> Value {
        let mut sealed = Object::default();
        for &attribute in self.attributes {
            let value = match (attribute.shape(), object.as_sent(attribute)) {
                _ if attribute.about().write_only => Value::Null,
                (Shape::Nested(nested), Value::Null) if nested.nesting == Nesting::Blocks => {
                    Known::List(Vec::new()).into()
                }
                (_, value) => value.clone(),
            };
            sealed.put(attribute, value);
        }
        sealed.into_value()
    }

    /// Gives `planned` the write-only values, which only the configuration has.
    pub(crate) fn copy_write_only(&self, planned: &mut Object, config: &Object) {
        for &attribute in self.attributes {
            if attribute.about().write_only {
                planned.copy(attribute, config);
            }
        }
    }

    /// Sets attributes that are null to their defaults.
    pub(crate) fn fill_defaults(&self, object: &mut Object) {
        for &attribute in self.attributes {
            if let Presence::Default(default) = attribute.about().presence
                && object.is_null(attribute)
            {
                object.put(attribute, default.value());
            }
        }
    }

    /// Nulls the attributes that are still unknown, and names them.
    pub(crate) fn clear_unknowns(&self, object: &mut Object) -> Vec<&'static str> {
        let mut names = Vec::new();
        for &attribute in self.attributes {
            if has_unknown(object.raw(attribute)) {
                object.put(attribute, Value::Null);
                names.push(attribute.about().name);
            }
        }
        names
    }
}

fn loose_type(attribute: &dyn Declared) -> Option<AttributeType> {
    match attribute.shape() {
        Shape::Nested(nested) => loose::announced_type(nested),
        Shape::Plain(_) => None,
    }
}

fn propose(attributes: &[&dyn Declared], config: &Object, prior: Option<&Object>) -> Object {
    let mut planned = Object::default();
    for &attribute in attributes {
        let stored = prior.map(|prior| prior.raw(attribute));
        let wanted = match (attribute.about().presence, config.as_sent(attribute)) {
            (Presence::Output, _) | (Presence::Sticky, Value::Null) => {
                stored.cloned().unwrap_or(Value::Unknown)
            }
            (Presence::Default(default), Value::Null) => default.value(),
            (_, configured) => propose_blocks(attribute, configured, prior),
        };
        planned.put(
            attribute,
            stored_spelling(attribute, wanted, stored.as_slice()),
        );
    }
    planned
}

/// `wanted`, or one of the `stored` values if that is another spelling of it.
///
/// This holds for text only. A collection could be partly unknown in the plan and whole at apply,
/// and Terraform refuses a change to the parts that it already knew.
fn stored_spelling(attribute: &dyn Declared, wanted: Value, stored: &[&Value]) -> Value {
    let is_text = |value: &Value| matches!(value, Value::Value(Known::Text(_)));
    if !is_text(&wanted) || stored.contains(&&wanted) {
        return wanted;
    }
    let same = stored
        .iter()
        .find(|old| is_text(old) && attribute.same(old, &wanted));
    same.map_or(wanted, |&old| old.clone())
}

/// Plans each block, with the spellings of the stored ones. Other values pass through.
fn propose_blocks(attribute: &dyn Declared, configured: &Value, prior: Option<&Object>) -> Value {
    let Shape::Nested(nested) = attribute.shape() else {
        return configured.clone();
    };
    let Value::Value(Known::List(blocks)) = configured else {
        return configured.clone();
    };
    let stored = prior.map(|prior| prior.nested(nested)).unwrap_or_default();
    let planned = blocks.iter().map(|block| {
        let Some(config) = Object::from_value(block) else {
            return block.clone();
        };
        let mut planned = propose(nested.attributes, &config, None);
        for &inner in nested.attributes {
            let spellings: Vec<_> = stored.iter().map(|old| old.raw(inner)).collect();
            planned.put(
                inner,
                stored_spelling(inner, planned.raw(inner).clone(), &spellings),
            );
        }
        planned.into_value()
    });
    Known::List(planned.collect()).into()
}
