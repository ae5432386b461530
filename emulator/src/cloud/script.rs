//! How a test says what a run does.

use std::time::Duration;

/// One try of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// How long it stays `running`, unless the job's timeout comes first.
    /// Zero stands for [`Timing::running`](crate::Timing::running). With `None` it goes on until
    /// it is stopped, [finished](crate::Emulator::finish_run) or timed out.
    pub lasts: Option<Duration>,
    /// How it ends.
    pub outcome: Outcome,
    /// What it writes, all at its start.
    pub log: Vec<String>,
}

/// How an attempt ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The command exits: `succeeded` for 0, else `failed` with reason `exited_with_error`.
    Exit(i32),
    /// The attempt is `failed`, and retried if the job's policy allows.
    Failure {
        /// The run's `reason`, like `memory_usage_exceeded`.
        reason: String,
        /// The run's `exit_code`.
        exit_code: Option<i32>,
    },
    /// The run is `interrupting`, then `interrupted`, and never retried.
    Interrupted {
        /// The run's `reason`, like `technical_error`.
        reason: String,
    },
}

impl Attempt {
    /// An attempt whose command exits with `code`.
    pub fn exits(code: i32) -> Self {
        Self::ends(Outcome::Exit(code))
    }

    /// An attempt that fails for `reason`, with no exit code.
    pub fn fails(reason: impl Into<String>) -> Self {
        Self::ends(Outcome::failure(reason))
    }

    /// An attempt that ends in `outcome`.
    pub fn ends(outcome: Outcome) -> Self {
        Self {
            lasts: Some(Duration::ZERO),
            outcome,
            log: Vec::new(),
        }
    }

    /// An attempt that does not end by itself.
    pub fn endless() -> Self {
        Self {
            lasts: None,
            ..Self::exits(0)
        }
    }

    /// The same attempt, running for this long.
    #[must_use]
    pub fn lasting(mut self, duration: Duration) -> Self {
        self.lasts = Some(duration);
        self
    }

    /// The same attempt, writing these lines.
    #[must_use]
    pub fn logging(mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let lines = lines.into_iter().map(|line| line.as_ref().to_owned());
        self.log.extend(lines);
        self
    }
}

impl Outcome {
    pub(crate) fn failure(reason: impl Into<String>) -> Self {
        Self::Failure {
            reason: reason.into(),
            exit_code: None,
        }
    }
}
