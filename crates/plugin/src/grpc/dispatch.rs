//! Finds what a call is addressed to, and runs it with a context.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::{convert, pb};
use crate::{
    Action, Catalog, Context, DataSource, Diagnostic, Diagnostics, Failure, ListResource, Object,
    Provider, Resource, Result, Schema, context::guard, lifecycle,
};

/// The provider with its session, shared by all calls.
pub struct Dispatcher<P: Provider> {
    pub provider: P,
    pub catalog: Catalog<P::Session>,
    /// What configuring gave. Its errors are kept for the calls that need a session.
    pub session: OnceLock<Result<Arc<P::Session>, Vec<Diagnostic>>>,
    pub stop: CancellationToken,
}

impl<P: Provider> Dispatcher<P> {
    pub fn new(provider: P) -> Arc<Self> {
        Arc::new(Self {
            catalog: provider.catalog(),
            provider,
            session: OnceLock::new(),
            stop: CancellationToken::new(),
        })
    }

    pub fn context(&self) -> Context<P::Session> {
        let session = self
            .session
            .get()
            .and_then(|configured| configured.as_ref().ok());
        Context::new(session.cloned(), self.stop.clone())
    }

    /// Fails if configuring did. Only a call that concerns an object asks, so that a configuration
    /// which has none needs no credentials.
    pub fn check_configured(&self) -> Result<()> {
        match self.session.get() {
            Some(Err(errors)) => Err(errors.clone().into()),
            _ => Ok(()),
        }
    }

    pub fn resource(&self, name: &str) -> Result<&dyn Resource<P::Session>> {
        find(&self.catalog.resources, name, |each| each.schema())
    }

    pub fn data_source(&self, name: &str) -> Result<&dyn DataSource<P::Session>> {
        find(&self.catalog.data_sources, name, |each| each.schema())
    }

    pub fn action(&self, name: &str) -> Result<&dyn Action<P::Session>> {
        find(&self.catalog.actions, name, |each| each.schema())
    }

    pub async fn check_action(
        &self,
        name: &str,
        config: Option<pb::DynamicValue>,
    ) -> Vec<pb::Diagnostic> {
        validate(config, |config, diagnostics| {
            lifecycle::validate_action(self.action(name)?, config, diagnostics);
            Ok(())
        })
        .await
    }

    pub fn list(&self, name: &str) -> Result<&dyn ListResource<P::Session>> {
        find(&self.catalog.lists, name, |each| each.schema())
    }
}

fn find<'a, T: ?Sized>(
    all: &'a [Box<T>],
    name: &str,
    schema: fn(&T) -> &'static Schema,
) -> Result<&'a T> {
    let found = all.iter().find(|each| schema(each).name == name);
    found.map(Box::as_ref).ok_or_else(|| {
        let detail = format!("This version of the provider has no {name}. Upgrade the provider.");
        Failure::new("Unknown type", detail)
    })
}

/// Runs a call. Gives its answer, or an empty one if it failed, and its diagnostics.
pub async fn answer<S, T: Default>(
    cx: &Context<S>,
    call: impl Future<Output = Result<T>>,
) -> (T, Vec<pb::Diagnostic>) {
    let result = guard(call).await;
    let mut diagnostics = cx.take_warnings();
    let answer = result.map_err(|failure| failure.report(&mut diagnostics));
    (
        answer.unwrap_or_default(),
        convert::diagnostics(diagnostics),
    )
}

/// Runs the checks of a validate call.
pub async fn validate(
    config: Option<pb::DynamicValue>,
    check: impl FnOnce(&Object, &mut Diagnostics) -> Result<()>,
) -> Vec<pb::Diagnostic> {
    let mut diagnostics = Diagnostics::default();
    if let Err(failure) = guard(async { check(&convert::config(config)?, &mut diagnostics) }).await
    {
        failure.report(&mut diagnostics);
    }
    convert::diagnostics(diagnostics)
}
