//! Terraform's plugin protocol 6, for providers written in Rust.
//!
//! Declare each [`Attribute`] once, list them in a [`Schema`], implement [`Resource`] and
//! [`Provider`], and call [`serve`] from `main`. Validation, defaults, replacement, write-only values
//! and semantic equality then follow from the declarations. [`docs`] writes the reference pages from
//! them, and [`driver`] plays Terraform's part in tests.
//!
//! # Example
//!
//! A provider of notes, which it keeps in memory, taken through a resource's life:
//!
//! ```
//! use std::{
//!     collections::BTreeMap,
//!     sync::{Arc, Mutex},
//! };
//!
//! use async_trait::async_trait;
//! use plugin::{
//!     Attribute, Catalog, Context, Failure, Object, Provider, Resource, Result, Schema, State,
//!     driver::{Change, Driver},
//! };
//! use serde_json::{Value, json};
//!
//! /// The session: each note's text, by its name.
//! type Notes = Arc<Mutex<BTreeMap<String, String>>>;
//!
//! static NAME: Attribute<String> = Attribute::required("name", "The note's name.").replaces();
//! static TEXT: Attribute<String> = Attribute::required("text", "What the note says.");
//! static NOTE: Schema = Schema {
//!     name: "memo_note",
//!     version: 0,
//!     description: "A note.",
//!     attributes: &[&NAME, &TEXT],
//! };
//! static MEMO: Schema = Schema {
//!     name: "memo",
//!     version: 0,
//!     description: "Notes in memory.",
//!     attributes: &[],
//! };
//!
//! fn notes(cx: &Context<Notes>) -> Result<&Notes> {
//!     let session = cx.session.as_deref();
//!     session.ok_or_else(|| Failure::bug("The provider is not configured."))
//! }
//!
//! struct Note;
//!
//! #[async_trait]
//! impl Resource<Notes> for Note {
//!     fn schema(&self) -> &'static Schema {
//!         &NOTE
//!     }
//!
//!     async fn create(&self, cx: &Context<Notes>, planned: Object) -> Result<State> {
//!         let mut notes = notes(cx)?.lock().unwrap();
//!         notes.insert(planned.get(&NAME)?, planned.get(&TEXT)?);
//!         Ok(planned.into())
//!     }
//!
//!     async fn read(&self, cx: &Context<Notes>, mut state: State) -> Result<Option<State>> {
//!         let notes = notes(cx)?.lock().unwrap();
//!         let Some(text) = notes.get(&state.values.get(&NAME)?) else {
//!             return Ok(None);
//!         };
//!         state.values.set(&TEXT, text);
//!         Ok(Some(state))
//!     }
//!
//!     async fn update(&self, cx: &Context<Notes>, _: State, planned: Object) -> Result<State> {
//!         self.create(cx, planned).await
//!     }
//!
//!     async fn delete(&self, cx: &Context<Notes>, prior: State) -> Result<()> {
//!         notes(cx)?.lock().unwrap().remove(&prior.values.get(&NAME)?);
//!         Ok(())
//!     }
//! }
//!
//! #[derive(Clone)]
//! struct Memo;
//!
//! impl Provider for Memo {
//!     type Session = Notes;
//!
//!     fn schema(&self) -> &'static Schema {
//!         &MEMO
//!     }
//!
//!     fn catalog(&self) -> Catalog<Notes> {
//!         Catalog {
//!             resources: vec![Box::new(Note)],
//!             ..Catalog::default()
//!         }
//!     }
//!
//!     fn configure(&self, _: &Context<Notes>, _: &Object) -> Result<Notes> {
//!         Ok(Notes::default())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! let notes = Notes::default();
//! let session = || notes.clone();
//! let mut terraform = Driver::new(Memo, "memo_note");
//!
//! terraform.apply(session, &json!({ "name": "list", "text": "milk" })).await?;
//! assert_eq!(notes.lock().unwrap()["list"], "milk");
//!
//! let edited = json!({ "name": "list", "text": "bread" });
//! assert_eq!(terraform.plan(session(), &edited).await?, Some(Change::Update));
//! terraform.apply(session, &edited).await?;
//! assert_eq!(notes.lock().unwrap()["list"], "bread");
//! assert_eq!(terraform.plan(session(), &edited).await?, None);
//!
//! terraform.apply(session, &Value::Null).await?;
//! assert!(notes.lock().unwrap().is_empty());
//! # Ok(())
//! # }
//! ```

mod attribute;
mod channel;
mod codec;
mod context;
mod declared;
mod diagnostics;
pub mod docs;
pub mod driver;
mod entries;
mod failure;
mod fates;
mod function;
mod grpc;
mod lifecycle;
mod logging;
mod loose;
mod nested;
mod object;
mod schema;
mod serve_error;
mod server;
mod state;
#[cfg(test)]
mod testing;
mod tls;
mod traits;
mod typed;
mod value;
mod wire;

pub use attribute::Attribute;
pub use codec::{Codec, Mismatch, parse_text};
pub use context::{Context, Progress};
pub use declared::{Declared, Literal, Metadata, Nested, Nesting, Presence, Shape};
pub use diagnostics::{error, warning};
pub use entries::Entries;
pub use failure::{Failure, Result};
pub use function::{AnyFunction, argument_error, parameter};
pub use object::Object;
pub use schema::Schema;
pub use serve_error::ServeError;
pub use server::{is_launched_by_terraform, serve};
pub use state::State;
pub use tf_provider::{
    AttributePath, Diagnostic, Diagnostics, Function,
    schema::{AttributeType, Description, FunctionSchema, Type},
};
pub use tls::TlsError;
pub use traits::{
    Action, Catalog, DataSource, Found, Identity, Import, ListResource, Plan, Provider, Resource,
};
pub use value::{Known, Value};
