//! Finds what a call is addressed to, and runs it with a context.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::{convert, pb};
use crate::{
    Action, AnyFunction, Catalog, Context, DataSource, Diagnostic, Diagnostics, Failure,
    ListResource, Object, Provider, Resource, Result, Schema, State,
    context::catch_panic,
    fates::{Fate, Fates},
    lifecycle,
};

/// The provider with its session, shared by all calls.
pub struct Dispatcher<P: Provider> {
    pub provider: P,
    pub catalog: Catalog<P::Session>,
    /// What configuring gave. Its errors are kept for the calls that need a session.
    pub session: OnceLock<Result<Arc<P::Session>, Vec<Diagnostic>>>,
    pub stop: CancellationToken,
    pub is_applying: AtomicBool,
    pub fates: Fates,
}

impl<P: Provider> Dispatcher<P> {
    pub fn new(provider: P) -> Arc<Self> {
        Arc::new(Self {
            catalog: provider.catalog(),
            provider,
            session: OnceLock::new(),
            stop: CancellationToken::new(),
            is_applying: AtomicBool::default(),
            fates: Fates::default(),
        })
    }

    pub fn context(&self) -> Context<P::Session> {
        let session = self
            .session
            .get()
            .and_then(|configured| configured.as_ref().ok());
        let mut cx = Context::new(session.cloned(), self.stop.clone());
        cx.is_applying = self.is_applying.load(Ordering::Relaxed);
        cx
    }

    /// Fails if configuring did. Only a call that concerns an object asks, so that a configuration
    /// which has none needs no credentials.
    pub fn check_configured(&self) -> Result<()> {
        match self.session.get() {
            Some(Err(errors)) => Err(errors.clone().into()),
            _ => Ok(()),
        }
    }

    /// Refuses a plan for `prior` that goes against another resource's for the same object. What has no identity, such
    /// as a run, may be shared.
    pub fn record_fate(
        &self,
        resource: &dyn Resource<P::Session>,
        prior: Option<&State>,
        fate: Fate,
    ) -> Result<()> {
        match prior.filter(|_| resource.identity().is_some()) {
            Some(prior) => self
                .fates
                .record(resource.schema().name, &prior.values, fate),
            None => Ok(()),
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

    pub fn list(&self, name: &str) -> Result<&dyn ListResource<P::Session>> {
        find(&self.catalog.lists, name, |each| each.schema())
    }

    pub fn function(&self, name: &str) -> Result<&dyn AnyFunction> {
        let mut functions = self.catalog.functions.iter();
        match functions.find(|(each, _)| *each == name) {
            Some((_, function)) => Ok(function.as_ref()),
            None => Err(Failure::bug(format!("There is no function {name}."))),
        }
    }

    pub async fn validate_action(
        &self,
        span: Span,
        name: &str,
        config: Option<pb::DynamicValue>,
    ) -> Vec<pb::Diagnostic> {
        validate(span, config, |config, diagnostics| {
            lifecycle::validate_action(self.action(name)?, config, diagnostics);
            Ok(())
        })
        .await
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

/// What a call gave.
pub struct Answer<T> {
    /// Empty if the call failed.
    pub value: T,
    pub diagnostics: Vec<pb::Diagnostic>,
}

/// Runs a call within `span`, and collects its errors and the warnings that it gave to `cx`.
pub async fn answer<S, T: Default>(
    span: Span,
    cx: &Context<S>,
    call: impl Future<Output = Result<T>>,
) -> Answer<T> {
    let result = catch_panic(call).instrument(span).await;
    let mut diagnostics = cx.take_warnings();
    let value = match result {
        Ok(value) => value,
        Err(failure) => {
            diagnostics.errors = failure.errors;
            T::default()
        }
    };
    Answer {
        value,
        diagnostics: convert::diagnostics(diagnostics),
    }
}

/// Runs the checks of a validate call within `span`.
pub async fn validate(
    span: Span,
    config: Option<pb::DynamicValue>,
    check: impl FnOnce(&Object, &mut Diagnostics) -> Result<()>,
) -> Vec<pb::Diagnostic> {
    let mut diagnostics = Diagnostics::default();
    let checked = catch_panic(async { check(&convert::config(config)?, &mut diagnostics) });
    if let Err(failure) = checked.instrument(span).await {
        diagnostics.errors.extend(failure.errors);
    }
    convert::diagnostics(diagnostics)
}
