//! Taking in what has happened.

use std::{collections::BTreeSet, time::Duration};

use uuid::Uuid;

use super::Engine;
use crate::{
    DrainReason, GiveUp, Goal, Input, Markers, Outcome, Poll, Role, Run, Sighting, Start,
    StartFailure,
    polling::InFlight,
    tracked::{Observation, Tracked, track},
};

/// How often the stops that are the goal may be refused, for each run.
const STOP_REFUSALS: usize = 30;

/// What an input allows or calls for.
#[derive(Default)]
pub struct Moment {
    /// A stop that was refused is sent again only after the next poll.
    pub may_stop: bool,
    /// A start may rely on a list that has just been answered, however long that took.
    pub is_list_new: bool,
    pub polls_now: bool,
}

impl Engine {
    pub(super) fn take_in(&mut self, input: Input) -> Moment {
        let mut moment = Moment::default();
        match input {
            Input::Polled(poll) => {
                let Some(asked) = self.polling.in_flight.take() else {
                    return moment;
                };
                // The search of a long history takes its time, and others may have started meanwhile.
                let is_stale = !self.has_history && !self.polling.is_list_fresh(self.now);
                self.take_in_poll(asked, poll);
                moment = Moment {
                    may_stop: true,
                    is_list_new: asked.lists && !is_stale,
                    polls_now: is_stale,
                };
            }
            Input::PollFailed => {
                self.polling.in_flight = None;
                self.note_last_poll();
                if self.polling.note_failure(self.now) {
                    self.cut_short(
                        DrainReason::LostSight,
                        GiveUp::LostSight,
                        false,
                        Duration::ZERO,
                    );
                }
                self.judge_active();
                moment.may_stop = true;
            }
            Input::Started { task, answer } => {
                match answer {
                    Ok(runs) => self.take_in_start(task, &runs),
                    Err(failure) => self.take_in_start_failure(task, failure),
                }
                self.judge(task);
                moment.may_stop = self.tasks[task].given_up.is_some();
            }
            Input::Stopped { task, run } => {
                self.take_in_stop(task, run);
                self.judge(task);
            }
            Input::StopFailed {
                task,
                run,
                may_pass,
            } => {
                self.take_in_stop_failure(task, run, may_pass);
                self.judge(task);
            }
            Input::Tick => {
                self.wakes_at = None;
                let count_given_up = |engine: &Self| {
                    engine
                        .active_tasks()
                        .filter(|task| task.given_up.is_some())
                        .count()
                };
                let before = count_given_up(self);
                self.judge_active();
                moment.may_stop = count_given_up(self) > before;
                moment.polls_now = moment.may_stop;
            }
            Input::Interrupted {
                may_stop_runs,
                within,
            } => {
                self.cut_short(
                    DrainReason::Interrupted,
                    GiveUp::Interrupted,
                    may_stop_runs,
                    within,
                );
                self.judge_active();
                moment.may_stop = true;
                moment.polls_now = true;
            }
        }
        moment
    }

    fn cut_short(
        &mut self,
        drain_reason: DrainReason,
        cause: GiveUp,
        may_stop_runs: bool,
        within: Duration,
    ) {
        self.drain(drain_reason);
        self.is_cut_short = true;
        for number in self.active.clone() {
            self.give_up(number, cause, may_stop_runs, within);
        }
    }

    fn note_last_poll(&mut self) {
        for &number in &self.active {
            if let Some(given_up) = &mut self.tasks[number].given_up {
                given_up.needs_last_poll = false;
            }
        }
    }

    fn take_in_poll(&mut self, asked: InFlight, poll: Poll) {
        let timing = self.wanted.timing.clone();
        self.polling.list_lag = self.polling.list_lag.or(poll.list_lag);
        let lag = self.polling.list_lag.unwrap_or(timing.list_lag);
        let would_show_retry = asked.lists || self.polling.is_list_failing();
        if !self.has_history {
            self.outset = poll.sent_at;
        }
        let observation = Observation {
            now: self.now,
            sent_at: asked.sent_at,
            server_time: poll.sent_at,
            outset: self.outset,
            retry_shows_after: would_show_retry.then_some(timing.retry_delay + lag),
            timing: &timing,
        };
        self.polling.note_answer(asked, self.now);
        self.note_last_poll();
        self.newest = self.newest.max(poll.newest);
        self.markers = self.markers.max(poll.markers);
        if self.markers == Markers::Hidden && self.wanted.needs_markers {
            // It casts doubt on every outcome, and so outweighs any other reason.
            self.drain_reason = Some(DrainReason::MarkersHidden);
        }

        let mut touched = self.active.clone();
        if !self.has_history || self.wanted.is_exclusive {
            touched.extend(0..self.tasks.len());
        }
        for sighting in poll.listed {
            touched.extend(self.observe(sighting, observation));
            self.note_listed(sighting);
        }
        for sighting in poll.read {
            let number = self.observe(sighting, observation);
            touched.extend(number);
            let known = match number {
                Some(number) => self.tasks[number].find(sighting.run.id),
                None => self
                    .bystanders
                    .0
                    .iter_mut()
                    .find(|known| known.run.id == sighting.run.id),
            };
            if let Some(known) = known {
                // The history may have it from an earlier list.
                known.was_read = self.has_history;
            }
        }
        self.observe_missing(&poll.missing, observation);
        if !self.has_history && self.wanted.goal.starts_runs() {
            self.bystanders.0.retain(Tracked::is_pending);
        }
        for number in touched {
            let task = &mut self.tasks[number];
            while !self.wanted.goal.starts_runs()
                && let Some(retry) = self.bystanders.take_retry(&task.runs)
            {
                track(&mut task.runs, retry.run, observation)
                    .0
                    .is_presumed_retry = true;
            }
            if asked.lists {
                task.sends.confirm(&task.runs, asked.sent_at, &timing);
            }
            self.judge(number);
        }
        self.has_history = true;
    }

