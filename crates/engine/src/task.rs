//! One piece of work: what its runs amount to, and what it needs next.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::{
    DrainReason, Elected, Ending, GiveUp, Goal, Markers, Outcome, Report, Start, State, StopReason,
    Time, Verdict, Wanted,
    election::{Candidate, Election},
    exclusive::Bystanders,
    sends::Sends,
    tracked::Tracked,
};

/// How often an exclusive task gives way. Each time, another run has had its turn.
pub const MOST_TURNS: usize = 100;

/// What a task is judged in.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Time,
    pub wanted: &'a Wanted,
    pub bystanders: &'a Bystanders,
    pub markers: Markers,
    pub drain_reason: Option<DrainReason>,
}

impl Context<'_> {
    fn is_blocked(&self) -> bool {
        self.wanted.is_exclusive && self.bystanders.pending().next().is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GivenUp {
    pub cause: GiveUp,
    pub stops_runs: bool,
    /// The work may have been done since the last poll, and must then not be proposed again.
    pub needs_last_poll: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// Those of its work or its key, in the order of their ranks.
    pub runs: Vec<Tracked>,
    /// Those of its earlier versions.
    pub outdated: Vec<Tracked>,
    pub sends: Sends,
    /// The outcome if too few runs turn up.
    pub start_failure: Option<Outcome>,
    /// Whether the quota has refused its last start.
    pub is_start_over_quota: bool,
    pub refused_stops: usize,
    /// The most that have counted as begun at once. A run may seem to begin before the quota refuses it.
    pub most_begun: usize,
    /// Since when its limit counts.
    pub waiting_since: Option<Time>,
    pub given_up: Option<GivenUp>,
    /// Once it has an outcome, until when its stops are waited for.
    pub stops_until: Option<Time>,
    pub standing: Standing,
}

/// What a task's runs amount to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Standing {
    pub outcome: Option<Outcome>,
    /// How many runs it is ready to start.
    pub wants: usize,
    /// How many of the places of `max_concurrent` it takes.
    pub load: usize,
    /// The runs to stop.
    pub stops: Vec<(Uuid, StopReason)>,
    /// The runs to read before it backs out for their sake, or counts on them to go on.
    pub doubted: Vec<Uuid>,
    /// Whether the engine has to go on for its sake.
    pub is_awaited: bool,
    /// Whether a run of its own is queued, and so can still give way.
    pub can_give_way: bool,
    /// Whether somebody else is stopping an elected run, which may be the end of the whole batch.
    pub is_being_cancelled: bool,
    /// How many of its elected runs have begun.
    pub begun: usize,
    /// How many of them have ended.
    pub ended: usize,
    /// How many runs that it has followed the quota has turned away.
    pub turned_away: usize,
}

