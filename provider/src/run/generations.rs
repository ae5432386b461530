//! Which runs belong to an update. No I/O.
//!
//! The marker of an update names the state that it started from. So after a kill the next apply finds its runs,
//! and so does another apply from that state. Updates without a key come in *generations*: one is over once other inputs
//! have had theirs or some of its replicas have failed, and only the latest can count.

use scaleway::runs::Run;
use uuid::Uuid;

use super::marker::{Facts, WorkId, short_digest};

/// The state that an update starts from.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// No other resource has it, and it moves on whenever new inputs are recorded.
    pub name: String,
    /// Its run. Every update from it came later.
    pub run: Option<Uuid>,
}

impl Recorded {
    /// Whether the run comes from an update from this state. One that gave way in the queue has changed nothing.
    pub fn is_followed_by(&self, run: &Run) -> bool {
        let follows = Facts::on(run).ok().and_then(|facts| facts.follows);
        follows.is_some_and(|generation| generation.split('-').next() == Some(&self.name))
            && (run.has_begun() || !run.is_cancelled())
    }

    /// The latest generation among the `followers`, which are newest first.
    pub fn latest_generation(&self, followers: &[Run]) -> Option<Generation> {
        let latest = generation_of(followers.first()?);
        let runs = followers.iter().filter(|run| generation_of(run) == latest);
        Some(Generation {
            runs: runs.cloned().collect(),
            next: format!("{}-{}", self.name, short_digest(&latest)),
            name: latest.1?,
        })
    }
}

/// The starts that have the same inputs and follow the same.
pub struct Generation {
    pub runs: Vec<Run>,
    /// What they follow.
    pub name: String,
    /// What a start follows if they cannot count. Every apply that sees this generation derives the same.
    pub next: String,
}

impl Generation {
    /// Whether its inputs are those of this `work_id`.
    pub fn is_of(&self, work_id: &WorkId) -> bool {
        self.runs.iter().any(|run| work_id.includes(run))
    }
}

fn generation_of(run: &Run) -> (Option<&str>, Option<String>) {
    let follows = Facts::on(run).ok().and_then(|facts| facts.follows);
    (WorkId::text_on(run), follows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        run::{Inputs, Options, marker::Marker},
        testing::ONE_ROUND,
    };

    fn state(name: &str) -> Recorded {
        Recorded {
            name: name.to_owned(),
            run: None,
        }
    }

    fn update(from: &str, version: &str) -> Marker {
        let inputs = Inputs {
            args: vec![version.to_owned()],
            ..Inputs::default()
        };
        let options = Options {
            follows: Some(state(from)),
            ..Options::default()
        };
        Marker::new(ONE_ROUND, &inputs, &options, "app:1")
    }

    fn run(marker: &Marker, state: &str) -> Run {
        Run {
            state: state.to_owned(),
            environment_variables: [("TF_RUN_KEY".to_owned(), marker.to_string())].into(),
            ..Run::default()
        }
    }

    #[test]
    fn a_state_is_followed_by_its_own_updates_that_did_not_give_way() {
        let mut marker = update("a1", "2");
        assert!(state("a1").is_followed_by(&run(&marker, "queued")));
        assert!(!state("a1").is_followed_by(&run(&marker, "interrupted")));
        assert!(!state("a").is_followed_by(&run(&marker, "queued")));
        assert!(!state("a1").is_followed_by(&Run::default()));
        marker.follow("a1-b2".to_owned());
        assert!(state("a1").is_followed_by(&run(&marker, "failed")));
    }

    #[test]
    fn only_the_latest_generation_can_count() {
        let (second, contender) = (update("a1", "2"), update("a1", "2"));
        let mut followers = vec![
            run(&contender, "queued"),
            run(&second, "succeeded"),
            run(&second, "succeeded"),
        ];
        let generation = state("a1").latest_generation(&followers).unwrap();
        assert!(generation.is_of(&second.work_id));
        assert_eq!((generation.runs.len(), generation.name.as_str()), (3, "a1"));
        assert_eq!(
            generation.next,
            state("a1").latest_generation(&followers[1..]).unwrap().next
        );

        let mut third = update("a1", "3");
        third.follow(generation.next.clone());
        followers.insert(0, run(&third, "succeeded"));
        let later = state("a1").latest_generation(&followers).unwrap();
        assert!(!later.is_of(&second.work_id));

        let mut back = update("a1", "2");
        back.follow(later.next);
        assert!(!followers.iter().any(|run| back.shares_key_with(run)));
    }
}
