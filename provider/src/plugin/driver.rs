//! Plays Terraform's part for one resource, in process, so that tests can sweep thousands of
//! applies. Dropping a future is killing Terraform: what had not been returned is not saved.

use std::sync::Arc;

use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;

use super::{Context, Diagnostics, Failure, Object, Resource, Result, State, lifecycle, wire};

pub struct Driver<S> {
    resource: Box<dyn Resource<S>>,
    state: Option<State>,
    is_tainted: bool,
}

fn context<S>(session: &Arc<S>) -> Context<S> {
    Context::new(Some(session.clone()), CancellationToken::new())
}

impl<S: Send + Sync> Driver<S> {
    pub fn new(resource: Box<dyn Resource<S>>) -> Self {
        Self {
            resource,
            state: None,
            is_tainted: false,
        }
    }

    /// The stored attributes, or null.
    pub fn stored(&self) -> Json {
        let sealed = self
            .state
            .as_ref()
            .map(|state| self.resource.schema().seal(&state.values));
        wire::to_json(sealed.unwrap_or_default())
    }

    /// Refreshes and plans. Tells whether a replacement is needed, or `None` for no change.
    pub async fn plan(&mut self, session: S, config: &Json) -> Result<Option<bool>> {
        let cx = context(&Arc::new(session));
        if let Some(state) = self.state.clone() {
            self.state = lifecycle::read(&*self.resource, &cx, state).await?;
        }
        let Some(config) = Object::from_value(&wire::from_json(config.clone())) else {
            return Ok(self.state.is_some().then_some(true));
        };
        let prior = self.state.clone().filter(|_| !self.is_tainted);
        let plan = lifecycle::plan(&*self.resource, &cx, prior, &config).await?;
        let schema = self.resource.schema();
        Ok(match &plan.prior {
            Some(prior) if schema.seal(&prior.values) == schema.seal(&plan.planned) => None,
            Some(_) => Some(!plan.replace.is_empty()),
            None => Some(self.state.is_some()),
        })
    }

    /// Plans and applies, each in a process of its own. A null `config` destroys.
    pub async fn apply(&mut self, session: impl Fn() -> S, config: &Json) -> Result<()> {
        let Some(replace) = self.plan(session(), config).await? else {
            return Ok(());
        };
        let (resource, session) = (&*self.resource, Arc::new(session()));
        if replace {
            let mut prior = self.state.clone();
            if self.is_tainted && !config.is_null() {
                prior = prior.map(|state| state.values.into());
            }
            let (left, diagnostics) =
                lifecycle::apply(resource, context(&session), prior, None, &Object::default())
                    .await;
            self.state = left;
            verdict(diagnostics)?;
        }
        let Some(config) = Object::from_value(&wire::from_json(config.clone())) else {
            return Ok(());
        };
        let plan =
            lifecycle::plan(resource, &context(&session), self.state.clone(), &config).await?;
        let (state, diagnostics) = lifecycle::apply(
            resource,
            context(&session),
            plan.prior,
            Some(plan.planned.clone()),
            &config,
        )
        .await;
        if let Some(state) = state.as_ref().filter(|_| diagnostics.errors.is_empty()) {
            let promised = plan
                .planned
                .0
                .iter()
                .filter(|(_, value)| !super::value::has_unknown(value));
            promised.for_each(|(name, value)| {
                assert!(
                    state.values.0.get(name) == Some(value),
                    "{name} is not as planned"
                )
            });
        }
        self.is_tainted = self.state.is_none() && !diagnostics.errors.is_empty();
        self.state = state;
        verdict(diagnostics)
    }
}

fn verdict(diagnostics: Diagnostics) -> Result<()> {
    match diagnostics.errors.is_empty() {
        true => Ok(()),
        false => Err(Failure::from(diagnostics.errors)),
    }
}