    /// Gives the number of the task that the run is of.
    fn observe(
        &mut self,
        Sighting { run, role }: Sighting,
        observation: Observation<'_>,
    ) -> Option<usize> {
        let number = match role {
            Role::Same(number) | Role::Clashing(number) => number,
            Role::Outdated(number) => {
                track(&mut self.tasks[number].outdated, run, observation);
                return Some(number);
            }
            Role::Unrelated if self.wanted.goal.starts_runs() => {
                if self.wanted.is_exclusive {
                    self.bystanders.observe(run, observation);
                }
                return None;
            }
            // It may be a retry, which a task has taken in or is about to.
            Role::Unrelated => match self
                .tasks
                .iter_mut()
                .position(|task| task.find(run.id).is_some())
            {
                Some(number) => number,
                None => {
                    self.bystanders.observe(run, observation);
                    return None;
                }
            },
        };
        let task = &mut self.tasks[number];
        let (known, is_new) = track(&mut task.runs, run, observation);
        if is_new {
            known.is_clashing = matches!(role, Role::Clashing(_));
            known.unlisted_since = task.sends.sent_at(&run);
            self.has_contender |= self.has_history && !run.start.is_own();
        }
        Some(number)
    }

    fn note_listed(&mut self, Sighting { run, role }: Sighting) {
        match role {
            Role::Same(number) => {
                let task = &mut self.tasks[number];
                let Some(sent_at) = task
                    .find(run.id)
                    .and_then(|known| known.unlisted_since.take())
                else {
                    return;
                };
                // A contender may have started until now, and is hidden for as long as this run was.
                let lag = self
                    .polling
                    .note_listed(sent_at, self.now, &self.wanted.timing);
                if task.sends.has_resent
                    || (self.wanted.may_have_contenders() && self.wanted.goal != Goal::Started)
                {
                    self.polling.check_again_from(self.now + lag);
                }
            }
            Role::Unrelated if run.start == Start::Unmarked && self.markers != Markers::Shown => {
                for &number in &self.active {
                    self.tasks[number].sends.suspect(&run);
                }
            }
            _ => {}
        }
    }

    fn observe_missing(&mut self, missing: &[Uuid], observation: Observation<'_>) {
        let missing = BTreeSet::from_iter(missing);
        let observe = |runs: &mut Vec<Tracked>| {
            for known in runs
                .iter_mut()
                .filter(|known| missing.contains(&known.run.id))
            {
                known.observe_missing(observation);
            }
        };
        observe(&mut self.bystanders.0);
        for &number in &self.active {
            observe(&mut self.tasks[number].runs);
            observe(&mut self.tasks[number].outdated);
        }
    }

    /// For the answer to a start or a stop, which shows no retry.
    fn observation_of_answer(&self) -> Observation<'_> {
        Observation {
            now: self.now,
            sent_at: self.now,
            server_time: None,
            outset: self.outset,
            retry_shows_after: None,
            timing: &self.wanted.timing,
        }
    }

    fn take_in_start(&mut self, number: usize, runs: &[Run]) {
        let mut task = std::mem::take(&mut self.tasks[number]);
        if runs.len() < task.sends.answered() {
            task.start_failure = Some(Outcome::TooFewReplicas);
        }
        for &run in runs {
            // A list that hides markers may have shown it first.
            self.bystanders.0.retain(|known| known.run.id != run.id);
            let (known, is_new) = track(&mut task.runs, run, self.observation_of_answer());
            if is_new {
                known.unlisted_since = task.sends.last_sent_at;
            }
        }
        self.tasks[number] = task;
    }

    fn take_in_start_failure(&mut self, number: usize, failure: StartFailure) {
        let task = &mut self.tasks[number];
        match failure {
            StartFailure::Lost => task.sends.lost(self.now),
            StartFailure::NeverSent => drop(task.sends.answered()),
            StartFailure::OverQuota => {
                // It may have had room for some of the replicas.
                let room = task.sends.answered() / 2;
                task.is_start_over_quota = true;
                self.judge(number);
                self.slow_down(room);
            }
            StartFailure::Refused | StartFailure::Denied => {
                if !task.sends.refused(self.now) {
                    task.start_failure = Some(Outcome::StartRefused);
                }
                if failure == StartFailure::Denied {
                    self.drain(DrainReason::Denied);
                }
            }
        }
    }

    fn take_in_stop(&mut self, number: usize, run: Run) {
        let mut task = std::mem::take(&mut self.tasks[number]);
        if let Some(known) = task.find(run.id) {
            known.is_stop_in_flight = false;
            known.observe(run, self.observation_of_answer());
            // It came after the program's end, and lists have yet to show what has run beside that.
            if self.wanted.may_have_contenders() && run.began_at.is_some() && run.ended_at.is_some()
            {
                let lag = self.polling.list_lag.unwrap_or(self.wanted.timing.list_lag);
                self.polling.check_again_from(self.now + lag);
            }
        }
        self.tasks[number] = task;
    }

    fn take_in_stop_failure(&mut self, number: usize, run: Uuid, may_pass: bool) {
        let task = &mut self.tasks[number];
        if let Some(known) = task.find(run) {
            known.is_stop_in_flight = false;
        }
        if self.wanted.goal == Goal::Stopped {
            task.refused_stops += 1;
            if !may_pass || task.refused_stops > STOP_REFUSALS * task.runs.len() {
                self.give_up(number, GiveUp::StopRefused, false, Duration::ZERO);
            }
        }
    }
}
