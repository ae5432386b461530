//! What is wrong with a job itself, and what a write puts an end to. No I/O.

use jiff::Timestamp;
use scaleway::jobs::Definition;

use super::unfinished::is_unfinished;
use crate::platform::{
    note::Note,
    trouble::{BRIEF, Ended, Trouble},
};

/// The job's troubles, however young they are.
pub fn troubles(job: &Definition) -> Vec<Trouble> {
    let note = Note::of(job).unwrap_or_default();
    let halfway_since = if is_unfinished(job) {
        Some(job.created_at)
    } else {
        note.suspension.map(|it| it.since.or(job.updated_at))
    };
    let troubles = [
        halfway_since.map(|since| Trouble::Unfinished(since.unwrap_or_default())),
        note.paused_since.map(Trouble::Paused),
        note.key.and_then(|key| key.life).map(Trouble::Expiring),
    ];
    troubles.into_iter().flatten().collect()
}

/// Those that are over once the job has the `next` note. With `keeps_mark`, its create stays unfinished.
pub fn ended_by(job: &Definition, next: &Note, keeps_mark: bool, now: Timestamp) -> Vec<Ended> {
    let has_lasted = |since: Timestamp| since.checked_add(BRIEF).is_ok_and(|then| then <= now);
    let ends = |trouble: &Trouble| match *trouble {
        Trouble::Paused(_) => next.paused_since.is_none(),
        Trouble::Unfinished(since) => has_lasted(since) && next.suspension.is_none() && !keeps_mark,
        Trouble::Expiring(life) => {
            life.is_ending(now) && next.key.and_then(|key| key.life) != Some(life)
        }
    };
    let ended = troubles(job).into_iter().filter(ends);
    ended.map(|trouble| Ended { trouble, at: now }).collect()
}
