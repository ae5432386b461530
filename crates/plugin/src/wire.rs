//! Values as Terraform sends them: msgpack in calls, JSON in stored state.

use std::mem;

use serde_json::Value as Json;

use crate::{Failure, Known, Result, Value};

/// Decodes a value of a call. No bytes are null.
pub fn from_msgpack(mut bytes: &[u8]) -> Result<Value> {
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    let packed = rmpv::decode::read_value(&mut bytes).map_err(|error| {
        Failure::bug(format!(
            "Terraform sent a value that is not valid msgpack: {error}."
        ))
    })?;
    unpack(packed).ok_or_else(|| Failure::bug("Terraform sent a string or a key that is not text."))
}

/// Whether [`from_msgpack`] would give null.
pub fn is_null(bytes: &[u8]) -> bool {
    const NIL: u8 = 0xc0;
    matches!(bytes, [] | [NIL])
}

fn unpack(pack: rmpv::Value) -> Option<Value> {
    let known = match pack {
        rmpv::Value::Nil => return Some(Value::Null),
        // Plain and refined unknowns are both extensions; refinements may be dropped.
        rmpv::Value::Ext(..) => return Some(Value::Unknown),
        rmpv::Value::Boolean(flag) => Known::Bool(flag),
        rmpv::Value::Integer(n) => n.as_i64().map_or(Known::Text(n.to_string()), Known::Int),
        rmpv::Value::F32(n) => Known::Text(n.to_string()),
        rmpv::Value::F64(n) => Known::Text(n.to_string()),
        rmpv::Value::String(text) => Known::Text(text.into_str()?),
        rmpv::Value::Binary(bytes) => Known::Text(String::from_utf8(bytes).ok()?),
        rmpv::Value::Array(mut items) => match &mut items[..] {
            // Only a type is sent as bytes.
            [rmpv::Value::Binary(kind), value] => Known::Typed(
                String::from_utf8(mem::take(kind)).ok()?,
                Box::new(unpack(mem::replace(value, rmpv::Value::Nil))?),
            ),
            _ => {
                let mut list: Vec<_> = items.into_iter().map(unpack).collect::<Option<_>>()?;
                list.shrink_to_fit();
                Known::List(list)
            }
        },
        rmpv::Value::Map(entries) => Known::Map(
            entries
                .into_iter()
                .map(|(key, value)| Some((key.as_str()?.to_owned(), unpack(value)?)))
                .collect::<Option<_>>()?,
        ),
    };
    Some(known.into())
}

/// Encodes a value for an answer.
pub fn to_msgpack(value: Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &pack(value)).expect("writing to a Vec cannot fail");
    bytes
}

fn pack(value: Value) -> rmpv::Value {
    match value {
        Value::Null => rmpv::Value::Nil,
        Value::Unknown => rmpv::Value::Ext(0, vec![0]),
        Value::Value(Known::Bool(flag)) => flag.into(),
        Value::Value(Known::Int(n)) => n.into(),
        Value::Value(Known::Text(text)) => text.into(),
        Value::Value(Known::Typed(kind, value)) => {
            rmpv::Value::Array(vec![rmpv::Value::Binary(kind.into_bytes()), pack(*value)])
        }
        Value::Value(Known::List(items)) => {
            rmpv::Value::Array(items.into_iter().map(pack).collect())
        }
        Value::Value(Known::Map(entries)) => {
            let entries = entries.into_iter();
            rmpv::Value::Map(
                entries
                    .map(|(key, value)| (key.into(), pack(value)))
                    .collect(),
            )
        }
    }
}

/// Decodes stored state, or a function's result.
pub fn from_json(json: Json) -> Value {
    Value::Value(match json {
        Json::Null => return Value::Null,
        Json::Bool(flag) => Known::Bool(flag),
        Json::Number(n) => n.as_i64().map_or(Known::Text(n.to_string()), Known::Int),
        Json::String(text) => Known::Text(text),
        Json::Array(items) => Known::List(items.into_iter().map(from_json).collect()),
        Json::Object(entries) => {
            let entries = entries.into_iter();
            Known::Map(
                entries
                    .map(|(key, value)| (key, from_json(value)))
                    .collect(),
            )
        }
    })
}

/// Unknowns become null: JSON has no word for them.
pub fn to_json(value: Value) -> Json {
    match value {
        Value::Null | Value::Unknown => Json::Null,
        Value::Value(Known::Bool(flag)) => flag.into(),
        Value::Value(Known::Int(n)) => n.into(),
        Value::Value(Known::Text(text)) => text.into(),
        Value::Value(Known::Typed(_, value)) => to_json(*value),
        Value::Value(Known::List(items)) => items.into_iter().map(to_json).collect(),
        Value::Value(Known::Map(entries)) => entries
            .into_iter()
            .map(|(key, value)| (key, to_json(value)))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*};

    use super::*;
    use crate::{testing::seeded, value::has_unknown};

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            Just(Value::Unknown),
            any::<bool>().prop_map(|flag| Known::Bool(flag).into()),
            any::<i64>().prop_map(|n| Known::Int(n).into()),
            ".{0,40}".prop_map(|text| Known::Text(text).into()),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                collection::vec(inner.clone(), 0..4).prop_map(|items| Known::List(items).into()),
                collection::btree_map(".{0,8}", inner, 0..4)
                    .prop_map(|map| Known::Map(map.into_iter().collect()).into()),
            ]
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn values_survive_both_encodings(value in values()) {
            prop_assert_eq!(&from_msgpack(&to_msgpack(value.clone())).unwrap(), &value);
            if !has_unknown(&value) {
                prop_assert_eq!(from_json(to_json(value.clone())), value);
            }
        }

        #[test]
        fn any_bytes_are_refused_or_decoded_stably(bytes in collection::vec(any::<u8>(), 0..48)) {
            if let Ok(value) = from_msgpack(&bytes) {
                prop_assert_eq!(from_msgpack(&to_msgpack(value.clone())).unwrap(), value);
            }
        }
    }

    #[test]
    fn refined_unknowns_are_unknown() {
        let not_null = [0xc7, 0x03, 0x0c, 0x81, 0x01, 0xc2];
        assert!(from_msgpack(&not_null).unwrap().is_unknown());
    }

    #[test]
    fn debug_hides_text() {
        let value = from_json(serde_json::json!({ "key": ["hunter2"] }));
        assert!(!format!("{value:?}").contains("hunter2"));
    }
}
