//! Values and diagnostics to and from their protobuf forms.

use tf_provider::AttributePathStep;

use super::pb::{self, attribute_path::step::Selector, diagnostic::Severity};
use crate::{
    AttributePath, Diagnostic, Diagnostics, Failure, Object, Resource, Result, Schema, State,
    Value, diagnostics::escape_controls, wire,
};

/// Terraform and OpenTofu send msgpack, but the protocol also allows JSON.
pub fn value(dynamic: Option<pb::DynamicValue>) -> Result<Value> {
    let pb::DynamicValue { msgpack, json } = dynamic.unwrap_or_default();
    if !msgpack.is_empty() || json.is_empty() {
        return wire::from_msgpack(&msgpack);
    }
    // An error of syntax gives a place, and quotes nothing.
    let json = serde_json::from_slice(&json).map_err(|error| {
        Failure::bug(format!(
            "Terraform sent a value that is not valid JSON: {error}."
        ))
    })?;
    Ok(wire::from_json(json))
}

/// Whether the value is null, without decoding it.
pub fn is_null(dynamic: Option<&pb::DynamicValue>) -> bool {
    dynamic.is_none_or(|dynamic| {
        wire::is_null(&dynamic.msgpack) && matches!(dynamic.json.trim_ascii(), b"" | b"null")
    })
}

/// `None` for null, which stands for "does not exist".
pub fn object(dynamic: Option<pb::DynamicValue>) -> Result<Option<Object>> {
    let value = value(dynamic)?;
    match Object::from_value(&value) {
        None if matches!(value, Value::Value(_)) => Err(Failure::bug(
            "Terraform sent a value that is not an object.",
        )),
        object => Ok(object),
    }
}

/// A configuration, for which null is the same as empty.
pub fn config(dynamic: Option<pb::DynamicValue>) -> Result<Object> {
    Ok(object(dynamic)?.unwrap_or_default())
}

pub fn state(dynamic: Option<pb::DynamicValue>, private: Vec<u8>) -> Result<Option<State>> {
    Ok(object(dynamic)?.map(|values| State { values, private }))
}

pub fn dynamic(value: Value) -> Option<pb::DynamicValue> {
    let msgpack = wire::to_msgpack(value);
    Some(pb::DynamicValue {
        msgpack,
        json: Vec::new(),
    })
}

/// An object as Terraform expects it back, or null for `None`.
pub fn sealed(schema: &Schema, object: Option<&Object>) -> Option<pb::DynamicValue> {
    dynamic(object.map_or(Value::Null, |object| schema.seal(object)))
}

/// The resource's identity, if its type has one and `values` give it.
pub fn identity<S: Send + Sync>(
    resource: &dyn Resource<S>,
    values: &Object,
) -> Option<pb::ResourceIdentityData> {
    let identity = match (resource.identity()?.of)(values) {
        Ok(identity) => identity,
        Err(failure) => {
            // The state must be saved even so, as after a create that failed half-way.
            tracing::debug!(errors = ?failure.errors, "the state has no identity");
            return None;
        }
    };
    let identity_data = dynamic(identity.into_value());
    Some(pb::ResourceIdentityData { identity_data })
}

/// A resource's state as the three fields that carry it.
#[derive(Default)]
pub struct Stored {
    pub values: Option<pb::DynamicValue>,
    pub private: Vec<u8>,
    pub identity: Option<pb::ResourceIdentityData>,
}

pub fn stored<S: Send + Sync>(resource: &dyn Resource<S>, state: Option<State>) -> Stored {
    let values = state.as_ref().map(|state| &state.values);
    Stored {
        values: sealed(resource.schema(), values),
        identity: values.and_then(|values| identity(resource, values)),
        private: state.map(|state| state.private).unwrap_or_default(),
    }
}

pub fn path(path: AttributePath) -> pb::AttributePath {
    let steps = path.steps.into_iter().map(|step| pb::attribute_path::Step {
        selector: Some(match step {
            AttributePathStep::Attribute(name) => Selector::AttributeName(name.into()),
            AttributePathStep::Key(key) => Selector::ElementKeyString(key.into()),
            AttributePathStep::Index(index) => Selector::ElementKeyInt(index),
        }),
    });
    pb::AttributePath {
        steps: steps.collect(),
    }
}

/// Errors first, then warnings. Every diagnostic leaves through here, with its controls escaped.
pub fn diagnostics(diagnostics: Diagnostics) -> Vec<pb::Diagnostic> {
    let errors = diagnostics.errors.into_iter();
    let warnings = diagnostics.warnings.into_iter();
    errors
        .map(|error| diagnostic(Severity::Error, error))
        .chain(warnings.map(|warning| diagnostic(Severity::Warning, warning)))
        .collect()
}

fn diagnostic(severity: Severity, diagnostic: Diagnostic) -> pb::Diagnostic {
    let has_path = !diagnostic.attribute.steps.is_empty();
    pb::Diagnostic {
        severity: severity.into(),
        summary: escape_controls(&diagnostic.summary),
        detail: escape_controls(&diagnostic.detail),
        attribute: has_path.then(|| path(diagnostic.attribute)),
    }
}

/// A function has one error, so several are joined. The first one names the argument.
pub fn function_error(errors: &[Diagnostic]) -> pb::FunctionError {
    let details: Vec<_> = errors.iter().map(|error| &*error.detail).collect();
    pb::FunctionError {
        // Terraform adds the full stop.
        text: escape_controls(details.join("\n").trim_end_matches('.')),
        function_argument: match errors.first().map(|error| &error.attribute.steps[..]) {
            Some([AttributePathStep::Index(index)]) => Some(*index),
            _ => None,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error;

    fn sent_as_json(json: &str) -> Option<pb::DynamicValue> {
        Some(pb::DynamicValue {
            msgpack: Vec::new(),
            json: json.into(),
        })
    }

    #[test]
    fn a_value_in_json_is_read_or_refused_and_never_taken_for_null() {
        let sent = sent_as_json(r#"{"name": "report"}"#);
        assert!(!is_null(sent.as_ref()));
        let expected = wire::from_json(serde_json::json!({ "name": "report" }));
        assert_eq!(object(sent).unwrap().unwrap().into_value(), expected);

        assert!(is_null(sent_as_json("null").as_ref()));
        assert!(object(sent_as_json("null")).unwrap().is_none());
        for broken in [r#"{"name": hunter2"#, r#"["hunter2"]"#] {
            let failure = object(sent_as_json(broken)).unwrap_err();
            assert!(!failure.errors[0].detail.contains("hunter2"));
        }
    }

    #[test]
    fn no_control_character_but_newline_leaves_in_a_diagnostic_or_a_functions_error() {
        let raw = "é\u{1b}[2J\r\t\u{7f}\u{9b}\nnext";
        let escaped = "é\\u{1b}[2J\\r\\t\\u{7f}\\u{9b}\nnext";
        let given = vec![error(raw, raw, AttributePath::root())];
        assert_eq!(function_error(&given).text, escaped);

        let sent = diagnostics(Diagnostics {
            errors: given.clone(),
            warnings: given,
        });
        assert_eq!(sent.len(), 2);
        for diagnostic in sent {
            assert_eq!(diagnostic.summary, escaped);
            assert_eq!(diagnostic.detail, escaped);
        }
    }
}
