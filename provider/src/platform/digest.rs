//! Short, stable names for values.

use std::{collections::BTreeMap, num::NonZeroU32};

use aws_lc_rs::{digest::SHA256, pbkdf2};
use parking_lot::Mutex;
use serde::Serialize;
use uuid::Uuid;

/// 32 hex digits. They are stored in state and on secrets, so the method must never change.
pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&SHA256, &json(value)).as_ref()[..16])
}

/// Like [`digest`], for a value that others must not find by guessing.
#[derive(Clone, Copy)]
pub struct SlowDigest {
    /// What one guess costs.
    pub rounds: NonZeroU32,
}

impl Default for SlowDigest {
    /// It takes some tens of milliseconds. Runs carry its digests, so it must never change.
    fn default() -> Self {
        Self {
            rounds: const { NonZeroU32::new(200_000).unwrap() },
        }
    }
}

impl SlowDigest {
    /// A guess at the value holds for one `salt` only. A process works out each digest once.
    pub fn of(self, value: &impl Serialize, salt: Uuid) -> String {
        static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

        let mut known = KNOWN.lock();
        let entry = known.entry(digest(&(self.rounds, salt, value)));
        entry.or_insert_with(|| self.derive(value, salt)).clone()
    }

    fn derive(self, value: &impl Serialize, salt: Uuid) -> String {
        let mut bytes = [0; 16];
        let algorithm = pbkdf2::PBKDF2_HMAC_SHA256;
        pbkdf2::derive(
            algorithm,
            self.rounds,
            salt.as_bytes(),
            &json(value),
            &mut bytes,
        );
        hex::encode(bytes)
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("digested values are plain data")
}

/// Eight random hex digits.
pub fn nonce() -> String {
    format!("{:08x}", Uuid::new_v4().as_fields().0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value is that of Python's `hashlib.pbkdf2_hmac`.
    #[test]
    fn a_slow_digest_keeps_its_value() {
        let salt = "11111111-2222-4333-8444-555555555555".parse().unwrap();
        assert_eq!(
            SlowDigest::default().of(&"v1", salt),
            "a1a28470a2f75ab55d727b9022fb976c"
        );
    }

    #[test]
    fn a_slow_digest_is_never_that_of_another_value_salt_or_cost() {
        let slow = |rounds| SlowDigest {
            rounds: NonZeroU32::new(rounds).unwrap(),
        };
        for (rounds, value, salt) in [(1, "a", 0), (2, "a", 0), (1, "b", 0), (1, "a", 1)] {
            let (slow, salt) = (slow(rounds), Uuid::from_u128(salt));
            assert_eq!(slow.of(&value, salt), slow.derive(&value, salt));
        }
    }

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
