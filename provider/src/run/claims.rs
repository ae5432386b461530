//! What the resources of one process tell each other about runs.

use uuid::Uuid;

/// This process has started the run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Started(pub Uuid);

/// A resource counts the runs of this [sender](super::marker::Marker::sender). Without a key, no other may.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sender(pub String);

/// The command's terminal has gone. That ends the command, and stops no run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HungUp;
