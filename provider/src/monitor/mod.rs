//! Telling people what `status` finds.
//!
//! A pass judges the jobs as they were just before its own run was made, and the next pass goes on from that moment. It succeeds
//! only once it has delivered, so its last success says how far people have been told.

mod message;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{
    Id, LIST_LAG,
    runs::{Run, Scope, state},
    webhook::{self, Webhook},
};

use crate::{
    message::{Audience, Explain, Message},
    platform::Platform,
    run::{self, Inside, listing},
    status::{self, Changes, Criteria, Kind, Problem},
};

pub const WEBHOOK_VARIABLE: &str = "SCWJOBS_WEBHOOK_URL";
pub const HEARTBEAT_VARIABLE: &str = "SCWJOBS_HEARTBEAT_URL";
/// The exit status of a pass after which people know that its jobs cannot be found.
pub const BLIND: u8 = 3;
/// The time of day, in UTC, from which the next pass tells of the problems that still stand.
const REMINDER_TIME: Duration = Duration::from_hours(8);
/// How long an earlier pass is waited for. To go on may repeat a message, and to wait on may delay one.
const PATIENCE: Duration = Duration::from_mins(2);

/// A problem, with its job.
#[derive(Clone, Debug)]
pub struct Item {
    pub job: Id,
    pub name: String,
    pub problem: Problem,
}

/// Whom a pass tells.
pub struct Listeners {
    pub webhook: Webhook,
    /// It is requested once all is delivered, so that its silence means that people may not know.
    pub heartbeat: Option<Webhook>,
}

/// A pass that has delivered all that it had to.
pub struct Passed {
    pub news: News,
    /// It fails no pass, or the next one would tell it all again.
    pub missed_beat: Option<webhook::Error>,
}

/// What people have not been told.
#[derive(Debug, Default)]
pub struct News {
    pub arisen: Vec<Item>,
    /// Those that were told before, once a day.
    pub standing: Vec<Item>,
    pub resolved: Vec<Item>,
    /// How many more may have come and gone.
    pub left_out: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] run::Error),
    #[error("Nobody was told")]
    Undelivered(#[source] webhook::Error),
}

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Unreadable(error) => error.explain(audience),
            Self::Undelivered(cause) => Message::new(
                self.to_string(),
                format!(
                    "{WEBHOOK_VARIABLE} {cause}. {} The next run tells what this one had to.",
                    cause.remedy()
                ),
            ),
        }
    }
}

/// Posts what is new, if anything is, and then beats. `inside` is the monitor's own run, if it has one.
///
/// # Errors
/// If a job cannot be judged, or the webhook has not taken the message.
pub async fn pass(
    platform: &Platform,
    jobs: Vec<status::Job>,
    criteria: Criteria,
    inside: Option<&Inside>,
    listeners: &Listeners,
) -> Result<Passed, Error> {
    // Scaleway may show an end later than the time that it gives for it.
    let lag = platform.clock().scaled(LIST_LAG);
    let judged_at = |run: &Run| run.created_at?.checked_sub(lag).ok();
    let told_until = match inside {
        Some(inside) => last_success(inside).await?.as_ref().and_then(judged_at),
        None => None,
    };
    // The server's clock is known only to within a second or two, and outside a job no pass follows.
    let now = inside.and_then(|inside| judged_at(&inside.run));
    let now = now.unwrap_or_else(|| platform.now() + Duration::from_secs(2));
    let from = told_until.unwrap_or(now).min(now);
    let changes = status::follow(platform, jobs, criteria, from..=now).await;

    let mut news = News::default();
    for mut job in changes.map_err(run::Error::from)? {
        if inside.is_some_and(|inside| inside.job.id == job.id.uuid) {
            leave_out_own_runs(&mut job);
        }
        if told_until.is_none() {
            job.arisen = job.standing.clone();
        }
        news.add(job, day_of(from) != day_of(now));
    }
    if !news.is_empty() {
        let body = message::body(&news, now);
        let delivered = listeners.webhook.send(platform.clock(), Some(&body)).await;
        delivered.map_err(Error::Undelivered)?;
    }
    let missed_beat = match &listeners.heartbeat {
        Some(heartbeat) => heartbeat.send(platform.clock(), None).await.err(),
        None => None,
    };
    Ok(Passed { news, missed_beat })
}

/// Says that the jobs to watch cannot be found, unless the last run has said so since the last reminders.
///
/// # Errors
/// If that run cannot be read, or the webhook has not taken the message.
pub async fn tell_of_blindness(inside: &Inside, webhook: &Webhook) -> Result<(), Error> {
    let Inside {
        platform,
        job,
        run: own,
        ..
    } = inside;
    let ended = [state::SUCCEEDED, state::FAILED];
    let last = listing::newest(platform, Scope::Job(job.id), &ended, |_| true).await;
    let last = last.map_err(run::Error::from)?;
    let day = |run: &Run| run.created_at.map(day_of);
    if last.is_some_and(|last| last.exit_code == Some(BLIND.into()) && day(&last) == day(own)) {
        return Ok(());
    }
    let body = message::blindness(&platform.id(own.id), &job.name);
    let delivered = webhook.send(platform.clock(), Some(&body)).await;
    delivered.map_err(Error::Undelivered)
}

/// The run that people were last told by, unless the job has been given other arguments since.
async fn last_success(inside: &Inside) -> run::Result<Option<Run>> {
    let Inside {
        platform,
        job,
        run: own,
        ..
    } = inside;
    let mut earlier = inside.earlier_runs().await?;
    if !earlier.iter().all(Run::has_ended) {
        let patient = platform.with_clock(platform.clock().within(PATIENCE));
        earlier = match run::await_end(&patient, job, earlier).await {
            Ok(ended) => ended,
            Err(_) => inside.earlier_runs().await?,
        };
    }
    let is_alike =
        |run: &Run| (&run.startup_command, &run.args) == (&own.startup_command, &own.args);
    // Other arguments since the job's last change were given by hand.
    let counts = |run: &Run| {
        run.state == state::SUCCEEDED && (is_alike(run) || run.created_at < job.updated_at)
    };
    earlier
        .extend(listing::newest(platform, Scope::Job(job.id), &[state::SUCCEEDED], counts).await?);
    let last = earlier
        .into_iter()
        .filter(counts)
        .max_by_key(|run| run.created_at);
    Ok(last.filter(is_alike))
}

/// This pass makes up for the monitor's own failed or missed ones. If it cannot, the heartbeat tells.
fn leave_out_own_runs(job: &mut Changes) {
    for problems in [&mut job.arisen, &mut job.standing, &mut job.resolved] {
        problems.retain(|problem| problem.run.is_none() && problem.kind != Kind::Missed);
    }
}

fn day_of(time: Timestamp) -> i64 {
    (time.as_second() - REMINDER_TIME.as_secs().cast_signed()).div_euclid(86_400)
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.arisen.is_empty()
            && self.standing.is_empty()
            && self.resolved.is_empty()
            && self.left_out == 0
    }

    fn add(&mut self, changes: Changes, reminds: bool) {
        let Changes {
            id,
            name,
            mut standing,
            arisen,
            resolved,
            left_out,
        } = changes;
        self.left_out += left_out;
        standing.retain(|problem| reminds && !arisen.iter().any(|new| new.is_same(problem)));
        let item = |problem| Item {
            job: id.clone(),
            name: name.clone(),
            problem,
        };
        self.arisen.extend(arisen.into_iter().map(item));
        self.standing.extend(standing.into_iter().map(item));
        self.resolved.extend(resolved.into_iter().map(item));
    }
}
