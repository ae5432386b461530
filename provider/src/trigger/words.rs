//! What a trigger's command and arguments come to beside its job's. No I/O.

use crate::{
    message::{Audience, Explain, Message},
    rules,
};

/// A trigger's `command` and `args`. `None` leaves the job's, and an empty list asks for none.
pub struct Words {
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
}

/// The trigger would run other words than it says.
#[derive(Debug, PartialEq)]
pub enum Mismatch {
    /// The API takes this empty list for none, and runs the job's.
    CannotEmpty(&'static str),
    /// The advice for arguments that a script never sees.
    UnseenArguments(String),
}

impl Words {
    /// Whether it sets anything that the job can give another meaning.
    pub fn depend_on_job(&self) -> bool {
        let is_set = |words: &Option<Vec<String>>| words.as_ref().is_some_and(|it| !it.is_empty());
        (self.command.is_some() || self.args.is_some())
            && !(is_set(&self.command) && is_set(&self.args))
    }

    pub fn mismatch(&self, job_command: &[String], job_args: &[String]) -> Option<Mismatch> {
        let command = self.command.as_deref().unwrap_or(job_command);
        let args = self.args.as_deref().unwrap_or(job_args);
        if command.is_empty() && !job_command.is_empty() {
            return Some(Mismatch::CannotEmpty("command"));
        }
        if args.is_empty() && !job_args.is_empty() {
            return Some(Mismatch::CannotEmpty("args"));
        }
        rules::unseen_arguments_advice(command, args).map(Mismatch::UnseenArguments)
    }
}

impl Explain for Mismatch {
    fn explain(&self, _: Audience) -> Message {
        match self {
            Self::CannotEmpty(attribute) => Message::new(
                "A trigger cannot take away what its job has",
                format!(
                    "With `{attribute} = []`, Scaleway runs the job's `{attribute}`. Use null if that is meant, or \
                     move them from the job to the triggers that need them."
                ),
            )
            .at(attribute),
            Self::UnseenArguments(advice) => Message::new("Doubtful command", advice.clone()).at("args"),
        }
    }
}
