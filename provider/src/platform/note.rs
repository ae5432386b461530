//! What a job remembers in the account. The request that changes the job writes the note too, so a kill cannot
//! part them. No I/O.
//!
//! Its text is `<version>:<check>:<JSON>`. That lives on in users' accounts, so it must stay readable.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZero,
};

use jiff::{Timestamp, fmt::serde::timestamp::second};
use scaleway::{
    jobs::{CronSchedule, Definition, Target},
    runs::Run,
};
use serde::{Deserialize, Serialize};
use serde_with::{As, Same, VecSkipError};
use uuid::Uuid;

pub use super::deployment::VARIABLE;
use super::{
    Deployment, digest,
    job_key::{self, JobKey, Life},
    trouble::Ended,
};

const VERSION: &str = "1";
/// The length up to which a note keeps what has ended. The rest of 1000 is for a deployment in the same variable.
const ROOM: usize = 660;

/// A job's note. It holds times, a schedule and digests of what anybody who reads the job can see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    /// Since when the job has been paused, by the server's clock.
    pub paused_since: Option<Timestamp>,
    /// Since when the job's own schedule and time zone have been as they are, by the server's clock. `None` if
    /// it has none, or if they were changed elsewhere.
    pub schedule_since: Option<Timestamp>,
    pub suspension: Option<Suspension>,
    /// Rises with each note of the job. A state that knows a lower one has missed an apply.
    pub serial: u32,
    /// What the job's fingerprint is made of.
    pub fingerprint: Vec<String>,
    /// The [`reference_mark`] of each reference to an existing secret that the job's own resource holds, or is
    /// about to make.
    pub references: BTreeSet<String>,
    /// The serial of the last note with which the job lost a secret of its own, or 0.
    pub lost_secret: u32,
    /// The [`variables_mark`] of the job's plain variables.
    pub variables: String,
    /// Set if the job has an identity.
    pub key: Option<JobKey>,
    /// Oldest first. Only the newest are stored, as many as there is room for.
    pub ended: Vec<Ended>,
}

/// A declared schedule that an apply has switched off, and has not restored.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspension {
    pub schedule: CronSchedule,
    /// `None` if an earlier release wrote the note.
    pub since: Option<Timestamp>,
}

/// Short, since Scaleway may take no more than 1000 characters.
#[derive(Serialize, Deserialize)]
struct Stored {
    serial: u32,
    /// A digest of the schedule that the job had with this note.
    cron: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paused: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    suspended: bool,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        with = "second::optional"
    )]
    off: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    withheld: Option<(Option<String>, Option<String>)>,
    fingerprint: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    references: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lost: Option<NonZero<u32>>,
    variables: String,
    /// 1 with the variables for S3 and else 0, then the seconds of the key's life if it has an end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    key: Vec<i64>,
    /// A later release may know more kinds.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        with = "As::<VecSkipError<Same>>"
    )]
    ended: Vec<Ended>,
}

fn key_of(numbers: &[i64]) -> Option<JobKey> {
    let (&has_s3, life) = numbers.split_first()?;
    Some(JobKey {
        has_s3: has_s3 == 1,
        life: life.try_into().ok().and_then(Life::from_seconds),
    })
}

fn numbers_of(key: JobKey) -> Vec<i64> {
    let mut numbers = vec![i64::from(key.has_s3)];
    numbers.extend(key.life.into_iter().flat_map(Life::seconds));
    numbers
}

impl Note {
    /// The job's note. `None` if it is missing, edited, cut short or of a later version. If the schedule has been
    /// changed behind it, it says nothing of schedules or of a pause.
    pub fn of(job: &Definition) -> Option<Self> {
        Self::parse(job.environment_variables.get(VARIABLE)?, &job.cron_schedule)
    }

    /// Since when the job has been paused, if its note says so.
    pub fn pause_of(job: &Definition) -> Option<Timestamp> {
        Self::of(job)?.paused_since
    }

    /// The note that the run's job had at the start, which the run shows among its variables.
    pub fn on(run: &Run) -> Option<Self> {
        Self::parse(
            run.environment_variables.get(VARIABLE)?,
            &CronSchedule::default(),
        )
    }

