//! Values and diagnostics to and from their protobuf forms.

use tf_provider::AttributePathStep;

use super::pb::{self, attribute_path::step::Selector, diagnostic::Severity};
use crate::{
    AttributePath, Diagnostic, Diagnostics, Object, Resource, Result, Schema, State, Value, wire,
};

pub fn value(dynamic: Option<pb::DynamicValue>) -> Result<Value> {
    wire::from_msgpack(&dynamic.unwrap_or_default().msgpack)
}

/// `None` for null, which stands for "does not exist".
pub fn object(dynamic: Option<pb::DynamicValue>) -> Result<Option<Object>> {
    Ok(Object::from_value(&value(dynamic)?))
}

pub fn config(dynamic: Option<pb::DynamicValue>) -> Result<Object> {
    Ok(object(dynamic)?.unwrap_or_default())
}

pub fn state(dynamic: Option<pb::DynamicValue>, private: Vec<u8>) -> Result<Option<State>> {
    Ok(object(dynamic)?.map(|values| State { values, private }))
}

pub fn dynamic(value: Value) -> Option<pb::DynamicValue> {
    let msgpack = wire::to_msgpack(value);
    Some(pb::DynamicValue { msgpack })
}

pub fn sealed(schema: &Schema, object: Option<&Object>) -> Option<pb::DynamicValue> {
    dynamic(object.map_or(Value::Null, |object| schema.seal(object)))
}

pub fn identity<S: Send + Sync>(
    resource: &dyn Resource<S>,
    values: &Object,
) -> Option<pb::ResourceIdentityData> {
    let identity = (resource.identity()?.of)(values).ok()?;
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

pub fn diagnostics(diagnostics: Diagnostics) -> Vec<pb::Diagnostic> {
    let with = |severity: Severity| {
        move |each: Diagnostic| pb::Diagnostic {
            severity: severity.into(),
            summary: each.summary.into(),
            detail: each.detail.into(),
            attribute: Some(path(each.attribute)).filter(|path| !path.steps.is_empty()),
        }
    };
    let errors = diagnostics.errors.into_iter().map(with(Severity::Error));
    let warnings = diagnostics.warnings.into_iter();
    errors
        .chain(warnings.map(with(Severity::Warning)))
        .collect()
}

/// A function has one error, so several are joined. The first one names the argument.
pub fn function_error(errors: &[Diagnostic]) -> pb::FunctionError {
    let details: Vec<_> = errors.iter().map(|error| &*error.detail).collect();
    pb::FunctionError {
        // Terraform adds the full stop.
        text: details.join("\n").trim_end_matches('.').to_owned(),
        function_argument: match errors.first().map(|error| &error.attribute.steps[..]) {
            Some([AttributePathStep::Index(index)]) => Some(*index),
            _ => None,
        },
    }
}
