//! Keeps requests under the rate limit that the API announces, rather than running into it.
//!
//! Two rules hold a request back: this process sends no more than the limit in any second, and
//! no more than the API says is left of the current one, which others may share.

use std::{collections::VecDeque, time::Duration};

use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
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
    allowance: Option<Allowance>,
}

/// What the API said in its answer to the latest request.
#[derive(Clone, Copy)]
struct Allowance {
    /// The ticket of that request.
    number: usize,
    remaining: usize,
    /// When the API's second is surely over. It only gives the reset in whole seconds.
    expires: Instant,
}

impl Pacer {
    fn budget(&self) -> MutexGuard<'_, Budget> {
        self.budget.lock()
    }

    /// Waits until a request may leave.
    pub async fn acquire(&self) -> Ticket {
        let _first_in_line = self.queue.lock().await;
        loop {
            let taken = self.budget().try_take(Instant::now());
            match taken {
                Ok(ticket) => return ticket,
                Err(later) => sleep_until(later).await,
            }
        }
    }

    /// Takes in the rate limit's headers, from the answer to the request that had `ticket`.
    pub fn learn(&self, ticket: Ticket, headers: &HeaderMap) {
        let mut budget = self.budget();
        if let Some(limit) = first_number(headers, "x-ratelimit-limit")
            && limit > 0
        {
            budget.limit = Some(limit);
        }
        if let Some(remaining) = first_number(headers, "x-ratelimit-remaining") {
            budget.note_remaining(ticket, remaining);
        }
    }
}

impl Budget {
    /// Takes a ticket, or tells when to try again.
    fn try_take(&mut self, now: Instant) -> Result<Ticket, Instant> {
        while self.recent.front().is_some_and(|&at| at + WINDOW <= now) {
            self.recent.pop_front();
        }
        if let Some(later) = self
            .window_full_until()
            .max(self.allowance_spent_until(now))
        {
            return Err(later);
        }
        self.issued += 1;
        self.recent.push_back(now);
        Ok(Ticket {
            number: self.issued,
            at: now,
        })
    }

    fn window_full_until(&self) -> Option<Instant> {
        if self.recent.len() < self.limit? {
            return None;
        }
        self.recent.front().map(|&oldest| oldest + WINDOW)
    }

    fn allowance_spent_until(&self, now: Instant) -> Option<Instant> {
        let allowance = self.allowance?;
        let is_spent = self.issued - allowance.number >= allowance.remaining;
        (is_spent && allowance.expires > now).then_some(allowance.expires)
    }

    fn note_remaining(&mut self, ticket: Ticket, remaining: usize) {
        let mut expires = ticket.at + WINDOW;
        if let Some(earlier) = self.allowance {
            // Answers come out of order.
            if earlier.number >= ticket.number {
                return;
            }
            let is_same_second = remaining <= earlier.remaining && ticket.at < earlier.expires;
            if is_same_second {
                expires = earlier.expires;
            }
        }
        self.allowance = Some(Allowance {
            number: ticket.number,
            remaining,
            expires,
        });
    }
}

/// The number that a header such as `50, 50;w=1` begins with.
fn first_number(headers: &HeaderMap, name: &str) -> Option<usize> {
    let text = headers.get(name)?.to_str().ok()?;
    text.split([',', ';']).next()?.trim().parse().ok()
}
