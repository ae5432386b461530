//! `tfplugin6.Provider`: each call is decoded, delegated and encoded.

use std::sync::Arc;

use futures::{
    StreamExt,
    channel::mpsc,
    stream::{self, BoxStream},
};
use tonic::{Request, Response, Status};

use super::{
    convert, describe,
    dispatch::{Dispatcher, answer, validate},
    pb::{provider_server, *},
};
use crate::{
    Diagnostics, Failure, Import, Provider, context::guard, lifecycle, value::has_unknown,
};

type Reply<T> = Result<Response<T>, Status>;
type Events<T> = BoxStream<'static, Result<T, Status>>;

fn reply<T>(message: T) -> Reply<T> {
    Ok(Response::new(message))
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
        let diagnostics = validate(request.into_inner().config, |config, diagnostics| {
            self.provider.schema().validate(config, diagnostics);
            Ok(())
        })
        .await;
        reply(validate_provider_config::Response { diagnostics })
    }

    async fn configure_provider(
        &self,
        request: Request<configure_provider::Request>,
    ) -> Reply<configure_provider::Response> {
        let cx = self.context();
        let ((), diagnostics) = answer(&cx, async {
            let config = convert::config(request.into_inner().config)?;
            if !config.0.values().any(has_unknown) {
                let configured = self.provider.configure(&cx, &config);
                self.session
                    .get_or_init(|| configured.map(Arc::new).map_err(|failure| failure.errors));
            }
            Ok(())
        })
        .await;
        reply(configure_provider::Response { diagnostics })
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
        let diagnostics = validate(request.config, |config, diagnostics| {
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
        let (upgraded_state, diagnostics) = answer(&self.context(), async {
            let resource = self.resource(&request.type_name)?;
            let json = request.raw_state.unwrap_or_default().json;
            let upgraded = lifecycle::upgrade(resource, request.version, &json)?;
            Ok(convert::sealed(resource.schema(), Some(&upgraded)))
        })
        .await;
        reply(upgrade_resource_state::Response {
            upgraded_state,
            diagnostics,
        })
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<upgrade_resource_identity::Request>,
    ) -> Reply<upgrade_resource_identity::Response> {
        let json = request.into_inner().raw_identity.unwrap_or_default().json;
        let (upgraded_identity, diagnostics) = answer(&self.context(), async {
            let identity_data = convert::dynamic(lifecycle::stored_object(&json)?.into_value());
            Ok(Some(ResourceIdentityData { identity_data }))
        })
        .await;
        reply(upgrade_resource_identity::Response {
            upgraded_identity,
            diagnostics,
        })
    }

    async fn read_resource(
        &self,
        request: Request<read_resource::Request>,
    ) -> Reply<read_resource::Response> {
        let (request, cx) = (request.into_inner(), self.context());
        let (stored, diagnostics) = answer(&cx, async {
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
            new_state: stored.values,
            private: stored.private,
            new_identity: stored.identity,
            diagnostics,
        })
    }

    async fn plan_resource_change(
        &self,
        request: Request<plan_resource_change::Request>,
    ) -> Reply<plan_resource_change::Response> {
        let (request, cx) = (request.into_inner(), self.context());
        let ((planned_state, requires_replace), diagnostics) = answer(&cx, async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let prior = convert::state(request.prior_state, request.prior_private.clone())?;
            let Some(config) = convert::object(request.config)? else {
                prior.inspect(|prior| resource.plan_destroy(&cx, prior));
                return Ok((convert::sealed(resource.schema(), None), Vec::new()));
            };
            let plan = lifecycle::plan(resource, &cx, prior, &config).await?;
            let replace = plan.replace.into_iter().map(convert::path).collect();
            Ok((
                convert::sealed(resource.schema(), Some(&plan.planned)),
                replace,
            ))
        })
        .await;
        reply(plan_resource_change::Response {
            planned_state,
            requires_replace,
            planned_private: request.prior_private,
            planned_identity: request.prior_identity,
            diagnostics,
        })
    }

    async fn apply_resource_change(
        &self,
        request: Request<apply_resource_change::Request>,
    ) -> Reply<apply_resource_change::Response> {
        let request = request.into_inner();
        let ((stored, applied), mut diagnostics) = answer(&self.context(), async {
            self.check_configured()?;
            let resource = self.resource(&request.type_name)?;
            let prior = convert::state(request.prior_state, request.planned_private)?;
            let planned = convert::object(request.planned_state)?;
            let config = convert::config(request.config)?;
            let (state, applied) =
                lifecycle::apply(resource, self.context(), prior, planned, &config).await;
            Ok((convert::stored(resource, state), applied))
        })
        .await;
        diagnostics.extend(convert::diagnostics(applied));
        reply(apply_resource_change::Response {
            new_state: stored.values,
            private: stored.private,
            new_identity: stored.identity,
            diagnostics,
        })
    }

    async fn import_resource_state(
        &self,
        request: Request<import_resource_state::Request>,
    ) -> Reply<import_resource_state::Response> {
        let (request, cx) = (request.into_inner(), self.context());
        let (imported_resources, diagnostics) = answer(&cx, async {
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
            imported_resources,
            diagnostics,
        })
    }

    async fn move_resource_state(
        &self,
        request: Request<move_resource_state::Request>,
    ) -> Reply<move_resource_state::Response> {
        let request = request.into_inner();
        let (stored, diagnostics) = answer(&self.context(), async {
            let (source, target) = (&request.source_type_name, &request.target_type_name);
            let resource = self.resource(target)?;
            let stored = lifecycle::stored_object(&request.source_state.unwrap_or_default().json)?;
            let mut state = resource.move_from(source, &stored).ok_or_else(|| {
                let detail =
                    format!("A {source} cannot become a {target}. Remove the moved block.");
                Failure::new("Unsupported move", detail)
            })??;
            resource.schema().fill_defaults(&mut state.values);
            Ok(convert::stored(resource, Some(state)))
        })
        .await;
        reply(move_resource_state::Response {
            target_state: stored.values,
            target_private: stored.private,
            target_identity: stored.identity,
            diagnostics,
        })
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<validate_data_resource_config::Request>,
    ) -> Reply<validate_data_resource_config::Response> {
        let request = request.into_inner();
        let diagnostics = validate(request.config, |config, diagnostics| {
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
        let (request, cx) = (request.into_inner(), self.context());
        let (state, diagnostics) = answer(&cx, async {
            self.check_configured()?;
            let source = self.data_source(&request.type_name)?;
            let mut config = convert::config(request.config)?;
            source.schema().fill_defaults(&mut config);
            let mut state = source.read(&cx, config.clone()).await?;
            source.schema().respell(&mut state, &config);
            Ok(convert::sealed(source.schema(), Some(&state)))
        })
        .await;
        reply(read_data_source::Response { state, diagnostics })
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
        let result = guard(async {
            let mut functions = self.catalog.functions.iter();
            let (_, function) = functions
                .find(|(name, _)| *name == request.name)
                .ok_or_else(|| Failure::bug(format!("There is no function {}.", request.name)))?;
            let arguments = request.arguments.into_iter().map(Some).map(convert::value);
            function
                .call(arguments.collect::<crate::Result<_>>()?)
                .await
        })
        .await;
        let (result, error) = match result {
            Ok(value) => (convert::dynamic(value), None),
            Err(failure) => (None, Some(convert::function_error(&failure.errors))),
        };
        reply(call_function::Response { result, error })
    }

    async fn validate_action_config(
        &self,
        request: Request<validate_action_config::Request>,
    ) -> Reply<validate_action_config::Response> {
        let request = request.into_inner();
        let diagnostics = self.check_action(&request.type_name, request.config).await;
        reply(validate_action_config::Response { diagnostics })
    }

    async fn plan_action(
        &self,
        request: Request<plan_action::Request>,
    ) -> Reply<plan_action::Response> {
        let request = request.into_inner();
        let diagnostics = self
            .check_action(&request.action_type, request.config)
            .await;
        reply(plan_action::Response { diagnostics })
    }

    type InvokeActionStream = Events<invoke_action::Event>;

    async fn invoke_action(
        &self,
        request: Request<invoke_action::Request>,
    ) -> Reply<Self::InvokeActionStream> {
        use invoke_action::event::{Completed, Progress, Type};

        let (request, this) = (request.into_inner(), Arc::clone(self));
        let (sender, events) = mpsc::unbounded();
        let mut cx = self.context();
        let progress = sender.clone();
        // A failed send means that Terraform has hung up.
        cx.progress = Arc::new(move |message| {
            let _ = progress.unbounded_send(Type::Progress(Progress { message }));
        });
        tokio::spawn(async move {
            let ((), diagnostics) = answer(&cx, async {
                this.check_configured()?;
                let action = this.action(&request.action_type)?;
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
            let _ = sender.unbounded_send(Type::Completed(Completed { diagnostics }));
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
        let diagnostics = validate(request.config, |config, diagnostics| {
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
        let (request, cx) = (request.into_inner(), self.context());
        let (mut events, diagnostic): (Vec<_>, _) = answer(&cx, async {
            self.check_configured()?;
            let (name, whole) = (&request.type_name, request.include_resource_object);
            let (list, resource) = (self.list(name)?, self.resource(name)?);
            let limit = usize::try_from(request.limit).unwrap_or_default();
            let found = list.list(&cx, convert::config(request.config)?, limit, whole);
            let events = found.await?.into_iter().map(|mut found| {
                resource.schema().fill_defaults(&mut found.values);
                list_resource::Event {
                    identity: convert::identity(resource, &found.values),
                    display_name: found.label,
                    resource_object: convert::sealed(resource.schema(), Some(&found.values))
                        .filter(|_| whole),
                    diagnostic: Vec::new(),
                }
            });
            Ok(events.collect())
        })
        .await;
        if !diagnostic.is_empty() {
            events.push(list_resource::Event {
                diagnostic,
                ..Default::default()
            });
        }
        reply(stream::iter(events).map(Ok).boxed())
    }
}
