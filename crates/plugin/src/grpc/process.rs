//! Terraform's side of the protocol, with no socket: each call is encoded, served and decoded.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value as Json;
use tonic::{Request, Response, Status};

use super::{
    convert,
    dispatch::Dispatcher,
    pb::{self, diagnostic::Severity, provider_server::Provider as _},
};
use crate::{
    AttributePath, Diagnostic, Failure, Known, Nesting, Provider, Result, Shape, Value, error,
    value::has_unknown, wire,
};

/// In a configuration or a plan, stands for a value that is known only after apply.
pub const UNKNOWN: &str = "(known after apply)";

/// One resource as Terraform stores it.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Its attributes.
    pub values: Json,
    /// The provider's own notes.
    pub private: Vec<u8>,
    /// Whether its create failed, so that it is to be replaced.
    pub is_tainted: bool,
}

/// What a plan does to one resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is destroyed and made again.
    Replace,
    /// It is destroyed.
    Delete,
}

/// The plan for one resource.
#[derive(Clone, Debug)]
pub struct Planned {
    /// `None` if it stays as it is.
    pub change: Option<Change>,
    /// Its attributes after the apply, with [`UNKNOWN`] for those that are not known yet.
    pub values: Json,
    /// What its update, or the destroy that is part of its replacement, is given.
    pub private: Vec<u8>,
}

/// What an apply left of one resource.
#[derive(Debug)]
pub struct Applied {
    /// The state to save, also beside an error.
    pub instance: Option<Instance>,
    /// Whether it succeeded.
    pub result: Result<()>,
}