impl Task {
    pub fn judge(&self, cx: Context<'_>) -> Standing {
        let election = Election::hold(&self.runs, cx.wanted);
        let elected = &election.elected;
        let mut stops = self.stops(&election, cx);
        let outcome = self.outcome(&election, &stops, cx);

        let pending = elected.iter().filter(|each| each.is_pending()).count();
        let is_on_its_way =
            |each: &Candidate<'_>| each.is_pending() && !self.has_reached_goal(each, &stops, cx);
        let is_busy = elected.iter().any(is_on_its_way) || self.sends.expected_runs() > 0;
        let has_outdated = self.outdated.iter().any(Tracked::is_pending);
        let is_held_back = has_outdated || cx.is_blocked();
        let can_start = cx.wanted.goal.starts_runs()
            && outcome.is_none()
            && self.sends.expected_runs() == 0
            && !is_held_back
            && !elected.iter().any(Candidate::has_failed);
        let has_duplicate = election
            .others
            .iter()
            .any(|each| each.is_pending() && each.start().is_own());
        let is_awaited = match outcome {
            _ if self.sends.is_in_flight() => true,
            None => is_busy || ((is_held_back || !elected.is_empty()) && cx.drain_reason.is_none()),
            Some(_) => {
                self.stops_until.is_none_or(|end| cx.now < end)
                    && self.is_cleaning_up(&election, &stops)
            }
        };
        let is_cancelled_by_others = |each: &Candidate<'_>| {
            each.last.run.state == State::Stopping && each.last.stop_reason.is_none()
        };
        let was_turned_away = |each: &&Candidate<'_>| {
            each.verdict.is_none()
                && each.has_ended_as(Ending::OverQuota)
                && (each.is_sent() || each.first.was_seen_going)
        };
        let mut doubted = self.doubted(&election, &stops, cx);
        stops.retain(|&(_, reason)| !reason.backs_out() || doubted.is_empty());
        if outcome.is_none() && matches!(cx.wanted.goal, Goal::Started | Goal::Running) {
            let unread = elected.iter().filter(|each| each.is_only_listed_going());
            doubted.extend(unread.map(|each| each.last.run.id));
        }
        Standing {
            doubted,
            wants: if can_start {
                cx.wanted.replicas - elected.len()
            } else {
                0
            },
            load: (pending + self.sends.expected_runs())
                .max(usize::from(
                    has_duplicate || (has_outdated && outcome.is_none()),
                ))
                .min(cx.wanted.replicas),
            is_awaited,
            can_give_way: election
                .all()
                .any(|each| each.is_sent() && each.is_pending() && !each.has_begun()),
            is_being_cancelled: elected.iter().any(is_cancelled_by_others),
            begun: elected.iter().filter(|each| each.has_begun()).count(),
            ended: elected.len() - pending,
            turned_away: election.others.iter().filter(was_turned_away).count(),
            outcome,
            stops,
        }
    }

    /// The runs for whose sake it is to back out, if only a list has shown them and it has backed out before. A list
    /// may be out of date, and two processes could back out for each other's cancelled runs for ever.
    fn doubted(
        &self,
        election: &Election<'_>,
        stops: &[(Uuid, StopReason)],
        cx: Context<'_>,
    ) -> Vec<Uuid> {
        let has_backed_out = |known: &Tracked| {
            known.stop_reason.is_some_and(StopReason::backs_out) && !known.is_going()
        };
        if !self.runs.iter().any(has_backed_out) {
            return Vec::new();
        }
        let has_reason = |wanted| stops.iter().any(|&(_, reason)| reason == wanted);
        let winners = election
            .elected
            .iter()
            .filter(|each| !each.start().is_own() && has_reason(StopReason::Duplicate));
        let first_in_turn = cx
            .bystanders
            .pending()
            .filter(|other| has_reason(StopReason::GivingWayTo(other.run.id)));
        let causes = winners.map(|each| each.last).chain(first_in_turn);
        causes
            .filter(|known| known.is_going() && !known.was_read)
            .map(|known| known.run.id)
            .collect()
    }

    /// For a task that has an outcome: whether it still has runs to stop, or to look for.
    fn is_cleaning_up(&self, election: &Election<'_>, stops: &[(Uuid, StopReason)]) -> bool {
        let stops_all = self.given_up.is_some_and(|given_up| given_up.stops_runs);
        let is_to_end = |each: &Candidate<'_>, is_elected: bool| {
            each.is_pending()
                && each.start().is_own()
                && (stops_all || !is_elected || each.last.stop_reason.is_some())
        };
        !stops.is_empty()
            || election.elected.iter().any(|each| is_to_end(each, true))
            || election.others.iter().any(|each| is_to_end(each, false))
            || (self.sends.is_searching() && (stops_all || self.given_up.is_none()))
            || self
                .given_up
                .is_some_and(|given_up| given_up.needs_last_poll)
    }

    /// The only place that decides to stop a run.
    fn stops(&self, election: &Election<'_>, cx: Context<'_>) -> Vec<(Uuid, StopReason)> {
        let is_unrecognisable =
            cx.drain_reason == Some(DrainReason::MarkersHidden) || self.ambiguity(cx).is_some();
        // The replicas of one start give way together or not at all.
        let has_program_going = |start| {
            election
                .elected
                .iter()
                .any(|each| each.start() == start && each.is_pending() && each.has_begun())
        };
        let of_elected = |each: &Candidate<'_>| match cx.wanted.goal {
            Goal::Watched => None,
            Goal::Stopped => Some(StopReason::Asked),
            _ if !each.start().is_own() => None,
            _ if self.given_up.is_some_and(|given_up| given_up.stops_runs) => {
                Some(StopReason::GivenUp)
            }
            _ if each.has_begun() => None,
            _ if is_unrecognisable => Some(StopReason::Unrecognisable),
            _ if !cx.wanted.is_exclusive || has_program_going(each.start()) => None,
            _ => cx
                .bystanders
                .goes_before(each, cx.markers)
                .map(StopReason::GivingWayTo),
        };
        let of_other = |each: &Candidate<'_>| match each.start().is_own() {
            true => Some(StopReason::Duplicate),
            false => (self.given_up.is_none() && election.is_later_copy(each))
                .then_some(StopReason::LaterCopy),
        };
        let is_going = |each: &&Candidate<'_>| each.last.is_going();
        let elected = election
            .elected
            .iter()
            .filter(is_going)
            .map(|each| (each, of_elected(each)));
        let others = election
            .others
            .iter()
            .filter(is_going)
            .map(|each| (each, of_other(each)));
        let stops = elected.chain(others);
        stops
            .filter_map(|(each, reason)| Some((each.last.run.id, reason?)))
            .collect()
    }

    fn ambiguity(&self, cx: Context<'_>) -> Option<Outcome> {
        self.sends
            .ambiguity()
            .filter(|_| cx.markers != Markers::Shown)
    }

    fn outcome(
        &self,
        election: &Election<'_>,
        stops: &[(Uuid, StopReason)],
        cx: Context<'_>,
    ) -> Option<Outcome> {
        let elected = &election.elected;
        if let Some(clashing) = elected.iter().find(|each| each.first.is_clashing) {
            return Some(Outcome::Clash(clashing.last.run.id));
        }
        if let Some(ambiguous) = self.ambiguity(cx) {
            return Some(ambiguous);
        }
        let is_whole = match cx.wanted.goal.starts_runs() {
            true => elected.len() == cx.wanted.replicas,
            false => !self.sends.is_searching() && !self.awaits_retry(),
        };
        if is_whole
            && elected
                .iter()
                .all(|each| self.has_reached_goal(each, stops, cx))
        {
            return Some(Outcome::Done);
        }
        if let Some(given_up) = self.given_up {
            return Some(Outcome::GivenUp(given_up.cause));
        }
        if let Some(failed) = elected.iter().find(|each| each.has_failed()) {
            let is_over = match cx.wanted.goal {
                Goal::Started | Goal::Running => true,
                Goal::Succeeded => !elected.iter().any(Candidate::is_pending),
                Goal::Watched => is_whole && !elected.iter().any(Candidate::is_pending),
                Goal::Stopped => false,
            };
            return is_over.then_some(match failed.last.stop_reason {
                _ if !failed.has_ended_as(Ending::Cancelled) => Outcome::Failed,
                Some(StopReason::GivingWayTo(other)) => Outcome::GaveWayTooLate(other),
                _ => Outcome::Cancelled,
            });
        }
        let gave_way =
            |known: &&Tracked| matches!(known.stop_reason, Some(StopReason::GivingWayTo(_)));
        if is_whole {
            None
        } else if self.sends.is_spent() {
            Some(Outcome::StartUnconfirmed)
        } else if self.runs.iter().filter(gave_way).count() >= MOST_TURNS * cx.wanted.replicas {
            Some(Outcome::NoTurn)
        } else {
            self.start_failure.clone()
        }
    }

    fn has_reached_goal(
        &self,
        elected: &Candidate<'_>,
        stops: &[(Uuid, StopReason)],
        cx: Context<'_>,
    ) -> bool {
        let last = elected.last;
        let is_wanted =
            last.stop_reason.is_none() && stops.iter().all(|(run, _)| *run != last.run.id);
        let is_to_go_on = is_wanted && last.is_going() && !elected.is_only_listed_going();
        match cx.wanted.goal {
            Goal::Stopped => !elected.is_pending(),
            _ if elected.verdict == Some(Verdict::Succeeded) => true,
            Goal::Succeeded | Goal::Watched => false,
            Goal::Running => is_to_go_on && last.run.state == State::Running,
            // It only happened to be seen so late.
            Goal::Started
                if !cx.wanted.may_have_contenders() && elected.has_ended_as(Ending::Failed) =>
            {
                is_wanted
            }
            Goal::Started => {
                let may_give_way = elected.is_sent()
                    && !elected.has_begun()
                    && self.polls_for_contenders_until(cx.wanted) > Some(cx.now);
                is_to_go_on && !last.run.awaits_admission && !may_give_way
            }
        }
    }

    /// Until when a start that is not waited for looks for contenders.
    pub fn polls_for_contenders_until(&self, wanted: &Wanted) -> Option<Time> {
        let is_looking = wanted.goal == Goal::Started && wanted.may_have_contenders();
        Some(self.sends.last_sent_at.filter(|_| is_looking)? + wanted.timing.unwaited)
    }

    /// Until when a list is given to show its latest start. `None` if nothing depends on that.
    pub fn listing_ends_at(&self, wanted: &Wanted) -> Option<Time> {
        if wanted.goal == Goal::Started && !self.sends.has_resent {
            return self.polls_for_contenders_until(wanted);
        }
        Some(self.sends.last_sent_at? + wanted.timing.listing_limit)
    }

    /// A run that is running, and is no longer to be stopped, goes on as if it had never been asked to.
    pub fn forget_stops_that_came_too_late(&mut self) {
        for known in &mut self.runs {
            let is_to_stop = known.is_stop_in_flight
                || self
                    .standing
                    .stops
                    .iter()
                    .any(|(run, _)| *run == known.run.id);
            if known.run.state == State::Running && !is_to_stop {
                known.stop_reason = None;
            }
        }
    }

    pub fn has_unlisted_run(&self) -> bool {
        self.runs.iter().any(|known| known.unlisted_since.is_some())
    }

    /// Its runs that may still change. One that a retry has replaced does not, unless that is in doubt.
    pub fn pending(&self) -> impl Iterator<Item = &Tracked> {
        let candidates = Candidate::all_of(&self.runs);
        let lasts = BTreeSet::from_iter(candidates.iter().map(|each| each.last.run.id));
        self.runs
            .iter()
            .filter(move |known| lasts.contains(&known.run.id) || known.run.is_retry_in_doubt())
            .chain(&self.outdated)
            .filter(|known| known.is_pending())
    }

    fn awaits_retry(&self) -> bool {
        self.pending().any(Tracked::awaits_retry)
    }

    pub fn find(&mut self, run: Uuid) -> Option<&mut Tracked> {
        self.runs
            .iter_mut()
            .chain(&mut self.outdated)
            .find(|known| known.run.id == run)
    }

    pub fn report(&self, cx: Context<'_>) -> Report {
        let election = Election::hold(&self.runs, cx.wanted);
        let id = |each: &Candidate<'_>| each.last.run.id;
        let own_others = || election.others.iter().filter(|each| each.start().is_own());
        let was_stopped_in_time = |each: &Candidate<'_>| {
            each.has_ended_as(Ending::Cancelled)
                && !each.has_begun()
                && matches!(each.last.stop_reason, None | Some(StopReason::Duplicate))
                && election
                    .elected
                    .iter()
                    .any(|elected| !elected.is_sent() || each.last.stop_reason.is_some())
        };
        let blockers = cx.bystanders.pending().filter(|_| cx.wanted.is_exclusive);
        let overlap = |each| {
            cx.bystanders
                .overlap_with(each)
                .filter(|_| cx.wanted.is_exclusive)
        };
        let latest_start = self
            .runs
            .iter()
            .map(|known| known.run.start)
            .rfind(|start| matches!(start, Start::Sent(_)));
        let was_turned_away = |each: &Candidate<'_>| {
            Some(each.start()) == latest_start && each.has_ended_as(Ending::OverQuota)
        };
        let elected = election.elected.iter().filter_map(|each| {
            Some(Elected {
                run: id(each),
                start: each.start(),
                verdict: each.verdict?,
            })
        });
        Report {
            outcome: self.standing.outcome.clone(),
            elected: elected.collect(),
            pending: self.pending().map(|known| known.run.id).collect(),
            blockers: blockers.map(|known| known.run.id).collect(),
            unstopped: own_others()
                .filter(|each| each.last.is_going())
                .map(id)
                .collect(),
            has_stopped_duplicate: own_others()
                .filter(|each| each.is_sent())
                .any(was_stopped_in_time),
            has_unconfirmed_start: self.sends.has_unconfirmed(),
            is_over_quota: self.is_start_over_quota || election.others.iter().any(was_turned_away),
            double: election
                .double(cx.wanted.replicas)
                .filter(|_| cx.wanted.goal.starts_runs()),
            overlap: election
                .elected
                .iter()
                .chain(own_others())
                .find_map(overlap),
        }
    }
}
