//! Arguments that are objects. Terraform drops what an object's type does not name before a provider sees it, so a
//! misspelt attribute would pass in silence. They are announced with a type that drops nothing, and the checks and
//! conversions that Terraform would have made are made here.

use serde_json::{Value as Json, json};

use crate::{AttributeType, Known, Nested, Nesting, Object, Shape, Value, wire};

/// The type to announce for `nested`, unless Terraform can be given its attributes.
pub fn announced_type(nested: &Nested) -> Option<AttributeType> {
    let is_text = |shape| matches!(shape, Shape::Plain(AttributeType::String));
    match nested.nesting {
        Nesting::Object if nested.attributes.iter().all(|each| is_text(each.shape())) => {
            Some(AttributeType::Map(Box::new(AttributeType::String)))
        }
        Nesting::Object | Nesting::Map => Some(AttributeType::Any),
        Nesting::OutputList | Nesting::OutputMap | Nesting::Blocks => None,
    }
}

/// Gives each attribute of one of `nested`'s objects its declared type, where Terraform would have.
pub fn convert(object: &mut Object, nested: &Nested) {
    for &attribute in nested.attributes {
        if let (Shape::Plain(kind), Some(value)) = (attribute.shape(), object.raw_mut(attribute)) {
            convert_value(value, &kind);
        }
    }
}

fn convert_value(value: &mut Value, kind: &AttributeType) {
    let Value::Value(known) = value else { return };
    match (&mut *known, kind) {
        (Known::Int(n), AttributeType::String) => *known = Known::Text(n.to_string()),
        (Known::Bool(flag), AttributeType::String) => *known = Known::Text(flag.to_string()),
        (Known::List(items), AttributeType::List(inner) | AttributeType::Set(inner)) => {
            items.iter_mut().for_each(|item| convert_value(item, inner));
        }
        (Known::Map(entries), AttributeType::Map(inner)) => {
            entries
                .iter_mut()
                .for_each(|(_, entry)| convert_value(entry, inner));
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

/// A stored value of an attribute that takes any type. Terraform stores one as `value` and `type`. One from when
/// the attribute had a type of its own is given the form that it would be written in, without its nulls.
pub fn from_state(stored: &Value) -> Value {
    let json = wire::to_json(stored.clone());
    let (kind, value) = match json {
        Json::Null => return Value::Null,
        Json::Object(mut fields) if fields.get("type").is_some_and(|kind| !kind.is_object()) => {
            (fields.remove("type").into(), fields.remove("value").into())
        }
        mut bare => (as_literal(&mut bare), bare),
    };
    let kind = Json::to_string(&kind);
    Known::Typed(kind, Box::new(wire::from_json(value))).into()
}

/// Drops the attributes that are null, and gives the type that the rest has as a literal.
fn as_literal(value: &mut Json) -> Json {
    match value {
        Json::Null => json!("dynamic"),
        Json::Bool(_) => json!("bool"),
        Json::Number(_) => json!("number"),
        Json::String(_) => json!("string"),
        Json::Array(items) => json!(["tuple", items.iter_mut().map(as_literal).collect::<Json>()]),
        Json::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let kinds = fields
                .iter_mut()
                .map(|(name, field)| (name.clone(), as_literal(field)));
            json!(["object", kinds.collect::<Json>()])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_opens_alike_with_its_type_and_from_before_it_had_one() {
        let value = json!({ "type": { "args": ["1"] }, "value": {} });
        let kind = json!(["object", { "type": ["object", { "args": ["tuple", ["string"]] }], "value": ["object", {}] }]);
        let expected: Value =
            Known::Typed(kind.to_string(), Box::new(wire::from_json(value.clone()))).into();
        for stored in [
            json!({ "type": kind, "value": value }),
            json!({ "type": { "args": ["1"], "env": null }, "value": { "args": null } }),
        ] {
            assert_eq!(from_state(&wire::from_json(stored)), expected);
        }
        assert_eq!(
            wire::from_msgpack(&wire::to_msgpack(expected.clone())).unwrap(),
            expected
        );
    }
}
