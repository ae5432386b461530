//! Keeps requests under the rate limit that the API announces, rather than running into it.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::HeaderMap;
use tokio::time::{Instant, sleep_until};

/// The limit's second, with a margin for requests that arrive closer together than they left.
const WINDOW: Duration = Duration::from_millis(1020);
/// What other users of the key cost this process when they have used up the second.
const GIVE_WAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Pacer {
    /// Tokio's mutex is fair, so requests leave in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    budget: Mutex<Budget>,
}

#[derive(Default)]
struct Budget {
    /// Requests a second, once an answer has told.
    limit: Option<usize>,
    /// When the requests of the last window left.
    sent: VecDeque<Instant>,
    hold_until: Option<Instant>,
}

impl Pacer {
    fn budget(&self) -> MutexGuard<'_, Budget> {
        self.budget.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until a request may leave.
    pub async fn turn(&self) {
        let _first_in_line = self.queue.lock().await;
        while let Some(later) = self.try_take() {
            sleep_until(later).await;
        }
    }

    /// Takes a place in the window, or tells when to try again.
    fn try_take(&self) -> Option<Instant> {
        let (mut budget, now) = (self.budget(), Instant::now());
        while budget.sent.front().is_some_and(|&at| at + WINDOW <= now) {
            budget.sent.pop_front();
        }
        let full = budget.limit.is_some_and(|limit| budget.sent.len() >= limit);
        let room_at = budget.sent.front().filter(|_| full).map(|&at| at + WINDOW);
        let later = room_at.max(budget.hold_until.filter(|&until| until > now));
        if later.is_none() {
            budget.sent.push_back(now);
        }
        later
    }

    pub fn learn(&self, headers: &HeaderMap) {
        // The limit reads "50, 50;w=1".
        let number = |name: &str| {
            let text = headers.get(name)?.to_str().ok()?;
            text.split([',', ';']).next()?.trim().parse::<usize>().ok()
        };
        let mut budget = self.budget();
        if let Some(limit) = number("x-ratelimit-limit").filter(|&limit| limit > 0) {
            budget.limit = Some(limit);
            if number("x-ratelimit-remaining") == Some(0) && budget.sent.len() < limit {
                budget.hold_until = Some(Instant::now() + GIVE_WAY);
            }
        }
    }
}
