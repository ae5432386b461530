//! What an engine asks of its driver.

use uuid::Uuid;

use crate::Time;

/// One thing to do. A start, a stop and a poll are each answered by one [`Input`](crate::Input).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Send one start, with a new marker. It must never be sent twice: that is the engine's to decide.
    Start {
        /// The number of the task.
        task: usize,
        /// By which its runs are known, as [`Start::Sent`](crate::Start::Sent).
        number: u32,
        /// How many runs it is to make.
        replicas: usize,
    },
    /// Ask a run to stop.
    Stop {
        /// The number of the task.
        task: usize,
        /// The run.
        run: Uuid,
        /// Why.
        reason: StopReason,
    },
    /// Read runs. It replaces any poll that has not been answered.
    Poll(Question),
    /// Give [`Input::Tick`](crate::Input::Tick) at this time, and at no other that was asked for before.
    WakeAt(Time),
    /// Nothing more is to be done, and the reports are final.
    Done,
}

/// What a poll has to find out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Question {
    /// Whether the job's new runs are to be listed.
    pub lists: bool,
    /// The runs that may still change.
    pub pending: Vec<Uuid>,
    /// Further ones that no list has shown yet. If there are many, reading each would crowd out the starts, so they
    /// can wait for the list.
    pub unlisted: Vec<Uuid>,
    /// Further ones that have to be read by their ids, whatever a list shows.
    pub doubted: Vec<Uuid>,
}

/// Why a run is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StopReason {
    /// It is our own, and other runs have taken every place of its work.
    Duplicate,
    /// It is another process's later copy of our work, which may have been killed.
    LaterCopy,
    /// It is exclusive, and this run goes first.
    GivingWayTo(Uuid),
    /// Lists show no markers, so nobody could tell it from a run of the same work.
    Unrecognisable,
    /// Its task was interrupted, or has passed its limit.
    GivenUp,
    /// That is the [goal](crate::Goal::Stopped).
    Asked,
}

impl StopReason {
    /// Whether our own run makes way for another.
    pub(crate) fn backs_out(self) -> bool {
        matches!(self, Self::Duplicate | Self::GivingWayTo(_))
    }

    /// Whether a run is to be left alone once its program has begun. A list may be out of date, so the driver reads
    /// the run first. If it has begun, that is the answer.
    pub fn spares_begun_run(self) -> bool {
        matches!(
            self,
            Self::LaterCopy | Self::GivingWayTo(_) | Self::Unrecognisable
        )
    }
}
