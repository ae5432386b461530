//! Arguments that are objects. Terraform drops what an object's type does not name before a provider sees it, so a
//! misspelt attribute would pass in silence. They are announced with a type that drops nothing, and the checks and
//! conversions that Terraform would have made are made here.

use crate::{AttributeType, Known, Nested, Nesting, Shape, Value};

/// The type to announce for `nested`, unless Terraform can be given its attributes.
pub fn announced_type(nested: &Nested) -> Option<AttributeType> {
    let is_text = |shape| matches!(shape, Shape::Plain(AttributeType::String));
    match nested.nesting {
        Nesting::Object if nested.attributes.iter().all(|each| is_text(each.shape())) => {
            Some(AttributeType::Map(Box::new(AttributeType::String)))
        }
        Nesting::Object | Nesting::Map => Some(AttributeType::Any),
        // `terraform test` cannot override a collection whose attributes it is given.
        Nesting::OutputList => Some(AttributeType::List(Box::new(object_type(nested)?))),
        Nesting::OutputMap => Some(AttributeType::Map(Box::new(object_type(nested)?))),
        Nesting::Blocks => None,
    }
}

fn object_type(nested: &Nested) -> Option<AttributeType> {
    let attributes = nested.attributes.iter().map(|each| {
        let kind = match each.shape() {
            Shape::Plain(kind) => kind,
            Shape::Nested(inner) => announced_type(inner)?,
        };
        Some((each.about().name.to_owned(), kind))
    });
    attributes.collect::<Option<_>>().map(AttributeType::Object)
}

/// Gives an attribute's value its declared type, where Terraform would have.
pub fn convert(value: &mut Value, kind: &AttributeType) {
    let Value::Value(known) = value else { return };
    match (&mut *known, kind) {
        (Known::Int(n), AttributeType::String) => *known = Known::Text(n.to_string()),
        (Known::Bool(flag), AttributeType::String) => *known = Known::Text(flag.to_string()),
        (Known::List(items), AttributeType::List(inner) | AttributeType::Set(inner)) => {
            items.iter_mut().for_each(|item| convert(item, inner));
        }
        (Known::Map(entries), AttributeType::Map(inner)) => {
            entries
                .iter_mut()
                .for_each(|(_, entry)| convert(entry, inner));
        }
        _ => {}
    }
}

/// What `value` should have been, if it is a list, a map or neither where `kind` is another of those.
pub fn expected_instead(value: &Value, kind: &AttributeType) -> Option<&'static str> {
    let Value::Value(known) = value else {
        return None;
    };
    match (known, kind) {
        (Known::List(_), AttributeType::List(_) | AttributeType::Set(_))
        | (Known::Map(_), AttributeType::Map(_)) => None,
        (_, AttributeType::List(_) | AttributeType::Set(_)) => Some("a list, as in `[...]`"),
        (_, AttributeType::Map(_)) => Some("a map, as in `{ ... }`"),
        (Known::List(_) | Known::Map(_), _) => Some("a single value"),
        _ => None,
    }
}
