//! Lets one list hold functions of different signatures.

use async_trait::async_trait;
use serde::Deserialize;
use tf_provider::{
    Function,
    schema::{Description, FunctionSchema, Parameter, Type},
};

use crate::{AttributePath, Diagnostic, Diagnostics, Failure, Known, Result, Value, error, wire};

/// A parameter that must not be null.
pub fn parameter(name: &str, param_type: Type, description: &str) -> Parameter {
    Parameter {
        name: name.to_owned(),
        param_type,
        allow_null: false,
        description: Description::markdown(description),
        ..Parameter::default()
    }
}

/// An error about the argument at `index`, from 0.
pub fn argument_error(index: i64, detail: String) -> Diagnostic {
    error(
        "Invalid argument",
        detail,
        AttributePath::function_argument(index),
    )
}

/// Any [`Function`].
#[async_trait]
pub trait AnyFunction: Send + Sync {
    fn signature(&self) -> FunctionSchema;
    async fn call(&self, arguments: Vec<Value>) -> Result<Value>;
}

#[async_trait]
impl<F: Function> AnyFunction for F {
    fn signature(&self) -> FunctionSchema {
        self.schema(&mut Diagnostics::default()).unwrap_or_default()
    }

    async fn call(&self, arguments: Vec<Value>) -> Result<Value> {
        let input = F::Input::deserialize(wire::to_json(Known::List(arguments).into()))
            .map_err(|_| Failure::bug("The arguments do not match the function's signature."))?;
        let mut diagnostics = Diagnostics::default();
        match Function::call(self, &mut diagnostics, input).await {
            Some(output) => serde_json::to_value(output)
                .map(wire::from_json)
                .map_err(|_| Failure::bug("The function's result cannot be encoded.")),
            None => Err(diagnostics.errors.into()),
        }
    }
}
