//! The variable by which a run is recognised, since the API has no idempotency key.
//!
//! Runs keep their markers for 60 days, so every form that was ever written must stay readable.

mod digests;
mod facts;
mod overrides;
#[cfg(test)]
mod tests;
mod text;
mod unchecked_forms;
mod work_id;

use std::fmt;

use scaleway::runs::Run;
use uuid::Uuid;

pub use self::{
    digests::{digest_without_key, short_digest},
    facts::Facts,
    overrides::Override,
    work_id::{Series, WorkId},
};
use super::{Inputs, Options, Resume};
use crate::platform::{Deployment, SlowDigest, nonce};

/// The marker of one start, written `<work id>.<sender>-<nonce>.<facts>`.
#[derive(Clone, Debug)]
pub struct Marker {
    /// Shared with every other try of the same work.
    pub work_id: WorkId,
    kind: Kind,
    /// Shared with the other starts of one execution, or of one batch.
    pub sender: String,
    nonce: String,
    facts: Facts,
}

/// Which other runs of its work id make a start needless.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Any that is going or has succeeded.
    Key,
    /// Likewise, if it follows the same.
    Update,
    /// One that is going.
    Inputs,
    /// None.
    Once,
}

impl Marker {
    /// A marker that no other start has, for a job that has this `image`.
    pub fn new(slow: SlowDigest, inputs: &Inputs, options: &Options, image: &str) -> Self {
        if let Some(marker) = &options.marker {
            return marker.clone();
        }
        let mut facts = Facts::new(inputs, &options.success_exit_codes, image);
        facts.is_exclusive = options.exclusive;
        // A run that nobody waits for is meant to be going, so it is no sign of a killed apply.
        let is_resumable = options.resume != Resume::Never && options.wait.is_some();
        facts.follows = options
            .follows
            .as_ref()
            .map(|recorded| recorded.name.clone());
        let (kind, work_id) = match (&inputs.idempotency_key, &options.follows) {
            _ if let Some(firing) = options.firing => {
                (Kind::Key, WorkId::of_step(inputs.job, firing.id))
            }
            (Some(key), _) => (Kind::Key, WorkId::of_key(slow, inputs.job, key)),
            (None, Some(_)) => (Kind::Update, WorkId::of_inputs(slow, inputs)),
            (None, None) if is_resumable => (Kind::Inputs, WorkId::of_inputs(slow, inputs)),
            (None, None) => (Kind::Once, WorkId::once(inputs.job)),
        };
        Self {
            work_id,
            kind,
            sender: nonce(),
            nonce: nonce(),
            facts,
        }
    }

    /// That of a start of a batch's task, whose work id covers the overrides.
    pub fn of_task(
        work_id: WorkId,
        sender: &str,
        inputs: &Inputs,
        options: &Options,
        image: &str,
    ) -> Self {
        Self {
            work_id,
            kind: Kind::Key,
            sender: sender.to_owned(),
            nonce: nonce(),
            facts: Facts::new(inputs, &options.success_exit_codes, image),
        }
    }

    /// That of the run of a deployment. It is done once, as under a key. But it has no key for `status`,
    /// so the success of the next deploy clears its failure.
    pub fn of_deployment(job: Uuid, deployment: &Deployment, image: &str) -> Self {
        let mut facts = Facts::new(&Inputs::default(), &[0], image);
        facts.is_exclusive = true;
        Self {
            work_id: WorkId::of_deployment(job, &deployment.id),
            kind: Kind::Key,
            sender: nonce(),
            nonce: nonce(),
            facts,
        }
    }

    /// That of a start which does the very work of `run`, on `image`. Work under a key or in a batch is still done
    /// only once, unless it is a success that is being repeated. `None` if no apply would look for the start.
    pub fn repeating(run: &Run, has_succeeded: bool, image: &str) -> Option<Self> {
        let mut facts = Facts::on(run).ok()?;
        facts.image = Some(short_digest(&image));
        facts.is_again |= has_succeeded;
        let text = WorkId::text_on(run)?;
        let kind = match (WorkId::key_on(run), facts.is_again) {
            (Some(_), false) => Kind::Key,
            (Some(_), true) => Kind::Once,
            (None, false) if text.starts_with("inputs") => Kind::Once,
            (None, _) => return None,
        };
        Some(Self {
            work_id: WorkId::named(run.job_definition_id, text.to_owned()),
            kind,
            sender: nonce(),
            nonce: nonce(),
            facts,
        })
    }

    /// The marker of another start of the same work, for a job that has this `image` by now.
    pub fn renewed(&self, image: &str) -> Self {
        let mut marker = self.clone();
        marker.nonce = nonce();
        marker.facts.image = Some(short_digest(&image));
        marker
    }

    /// Whether it was made for a job with this image.
    pub fn has_image(&self, image: &str) -> bool {
        self.facts.had_image(image) == Some(true)
    }

    /// Makes an update's marker that of a later [generation](super::generations).
    pub fn follow(&mut self, generation: String) {
        self.facts.follows = Some(generation);
    }

    /// The text of the run's marker. `None` if it has none, or if the API does not show it.
    pub fn on(run: &Run) -> Option<&str> {
        text::marker_on(run)
    }

    /// Who has sent the start with this marker. An earlier release names none, so its whole marker stands in.
    pub fn sender_in(text: &str) -> &str {
        Self::named_sender_in(text).unwrap_or(text)
    }

    /// Like [`sender_in`](Self::sender_in), with no stand-in.
    pub fn named_sender_in(text: &str) -> Option<&str> {
        Some(text.split('.').nth(1)?.split_once('-')?.0)
    }

    /// Who has sent the run's start, if it shows a marker.
    pub fn sender_on(run: &Run) -> Option<&str> {
        Self::on(run).map(Self::sender_in)
    }

    /// Whether the run's marker says that it repeats a success. Its work is done whatever comes of it.
    pub fn says_again(run: &Run) -> bool {
        Facts::on(run).is_ok_and(|facts| facts.is_again)
    }

    /// Whether the run's marker says that it gives way to earlier ones.
    pub fn says_exclusive(run: &Run) -> bool {
        Facts::on(run).is_ok_and(|facts| facts.is_exclusive)
    }

    /// Whether it comes from an idempotency key.
    pub fn is_keyed(&self) -> bool {
        self.kind == Kind::Key
    }

    /// Whether it is that of an update without a key.
    pub fn is_update(&self) -> bool {
        self.kind == Kind::Update
    }

    /// Whether another try of the same work derives the same work id.
    pub fn is_resumable(&self) -> bool {
        self.kind != Kind::Once
    }

    /// Whether the run comes from any start under the same key, this one included. An update's key is its inputs
    /// with what it follows.
    pub fn shares_key_with(&self, run: &Run) -> bool {
        let follows_the_same = || Facts::on(run).is_ok_and(|its| its.follows == self.facts.follows);
        self.work_id.includes(run) && (self.is_keyed() || (self.is_update() && follows_the_same()))
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = self.facts.text(&self.work_id);
        write!(f, "{}.{}-{}.{facts}", self.work_id, self.sender, self.nonce)
    }
}
