//! The state machine: each input is taken in, the tasks are judged again, and what they need is asked for.

mod intake;
mod requests;

use std::{collections::BTreeSet, mem, time::Duration};

use crate::{
    DrainReason, Effect, GiveUp, Goal, Input, Markers, Outcome, Report, ServerTime, Time, Wanted,
    exclusive::Bystanders,
    pace::Pace,
    polling::Polling,
    sends::Sends,
    task::{Context, GivenUp, Task},
};

/// A run that lists hide for less than this is listed before it leaves the queue.
const HARMLESS_LAG: Duration = Duration::from_secs(3);

/// Some tasks of one job on their way to their goal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Engine {
    wanted: Wanted,
    tasks: Vec<Task>,
    /// The tasks that have something going, or something to wait for.
    active: BTreeSet<usize>,
    /// The tasks that are ready to start runs.
    ready: BTreeSet<usize>,
    failed: BTreeSet<usize>,
    bystanders: Bystanders,
    pace: Pace,
    polling: Polling,
    markers: Markers,
    /// When the job's newest listed run was made.
    newest: Option<ServerTime>,
    drain_reason: Option<DrainReason>,
    has_history: bool,
    /// When that was asked for, by the server's clock.
    outset: Option<ServerTime>,
    /// Whether another process has been seen to start these tasks.
    has_contender: bool,
    /// Whether a list never showed a run that surely exists.
    has_unlisted_run: bool,
    /// Whether it was interrupted or has lost sight, so that nothing is checked any more.
    is_cut_short: bool,
    wakes_at: Option<Time>,
    /// When the last step was.
    now: Time,
}

impl Engine {
    /// An engine that waits for its history, which was asked for at `now`.
    pub fn new(wanted: Wanted, now: Time) -> Self {
        let mut task = Task::default();
        if wanted.has_lost_start {
            task.sends = Sends::after_lost_start(wanted.replicas, now);
        }
        Self {
            tasks: vec![task; wanted.tasks],
            active: BTreeSet::new(),
            ready: BTreeSet::new(),
            failed: BTreeSet::new(),
            bystanders: Bystanders::default(),
            pace: Pace::new(&wanted),
            polling: Polling::new(now),
            markers: Markers::Unknown,
            newest: None,
            drain_reason: None,
            has_history: false,
            outset: None,
            has_contender: false,
            has_unlisted_run: false,
            is_cut_short: false,
            wakes_at: None,
            now,
            wanted,
        }
    }

    /// Takes in one input at the time `now`, and gives what is to be done about it.
    pub fn step(&mut self, now: Time, input: Input) -> Vec<Effect> {
        self.now = now;
        let moment = self.take_in(input);
        let mut effects = Vec::new();
        if moment.may_stop {
            self.send_stops(&mut effects);
        }
        if moment.is_list_new || self.polling.is_list_fresh(now) {
            self.send_starts(&mut effects);
        }
        if self.is_done() {
            effects.push(Effect::Done);
        } else {
            self.poll_or_wait(moment.polls_now, &mut effects);
        }
        effects
    }

    /// How the task with this number stands.
    pub fn report(&self, task: usize) -> Report {
        self.tasks[task].report(self.context())
    }

    /// Why no more tasks are started, if that is so.
    pub fn drain_reason(&self) -> Option<DrainReason> {
        self.drain_reason
    }

    /// Whether lists have shown all that could have doubled or overlapped the tasks' runs.
    pub fn has_checked(&self) -> bool {
        let is_unconfirmed = |task: &Task| task.sends.has_unconfirmed();
        !self.has_unlisted_run && !self.needs_check() && !self.tasks.iter().any(is_unconfirmed)
    }

    /// What lists have said of markers.
    pub fn markers(&self) -> Markers {
        self.markers
    }

    /// How far the job's list was last seen to lag.
    pub fn list_lag(&self) -> Option<Duration> {
        self.polling.list_lag
    }

