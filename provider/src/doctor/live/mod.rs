//! Trying the assumptions on throwaway objects, and leaving none behind.

mod heartbeat;
mod removal;
mod sweep;

use std::time::Duration;

use scaleway::Kind;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::removal::NOTHING_MADE;
use super::{
    Check, DoctorName, Listener, Progress,
    account::Room,
    check::{Doubt, Finding, all_of, differs},
    probes,
    throwaways::Throwaways,
};
use crate::{
    assumptions::{Area, probed},
    platform::{During, Platform},
};

/// The probes end sooner by their own limits, unless the API hangs.
const PROBING: Duration = Duration::from_mins(5);
const CLEAN_UP: &str = "clean-up";

/// One check for each assumption that has a probe, in the order of their table, and last the check `clean-up`.
///
/// `interrupt` ends the probes. What they made is removed all the same.
pub async fn try_assumptions(
    platform: &Platform,
    project: Uuid,
    name: &DoctorName,
    interrupt: &CancellationToken,
    listener: Listener<'_>,
) -> Vec<Check> {
    let stop = interrupt.child_token();
    let platform = platform.failing_fast().cancelled_by(&stop);
    let throwaways = Throwaways::new(&platform, project, name);

    let room = Room::find(&platform).await;
    if let Err(doubt) = &room.for_jobs {
        return only_clean_up(&throwaways, doubt, listener).await;
    }
    let heart = match throwaways.heart().await.during("create a job") {
        Ok(heart) => heart,
        Err(error) if error.is(Kind::Denied) => return without_the_right(&error.into()),
        Err(error) => return only_clean_up(&throwaways, &error.into(), listener).await,
    };

    let mut judged = Vec::new();
    let work = async {
        let swept = sweep::remove_abandoned(&throwaways, &mut judged, listener).await;
        let probing = platform.with_clock(platform.clock().within(PROBING));
        let checks = probes::try_all(&probing, &throwaways, &room, listener).await;
        listener(Progress::Removing);
        (checks, swept, removal::remove_own(&throwaways).await)
    };
    let (mut checks, swept, removed) =
        heartbeat::during(Box::pin(work), &platform, heart.id, &stop).await;

    let mut cleaned = vec![removed];
    cleaned.extend(swept);
    // A lagging list may have hidden a doctor that was killed just before this one began.
    if !stop.is_cancelled() {
        cleaned.extend(sweep::remove_abandoned(&throwaways, &mut judged, listener).await);
    }
    if stop.is_cancelled() && !interrupt.is_cancelled() {
        cleaned.insert(0, differs(heartbeat::LOST));
    }
    checks.push(Check::of(CLEAN_UP, all_of(cleaned)));
    checks
}

/// What [`try_assumptions`] gives in place of its checks if the API cannot be used.
pub fn skip_assumptions() -> Vec<Check> {
    let doubt = Doubt::NotChecked("The API could not be used.".to_owned());
    none_tried(&doubt, Ok(NOTHING_MADE.to_owned()))
}

fn none_tried(doubt: &Doubt, cleaned: Finding) -> Vec<Check> {
    let unchecked = probed().map(|each| Check::of(each.name, Err(doubt.clone())));
    unchecked.chain([Check::of(CLEAN_UP, cleaned)]).collect()
}

/// Nothing is made without the job that shows other doctors that it is in use. But what a killed doctor has
/// left may be what fills the quota.
async fn only_clean_up(
    throwaways: &Throwaways<'_>,
    doubt: &Doubt,
    listener: Listener<'_>,
) -> Vec<Check> {
    let mut cleaned = vec![removal::remove_own(throwaways).await];
    if throwaways.platform.clock().check().is_ok() {
        cleaned.extend(sweep::remove_abandoned(throwaways, &mut Vec::new(), listener).await);
    }
    none_tried(doubt, all_of(cleaned))
}

/// For a key that may not create a job.
fn without_the_right(doubt: &Doubt) -> Vec<Check> {
    let mut checks = none_tried(doubt, Ok(NOTHING_MADE.to_owned()));
    for (check, assumption) in checks.iter_mut().zip(probed()) {
        let also_needed = match assumption.area {
            Area::Secrets => "SecretManagerFullAccess",
            Area::Runners => "IAMManager on the organization",
            Area::Logs => "ObservabilityFullAccess",
            Area::Requests | Area::Jobs | Area::Runs => continue,
        };
        check.detail += &format!(" This probe also takes {also_needed}.");
    }
    checks
}
