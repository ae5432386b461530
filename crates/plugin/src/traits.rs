//! What a provider implements. `S` is its session: whatever configuring it gives.

use std::fmt;

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    AnyFunction, AttributePath, Context, Declared, Diagnostics, Failure, Object, Result, Schema,
};

/// The provider block, and everything that the provider offers.
pub trait Provider: Send + Sync + 'static {
    type Session: Send + Sync + 'static;

    fn schema(&self) -> &'static Schema;
    fn catalog(&self) -> Catalog<Self::Session>;
    /// The crates whose `tracing` events go to Terraform's log. Leave out HTTP libraries, whose
    /// events would show headers and bodies.
    fn logged_crates(&self) -> &'static [&'static str] {
        &[]
    }
    /// Called only with a wholly known block. A failure is reported not here, but by each call that
    /// reads, plans or changes an object.
    fn configure(&self, cx: &Context<Self::Session>, config: &Object) -> Result<Self::Session>;
}

pub struct Catalog<S> {
    pub resources: Vec<Box<dyn Resource<S>>>,
    pub data_sources: Vec<Box<dyn DataSource<S>>>,
    pub actions: Vec<Box<dyn Action<S>>>,
    pub lists: Vec<Box<dyn ListResource<S>>>,
    pub functions: Vec<(&'static str, Box<dyn AnyFunction>)>,
}

/// What Terraform stores for a resource.
#[derive(Clone, Default)]
pub struct State {
    pub values: Object,
    /// Terraform drops this when it replaces a tainted resource: `delete` must manage without.
    pub(super) private: Vec<u8>,
}

impl State {
    /// The same notes beside other values.
    pub fn with_values(self, values: Object) -> Self {
        Self { values, ..self }
    }

    /// Attaches the provider's own notes, which no plan shows.
    pub fn with_private(mut self, private: &impl Serialize) -> Self {
        self.private = serde_json::to_vec(private).expect("private state is plain data");
        self
    }

    /// The provider's own notes. There are none after an import or a move.
    pub fn private<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.private.is_empty() {
            return Ok(None);
        }
        serde_json::from_slice(&self.private).map_err(|_| {
            Failure::new(
                "Unreadable private state",
                "The provider's own notes on this resource were written by a newer version of \
                 the provider, or edited. Upgrade the provider, or remove the resource from the \
                 state and import it again.",
            )
        })
    }
}

impl From<Object> for State {
    fn from(values: Object) -> Self {
        Self {
            values,
            private: Vec::new(),
        }
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)
    }
}

/// A create or an update being planned.
pub struct Plan {
    /// Absent for a create, which includes the second half of a replacement.
    pub prior: Option<State>,
    pub config: Object,
    /// The configuration with defaults applied, write-only values included. Outputs are unknown
    /// for a create, and as stored for an update.
    pub planned: Object,
    /// The changed attributes that force a replacement.
    pub replace: Vec<AttributePath>,
}

/// The attributes that identify a resource for as long as it lives.
pub struct Identity {
    /// Those that are required must be given for an import.
    pub attributes: &'static [&'static dyn Declared],
    /// Derives the identity from the resource's state.
    pub of: fn(&Object) -> Result<Object>,
}

/// What the user asked to import.
pub enum Import {
    Id(String),
    Identity(Object),
}

#[async_trait]
pub trait Resource<S: Send + Sync>: Send + Sync {
    fn schema(&self) -> &'static Schema;

    /// `planned` includes write-only values. Once anything exists, a failure must say so through
    /// [`Failure::reaching`].
    async fn create(&self, cx: &Context<S>, planned: Object) -> Result<State>;

    /// `None` when the resource is gone.
    async fn read(&self, cx: &Context<S>, state: State) -> Result<Option<State>>;

    async fn update(&self, cx: &Context<S>, prior: State, planned: Object) -> Result<State>;

    async fn delete(&self, cx: &Context<S>, prior: State) -> Result<()>;

    /// Checks that involve several attributes. Any value may be unknown.
    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    /// Adjusts outputs, and checks what needs the provider's configuration.
    async fn plan(&self, _cx: &Context<S>, _plan: &mut Plan) -> Result<()> {
        Ok(())
    }

    /// May warn about a planned destroy.
    fn plan_destroy(&self, _cx: &Context<S>, _prior: &State) {}

    /// Rewrites state stored under an older schema version. New attributes need no help.
    fn upgrade(&self, _version: i64, stored: Object) -> Result<Object> {
        Ok(stored)
    }

    fn identity(&self) -> Option<&'static Identity> {
        None
    }

    /// Gives enough state for the `read` that follows.
    async fn import(&self, _cx: &Context<S>, _import: Import) -> Result<State> {
        let name = self.schema().name;
        let detail = format!("A {name} cannot be imported. Remove the import.");
        Err(Failure::new("Import is not supported", detail))
    }

    /// Converts another resource type's state, before the provider is configured. A `read`
    /// follows. `None` refuses the type.
    fn move_from(&self, _source_type: &str, _stored: &Object) -> Option<Result<State>> {
        None
    }
}

#[async_trait]
pub trait DataSource<S: Send + Sync>: Send + Sync {
    fn schema(&self) -> &'static Schema;

    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    async fn read(&self, cx: &Context<S>, config: Object) -> Result<Object>;
}

#[async_trait]
pub trait Action<S: Send + Sync>: Send + Sync {
    fn schema(&self) -> &'static Schema;

    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    async fn invoke(&self, cx: &Context<S>, config: Object) -> Result<()>;
}

/// One result of `terraform query`.
pub struct Found {
    pub label: String,
    /// Enough for the identity, and the whole state if that was asked for.
    pub values: Object,
}

/// Finds existing objects of the resource type that has the same name.
#[async_trait]
pub trait ListResource<S: Send + Sync>: Send + Sync {
    fn schema(&self) -> &'static Schema;

    /// Gives at most `limit` results, with their `whole` state if asked.
    async fn list(
        &self,
        cx: &Context<S>,
        config: Object,
        limit: usize,
        whole: bool,
    ) -> Result<Vec<Found>>;
}
