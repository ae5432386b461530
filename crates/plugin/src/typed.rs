//! How a value of any type is found in stored state.

use serde_json::{Value as Json, json};

use crate::{Known, Value, wire};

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
