//! What the store hands to whoever runs processes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::definition::Definition;
use super::reference::Target;

/// An attempt that has begun, and needs its process.
pub struct Launch {
    pub run_id: Uuid,
    pub organization_id: Uuid,
    /// Where the emulator listens.
    pub api_url: String,
    pub container_engine: Option<&'static str>,
    /// How long the process has from SIGTERM until it is killed.
    pub grace: Duration,
    pub job: Arc<Definition>,
    pub secrets: Vec<(Target, Vec<u8>)>,
    /// Closes when the attempt is over, for whatever reason.
    pub ended: oneshot::Receiver<()>,
}
