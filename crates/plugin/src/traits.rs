//! What a provider implements. `S` is its session: whatever configuring it gives.

use async_trait::async_trait;

use crate::{
    AnyFunction, AttributePath, Context, Declared, Diagnostics, Failure, Object, Result, Schema,
    State,
};

/// The provider block, and everything that the provider offers.
pub trait Provider: Send + Sync + 'static {
    /// What configuring gives, such as a client. All calls of a process share one.
    type Session: Send + Sync + 'static;

    /// The provider block. Its name is the provider's.
    fn schema(&self) -> &'static Schema;

    /// Everything that the provider offers. It is asked for once, before any configuration.
    fn catalog(&self) -> Catalog<Self::Session>;

    /// The crates whose `tracing` events go to Terraform's log. Leave out HTTP libraries, whose
    /// events would show headers and bodies.
    fn logged_crates(&self) -> &'static [&'static str] {
        &[]
    }

    /// Makes the session. It is called only with a wholly known block.
    ///
    /// # Errors
    /// A failure is reported not here, but by each call that reads, plans or changes an object. So
    /// a configuration that has none needs no credentials.
    fn configure(&self, cx: &Context<Self::Session>, config: &Object) -> Result<Self::Session>;
}

/// The types and functions that a provider offers. Each type goes by its schema's name.
pub struct Catalog<S> {
    /// What `resource` blocks can declare.
    pub resources: Vec<Box<dyn Resource<S>>>,
    /// What `data` blocks can read.
    pub data_sources: Vec<Box<dyn DataSource<S>>>,
    /// What `action` blocks can invoke.
    pub actions: Vec<Box<dyn Action<S>>>,
    /// What `terraform query` can find. Each needs a resource of the same name, with an identity.
    pub lists: Vec<Box<dyn ListResource<S>>>,
    /// Each function, with the name that follows `provider::<provider>::`.
    pub functions: Vec<(&'static str, Box<dyn AnyFunction>)>,
}

impl<S> Default for Catalog<S> {
    fn default() -> Self {
        Self {
            resources: Vec::new(),
            data_sources: Vec::new(),
            actions: Vec::new(),
            lists: Vec::new(),
            functions: Vec::new(),
        }
    }
}

/// A create or an update being planned.
pub struct Plan {
    /// Absent for a create, which includes the second half of a replacement.
    pub prior: Option<State>,
    /// As it was written, with no defaults. Any value may be unknown.
    pub config: Object,
    /// The configuration with defaults applied, write-only values included. Outputs are unknown
    /// for a create, and as stored for an update.
    pub planned: Object,
    /// The changed attributes that force a replacement.
    pub replace: Vec<AttributePath>,
    /// The private state that the apply will get. It has no values. It starts as that of `prior` or, in
    /// the second half of a replacement, as the first half left it. That of a replacement goes to its
    /// `delete`, and not to its `create`.
    pub notes: State,
}

impl Plan {
    /// Whether it is the create of a replacement, whose first half has left notes. No other create has any.
    pub fn is_second_half(&self) -> bool {
        self.prior.is_none() && !self.notes.private.is_empty()
    }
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
    /// By the text that was typed, which nothing has checked.
    Id(String),
    /// By values for [`Identity::attributes`].
    Identity(Object),
}

/// A managed resource type. A panic in any method becomes an error, and where a returned value
/// means the same as the planned or stored one, that spelling is kept.
#[async_trait]
pub trait Resource<S: Send + Sync>: Send + Sync {
    /// Its name and attributes.
    fn schema(&self) -> &'static Schema;

    /// Makes the object, and gives its state with every output known. `planned` includes write-only
    /// values.
    ///
    /// # Errors
    /// Once anything exists, a failure must say so through [`Failure::reaching`]. Terraform then
    /// saves it as tainted.
    async fn create(&self, cx: &Context<S>, planned: Object) -> Result<State>;

    /// Gives the state as it is now, or `None` when the object is gone.
    ///
    /// # Errors
    /// If that cannot be established. Being gone is no error.
    async fn read(&self, cx: &Context<S>, state: State) -> Result<Option<State>>;

