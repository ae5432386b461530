//! The gRPC services. Protobuf types go no further than this module.

mod convert;
mod describe;
#[cfg(test)]
mod descriptors;
mod dispatch;
pub mod process;
mod service;

use std::fmt;

use tokio_util::sync::CancellationToken;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::Router},
};

use crate::Provider;

#[allow(clippy::all, dead_code, reason = "generated code")]
mod pb {
    tonic::include_proto!("tfplugin6");
}

#[allow(clippy::all, reason = "generated code")]
mod go_plugin {
    tonic::include_proto!("plugin");
}

/// A plan request holds three copies of each value, which soon passes tonic's 4 MiB.
const MAX_MESSAGE: usize = 256 << 20;

/// The services of one process. `shutdown` is cancelled when Terraform asks it to exit.
pub fn router(provider: impl Provider, shutdown: CancellationToken) -> Router {
    let provider = pb::provider_server::ProviderServer::new(dispatch::Dispatcher::new(provider));
    let controller =
        go_plugin::grpc_controller_server::GrpcControllerServer::new(Controller { shutdown });
    Server::builder()
        .add_service(provider.max_decoding_message_size(MAX_MESSAGE))
        .add_service(controller)
}

/// go-plugin's service, through which Terraform ends the process.
struct Controller {
    shutdown: CancellationToken,
}

#[tonic::async_trait]
impl go_plugin::grpc_controller_server::GrpcController for Controller {
    async fn shutdown(
        &self,
        _: Request<go_plugin::Empty>,
    ) -> Result<Response<go_plugin::Empty>, Status> {
        self.shutdown.cancel();
        Ok(Response::new(go_plugin::Empty {}))
    }
}

impl fmt::Debug for pb::DynamicValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DynamicValue")
    }
}

impl fmt::Debug for pb::RawState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RawState")
    }
}
