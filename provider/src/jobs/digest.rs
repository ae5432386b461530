//! Short, stable names for values.

use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// 32 hex digits. They are stored in state and on secrets, so the method must never change.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("digested values are plain data");
    Sha256::digest(json)[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Eight random hex digits.
pub fn nonce() -> String {
    format!("{:08x}", Uuid::new_v4().as_fields().0)
}
