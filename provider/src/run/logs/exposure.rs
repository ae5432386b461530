//! Which values of a secret some runs may have been given. A run does not say, so this goes by times.

use jiff::Timestamp;
use scaleway::{runs::Run, secrets::Version};

/// The time within which the runs read their secrets. A time that is not known counts as within it.
#[derive(Clone, Copy)]
pub struct Span {
    from: Timestamp,
    until: Timestamp,
}

/// What the versions of a secret come to.
#[derive(Debug, PartialEq)]
pub enum Exposure {
    /// The runs had one of these revisions, if any.
    Readable(Vec<u32>),
    /// They may have had this one, which can no longer be read.
    Lost(u32),
    /// It had no value yet, so whatever they had in its place came from elsewhere.
    TooYoung,
}

impl Span {
    pub fn of(runs: &[Run]) -> Self {
        let starts = runs
            .iter()
            .map(|run| run.created_at.unwrap_or(Timestamp::MIN));
        let ends = runs
            .iter()
            .map(|run| run.ended_at().unwrap_or(Timestamp::MAX));
        Self {
            from: starts.min().unwrap_or(Timestamp::MIN),
            until: ends.max().unwrap_or(Timestamp::MAX),
        }
    }

    /// Whether something that was there from `made` until `ceased` was there within the span.
    pub fn meets(self, made: Option<Timestamp>, ceased: Option<Timestamp>) -> bool {
        made.is_none_or(|at| at <= self.until) && ceased.is_none_or(|at| at >= self.from)
    }

    /// The job's reference may have named any version then.
    pub fn exposure(self, versions: &[Version]) -> Exposure {
        let is_older = |version: &&Version| version.created_at.is_some_and(|at| at < self.from);
        let mut readable = Vec::new();
        for version in versions {
            // One that has been purged leaves only a gap.
            let previous = version.revision.saturating_sub(1);
            if previous > 0
                && !is_older(&version)
                && versions.iter().all(|it| it.revision != previous)
            {
                return Exposure::Lost(previous);
            }
            let ceased = version.ceased_at().filter(|_| !version.is_enabled());
            if !self.meets(version.created_at, ceased) {
                continue;
            }
            if !version.is_enabled() {
                return Exposure::Lost(version.revision);
            }
            // Had a run read it, it would have expired.
            if !version.expires_once_read() {
                readable.push(version.revision);
            }
        }
        if !versions.is_empty() && !versions.iter().any(|it| self.meets(it.created_at, None)) {
            return Exposure::TooYoung;
        }
        Exposure::Readable(readable)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::{Exposure::*, *};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn version(revision: u32, made: i64, deleted: Option<i64>) -> Json {
        let status = deleted.map_or("enabled", |_| "scheduled_for_deletion");
        json!({ "revision": revision, "status": status, "created_at": at(made), "deletion_requested_at": deleted.map(at) })
    }

    /// For a run from second 10 to second 20.
    fn exposure(versions: &[Json]) -> Exposure {
        let versions: Vec<Version> = serde_json::from_value(json!(versions)).unwrap();
        Span {
            from: at(10),
            until: at(20),
        }
        .exposure(&versions)
    }

    #[test]
    fn every_version_that_the_run_may_have_had_is_to_be_read() {
        let versions = [
            version(1, 1, None),
            version(2, 2, None),
            version(3, 15, None),
            version(4, 30, None),
        ];
        assert_eq!(exposure(&versions), Readable(vec![1, 2, 3]));
    }

    #[test]
    fn a_version_that_went_before_the_run_is_no_loss_and_one_that_went_since_is() {
        assert_eq!(
            exposure(&[version(1, 1, Some(6)), version(2, 5, None)]),
            Readable(vec![2])
        );
        assert_eq!(exposure(&[version(2, 5, None)]), Readable(vec![2]));
        assert_eq!(
            exposure(&[version(1, 1, Some(31)), version(2, 30, None)]),
            Lost(1)
        );
        assert_eq!(exposure(&[version(2, 30, None)]), Lost(1));
        assert_eq!(
            exposure(&[json!({ "revision": 1, "status": "disabled" })]),
            Lost(1)
        );
    }

    #[test]
    fn a_secret_that_is_younger_than_the_run_says_nothing_of_it() {
        assert_eq!(exposure(&[version(1, 30, None)]), TooYoung);
    }

    #[test]
    fn a_version_that_a_read_would_use_up_is_left_alone() {
        let mut once = version(1, 1, None);
        once["ephemeral_properties"] = json!({ "expires_once_accessed": true });
        assert_eq!(exposure(&[once]), Readable(Vec::new()));
    }
}