/// One configured provider process. Dropping a call's future is killing Terraform.
pub struct Process<P: Provider> {
    server: Arc<Dispatcher<P>>,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl<P: Provider> Process<P> {
    /// Starts a process whose provider block gave `session`.
    pub fn start(provider: P, session: P::Session) -> Self {
        let server = Dispatcher::new(provider);
        server.session.get_or_init(|| Ok(Arc::new(session)));
        Self {
            server,
            warnings: Mutex::default(),
        }
    }

    /// Passes on a Ctrl-C.
    pub fn interrupt(&self) {
        self.server.stop.cancel();
    }

    /// The warnings of all calls since this was last asked.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Opens the stored state and reads the resource. `None` if it is gone.
    ///
    /// # Errors
    /// The provider's.
    pub async fn refresh(&self, type_name: &str, stored: &Instance) -> Result<Option<Instance>> {
        let request = pb::upgrade_resource_state::Request {
            type_name: type_name.to_owned(),
            version: self.server.resource(type_name)?.schema().version,
            raw_state: Some(pb::RawState {
                json: stored.values.to_string().into_bytes(),
            }),
        };
        let opened = reply(
            self.server
                .upgrade_resource_state(Request::new(request))
                .await,
        )?;
        self.check(opened.diagnostics)?;

        let request = pb::read_resource::Request {
            type_name: type_name.to_owned(),
            current_state: opened.upgraded_state,
            private: stored.private.clone(),
            current_identity: None,
        };
        let read = reply(self.server.read_resource(Request::new(request)).await)?;
        self.check(read.diagnostics)?;
        let instance = self.instance(type_name, read.new_state, read.private)?;
        Ok(instance.map(|instance| Instance {
            is_tainted: stored.is_tainted,
            ..instance
        }))
    }

    /// Imports a resource by its id, and reads it.
    ///
    /// # Errors
    /// The provider's.
    pub async fn import(&self, type_name: &str, id: &str) -> Result<Option<Instance>> {
        let request = pb::import_resource_state::Request {
            type_name: type_name.to_owned(),
            id: id.to_owned(),
            identity: None,
        };
        let mut answer = reply(
            self.server
                .import_resource_state(Request::new(request))
                .await,
        )?;
        self.check(answer.diagnostics)?;
        let imported = answer.imported_resources.pop().unwrap_or_default();
        match self.instance(type_name, imported.state, imported.private)? {
            Some(instance) => self.refresh(type_name, &instance).await,
            None => Ok(None),
        }
    }

    /// Validates `config` and plans it over `prior`. A replacement is planned again, as a create.
    ///
    /// # Errors
    /// The provider's.
    pub async fn plan(
        &self,
        type_name: &str,
        prior: Option<&Instance>,
        config: &Json,
    ) -> Result<Planned> {
        let request = pb::validate_resource_config::Request {
            type_name: type_name.to_owned(),
            config: encode(config),
            client_capabilities: Some(pb::ClientCapabilities {
                write_only_attributes_allowed: true,
            }),
        };
        let validated = reply(
            self.server
                .validate_resource_config(Request::new(request))
                .await,
        )?;
        self.check(validated.diagnostics)?;

        let Some(prior) = prior else {
            return self
                .plan_over(type_name, &Json::Null, Vec::new(), config)
                .await;
        };
        let mut private = Vec::new();
        if !prior.is_tainted {
            let planned = self
                .plan_over(type_name, &prior.values, prior.private.clone(), config)
                .await?;
            if planned.change != Some(Change::Replace) {
                return Ok(planned);
            }
            private = planned.private;
        }
        self.plan_successor(type_name, private, config).await
    }

    /// Like [`plan`](Self::plan), with `-replace`.
    ///
    /// # Errors
    /// The provider's.
    pub async fn plan_replacement(
        &self,
        type_name: &str,
        prior: &Instance,
        config: &Json,
    ) -> Result<Planned> {
        let planned = self.plan(type_name, Some(prior), config).await?;
        if planned.change == Some(Change::Replace) {
            return Ok(planned);
        }
        self.plan_successor(type_name, planned.private, config)
            .await
    }

    async fn plan_successor(
        &self,
        type_name: &str,
        private: Vec<u8>,
        config: &Json,
    ) -> Result<Planned> {
        let create = self
            .plan_over(type_name, &Json::Null, private, config)
            .await?;
        Ok(Planned {
            change: Some(Change::Replace),
            ..create
        })
    }

    async fn plan_over(
        &self,
        type_name: &str,
        prior: &Json,
        private: Vec<u8>,
        config: &Json,
    ) -> Result<Planned> {
        let request = pb::plan_resource_change::Request {
            type_name: type_name.to_owned(),
            prior_state: encode(prior),
            config: encode(config),
            prior_private: private,
            prior_identity: None,
        };
        let answer = reply(
            self.server
                .plan_resource_change(Request::new(request))
                .await,
        )?;
        self.check(answer.diagnostics)?;
        let values = self.decode(type_name, answer.planned_state)?;
        let change = if prior.is_null() {
            Some(Change::Create)
        } else if !answer.requires_replace.is_empty() {
            Some(Change::Replace)
        } else if values == *prior {
            None
        } else {
            Some(Change::Update)
        };
        Ok(Planned {
            change,
            values,
            private: answer.planned_private,
        })
    }

    /// Plans again, now that all of `config` is known, and creates or updates if that still changes
    /// anything. For a replacement, `prior` is `None`.
    ///
    /// # Panics
    /// If the second plan departs from `planned`, or a successful apply from the second plan.
    pub async fn apply(
        &self,
        type_name: &str,
        prior: Option<&Instance>,
        planned: &Planned,
        config: &Json,
    ) -> Applied {
        let last_plan = match self.plan(type_name, prior, config).await {
            Ok(plan) => plan,
            Err(failure) => {
                return Applied {
                    instance: prior.cloned(),
                    result: Err(failure),
                };
            }
        };
        assert_as_planned(&planned.values, &last_plan.values);
        if last_plan.change.is_none() {
            return Applied {
                instance: prior.cloned(),
                result: Ok(()),
            };
        }

        let mut applied = self
            .send_change(
                type_name,
                prior,
                &last_plan.values,
                last_plan.private,
                config,
            )
            .await;
        if let Some(instance) = &mut applied.instance {
            instance.is_tainted = prior.is_none() && applied.result.is_err();
            if applied.result.is_ok() {
                assert_as_planned(&last_plan.values, &instance.values);
            }
        }
        applied
    }

    /// Destroys a resource. If it is being replaced, `private` is that of the plan.
    pub async fn destroy(&self, type_name: &str, prior: &Instance, private: Vec<u8>) -> Applied {
        let mut applied = self
            .send_change(type_name, Some(prior), &Json::Null, private, &Json::Null)
            .await;
        if let Some(instance) = &mut applied.instance {
            instance.is_tainted = prior.is_tainted;
        }
        applied
    }

    async fn send_change(
        &self,
        type_name: &str,
        prior: Option<&Instance>,
        planned: &Json,
        private: Vec<u8>,
        config: &Json,
    ) -> Applied {
        let request = pb::apply_resource_change::Request {
            type_name: type_name.to_owned(),
            prior_state: encode(prior.map_or(&Json::Null, |prior| &prior.values)),
            planned_state: encode(planned),
            config: encode(config),
            planned_private: private,
            planned_identity: None,
        };
        let answer = reply(
            self.server
                .apply_resource_change(Request::new(request))
                .await,
        );
        let applied = answer.and_then(|answer| {
            Ok(Applied {
                instance: self.instance(type_name, answer.new_state, answer.private)?,
                result: self.check(answer.diagnostics),
            })
        });
        applied.unwrap_or_else(|failure| Applied {
            instance: prior.cloned(),
            result: Err(failure),
        })
    }

    /// Keeps the warnings, and fails with the errors.
    fn check(&self, diagnostics: Vec<pb::Diagnostic>) -> Result<()> {
        let mut warnings = self.warnings.lock();
        let mut errors = Vec::new();
        for each in diagnostics {
            let severity = each.severity();
            let diagnostic = error(each.summary, each.detail, path(each.attribute));
            if severity == Severity::Warning {
                warnings.push(diagnostic);
            } else {
                errors.push(diagnostic);
            }
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.into())
        }
    }

