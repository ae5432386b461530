//! The rule on unique names.
//!
//! Scaleway has no idempotency keys, so a name is all that tells an object that a killed create left from
//! one that is still to be made. Hence one object of a name: a second is never made, and the first never
//! silently adopted.

use std::time::Duration;

use uuid::Uuid;

use super::{During, Error, Guard, Lock, Platform, Result, UniqueName};

/// The claim to have made this job, which may answer 404 for a while.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NewJob(pub Uuid);

/// The claim to manage this job, with no plan to give up its name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ConfiguredJob(pub Uuid);

/// The claim to be renaming or destroying this object, whose name is worth waiting for however long that takes.
#[derive(Clone, PartialEq, Eq, Hash)]
struct GivingUpName(Uuid);

/// Another object that has the name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Namesake {
    /// It may be in use, so it holds the name.
    Finished(Uuid),
    /// A create that was cut short left it, and the next may delete it.
    Unfinished(Uuid),
}

impl Namesake {
    /// The first of `namesakes` that holds the name.
    pub fn holder(namesakes: &[Self]) -> Option<Uuid> {
        namesakes.iter().find_map(|namesake| match namesake {
            Self::Finished(id) => Some(*id),
            Self::Unfinished(_) => None,
        })
    }
}

/// A free name. No other resource of this process takes it until this is dropped.
pub struct Reservation {
    /// What earlier creates of the name left behind.
    pub unfinished: Vec<Uuid>,
    _guard: Guard,
}

/// How long a resource waits for another of the same apply to get out of its way. Terraform runs them
/// side by side, in no particular order.
pub struct Patience {
    seconds_left: u32,
}

impl Patience {
    /// Ten seconds.
    pub fn new() -> Self {
        Self { seconds_left: 10 }
    }

    /// Whether the time is up.
    pub fn has_run_out(&self) -> bool {
        self.seconds_left == 0
    }

    /// Waits for one of its seconds.
    ///
    /// # Errors
    /// On Ctrl-C.
    pub async fn pause(&mut self, platform: &Platform) -> Result<()> {
        self.seconds_left = self.seconds_left.saturating_sub(1);
        platform
            .clock()
            .sleep(Duration::from_secs(1))
            .await
            .during("wait for another resource")
    }
}

impl Platform {
    /// Does `work`, by which the object `holder` gives up its name. Whoever wants that name waits for it.
    pub async fn giving_up_name<T>(&self, holder: Uuid, work: impl Future<Output = T>) -> T {
        self.claim(GivingUpName(holder));
        let done = Box::pin(work).await;
        self.withdraw(&GivingUpName(holder));
        done
    }

    /// The refusal of a `name` that `holder` has.
    pub fn name_taken(&self, name: UniqueName, holder: Uuid) -> Error {
        let is_sibling =
            self.is_claimed(&NewJob(holder)) || self.is_claimed(&ConfiguredJob(holder));
        match name {
            UniqueName::Job { name, .. } if is_sibling => Error::NameGivenTwice { name },
            name => Error::NameTaken {
                name,
                holder: self.id(holder),
            },
        }
    }

    /// Reserves `name` once none of the `namesakes` holds it. They do not include the caller's own object.
    ///
    /// # Errors
    /// [`Error::NameTaken`] if one still does after the [`Patience`] has run out.
    pub async fn reserve<Listed>(
        &self,
        name: UniqueName,
        namesakes: impl Fn() -> Listed,
    ) -> Result<Reservation>
    where
        Listed: Future<Output = Result<Vec<Namesake>>>,
    {
        let mut patience = Patience::new();
        loop {
            let guard = self.lock(Lock::Name(name.clone())).await?;
            let namesakes = namesakes().await?;
            let Some(holder) = Namesake::holder(&namesakes) else {
                let ids = namesakes
                    .iter()
                    .map(|(Namesake::Finished(id) | Namesake::Unfinished(id))| *id);
                return Ok(Reservation {
                    unfinished: ids.collect(),
                    _guard: guard,
                });
            };
            if self.is_claimed(&GivingUpName(holder)) {
                patience = Patience::new();
            }
            if patience.has_run_out() {
                return Err(self.name_taken(name, holder));
            }
            drop(guard);
            patience.pause(self).await?;
        }
    }
}