    fn parse(value: &str, schedule: &CronSchedule) -> Option<Self> {
        let (_, text) = Deployment::split(value);
        let (check, json) = text
            .strip_prefix(VERSION)?
            .strip_prefix(':')?
            .split_once(':')?;
        if check != short_digest(&json) {
            return None;
        }
        let stored: Stored = serde_json::from_str(json).ok()?;
        let timeless = Self {
            serial: stored.serial,
            fingerprint: words(&stored.fingerprint).collect(),
            references: words(&stored.references).collect(),
            lost_secret: stored.lost.map_or(0, NonZero::get),
            variables: stored.variables,
            key: key_of(&stored.key),
            ended: stored.ended,
            ..Self::default()
        };
        if stored.cron != schedule_digest(schedule) {
            return Some(timeless);
        }
        Some(Self {
            paused_since: stored.paused,
            schedule_since: stored.since,
            suspension: stored.withheld.map(|(schedule, timezone)| Suspension {
                schedule: CronSchedule { schedule, timezone },
                since: stored.off,
            }),
            ..timeless
        })
    }

    /// Its part of [`VARIABLE`], for a job that has `schedule` once this is written.
    pub fn text(&self, schedule: &CronSchedule) -> String {
        let withheld = self.suspension.clone().map(|it| it.schedule);
        let mut stored = Stored {
            serial: self.serial,
            cron: schedule_digest(schedule),
            since: self.schedule_since,
            paused: self.paused_since,
            suspended: withheld.is_some(),
            off: self.suspension.as_ref().and_then(|it| it.since),
            withheld: withheld.map(|cron| (cron.schedule, cron.timezone)),
            fingerprint: self.fingerprint.join(" "),
            references: Vec::from_iter(self.references.clone()).join(" "),
            lost: NonZero::new(self.lost_secret),
            variables: self.variables.clone(),
            key: self.key.map(numbers_of).unwrap_or_default(),
            ended: self.ended.clone(),
        };
        loop {
            let json = serde_json::json!(stored).to_string();
            let text = format!("{VERSION}:{}:{json}", short_digest(&json));
            if text.len() <= ROOM || stored.ended.is_empty() {
                return text;
            }
            stored.ended.remove(0);
        }
    }
}

/// The job's plain variables, without its note.
pub fn plain_variables(job: &Definition) -> BTreeMap<String, String> {
    let mut variables = job.environment_variables.clone();
    variables.remove(VARIABLE);
    variables
}

/// The key of the job's identity, if its note tells of one.
pub fn job_key(job: &Definition) -> Option<JobKey> {
    Note::of(job)?.key
}

/// The job's plain variables, without those of its identity.
pub fn own_variables(job: &Definition) -> BTreeMap<String, String> {
    let mut variables = plain_variables(job);
    for name in job_key(job).map(JobKey::variables).unwrap_or_default() {
        variables.remove(*name);
    }
    variables
}

/// Whether the job's variable of this `name` is the access key of its identity, which a rotation changes.
pub fn is_access_key(job: &Definition, name: &str) -> bool {
    [job_key::ACCESS_KEY, job_key::S3_ACCESS_KEY].contains(&name)
        && job_key(job).is_some_and(|key| key.variables().contains(&name))
}

/// What stands in a note for a reference from `target` to any version of `secret`.
pub fn reference_mark(target: &Target, secret: Uuid) -> String {
    short_digest(&(target, secret))
}

/// What stands in a note for these plain variables.
pub fn variables_mark(variables: &BTreeMap<String, String>) -> String {
    short_digest(variables)
}

fn schedule_digest(schedule: &CronSchedule) -> String {
    let cron = schedule.schedule.as_deref().filter(|cron| !cron.is_empty());
    short_digest(&cron.map(|cron| (cron, &schedule.timezone)))
}

