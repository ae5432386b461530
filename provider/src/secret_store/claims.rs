//! What the resources of one process tell each other of secrets.

use uuid::Uuid;

/// This process has made the secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MadeSecret(pub Uuid);

/// A resource keeps its value in this secret, so one that it takes over from must not delete that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SecretInUse(pub Uuid);
