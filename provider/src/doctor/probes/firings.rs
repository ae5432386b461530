//! A job's own schedule and a trigger, set for the same minute. Each shows for the other that schedules fire.

use std::time::Duration;

use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit, tz::TimeZone};
use scaleway::{
    jobs::{Definition, DefinitionFields},
    runs::{Run, Scope},
};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::{Trial, fields::scheduled, places::Taken, runs, share};
use crate::{
    doctor::{
        check::{Answer, Doubt, Finding, all_of, differs, not_checked, one_line},
        wait::Wait,
    },
    platform::During,
};

/// The least time from setting a schedule to its minute.
const NOTICE: SignedDuration = SignedDuration::from_secs(10);
/// How late a firing may be listed.
const GRACE: Duration = Duration::from_secs(60);
/// By how much the server's time, as the client knows it, may be behind.
const CLOCK_ERROR: Duration = Duration::from_secs(1);

pub struct Firings {
    /// Each is `None` if it did not fire.
    of_schedule: Result<Option<Run>, Doubt>,
    of_trigger: Result<Option<Run>, Doubt>,
    job_of_trigger: Definition,
}

pub async fn schedule_honoured(trial: &Trial<'_>) -> Finding {
    let firings = share(&trial.firings, fire_both(trial)).await?;
    match (firings.of_schedule.clone()?, &firings.of_trigger) {
        (Some(_), _) => Ok("A job's own schedule was kept, and fired.".to_owned()),
        (None, Ok(Some(_))) => differs(
            "A job's own schedule was kept, and had not fired a minute after a trigger for the same time did.",
        ),
        (None, _) => not_checked(
            "A job's own schedule was kept. It had not fired a minute after its time, and nor had a trigger.",
        ),
    }
}

pub async fn triggers_inherit(trial: &Trial<'_>) -> Finding {
    let firings = share(&trial.firings, fire_both(trial)).await?;
    let Some(run) = firings.of_trigger.clone()? else {
        return not_checked("A trigger had not fired a minute after its time.");
    };
    let job = &firings.job_of_trigger;
    let judge = |what: &str, shown: Option<Vec<String>>, of_the_job: &[String]| match shown {
        None => not_checked(format!("A trigger's run did not show its {what}.")),
        Some(words) if words == of_the_job => {
            Ok(format!("A trigger with no {what} ran the job's."))
        }
        Some(_) => differs(format!("A trigger with no {what} did not run the job's.")),
    };
    all_of([
        judge("command", run.startup_command, &job.startup_command),
        judge("arguments", run.args, &job.args),
    ])
}

async fn fire_both(trial: &Trial<'_>) -> Result<Firings, Doubt> {
    let an_argument = DefinitionFields {
        args: Some(vec!["doctor-argument".to_owned()]),
        ..DefinitionFields::default()
    };
    let (with_schedule, with_trigger) = tokio::join!(
        trial.job("schedule"),
        trial.job_with("trigger", an_argument)
    );
    let (with_schedule, with_trigger) = (with_schedule?, with_trigger?);
    let (for_schedule, for_trigger) = trial.places_for(2).await?.split();
    let now = trial.client().now().or(with_trigger.created_at);
    let Some((cron, until_due)) = now.and_then(next_minute) else {
        return not_checked("No answer told the server's time.");
    };
    let due = Instant::now() + until_due;

    let of_schedule = async {
        set_schedule(trial, &with_schedule, &cron).await?;
        await_firing(trial, with_schedule.id, due, for_schedule).await
    };
    let of_trigger = async {
        let created = trial
            .throwaways
            .trigger(with_trigger.id, "once", &cron)
            .await;
        created.during("create a trigger")?;
        await_firing(trial, with_trigger.id, due, for_trigger).await
    };
    let (of_schedule, of_trigger) = tokio::join!(of_schedule, of_trigger);
    Ok(Firings {
        of_schedule,
        of_trigger,
        job_of_trigger: with_trigger,
    })
}

/// A schedule in UTC for the first minute that leaves enough notice, and the time until then. It names the day
/// and the month too, so that what a killed doctor leaves does not go on firing.
fn next_minute(now: Timestamp) -> Option<(String, Duration)> {
    let up = TimestampRound::new()
        .smallest(Unit::Minute)
        .mode(RoundMode::Ceil);
    let due = now.checked_add(NOTICE).ok()?.round(up).ok()?;
    let time = due.to_zoned_datetime(TimeZone::UTC);
    let cron = format!(
        "{} {} {} {} *",
        time.minute(),
        time.hour(),
        time.day(),
        time.month()
    );
    Some((cron, due.duration_since(now).unsigned_abs()))
}

async fn set_schedule(trial: &Trial<'_>, job: &Definition, cron: &str) -> Result<(), Doubt> {
    let updated = trial
        .client()
        .update_definition(job.id, &scheduled(cron))
        .await;
    match Answer::to("give a job a schedule", updated)? {
        Answer::Refused(refusal) => differs(format!(
            "A job's own schedule was refused. {}",
            one_line(&refusal)
        )),
        Answer::Accepted(job) if job.cron_schedule.schedule.is_none() => {
            differs("A job's own schedule was accepted, and dropped.")
        }
        Answer::Accepted(_) => Ok(()),
    }
}

/// The job's first run. The minute is the server's, so the wait for it is not scaled.
async fn await_firing(
    trial: &Trial<'_>,
    job: Uuid,
    due: Instant,
    place: Taken<'_>,
) -> Result<Option<Run>, Doubt> {
    if Instant::now() + 2 * CLOCK_ERROR > due {
        return not_checked("Setting a schedule took until its minute had come.");
    }
    let waited = trial.clock().race(sleep_until(due)).await;
    waited.during("wait for a schedule's minute")?;
    let mut wait = Wait::up_to(trial.clock().scaled(GRACE) + CLOCK_ERROR, trial.clock());
    loop {
        let listed = trial.client().newest_runs(Scope::Job(job), &[], 10).await;
        if let Some(run) = listed.during("list the runs")?.pop() {
            place.give_back(runs::let_end(trial, &run).await);
            return Ok(Some(run));
        }
        if !wait.pause().await? {
            return Ok(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_minute_leaves_ten_seconds_and_comes_once_a_year() {
        for (now, cron, seconds) in [
            ("2026-03-04T05:06:00Z", "7 5 4 3 *", 60),
            ("2026-03-04T05:06:50Z", "7 5 4 3 *", 10),
            ("2026-12-31T23:58:51Z", "0 0 1 1 *", 69),
        ] {
            let expected = (cron.to_owned(), Duration::from_secs(seconds));
            assert_eq!(next_minute(now.parse().unwrap()), Some(expected));
        }
        assert_eq!(next_minute(Timestamp::MAX), None);
    }
}
