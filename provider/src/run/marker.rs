//! The variable by which a run is recognised, since the API has no idempotency key.

use std::fmt;

use scaleway::runs::Run;

use super::{Inputs, Options, Resume};
use crate::{
    platform::{digest, nonce},
    rules::MARKER_VARIABLE,
};

/// What all tries of one piece of work have in common.
#[derive(Clone, Debug, PartialEq)]
pub enum Family {
    /// The digest of an idempotency key.
    Key(String),
    /// The digest of the inputs.
    Inputs(String),
    /// A nonce, which no later try derives.
    Once(String),
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(digest) => write!(f, "key-{digest}"),
            Self::Inputs(digest) => write!(f, "inputs-{digest}"),
            Self::Once(nonce) => write!(f, "once-{nonce}"),
        }
    }
}

/// The marker of one start, written `<family>.<nonce>`. Runs keep it for 60 days, so neither the form
/// nor the digests may change.
pub struct Marker {
    /// Shared with every other try of the same work.
    pub family: Family,
    nonce: String,
}

impl Marker {
    /// A marker that no other start has.
    pub fn new(inputs: &Inputs, options: &Options) -> Self {
        // A run that nobody waits for is meant to be going, so it is no sign of a killed apply.
        let is_resumable = options.resume != Resume::Never && options.wait.is_some();
        let family = match &inputs.idempotency_key {
            Some(key) => Family::Key(digest(key)),
            None if is_resumable => Family::Inputs(digest_without_key(inputs)),
            None => Family::Once(nonce()),
        };
        Self {
            family,
            nonce: nonce(),
        }
    }

    /// The text of the run's marker. `None` if it has none, or if the API does not show it.
    pub fn on(run: &Run) -> Option<&str> {
        run.environment_variables
            .get(MARKER_VARIABLE)
            .map(String::as_str)
    }

    /// Whether it comes from an idempotency key.
    pub fn is_keyed(&self) -> bool {
        matches!(self.family, Family::Key(_))
    }

    /// Whether another try of the same work derives the same family.
    pub fn is_resumable(&self) -> bool {
        !matches!(self.family, Family::Once(_))
    }

    /// Whether the run comes from this very start.
    pub fn is_on(&self, run: &Run) -> bool {
        Self::on(run) == Some(&self.to_string())
    }

    /// Whether the run comes from any try of the same work, this one included.
    pub fn shares_family_with(&self, run: &Run) -> bool {
        Self::on(run)
            .and_then(|text| text.split_once('.'))
            .is_some_and(|(family, _nonce)| family == self.family.to_string())
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.family, self.nonce)
    }
}

/// The digest of every input but the idempotency key.
pub fn digest_without_key(inputs: &Inputs) -> String {
    let Inputs {
        job,
        command,
        args,
        env,
        replicas,
        triggers,
        idempotency_key: _,
    } = inputs;
    digest(&(job, command, args, env, replicas, triggers))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bare() -> Inputs {
        Inputs {
            job: "11111111-2222-4333-8444-555555555555".parse().unwrap(),
            replicas: 1,
            ..Inputs::default()
        }
    }

    fn full() -> Inputs {
        Inputs {
            command: vec!["migrate".into()],
            args: vec!["up".into(), "é".into()],
            env: [("B".into(), "2".into()), ("A".into(), "1".into())].into(),
            replicas: 3,
            triggers: [("image".into(), "app:1".into())].into(),
            ..bare()
        }
    }

    fn options(resume: Resume) -> Options {
        Options {
            resume,
            ..Options::default()
        }
    }

    /// The marker's text, with its nonce checked and cut off.
    fn family(inputs: &Inputs, options: &Options) -> String {
        let text = Marker::new(inputs, options).to_string();
        let (family, nonce) = text.split_once('.').unwrap();
        assert!(is_nonce(nonce), "{text}");
        family.to_owned()
    }

    fn is_nonce(text: &str) -> bool {
        text.len() == 8 && text.chars().all(|digit| digit.is_ascii_hexdigit())
    }

    fn run_with(marker: &Marker) -> Run {
        Run {
            environment_variables: [("TF_RUN_KEY".to_owned(), marker.to_string())].into(),
            ..Run::default()
        }
    }

    #[test]
    fn the_family_of_inputs_keeps_its_value() {
        for resume in [Resume::Unfinished, Resume::LastAttempt] {
            assert_eq!(
                family(&bare(), &options(resume)),
                "inputs-1baf0f9b9c7f70e31500978eaa59c860"
            );
            assert_eq!(
                family(&full(), &options(resume)),
                "inputs-613bba3ca2c912bfa3350301728ea504"
            );
        }
    }

    #[test]
    fn the_family_of_a_key_keeps_its_value_whatever_else_is_given() {
        for (mut inputs, resume) in [(bare(), Resume::Never), (full(), Resume::Unfinished)] {
            inputs.idempotency_key = Some("v1".to_owned());
            assert_eq!(
                family(&inputs, &options(resume)),
                "key-161078e42e8fef3ba4b9c984035baa2e"
            );
        }
    }

    #[test]
    fn work_that_is_not_resumed_gets_a_new_family_each_time() {
        let not_waited_for = Options {
            wait: None,
            ..options(Resume::Unfinished)
        };
        for options in [options(Resume::Never), not_waited_for] {
            let first = family(&full(), &options);
            assert!(is_nonce(first.strip_prefix("once-").unwrap()), "{first}");
            assert_ne!(first, family(&full(), &options));
        }
    }

    #[test]
    fn a_marker_tells_its_own_start_from_other_tries_and_other_work() {
        let new = |inputs| Marker::new(&inputs, &options(Resume::Unfinished));
        let marker = new(full());
        assert!(marker.is_on(&run_with(&marker)));

        let other_try = run_with(&new(full()));
        assert!(marker.shares_family_with(&other_try) && !marker.is_on(&other_try));
        assert!(!marker.shares_family_with(&run_with(&new(bare()))));
        assert!(!marker.shares_family_with(&Run::default()));
    }
}
