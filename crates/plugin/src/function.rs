//! Lets one list hold functions of different signatures.

use async_trait::async_trait;
use serde::Deserialize;
use tf_provider::{
    Function,
    schema::{Description, FunctionSchema, Parameter, Type},
};

use crate::{AttributePath, Diagnostic, Diagnostics, Failure, Known, Result, Value, error, wire};

/// A function's parameter, which must not be null. `description` is Markdown.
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

/// A [`Function`] without its input and output types. Every `Function` is one.
#[async_trait]
pub trait AnyFunction: Send + Sync {
    /// Its parameters, result type and descriptions.
    fn signature(&self) -> FunctionSchema;

    /// Calls it with one known value for each parameter.
    ///
    /// # Errors
    /// The function's own, or a bug report if its types do not match its signature.
    async fn call(&self, arguments: Vec<Value>) -> Result<Value>;
}

#[async_trait]
impl<F: Function> AnyFunction for F {
    fn signature(&self) -> FunctionSchema {
        self.schema(&mut Diagnostics::default()).unwrap_or_default()
    }

    async fn call(&self, arguments: Vec<Value>) -> Result<Value> {
        // Serde's own messages are left out, as they quote the value.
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