    fn instance(
        &self,
        type_name: &str,
        values: Option<pb::DynamicValue>,
        private: Vec<u8>,
    ) -> Result<Option<Instance>> {
        if has_unknown(&convert::value(values.clone())?) {
            return Err(Failure::bug("A state has an unknown value."));
        }
        let values = self.decode(type_name, values)?;
        if values.is_null() {
            return Ok(None);
        }
        Ok(Some(Instance {
            values,
            private,
            is_tainted: false,
        }))
    }

    /// A resource's attributes, with its blocks in one order: to Terraform they are a set.
    fn decode(&self, type_name: &str, values: Option<pb::DynamicValue>) -> Result<Json> {
        let mut values = to_json(convert::value(values)?);
        for attribute in self.server.resource(type_name)?.schema().attributes {
            if let Shape::Nested(nested) = attribute.shape()
                && nested.nesting == Nesting::Blocks
                && let Some(Json::Array(blocks)) = values.get_mut(attribute.about().name)
            {
                blocks.sort_by_key(Json::to_string);
            }
        }
        Ok(values)
    }
}

fn reply<T>(answer: Result<Response<T>, Status>) -> Result<T> {
    answer.map(Response::into_inner).map_err(Failure::bug)
}

/// The top-level attribute that a diagnostic points at.
fn path(path: Option<pb::AttributePath>) -> AttributePath {
    let first = path.and_then(|path| path.steps.into_iter().next()?.selector);
    match first {
        Some(pb::attribute_path::step::Selector::AttributeName(name)) => AttributePath::new(name),
        _ => AttributePath::root(),
    }
}

fn encode(json: &Json) -> Option<pb::DynamicValue> {
    convert::dynamic(from_json(json))
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::String(text) if text == UNKNOWN => Value::Unknown,
        Json::Array(items) => Known::List(items.iter().map(from_json).collect()).into(),
        Json::Object(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| (key.clone(), from_json(value)));
            Known::Map(entries.collect()).into()
        }
        scalar => wire::from_json(scalar.clone()),
    }
}

fn to_json(value: Value) -> Json {
    match value {
        Value::Unknown => UNKNOWN.into(),
        Value::Value(Known::List(items)) => items.into_iter().map(to_json).collect(),
        Value::Value(Known::Map(entries)) => entries
            .into_iter()
            .map(|(key, value)| (key, to_json(value)))
            .collect(),
        scalar => wire::to_json(scalar),
    }
}

/// Terraform's rule: what a plan knew does not change.
fn assert_as_planned(planned: &Json, actual: &Json) {
    for (name, value) in planned.as_object().into_iter().flatten() {
        let is_kept = has_unknown(&from_json(value)) || actual[name] == *value;
        assert!(is_kept, "`{name}` is not as planned");
    }
}
