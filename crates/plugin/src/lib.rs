//! Terraform's plugin protocol 6: transport, values, schemas and the traits that a provider
//! implements. Nothing here knows of Scaleway.

mod attribute;
mod codec;
mod context;
mod diagnostics;
pub mod driver;
mod function;
mod grpc;
mod lifecycle;
mod logging;
mod schema;
mod server;
#[cfg(test)]
mod testing;
mod tls;
mod traits;
mod value;
mod wire;

pub use attribute::{Attribute, Declared, Literal, Nested, Nesting, Presence, Shape};
pub use codec::{Codec, Mismatch, parse_text};
pub use context::Context;
pub use diagnostics::{Failure, Result, error, warning};
pub use function::{AnyFunction, argument_error, parameter};
pub use schema::Schema;
pub use server::{is_launched_by_terraform, serve};
pub use tf_provider::{
    AttributePath, Diagnostic, Diagnostics, Function,
    schema::{AttributeType, Description, FunctionSchema, Type},
};
pub use traits::{
    Action, Catalog, DataSource, Found, Identity, Import, ListResource, Plan, Provider, Resource,
    State,
};
pub use value::{Known, Object, Value};
