//! A run, as far as the protocol cares.

use std::time::Duration;

use uuid::Uuid;

/// Microseconds by the server's clock, which is the only one that all processes share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerTime(pub i64);

impl ServerTime {
    /// How long after `earlier` it is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

/// The start request that made a run. Its replicas and their retries have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Start {
    /// This engine's, with the number that its [effect](crate::Effect::Start) had.
    Sent(u32),
    /// One that the same resource sent in an earlier apply, by a hash of its marker.
    Inherited(u64),
    /// Anybody else's, by a hash of its marker.
    Foreign(u64),
    /// It shows no marker, as a schedule's run does.
    #[default]
    Unmarked,
}

impl Start {
    /// Whether the run is this resource's to stop.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Sent(_) | Self::Inherited(_))
    }
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    /// It waits for an attempt to begin, or is in a state that is new to us.
    #[default]
    Queued,
    /// Its program is going.
    Running,
    /// It has been asked to stop, and may still succeed.
    Stopping,
    /// It is over, unless it [may be retried](Run::may_be_retried).
    Ended(Ending),
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// With an exit code that counts as success.
    Succeeded,
    /// It failed, timed out or was preempted.
    Failed,
    /// Somebody stopped it.
    Cancelled,
    /// The quota turned it away, so it never did its work.
    OverQuota,
}

/// One run at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run {
    /// Scaleway's.
    pub id: Uuid,
    /// What made it.
    pub start: Start,
    /// A hash of what it runs, where no marker stands for that.
    pub words: u64,
    /// How far it has got.
    pub state: State,
    /// Whether it is so new that the quota may yet turn it away.
    pub awaits_admission: bool,
    /// When it was asked for.
    pub created_at: ServerTime,
    /// When it last changed. Of two sightings of a run, the one with the later time is the newer.
    pub updated_at: ServerTime,
    /// When its program began, if it has.
    pub began_at: Option<ServerTime>,
    /// When it ended, if it has.
    pub ended_at: Option<ServerTime>,
    /// How many retries its job allows.
    pub retries: u8,
    /// Whether its own count of attempts is known to say that it has had them all.
    pub has_spent_retries: bool,
    /// Whether it shows a failure, and its job has retries left.
    pub may_be_retried: bool,
    /// Whether its marker says that it gives way to earlier runs.
    pub is_exclusive: bool,
}

impl AsRef<Self> for Run {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Run {
    /// The order on which all processes agree. The earliest comes first.
    pub fn rank(&self) -> (ServerTime, Uuid) {
        (self.created_at, self.id)
    }

    /// Whether it is doing its work or is about to, and so can be stopped.
    pub fn is_going(&self) -> bool {
        matches!(self.state, State::Queued | State::Running)
    }
}
