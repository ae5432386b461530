//! Which of a task's runs count. Every process that sees the same runs elects the same.

use std::time::Duration;

use crate::{
    Double, Ending, Goal, ServerTime, Start, State, StopReason, Verdict, Wanted, group_attempts,
    tracked::{Phase, Tracked},
};

/// The attempts of one replica.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub first: &'a Tracked,
    pub last: &'a Tracked,
    pub began_at: Option<ServerTime>,
    /// `None` if it has ended in a way that leaves its place free.
    pub verdict: Option<Verdict>,
}

impl<'a> Candidate<'a> {
    /// Those of `runs`, in the order of their ranks. They have no verdicts.
    pub fn all_of(runs: &'a [Tracked]) -> Vec<Self> {
        let candidate = |attempts: Vec<&'a Tracked>| Self {
            first: attempts[0],
            last: attempts[attempts.len() - 1],
            began_at: attempts.iter().find_map(|known| known.run.began_at),
            verdict: None,
        };
        group_attempts(runs).into_iter().map(candidate).collect()
    }

    pub fn start(&self) -> Start {
        self.first.run.start
    }

    pub fn is_sent(&self) -> bool {
        matches!(self.start(), Start::Sent(_))
    }

    /// Whether nothing but a list, which may be out of date, says that it is going.
    pub fn is_only_listed_going(&self) -> bool {
        self.last.is_going() && !self.last.was_read && !self.is_sent()
    }

    pub fn has_begun(&self) -> bool {
        self.began_at.is_some()
    }

    pub fn is_pending(&self) -> bool {
        self.verdict == Some(Verdict::Pending)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Failed | Verdict::Vanished))
    }

    pub fn has_ended_as(&self, ending: Ending) -> bool {
        self.last.run.state == State::Ended(ending)
    }

    pub fn is_before(&self, other: &Self) -> bool {
        self.first.run.rank() < other.first.run.rank()
    }

    /// Whether its program had not ended when the other's began.
    pub fn outlasts_beginning_of(&self, other: &Self) -> bool {
        other.has_begun()
            && self
                .last
                .run
                .ended_at
                .is_none_or(|end| Some(end) > other.began_at)
    }
}

/// A task's runs, sorted by whether they count.
pub struct Election<'a> {
    /// At most one for each replica, in the order of their ranks.
    pub elected: Vec<Candidate<'a>>,
    /// All the others, in that order.
    pub others: Vec<Candidate<'a>>,
}

impl<'a> Election<'a> {
    /// Successes are elected first, and then the earliest.
    pub fn hold(runs: &'a [Tracked], wanted: &Wanted) -> Self {
        let mut unjudged = Candidate::all_of(runs);
        // The run that it seemed to follow has been retried in place.
        unjudged.retain(|each| !each.first.is_presumed_retry);
        let judge = |candidate: &Candidate<'a>| Candidate {
            verdict: verdict(candidate, &unjudged, wanted),
            ..*candidate
        };
        let mut elected: Vec<_> = unjudged.iter().map(judge).collect();
        elected.sort_by_key(|each| match each.verdict {
            Some(Verdict::Succeeded) if !each.first.is_clashing => 0,
            Some(Verdict::Succeeded) => 1,
            Some(_) => 2,
            None => 3,
        });
        let standing = elected.partition_point(|each| each.verdict.is_some());
        let places = if wanted.goal.starts_runs() {
            wanted.replicas
        } else {
            standing
        };
        let mut others = elected.split_off(standing.min(places));
        elected.sort_by_key(|each| each.first.run.rank());
        others.sort_by_key(|each| each.first.run.rank());
        Self { elected, others }
    }

    pub fn all(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.elected.iter().chain(&self.others)
    }

    /// Whether `other`, which is not elected, is a later copy that its own process would stop. It may have been killed.
    pub fn is_later_copy(&self, other: &Candidate<'_>) -> bool {
        !other.has_begun()
            && self
                .elected
                .iter()
                .all(|each| each.is_before(other) && !each.has_failed())
    }

    /// Two programs that began although the work had no place for both. One that is old news does not count.
    pub fn double(&self, replicas: usize) -> Option<Double> {
        let mut begun: Vec<_> = self.all().filter(|each| each.has_begun()).collect();
        begun.sort_by_key(|each| (each.began_at, each.first.run.rank()));
        (replicas..begun.len()).find_map(|index| {
            let later = begun[index];
            // An engine never tries again after its own run has failed, so two of its own come from a resend.
            let holds_a_place = |each: &&&Candidate<'_>| {
                each.has_ended_as(Ending::Succeeded)
                    || each.outlasts_beginning_of(later)
                    || (each.is_sent() && later.is_sent())
            };
            let holders: Vec<_> = begun[..index].iter().filter(holds_a_place).collect();
            let earlier = holders.get(replicas - 1)?;
            let is_own = later.is_sent() || holders.iter().any(|each| each.is_sent());
            (is_own || later.first.was_seen_going || earlier.first.was_seen_going).then_some(
                Double {
                    runs: [earlier.last.run.id, later.last.run.id],
                    is_own,
                },
            )
        })
    }
}