    fn context(&self) -> Context<'_> {
        Context {
            now: self.now,
            wanted: &self.wanted,
            bystanders: &self.bystanders,
            markers: self.markers,
            drain_reason: self.drain_reason,
        }
    }

    fn active_tasks(&self) -> impl Iterator<Item = &Task> {
        self.active.iter().map(|&number| &self.tasks[number])
    }

    /// How many of the places of `max_concurrent` are taken.
    fn load(&self) -> usize {
        self.active_tasks().map(|task| task.standing.load).sum()
    }

    fn has_tasks_to_start(&self) -> bool {
        self.drain_reason.is_none() && !self.ready.is_empty()
    }

    fn is_any_awaited(&self) -> bool {
        self.active_tasks().any(|task| task.standing.is_awaited)
    }

    fn needs_check(&self) -> bool {
        !self.polling.has_caught_up() || self.active_tasks().any(Task::has_unlisted_run)
    }

    fn is_done(&self) -> bool {
        // A task that was given up keeps its places, and is not waited for.
        let given_up = self
            .active_tasks()
            .filter(|task| matches!(task.standing.outcome, Some(Outcome::GivenUp(_))));
        let lost_places: usize = given_up.map(|task| task.standing.load).sum();
        let can_start = self.has_tasks_to_start() && lost_places < self.pace.limit;
        let can_check = !self.is_cut_short && !self.polling.is_list_failing();
        !(self.is_any_awaited() || can_start || (can_check && self.needs_check()))
    }

    /// The first reason stands.
    fn drain(&mut self, drain_reason: DrainReason) {
        self.drain_reason.get_or_insert(drain_reason);
    }

    fn judge_active(&mut self) {
        for number in self.active.clone() {
            self.judge(number);
        }
    }

    /// Brings a task's standing up to date, and with it the engine's.
    fn judge(&mut self, number: usize) {
        self.apply_deadlines(number);
        let standing = self.tasks[number].judge(self.context());
        let task = &mut self.tasks[number];
        let before = mem::replace(&mut task.standing, standing);
        task.forget_stops_that_came_too_late();
        let after = &task.standing;

        let has_just_ended = before.outcome.is_none() && after.outcome.is_some();
        match after.outcome {
            Some(_) => drop(
                task.stops_until
                    .get_or_insert(self.now + self.wanted.timing.duplicate_window),
            ),
            None => task.stops_until = None,
        }
        let has_begun_run = after.begun > task.most_begun;
        let has_ended_run = after.ended > before.ended;
        task.most_begun = task.most_begun.max(after.begun);
        if self.wanted.renews_limit && (has_begun_run || has_ended_run) {
            task.waiting_since = None;
        }
        task.waiting_since = match after.outcome {
            None if after.is_awaited => task.waiting_since.or(Some(self.now)),
            _ => None,
        };
        let is_active = after.is_awaited || after.load > 0 || task.has_unlisted_run();
        let has_failed = after
            .outcome
            .as_ref()
            .is_some_and(|outcome| *outcome != Outcome::Done);
        let is_cancelled = after.outcome == Some(Outcome::Cancelled);
        let was_turned_away = after.turned_away > before.turned_away;
        set_membership(&mut self.ready, number, after.wants > 0);
        set_membership(&mut self.active, number, is_active);
        set_membership(&mut self.failed, number, has_failed);

        if has_begun_run {
            self.pace.note_beginning();
        }
        if has_ended_run && self.has_history {
            self.pace.note_end(self.now, &self.wanted);
        }
        if was_turned_away {
            self.slow_down(0);
        }
        if has_just_ended && before.is_awaited {
            self.check_after_end();
        }
        if is_cancelled {
            self.drain(DrainReason::Cancelled);
        }
        if self
            .wanted
            .max_failures
            .is_some_and(|most| self.failed.len() >= most)
        {
            self.drain(DrainReason::TooManyFailures);
        }
    }

    fn apply_deadlines(&mut self, number: usize) {
        let task = &mut self.tasks[number];
        if task.has_unlisted_run() && task.listing_ends_at(&self.wanted) <= Some(self.now) {
            self.has_unlisted_run |= task.listing_ends_at(&self.wanted).is_some();
            for known in &mut task.runs {
                known.unlisted_since = None;
            }
        }
        if self
            .overdue_at(&self.tasks[number])
            .is_some_and(|limit| self.now >= limit)
        {
            self.give_up(
                number,
                GiveUp::Overdue,
                true,
                self.wanted.timing.stop_window,
            );
        }
    }

    fn overdue_at(&self, task: &Task) -> Option<Time> {
        task.waiting_since?.checked_add(self.wanted.task_limit?)
    }

    /// Waits for the task's runs no more, and for their stops no longer than `within`.
    fn give_up(&mut self, number: usize, cause: GiveUp, may_stop_runs: bool, within: Duration) {
        let task = &mut self.tasks[number];
        let end = self.now + within;
        task.stops_until = Some(task.stops_until.map_or(end, |earlier| earlier.min(end)));
        if task.standing.outcome.is_none() {
            task.given_up.get_or_insert(GivenUp {
                cause,
                stops_runs: may_stop_runs && self.wanted.stops_on_give_up,
                needs_last_poll: true,
            });
        }
    }

    /// The quota has refused a run, and may have room for this many `more` than are going.
    fn slow_down(&mut self, more: usize) {
        let load = self.load();
        // Only whoever waits for its runs' ends can count on the room that they make.
        let is_shut_out = load == 0 || self.wanted.goal != Goal::Succeeded;
        self.pace.slow_down(load + more, is_shut_out, self.now);
        if self.pace.is_out_of_patience(&self.wanted) {
            self.drain(DrainReason::OverQuota);
        }
    }

    /// One more list has to show whatever has run beside a task that is now over.
    fn check_after_end(&mut self) {
        if self.wanted.may_have_contenders() && self.wanted.goal != Goal::Started {
            let lag = self
                .polling
                .list_lag
                .filter(|&lag| self.wanted.is_exclusive && lag > HARMLESS_LAG);
            self.polling
                .check_again_from(self.polling.polled_at() + lag.unwrap_or_default());
        }
    }
}

fn set_membership(set: &mut BTreeSet<usize>, number: usize, is_member: bool) {
    if is_member {
        set.insert(number);
    } else {
        set.remove(&number);
    }
}
