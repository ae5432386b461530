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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Each is the start of what `sha256sum` gives for the value's compact JSON.
    #[test]
    fn digests_keep_their_values() {
        assert_eq!(digest(&"DB_URL"), "2f861ab28e9ce897b58255ae12135e35");
        assert_eq!(digest(&"é\n"), "d7cacaecd26f631e9e758a76af59fe78");
        assert_eq!(
            digest(&b"ab".as_slice()),
            "58aa68524a36e7b02159ebcba3d56eb0"
        );
        assert_eq!(
            digest(&BTreeMap::from([("B", 2), ("A", 1)])),
            "f7ef7cc3945f6773a2519cb8558e6c2a"
        );
    }
}