fn verdict(candidate: &Candidate<'_>, all: &[Candidate<'_>], wanted: &Wanted) -> Option<Verdict> {
    let ending = match (candidate.last.phase, candidate.last.run.state) {
        (Phase::Vanished, _) => return Some(Verdict::Vanished),
        (Phase::Ended, State::Ended(ending)) => ending,
        _ => return Some(Verdict::Pending),
    };
    match ending {
        Ending::Succeeded => Some(Verdict::Succeeded),
        _ if matches!(wanted.goal, Goal::Watched | Goal::Stopped) => Some(Verdict::Failed),
        _ if !is_followed(candidate, all) => None,
        Ending::OverQuota => None,
        Ending::Failed => Some(Verdict::Failed),
        Ending::Cancelled => verdict_on_cancelled(candidate, all, wanted),
    }
}

/// Whether this engine has sent its start, or has seen any run of that going.
fn is_followed(candidate: &Candidate<'_>, all: &[Candidate<'_>]) -> bool {
    candidate.is_sent()
        || all.iter().any(|each| {
            each.start() == candidate.start()
                && (each.first.was_seen_going || each.last.was_seen_going)
        })
}

/// A run that was stopped for the sake of the protocol leaves its place free. One that a person stopped is a failure.
fn verdict_on_cancelled(
    candidate: &Candidate<'_>,
    all: &[Candidate<'_>],
    wanted: &Wanted,
) -> Option<Verdict> {
    let has_begun = candidate.has_begun();
    let is_failure = match candidate.last.stop_reason {
        Some(StopReason::GivenUp) => true,
        Some(StopReason::GivingWayTo(_)) => has_begun,
        Some(_) => false,
        // Its own process may have made it give way.
        None if !candidate.start().is_own() && candidate.first.run.is_exclusive => has_begun,
        // Only a list that shows it can show the contender that stopped it.
        None if wanted.is_shared && candidate.first.unlisted_since.is_some() => {
            return Some(Verdict::Pending);
        }
        None => {
            has_begun
                || !all
                    .iter()
                    .any(|other| may_have_stopped(other, candidate, wanted))
        }
    };
    is_failure.then_some(Verdict::Failed)
}

/// Whether `contender` is a reason for its process, or that of `copy`, to have stopped `copy`.
fn may_have_stopped(contender: &Candidate<'_>, copy: &Candidate<'_>, wanted: &Wanted) -> bool {
    let run = &contender.last.run;
    // Another process may have backed out for a run that only its list still showed going.
    let lag = match copy.start().is_own() {
        true => Duration::ZERO,
        false => wanted.timing.listing_limit,
    };
    contender.is_before(copy)
        && contender.start() != copy.start()
        && (run.may_be_retried
            || contender.has_ended_as(Ending::Succeeded)
            || run
                .ended_at
                .is_none_or(|end| copy.first.run.created_at.since(end) <= lag))
}
