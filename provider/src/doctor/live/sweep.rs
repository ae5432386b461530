//! Removing what doctors that were killed have left.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    heartbeat::SILENCE,
    removal::{self, REMOVING},
};
use crate::{
    doctor::{
        DoctorName, Listener, Progress,
        check::{Doubt, Finding, all_of, not_checked},
        inventory::Inventory,
        throwaways::Throwaways,
    },
    platform::{self, During, Platform},
};

/// However much this process's clock is sped up, the other doctor's may not be.
const SHORTEST_WATCH: Duration = Duration::from_secs(3);

/// What a doctor's first job says of it.
#[derive(Clone, Copy, PartialEq)]
enum Pulse {
    NoJob,
    UpdatedAt(Timestamp),
}

/// Watches the other doctors that have objects, and removes those of each that gives no sign of life. Doctors
/// in `judged` are passed over, and the rest are added to it. There is no finding if there is surely no such doctor.
pub async fn remove_abandoned(
    own: &Throwaways<'_>,
    judged: &mut Vec<DoctorName>,
    listener: Listener<'_>,
) -> Vec<Finding> {
    let platform = own.platform;
    let before = Inventory::take(platform, own.project).await;
    let others: Vec<DoctorName> = before
        .doctors()
        .filter(|doctor| *doctor != own.name && !judged.contains(doctor))
        .cloned()
        .collect();
    if others.is_empty() {
        return before
            .failure
            .into_iter()
            .map(|error| Err(unseen("Another doctor's objects", error)))
            .collect();
    }
    judged.extend(others.iter().cloned());
    listener(Progress::WatchingOthers(others.len()));

    let mut first_pulses = Vec::new();
    for doctor in &others {
        first_pulses.push(pulse(platform, own.project, before.heart_of(doctor)).await);
    }
    let watch = platform.clock().scaled(SILENCE).max(SHORTEST_WATCH);
    let waited = platform.clock().race(sleep(watch)).await;
    if let Err(error) = waited.during("watch another doctor") {
        return vec![Err(error.into())];
    }
    // By now lists show all that a dead doctor has made.
    let after = Inventory::take(platform, own.project).await;
    let mut findings = Vec::new();
    for (doctor, first_pulse) in others.iter().zip(first_pulses) {
        findings.push(remove_if_dead(own, doctor, first_pulse, [&before, &after]).await);
    }
    findings
}

async fn remove_if_dead(
    own: &Throwaways<'_>,
    doctor: &DoctorName,
    first_pulse: Result<Pulse, Doubt>,
    [before, after]: [&Inventory; 2],
) -> Finding {
    let platform = own.platform;
    let heart = before.heart_of(doctor).or(after.heart_of(doctor));
    // Without a whole list, a job that was not found may exist.
    if let (None, Some(error)) = (heart, &after.failure) {
        return Err(unseen(&format!("The job {doctor}"), error.clone()));
    }
    let first_pulse = first_pulse?;
    let last_pulse = pulse(platform, own.project, heart).await?;
    if last_pulse != Pulse::NoJob && last_pulse != first_pulse {
        return Ok(format!("{doctor} is at work, and was left alone."));
    }

    let mut objects = before.of(doctor);
    objects.extend(after.of(doctor));
    let removing = platform.with_clock(platform.clock().within(REMOVING));
    removal::remove(&removing, own.project, &objects).await?;
    let missing_lists = after.failure.iter().chain(&after.out_of_reach);
    let mut findings: Vec<Finding> = missing_lists
        .map(|error| Err(unseen("More of its objects", error.clone())))
        .collect();
    findings.insert(
        0,
        Ok(format!(
            "What was found of {doctor}, which had stopped, is gone."
        )),
    );
    all_of(findings)
}

/// `what` is the subject of a sentence.
fn unseen(what: &str, error: platform::Error) -> Doubt {
    let (Doubt::Differs(cause) | Doubt::NotChecked(cause)) = error.into();
    Doubt::NotChecked(format!("{what} could not be looked for. {cause}"))
}

async fn pulse(platform: &Platform, project: Uuid, heart: Option<Uuid>) -> Result<Pulse, Doubt> {
    let Some(heart) = heart else {
        return Ok(Pulse::NoJob);
    };
    let lookup = platform.look_up_job(project, heart).await?;
    match lookup.found().map(|job| job.updated_at) {
        None => Ok(Pulse::NoJob),
        Some(Some(time)) => Ok(Pulse::UpdatedAt(time)),
        Some(None) => not_checked(
            "Another doctor's objects were left alone, since its job does not say when it was updated.",
        ),
    }
}
