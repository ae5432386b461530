//! One value that changes when what a job runs is changed on purpose.

use std::collections::BTreeMap;

use scaleway::jobs::Target;
use serde::{Deserialize, Serialize};

use super::{Borrowed, Prior, Record, Settings, Spec};
use crate::{platform::digest, secret_store::Wire};

/// A digest of each field that counts. Own secrets count through their counters instead.
type Digests = BTreeMap<String, String>;

fn digests(settings: &Settings, borrowed: &Borrowed) -> Digests {
    let fields = [
        ("image", digest(&settings.image)),
        ("command", digest(&settings.command)),
        ("args", digest(&settings.args)),
        ("env", digest(&settings.env)),
        ("references", digest(borrowed)),
    ];
    fields
        .map(|(field, digest)| (field.to_owned(), digest))
        .into()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    /// What the fingerprint is made of.
    counted: Digests,
    /// What was last applied, which differs where changes are ignored.
    applied: Digests,
}

impl Basis {
    pub fn new(settings: &Settings, borrowed: &Borrowed) -> Self {
        let applied = digests(settings, borrowed);
        Self {
            counted: applied.clone(),
            applied,
        }
    }

    /// The basis once `spec` has been applied over `prior`: wholly, or as far as `reached`.
    ///
    /// A field moves only if it differs from both the refreshed and the last applied value. So
    /// neither repairing drift nor ignoring it moves the fingerprint.
    pub fn after(prior: Option<&Prior>, spec: &Spec, reached: Option<&Prior>) -> Self {
        let Some(prior) = prior else {
            return Self::new(&spec.settings, &spec.borrowed());
        };
        let refreshed = digests(&prior.settings, &prior.borrowed);
        let reached = reached.map(|job| digests(&job.settings, &job.borrowed));
        let mut basis = prior.record.basis.clone();
        for (field, wanted) in digests(&spec.settings, &spec.borrowed()) {
            let is_wanted = |digests: &Digests| digests.get(&field) == Some(&wanted);
            if !reached.as_ref().is_none_or(is_wanted) {
                continue;
            }
            if !is_wanted(&refreshed) && !is_wanted(&basis.applied) {
                basis.counted.insert(field.clone(), wanted.clone());
            }
            basis.applied.insert(field, wanted);
        }
        basis
    }

    fn fingerprint<'a>(&self, counters: impl Iterator<Item = (&'a Target, u32)>) -> String {
        digest(&(&self.counted, counters.collect::<BTreeMap<_, _>>()))
    }
}

impl Record {
    pub fn fingerprint(&self) -> String {
        let counters = self
            .secrets
            .iter()
            .map(|(target, stored)| (target, stored.counter));
        self.basis.fingerprint(counters)
    }
}

impl Spec {
    /// The fingerprint that applying this spec will give.
    pub fn fingerprint(&self, prior: Option<&Prior>) -> String {
        let counters = self.wires.iter().filter_map(|(target, wire)| {
            let before = prior.and_then(|prior| prior.record.secrets.get(target));
            match wire {
                Wire::Own(content) => Some((target, content.counter_after(before))),
                Wire::Keep => Some((target, before?.counter)),
                Wire::Existing(_) => None,
            }
        });
        Basis::after(prior, self, None).fingerprint(counters)
    }
}
