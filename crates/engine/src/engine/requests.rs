//! Asking for what the tasks need: stops, starts and polls.

use super::Engine;
use crate::{Effect, Question, Time, polling::InFlight, task::Task, tracked::Tracked};

/// Enough to keep up 50 starts a second, and few enough that a poll or a stop never queues behind them for long.
const STARTS_IN_FLIGHT: usize = 32;
/// Beside another process, so few starts are undecided at once that each can be stopped while it is queued.
const STARTS_BESIDE_A_CONTENDER: usize = 8;

impl Engine {
    pub(super) fn send_stops(&mut self, effects: &mut Vec<Effect>) {
        for &number in &self.active {
            let task = &mut self.tasks[number];
            if !task.standing.is_awaited {
                continue;
            }
            for (run, reason) in task.standing.stops.clone() {
                let Some(known) = task.find(run).filter(|known| !known.is_stop_in_flight) else {
                    continue;
                };
                known.is_stop_in_flight = true;
                if known.stop_reason.replace(reason).is_none() {
                    self.polling.active_at = self.now;
                }
                effects.push(Effect::Stop {
                    task: number,
                    run,
                    reason,
                });
            }
        }
    }

    pub(super) fn send_starts(&mut self, effects: &mut Vec<Effect>) {
        if !self.has_tasks_to_start()
            || self.now < self.pace.resumes_at
            || self
                .active_tasks()
                .any(|task| task.standing.is_being_cancelled)
        {
            return;
        }
        self.pace.note_time(self.now, &self.wanted);
        let mut room = self.pace.limit.saturating_sub(self.load());
        for _ in 0..self.room_for_requests() {
            let Some(&number) = self.ready.first().filter(|_| room > 0) else {
                return;
            };
            let task = &mut self.tasks[number];
            let replicas = task.standing.wants.min(room);
            room -= replicas;
            effects.push(Effect::Start {
                task: number,
                number: task.sends.send(replicas, self.now, self.newest),
                replicas,
            });
            task.is_start_over_quota = false;
            if task.standing.wants == self.wanted.replicas {
                task.waiting_since = Some(self.now);
            }
            self.polling.active_at = self.now;
            self.judge(number);
        }
    }

    fn room_for_requests(&self) -> usize {
        let is_undecided = |task: &&Task| {
            task.sends.is_in_flight()
                || (self.has_contender
                    && (task.has_unlisted_run() || !task.standing.stops.is_empty()))
        };
        let most = if self.has_contender {
            STARTS_BESIDE_A_CONTENDER
        } else {
            STARTS_IN_FLIGHT
        };
        most.saturating_sub(self.active_tasks().filter(is_undecided).count())
    }

    pub(super) fn poll_or_wait(&mut self, polls_now: bool, effects: &mut Vec<Effect>) {
        let mut next_poll = None;
        if polls_now || self.polling.in_flight.is_none() {
            let question = self.question();
            let is_last_check = !self.is_any_awaited()
                && !self.has_tasks_to_start()
                && self.polling.is_check_due(self.now);
            let has_doubts = !question.doubted.is_empty() && !self.polling.has_just_failed();
            let due = if polls_now || is_last_check || has_doubts {
                self.now
            } else {
                self.next_poll()
            };
            if question == Question::default() && !polls_now {
                // Only starts are in flight, and their answers come by themselves.
            } else if self.now < due {
                next_poll = Some(due);
            } else {
                self.polling.in_flight = Some(InFlight {
                    sent_at: self.now,
                    lists: question.lists,
                });
                effects.push(Effect::Poll(question));
            }
        }
        let deadlines = self.active_tasks().flat_map(|task| self.deadlines(task));
        let wakes_at = deadlines
            .filter(|&time| time > self.now)
            .chain(next_poll)
            .min();
        if let Some(time) = wakes_at.filter(|_| wakes_at != self.wakes_at) {
            self.wakes_at = wakes_at;
            effects.push(Effect::WakeAt(time));
        }
    }

    /// The times at which the task's standing changes by itself.
    fn deadlines(&self, task: &Task) -> impl Iterator<Item = Time> {
        let listing = task
            .listing_ends_at(&self.wanted)
            .filter(|_| task.has_unlisted_run());
        [
            self.overdue_at(task),
            task.stops_until,
            task.polls_for_contenders_until(&self.wanted),
            listing,
        ]
        .into_iter()
        .flatten()
    }

    fn next_poll(&self) -> Time {
        let has_unlisted = self
            .active_tasks()
            .any(|task| task.has_unlisted_run() || task.sends.is_searching());
        let is_urgent = self.active_tasks().any(|task| {
            task.given_up.is_some()
                || task.sends.is_searching()
                || (task.standing.can_give_way && self.wanted.may_have_contenders())
                || task.runs.iter().any(Tracked::awaits_retry)
        });
        self.polling
            .next_poll(has_unlisted, is_urgent, &self.wanted.timing)
    }

    fn question(&self) -> Question {
        let mut question = Question::default();
        let bystanders = self
            .bystanders
            .pending()
            .filter(|_| self.wanted.is_exclusive);
        let mut awaits_retry = false;
        for known in self
            .active_tasks()
            .flat_map(Task::pending)
            .chain(bystanders)
        {
            awaits_retry |= known.awaits_retry();
            match known.unlisted_since {
                Some(_) if !self.is_cut_short => question.unlisted.push(known.run.id),
                _ => question.pending.push(known.run.id),
            }
        }
        question.doubted = self
            .active_tasks()
            .flat_map(|task| task.standing.doubted.clone())
            .collect();
        let is_held_back = |task: &Task| {
            task.standing.is_awaited
                && task.standing.outcome.is_none()
                && task.pending().next().is_none()
                && !task.sends.is_in_flight()
        };
        let must_list = self.has_tasks_to_start()
            || self
                .active_tasks()
                .any(|task| task.sends.is_searching() || is_held_back(task));
        let may_give_way = self.wanted.may_have_contenders()
            && self.active_tasks().any(|task| task.standing.can_give_way);
        let should_list =
            awaits_retry || (!self.is_cut_short && (may_give_way || self.needs_check()));
        question.lists = must_list || (should_list && !self.polling.is_list_failing());
        if !question.lists {
            question.pending.append(&mut question.unlisted);
        }
        question
    }
}
