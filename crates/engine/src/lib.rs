//! The protocol by which a run happens exactly once, on an API that has neither locks nor idempotency keys.
//!
//! An [`Engine`] is told what is [`Wanted`], and then takes one [`Input`] at a time. Each [`step`](Engine::step)
//! gives the [`Effect`]s that its driver has to carry out. It has no I/O, no clock and no randomness, so the model
//! checker runs the very code that ships.
//!
//! # The one rule
//! A *task* is a piece of work that wants a number of runs, its replicas. Every process ranks the runs of that work
//! in the same way: successes first, and then by the server's time of creation. The first are *elected*. A place that
//! no run fills is started, and a run that gets no place is stopped. A run waits some seconds in Scaleway's queue, so
//! that stop comes before its program begins.
//!
//! That covers a key, two applies at once, a start whose answer was lost, a kill, and a run that the quota refused.
//! Which runs are of the same work is not the engine's concern: its driver says so, with a [`Role`].

mod attempts;
mod effect;
mod election;
mod engine;
mod exclusive;
mod input;
mod pace;
mod polling;
mod report;
mod run;
mod sends;
mod task;
mod tracked;
mod wanted;

pub use self::{
    attempts::group_attempts,
    effect::{Effect, Question, StopReason},
    engine::Engine,
    input::{Input, Markers, Poll, Role, Sighting, StartFailure},
    report::{Double, DrainReason, Elected, GiveUp, Outcome, Report, Verdict},
    run::{Ending, Run, ServerTime, Start, State},
    task::MOST_TURNS,
    wanted::{Goal, Timing, Wanted},
};

/// How long after some fixed moment, by the driver's clock.
pub type Time = std::time::Duration;