fn short_digest(value: &impl Serialize) -> String {
    digest(value).chars().take(8).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::trouble::Trouble;

    fn cron(schedule: &str, timezone: &str) -> CronSchedule {
        CronSchedule {
            schedule: Some(schedule.to_owned()),
            timezone: Some(timezone.to_owned()),
        }
    }

    fn suspension(since: Option<Timestamp>) -> Option<Suspension> {
        let schedule = cron("15 3 * * *", "Europe/Paris");
        Some(Suspension { schedule, since })
    }

    fn full() -> Note {
        Note {
            paused_since: "2026-02-01T08:00:00Z".parse().ok(),
            schedule_since: "2026-01-31T08:00:00Z".parse().ok(),
            suspension: suspension(None),
            serial: 7,
            fingerprint: vec!["ab".to_owned(), "cd".to_owned()],
            references: [reference_mark(&"A".to_owned().into(), Uuid::nil())].into(),
            lost_secret: 6,
            variables: variables_mark(&BTreeMap::new()),
            ..Note::default()
        }
    }

    fn with_ended() -> Note {
        let day = |number: u8| format!("2026-01-0{number}T00:00:00Z").parse().unwrap();
        let troubles = [
            Trouble::Paused(day(1)),
            Trouble::Unfinished(day(2)),
            Trouble::Expiring(Life::new(day(3), day(4)).unwrap()),
        ];
        Note {
            suspension: suspension(Some(day(6))),
            ended: troubles
                .map(|trouble| Ended {
                    trouble,
                    at: day(5),
                })
                .into(),
            ..full()
        }
    }

    #[test]
    fn a_note_with_ended_troubles_keeps_its_text() {
        let text = include_str!("../../../tests/formats/note-with-ended-troubles.txt").trim_end();
        let off = CronSchedule::default();
        assert_eq!(with_ended().text(&off), text);
        assert_eq!(Note::parse(text, &off), Some(with_ended()));
    }

    #[test]
    fn a_trouble_of_a_later_release_is_passed_over() {
        let off = CronSchedule::default();
        let text = with_ended().text(&off).replace("unfinished", "unheard-of");
        let json = text.splitn(3, ':').last().unwrap();
        let read = Note::parse(&format!("1:{}:{json}", short_digest(&json)), &off);
        assert_eq!(read.map(|note| note.ended.len()), Some(2));
    }

    #[test]
    fn the_oldest_ended_troubles_give_way_when_there_is_no_room() {
        let (mut note, off) = (with_ended(), CronSchedule::default());
        note.ended = note.ended.repeat(10);
        let text = note.text(&off);
        let kept = Note::parse(&text, &off).unwrap().ended;
        assert!(text.len() <= ROOM && kept.len() > 3 && note.ended.ends_with(&kept));
    }

    #[test]
    fn a_note_with_a_key_keeps_its_text() {
        let life = "2026-01-01T00:00:00Z/2026-04-01T00:00:00Z".parse().ok();
        let keys = [(true, life), (false, None)].map(|(has_s3, life)| JobKey { has_s3, life });
        let texts = include_str!("../../../tests/formats/notes-with-keys.txt");
        let off = CronSchedule::default();
        let notes = keys.map(|key| Note {
            key: Some(key),
            ..Note::default()
        });
        assert_eq!(
            notes.each_ref().map(|note| note.text(&off)).join("\n"),
            texts.trim_end()
        );
        assert!(
            texts
                .lines()
                .map(|text| Note::parse(text, &off))
                .eq(notes.map(Some))
        );
    }

    #[test]
    fn a_note_reads_back_as_it_was_written() {
        for note in [full(), Note::default()] {
            for schedule in [cron("0 3 * * *", "UTC"), CronSchedule::default()] {
                let read = Note::parse(&note.text(&schedule), &schedule);
                assert_eq!(read.as_ref(), Some(&note));
            }
        }
    }

    #[test]
    fn a_note_keeps_its_text() {
        let text = include_str!("../../../tests/formats/note.txt").trim_end();
        let off = CronSchedule::default();
        assert_eq!(full().text(&off), text);
        assert_eq!(Note::parse(text, &off), Some(full()));
    }

    #[test]
    fn one_that_is_edited_cut_short_or_of_a_later_version_is_none() {
        let off = CronSchedule::default();
        let text = full().text(&off);
        for end in 0..text.len() {
            assert_eq!(Note::parse(&text[..end], &off), None);
            let edited = format!("{}é{}", &text[..end], &text[end + 1..]);
            assert_eq!(Note::parse(&edited, &off), None);
        }
        for other in [
            text.replace("2026", "2027"),
            text.replacen('1', "2", 1),
            format!("1{text}"),
        ] {
            assert_eq!(Note::parse(&other, &off), None);
        }
    }

    #[test]
    fn behind_another_schedule_it_says_nothing_of_schedules() {
        let nightly = cron("0 3 * * *", "UTC");
        let timeless = Note {
            serial: 7,
            fingerprint: full().fingerprint,
            references: full().references,
            lost_secret: 6,
            variables: full().variables,
            ..Note::default()
        };
        for (written, found) in [
            (&nightly, &cron("0 4 * * *", "UTC")),
            (&nightly, &cron("0 3 * * *", "Europe/Paris")),
            (&nightly, &CronSchedule::default()),
            (&CronSchedule::default(), &nightly),
        ] {
            let read = Note::parse(&full().text(written), found);
            assert_eq!(read.as_ref(), Some(&timeless));
        }
    }
}
