//! Plays Terraform's part in process, so that tests can make thousands of applies.
//!
//! Each call takes the path that Terraform's does, through validation, msgpack and the gRPC service.
//! A [`Process`] makes single calls. A [`Driver`] keeps the state of one resource between commands.

use serde_json::Value as Json;

pub use crate::grpc::process::{Applied, Change, Instance, Planned, Process, UNKNOWN};
use crate::{Diagnostic, Provider, Result};

/// Terraform for a configuration of one resource. Dropping a command's future is killing Terraform:
/// what had not been returned is not saved.
pub struct Driver<P> {
    provider: P,
    type_name: &'static str,
    /// The resource's state. `None` while it does not exist. A test may edit it, or lose it.
    pub instance: Option<Instance>,
    /// The warnings of the last command.
    pub warnings: Vec<Diagnostic>,
}

impl<P: Provider + Clone> Driver<P> {
    /// A driver with an empty state.
    pub fn new(provider: P, type_name: &'static str) -> Self {
        Self {
            provider,
            type_name,
            instance: None,
            warnings: Vec::new(),
        }
    }

    /// The stored attributes, or null.
    pub fn stored(&self) -> Json {
        self.instance
            .as_ref()
            .map(|instance| instance.values.clone())
            .unwrap_or_default()
    }

    /// Refreshes the state, and tells what applying `config` would do. A null `config` destroys.
    ///
    /// # Errors
    /// The provider's.
    pub async fn plan(&mut self, session: P::Session, config: &Json) -> Result<Option<Change>> {
        Ok(self.save_plan(session, config).await?.change)
    }

    /// Like [`plan`](Self::plan), and gives the plan for [`apply_saved`](Self::apply_saved).
    ///
    /// # Errors
    /// The provider's.
    pub async fn save_plan(&mut self, session: P::Session, config: &Json) -> Result<Planned> {
        let process = Process::start(self.provider.clone(), session);
        let planned = self.refresh_and_plan(&process, config).await;
        self.warnings = process.take_warnings();
        planned
    }

    async fn refresh_and_plan(&mut self, process: &Process<P>, config: &Json) -> Result<Planned> {
        if let Some(stored) = &self.instance {
            self.instance = process.refresh(self.type_name, stored).await?;
        }
        if !config.is_null() {
            return process
                .plan(self.type_name, self.instance.as_ref(), config)
                .await;
        }
        Ok(Planned {
            change: self.instance.as_ref().map(|_| Change::Delete),
            values: Json::Null,
            private: self
                .instance
                .as_ref()
                .map(|instance| instance.private.clone())
                .unwrap_or_default(),
        })
    }

    /// Plans and applies, each in a process of its own. A null `config` destroys.
    ///
    /// # Errors
    /// The provider's. The state that it returned beside them is saved.
    pub async fn apply(&mut self, session: impl Fn() -> P::Session, config: &Json) -> Result<()> {
        let planned = self.save_plan(session(), config).await?;
        self.apply_saved(session(), &planned, config).await
    }

    /// Applies a plan, with no refresh.
    ///
    /// # Errors
    /// The provider's. The state that it returned beside them is saved.
    pub async fn apply_saved(
        &mut self,
        session: P::Session,
        planned: &Planned,
        config: &Json,
    ) -> Result<()> {
        let process = Process::start(self.provider.clone(), session);
        let result = self.destroy_and_apply(&process, planned, config).await;
        self.warnings.extend(process.take_warnings());
        result
    }

    async fn destroy_and_apply(
        &mut self,
        process: &Process<P>,
        planned: &Planned,
        config: &Json,
    ) -> Result<()> {
        let Some(change) = planned.change else {
            return Ok(());
        };
        if let (Change::Replace | Change::Delete, Some(prior)) = (change, &self.instance) {
            let destroyed = process
                .destroy(self.type_name, prior, planned.private.clone())
                .await;
            self.instance = destroyed.instance;
            destroyed.result?;
        }
        if change == Change::Delete {
            return Ok(());
        }
        let applied = process
            .apply(self.type_name, self.instance.as_ref(), planned, config)
            .await;
        self.instance = applied.instance;
        applied.result
    }
}
