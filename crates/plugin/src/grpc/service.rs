//! `tfplugin6.Provider`: each call is decoded, delegated and encoded.

use std::sync::Arc;

use futures::{
    StreamExt,
    channel::mpsc,
    stream::{self, BoxStream},
};
use tonic::{Request, Response, Status};
use tracing::Span;

use super::{
    convert, describe,
    dispatch::{Dispatcher, answer, validate},
    pb::{
        self, apply_resource_change, call_function, configure_provider, get_functions,
        get_provider_schema, get_resource_identity_schemas, import_resource_state, invoke_action,
        list_resource, move_resource_state, plan_action, plan_resource_change, provider_server,
        read_data_source, read_resource, stop_provider, upgrade_resource_identity,
        upgrade_resource_state, validate_action_config, validate_data_resource_config,
        validate_list_resource_config, validate_provider_config, validate_resource_config,
    },
};
use crate::{
    Diagnostics, Failure, Import, Provider, State, context::catch_panic,
    diagnostics::escape_controls, fates::Fate, lifecycle, logging::Operation,
};

type Reply<T> = Result<Response<T>, Status>;
type Events<T> = BoxStream<'static, Result<T, Status>>;

fn reply<T>(message: T) -> Reply<T> {
    Ok(Response::new(message))
}

/// The parts of a plan that the resource decides.
#[derive(Default)]
struct PlannedChange {
    state: Option<pb::DynamicValue>,
    requires_replace: Vec<pb::AttributePath>,
    private: Vec<u8>,
    identity: Option<pb::ResourceIdentityData>,
}

/// Terraform tells the three apart by which state is null.
fn operation_of(request: &apply_resource_change::Request) -> Operation {
    if convert::is_null(request.planned_state.as_ref()) {
        Operation::Delete
    } else if convert::is_null(request.prior_state.as_ref()) {
        Operation::Create
    } else {
        Operation::Update
    }
}

#[tonic::async_trait]
impl<P: Provider> provider_server::Provider for Arc<Dispatcher<P>> {
    async fn get_provider_schema(
        &self,
        _: Request<get_provider_schema::Request>,
    ) -> Reply<get_provider_schema::Response> {
        reply(describe::provider(self.provider.schema(), &self.catalog))
    }

    async fn get_resource_identity_schemas(
        &self,
        _: Request<get_resource_identity_schemas::Request>,
    ) -> Reply<get_resource_identity_schemas::Response> {
        let schemas = self.catalog.resources.iter().filter_map(|resource| {
            let name = resource.schema().name.to_owned();
            Some((name, describe::identity(resource.identity()?)))
        });
        reply(get_resource_identity_schemas::Response {
            identity_schemas: schemas.collect(),
            diagnostics: Vec::new(),
        })
    }

    async fn validate_provider_config(
        &self,
        request: Request<validate_provider_config::Request>,
    ) -> Reply<validate_provider_config::Response> {
        let diagnostics = validate(
            Span::none(),
            request.into_inner().config,
            |config, diagnostics| {
                self.provider.schema().validate(config, diagnostics);
                Ok(())
            },
        )
        .await;
        reply(validate_provider_config::Response { diagnostics })
    }

    async fn configure_provider(
        &self,
        request: Request<configure_provider::Request>,
    ) -> Reply<configure_provider::Response> {
        let cx = self.context();
        let answer = answer(Span::none(), &cx, async {
            self.fates.clear();
            let config = convert::config(request.into_inner().config)?;
            if config.is_wholly_known() {
                let configured = self.provider.configure(&cx, &config);
                self.session
                    .get_or_init(|| configured.map(Arc::new).map_err(|failure| failure.errors));
            }
            Ok(())
        })
        .await;
        reply(configure_provider::Response {
            diagnostics: answer.diagnostics,
        })
    }

    async fn stop_provider(
        &self,
        _: Request<stop_provider::Request>,
    ) -> Reply<stop_provider::Response> {
        tracing::info!("interrupted: cancelling every wait");
        self.stop.cancel();
        reply(stop_provider::Response::default())
    }

    async fn validate_resource_config(
        &self,
        request: Request<validate_resource_config::Request>,
    ) -> Reply<validate_resource_config::Response> {
        let request = request.into_inner();
        let client = request.client_capabilities.unwrap_or_default();
        let span = Operation::Validate.span(&request.type_name);
        let diagnostics = validate(span, request.config, |config, diagnostics| {
            let resource = self.resource(&request.type_name)?;
            resource.schema().validate(config, diagnostics);
            resource.validate(config, diagnostics);
            if !client.write_only_attributes_allowed {
                lifecycle::refuse_write_only(resource.schema(), config, diagnostics);
            }
            Ok(())
        })
        .await;
        reply(validate_resource_config::Response { diagnostics })
    }