    /// Changes the object in place. `planned` includes write-only values. The private state is what
    /// this returns: that of `prior` is not carried over.
    ///
    /// # Errors
    /// `prior` stays stored, unless the failure has [reached](Failure::reaching) another state.
    async fn update(&self, cx: &Context<S>, prior: State, planned: Object) -> Result<State>;

    /// Removes the object. One that is already gone should be no error.
    ///
    /// # Errors
    /// As for [`update`](Self::update).
    async fn delete(&self, cx: &Context<S>, prior: State) -> Result<()>;

    /// Checks that involve several attributes. Any value may be unknown.
    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    /// Adjusts outputs, and checks what needs the provider's configuration. It runs again at apply,
    /// where it must not change what it had planned as known.
    ///
    /// # Errors
    /// To refuse the plan.
    async fn plan(&self, _cx: &Context<S>, _plan: &mut Plan) -> Result<()> {
        Ok(())
    }

    /// May warn about a planned destroy.
    async fn plan_destroy(&self, _cx: &Context<S>, _prior: &State) {}

    /// Rewrites state stored under an older schema version. New attributes need no help.
    ///
    /// # Errors
    /// If the state cannot be converted.
    fn upgrade(&self, _version: i64, stored: Object) -> Result<Object> {
        Ok(stored)
    }

    /// What identifies it, for an import by identity and for `terraform query`.
    fn identity(&self) -> Option<&'static Identity> {
        None
    }

    /// Gives enough state for the `read` that follows.
    ///
    /// # Errors
    /// If `import` names nothing. By default, always.
    async fn import(&self, _cx: &Context<S>, _import: Import) -> Result<State> {
        let name = self.schema().name;
        let detail = format!(
            "A {name} cannot be imported. If another state has it, bring it over with `terraform state mv`. To \
             create it anew, remove the import."
        );
        Err(Failure::new("Import is not supported", detail))
    }

    /// Converts another resource type's state, before the provider is configured. A `read`
    /// follows. `None` refuses the type.
    fn move_from(&self, _source_type: &str, _stored: &Object) -> Option<Result<State>> {
        None
    }
}

/// A data source type.
#[async_trait]
pub trait DataSource<S: Send + Sync>: Send + Sync {
    /// Its name, arguments and outputs.
    fn schema(&self) -> &'static Schema;

    /// Checks that involve several attributes. Any value may be unknown.
    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    /// Gives the arguments together with the outputs. `config` is wholly known, with defaults
    /// applied.
    ///
    /// # Errors
    /// If it cannot be read.
    async fn read(&self, cx: &Context<S>, config: Object) -> Result<Object>;
}

/// An action type: something that is done, and leaves no state.
#[async_trait]
pub trait Action<S: Send + Sync>: Send + Sync {
    /// Its name and arguments.
    fn schema(&self) -> &'static Schema;

    /// Checks that involve several attributes. Any value may be unknown. It runs once more before
    /// `invoke`, when all are known.
    fn validate(&self, _config: &Object, _diagnostics: &mut Diagnostics) {}

    /// Does it, reporting through [`Context::progress`]. `config` has its defaults applied.
    ///
    /// # Errors
    /// To fail the apply.
    async fn invoke(&self, cx: &Context<S>, config: Object) -> Result<()>;
}

/// One result of `terraform query`.
pub struct Found {
    /// What the user sees beside its identity.
    pub label: String,
    /// Enough for the identity, and the whole state if that was asked for.
    pub values: Object,
}

/// Finds existing objects of the resource type that has the same name.
#[async_trait]
pub trait ListResource<S: Send + Sync>: Send + Sync {
    /// The arguments of its `list` block, under the resource type's name.
    fn schema(&self) -> &'static Schema;

    /// Gives at most `limit` results, with their `whole` state if asked.
    ///
    /// # Errors
    /// If the objects cannot be listed.
    async fn list(
        &self,
        cx: &Context<S>,
        config: Object,
        limit: usize,
        whole: bool,
    ) -> Result<Vec<Found>>;
}
