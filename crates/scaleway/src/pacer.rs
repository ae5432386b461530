//! Keeps requests under the rate limit that the API announces, rather than running into it.
//!
//! Two rules hold a request back: this process sends no more than the limit in any second, and
//! no more than the API says is left of the current one, which others may share.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::HeaderMap;
use tokio::time::{Instant, sleep_until};

/// The limit's second, with a margin for requests that arrive closer together than they left.
const WINDOW: Duration = Duration::from_millis(1020);

#[derive(Default)]
pub struct Pacer {
    /// Tokio's mutex is fair, so requests leave in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    budget: Mutex<Budget>,
}

/// Permission for one request to leave.
#[derive(Clone, Copy)]
pub struct Ticket {
    number: usize,
    at: Instant,
}

#[derive(Default)]
struct Budget {
    /// Requests a second, once an answer has told.
    limit: Option<usize>,
    issued: usize,
    /// When the requests of the last window left.
    recent: VecDeque<Instant>,
    report: Option<Report>,
}

/// What the API said in its answer to the latest request.
#[derive(Clone, Copy)]
struct Report {
    number: usize,
    remaining: usize,
    /// When the API's second is surely over. It only gives the reset in whole seconds.
    expires: Instant,
}

impl Pacer {
    fn budget(&self) -> MutexGuard<'_, Budget> {
        self.budget.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until a request may leave.
    pub async fn turn(&self) -> Ticket {
        let _first_in_line = self.queue.lock().await;
        loop {
            match self.try_take() {
                Ok(ticket) => return ticket,
                Err(later) => sleep_until(later).await,
            }
        }
    }

    /// Takes a ticket, or tells when to try again.
    fn try_take(&self) -> Result<Ticket, Instant> {
        let (mut budget, now) = (self.budget(), Instant::now());
        while budget.recent.front().is_some_and(|&at| at + WINDOW <= now) {
            budget.recent.pop_front();
        }
        let is_full = budget
            .limit
            .is_some_and(|limit| budget.recent.len() >= limit);
        let own_room = budget
            .recent
            .front()
            .filter(|_| is_full)
            .map(|&at| at + WINDOW);
        let used_up = budget
            .report
            .filter(|told| told.expires > now && budget.issued - told.number >= told.remaining);
        if let Some(later) = own_room.max(used_up.map(|told| told.expires)) {
            return Err(later);
        }
        budget.issued += 1;
        budget.recent.push_back(now);
        Ok(Ticket {
            number: budget.issued,
            at: now,
        })
    }

    pub fn learn(&self, Ticket { number, at }: Ticket, headers: &HeaderMap) {
        // The limit reads "50, 50;w=1".
        let figure = |name: &str| {
            let text = headers.get(name)?.to_str().ok()?;
            text.split([',', ';']).next()?.trim().parse::<usize>().ok()
        };
        let mut budget = self.budget();
        budget.limit = figure("x-ratelimit-limit")
            .filter(|&limit| limit > 0)
            .or(budget.limit);
        let is_latest = budget.report.is_none_or(|told| told.number < number);
        if let Some(remaining) = figure("x-ratelimit-remaining").filter(|_| is_latest) {
            let same_second = budget
                .report
                .filter(|told| remaining <= told.remaining && at < told.expires);
            let expires = same_second.map_or(at + WINDOW, |told| told.expires);
            budget.report = Some(Report {
                number,
                remaining,
                expires,
            });
        }
    }
}