    async fn upgrade_resource_state(
        &self,
        request: Request<upgrade_resource_state::Request>,
    ) -> Reply<upgrade_resource_state::Response> {
        let request = request.into_inner();
        let span = Operation::Upgrade.span(&request.type_name);
        let answer = answer(span, &self.context(), async {
            let resource = self.resource(&request.type_name)?;
            let json = request.raw_state.unwrap_or_default().json;
            let upgraded = lifecycle::upgrade(resource, request.version, &json)?;
            Ok(convert::sealed(resource.schema(), Some(&upgraded)))
        })
        .await;
        reply(upgrade_resource_state::Response {
            upgraded_state: answer.value,
            diagnostics: answer.diagnostics,
        })
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<upgrade_resource_identity::Request>,
    ) -> Reply<upgrade_resource_identity::Response> {
        let json = request.into_inner().raw_identity.unwrap_or_default().json;
        let answer = answer(Span::none(), &self.context(), async {
            let identity_data = convert::dynamic(lifecycle::stored_object(&json)?.into_value());
            Ok(Some(pb::ResourceIdentityData { identity_data }))
        })
        .await;
        reply(upgrade_resource_identity::Response {
            upgraded_identity: answer.value,
            diagnostics: answer.diagnostics,
        })
    }

    async fn read_resource(
        &self,
        request: Request<read_resource::Request>,
    ) -> Reply<read_resource::Response> {
        let request = request.into_inner();
        let span = Operation::Read.span(&request.type_name);
        let cx = self.context();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let state = match convert::state(request.current_state, request.private)? {
                Some(state) => lifecycle::read(resource, &cx, state).await?,
                None => None,
            };
            Ok(convert::stored(resource, state))
        })
        .await;
        reply(read_resource::Response {
            new_state: answer.value.values,
            private: answer.value.private,
            new_identity: answer.value.identity,
            diagnostics: answer.diagnostics,
        })
    }

    async fn plan_resource_change(
        &self,
        request: Request<plan_resource_change::Request>,
    ) -> Reply<plan_resource_change::Response> {
        let request = request.into_inner();
        let span = Operation::Plan.span(&request.type_name);
        let cx = self.context();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let prior = convert::state(request.prior_state, request.prior_private.clone())?;
            let Some(config) = convert::object(request.config)? else {
                self.record_fate(resource, prior.as_ref(), Fate::Destroyed)?;
                if let Some(prior) = &prior {
                    resource.plan_destroy(&cx, prior).await;
                }
                return Ok(PlannedChange {
                    state: convert::sealed(resource.schema(), None),
                    requires_replace: Vec::new(),
                    private: request.prior_private,
                    identity: None,
                });
            };
            let plan =
                lifecycle::plan(resource, &cx, prior, request.prior_private, &config).await?;
            // What is created or replaced has no identity yet.
            let stays = plan.prior.is_some() && plan.replace.is_empty();
            let fate = if stays { Fate::Kept } else { Fate::Destroyed };
            self.record_fate(resource, plan.prior.as_ref(), fate)?;
            Ok(PlannedChange {
                identity: convert::identity(resource, &plan.planned).filter(|_| stays),
                state: convert::sealed(resource.schema(), Some(&plan.planned)),
                requires_replace: plan.replace.into_iter().map(convert::path).collect(),
                private: plan.notes.private,
            })
        })
        .await;
        reply(plan_resource_change::Response {
            planned_state: answer.value.state,
            requires_replace: answer.value.requires_replace,
            planned_private: answer.value.private,
            planned_identity: answer.value.identity,
            diagnostics: answer.diagnostics,
        })
    }

    async fn apply_resource_change(
        &self,
        request: Request<apply_resource_change::Request>,
    ) -> Reply<apply_resource_change::Response> {
        let request = request.into_inner();
        let span = operation_of(&request).span(&request.type_name);
        self.is_applying
            .store(true, std::sync::atomic::Ordering::Relaxed);
        let cx = self.context();
        // Unlike any other answer, this one has a state beside its errors.
        let mut stored = convert::Stored::default();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let prior = convert::state(request.prior_state, request.planned_private)?;
            let planned = convert::object(request.planned_state)?;
            let config = convert::config(request.config)?;
            match lifecycle::apply(resource, &cx, prior, planned, config).await {
                Ok(state) => {
                    stored = convert::stored(resource, state);
                    Ok(())
                }
                Err(mut failure) => {
                    stored = convert::stored(resource, failure.reached.take());
                    Err(failure)
                }
            }
        })
        .await;
        reply(apply_resource_change::Response {
            new_state: stored.values,
            private: stored.private,
            new_identity: stored.identity,
            diagnostics: answer.diagnostics,
        })
    }

    async fn import_resource_state(
        &self,
        request: Request<import_resource_state::Request>,
    ) -> Reply<import_resource_state::Response> {
        let request = request.into_inner();
        let span = Operation::Import.span(&request.type_name);
        let cx = self.context();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let identity = convert::object(request.identity.unwrap_or_default().identity_data)?;
            let import = identity.map_or(Import::Id(request.id), Import::Identity);
            let stored = convert::stored(resource, Some(resource.import(&cx, import).await?));
            Ok(vec![import_resource_state::ImportedResource {
                type_name: request.type_name,
                state: stored.values,
                private: stored.private,
                identity: stored.identity,
            }])
        })
        .await;
        reply(import_resource_state::Response {
            imported_resources: answer.value,
            diagnostics: answer.diagnostics,
        })
    }

    async fn move_resource_state(
        &self,
        request: Request<move_resource_state::Request>,
    ) -> Reply<move_resource_state::Response> {
        let request = request.into_inner();
        let span = Operation::Move.span(&request.target_type_name);
        let answer = answer(span, &self.context(), async {
            let source = &request.source_type_name;
            let target = &request.target_type_name;
            let resource = self.resource(target)?;
            let json = request.source_state.unwrap_or_default().json;
            // This provider under another source address, as after it has been published.
            if source == target {
                let state = State {
                    values: lifecycle::upgrade(resource, request.source_schema_version, &json)?,
                    private: request.source_private,
                };
                return Ok(convert::stored(resource, Some(state)));
            }
            let stored = lifecycle::stored_object(&json)?;
            let Some(moved) = resource.move_from(source, &stored) else {
                let detail =
                    format!("A {source} cannot become a {target}. Remove the moved block.");
                return Err(Failure::new("Unsupported move", detail));
            };
            let mut state = moved?;
            resource.schema().fill_defaults(&mut state.values);
            Ok(convert::stored(resource, Some(state)))
        })
        .await;
        reply(move_resource_state::Response {
            target_state: answer.value.values,
            target_private: answer.value.private,
            target_identity: answer.value.identity,
            diagnostics: answer.diagnostics,
        })
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<validate_data_resource_config::Request>,
    ) -> Reply<validate_data_resource_config::Response> {
        let request = request.into_inner();
        let span = Operation::Validate.span(&request.type_name);
        let diagnostics = validate(span, request.config, |config, diagnostics| {
            let source = self.data_source(&request.type_name)?;
            source.schema().validate(config, diagnostics);
            source.validate(config, diagnostics);
            Ok(())
        })
        .await;
        reply(validate_data_resource_config::Response { diagnostics })
    }

    async fn read_data_source(
        &self,
        request: Request<read_data_source::Request>,
    ) -> Reply<read_data_source::Response> {
        let request = request.into_inner();
        let span = Operation::Read.span(&request.type_name);
        let cx = self.context();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let source = self.data_source(&request.type_name)?;
            let mut config = convert::config(request.config)?;
            source.schema().fill_defaults(&mut config);
            let mut state = source.read(&cx, config.clone()).await?;
            source.schema().keep_spelling(&mut state, &config);
            Ok(convert::sealed(source.schema(), Some(&state)))
        })
        .await;
        reply(read_data_source::Response {
            state: answer.value,
            diagnostics: answer.diagnostics,
        })
    }

    async fn get_functions(
        &self,
        _: Request<get_functions::Request>,
    ) -> Reply<get_functions::Response> {
        reply(get_functions::Response {
            functions: describe::functions(&self.catalog),
            diagnostics: Vec::new(),
        })
    }

    async fn call_function(
        &self,
        request: Request<call_function::Request>,
    ) -> Reply<call_function::Response> {
        let request = request.into_inner();
        let result = catch_panic(async {
            let mut arguments = Vec::new();
            for argument in request.arguments {
                arguments.push(convert::value(Some(argument))?);
            }
            self.function(&request.name)?.call(arguments).await
        })
        .await;
        reply(match result {
            Ok(value) => call_function::Response {
                result: convert::dynamic(value),
                error: None,
            },
            Err(failure) => call_function::Response {
                result: None,
                error: Some(convert::function_error(&failure.errors)),
            },
        })
    }

    async fn validate_action_config(
        &self,
        request: Request<validate_action_config::Request>,
    ) -> Reply<validate_action_config::Response> {
        let request = request.into_inner();
        let span = Operation::Validate.span(&request.type_name);
        let diagnostics = self
            .validate_action(span, &request.type_name, request.config)
            .await;
        reply(validate_action_config::Response { diagnostics })
    }

    async fn plan_action(
        &self,
        request: Request<plan_action::Request>,
    ) -> Reply<plan_action::Response> {
        let request = request.into_inner();
        let span = Operation::Plan.span(&request.action_type);
        let diagnostics = self
            .validate_action(span, &request.action_type, request.config)
            .await;
        reply(plan_action::Response { diagnostics })
    }

    type InvokeActionStream = Events<invoke_action::Event>;

    async fn invoke_action(
        &self,
        request: Request<invoke_action::Request>,
    ) -> Reply<Self::InvokeActionStream> {
        use invoke_action::event::{Completed, Progress, Type};

        let request = request.into_inner();
        let span = Operation::Invoke.span(&request.action_type);
        let dispatcher = Arc::clone(self);
        let (sender, events) = mpsc::unbounded();
        let mut cx = self.context();
        let (progress, cancel) = (sender.clone(), cx.cancel.clone());
        cx.progress = Arc::new(move |line| {
            // Terraform 1.15 crashes on progress that comes after Ctrl-C.
            if !cancel.is_cancelled() {
                let message = escape_controls(&line);
                // A failed send means that Terraform has hung up.
                let _ = progress.unbounded_send(Type::Progress(Progress { message }));
            }
        });
        tokio::spawn(async move {
            let answer = answer(span, &cx, async {
                dispatcher.check_configured()?;
                let action = dispatcher.action(&request.action_type)?;
                let mut config = convert::config(request.config)?;
                // Values that were unknown at plan have not been checked yet.
                let mut checked = Diagnostics::default();
                lifecycle::validate_action(action, &config, &mut checked);
                if !checked.errors.is_empty() {
                    return Err(checked.errors.into());
                }
                action.schema().fill_defaults(&mut config);
                action.invoke(&cx, config).await
            })
            .await;
            // Terraform takes a stream that ends without this event for a success.
            let _ = sender.unbounded_send(Type::Completed(Completed {
                diagnostics: answer.diagnostics,
            }));
        });
        let events = events.map(|event| {
            Ok(invoke_action::Event {
                r#type: Some(event),
            })
        });
        reply(events.boxed())
    }

    async fn validate_list_resource_config(
        &self,
        request: Request<validate_list_resource_config::Request>,
    ) -> Reply<validate_list_resource_config::Response> {
        let request = request.into_inner();
        let span = Operation::Validate.span(&request.type_name);
        let diagnostics = validate(span, request.config, |config, diagnostics| {
            let list = self.list(&request.type_name)?;
            list.schema().validate(config, diagnostics);
            Ok(())
        })
        .await;
        reply(validate_list_resource_config::Response { diagnostics })
    }

    type ListResourceStream = Events<list_resource::Event>;

    async fn list_resource(
        &self,
        request: Request<list_resource::Request>,
    ) -> Reply<Self::ListResourceStream> {
        let request = request.into_inner();
        let span = Operation::List.span(&request.type_name);
        let cx = self.context();
        let answer = answer(span, &cx, async {
            self.check_configured()?;
            let list = self.list(&request.type_name)?;
            let resource = self.resource(&request.type_name)?;
            let config = convert::config(request.config)?;
            let limit = usize::try_from(request.limit).unwrap_or_default();
            let wants_state = request.include_resource_object;
            let mut events = Vec::new();
            for mut found in list.list(&cx, config, limit, wants_state).await? {
                resource.schema().fill_defaults(&mut found.values);
                let mut event = list_resource::Event {
                    identity: convert::identity(resource, &found.values),
                    display_name: escape_controls(&found.label),
                    ..Default::default()
                };
                if wants_state {
                    event.resource_object = convert::sealed(resource.schema(), Some(&found.values));
                }
                events.push(event);
            }
            Ok(events)
        })
        .await;
        let mut events = answer.value;
        if !answer.diagnostics.is_empty() {
            events.push(list_resource::Event {
                diagnostic: answer.diagnostics,
                ..Default::default()
            });
        }
        reply(stream::iter(events).map(Ok).boxed())
    }
}
