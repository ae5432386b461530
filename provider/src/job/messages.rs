//! The wording of a job's errors and warnings.

use super::{Error, Schedule, Warning};
use crate::{
    message::{Audience, Explain, Message, bullets},
    platform::SECRET_FOLDER,
    rules::did_you_mean,
};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let with_detail = |detail: String| Message::new(self.to_string(), detail);
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Secrets(error) => error.explain(audience),
            Self::Runs(error) => error.explain(audience),
            Self::NoSuchName { name, project, region, names_in_use } => {
                let hint = match name.contains(['*', '?', '[']) {
                    true => " No pattern is taken here.".to_owned(),
                    false => did_you_mean(name, names_in_use.iter().map(String::as_str)),
                };
                with_detail(format!(
                    "No job in the project {project} in {region} is named {name:?}.{hint} Check the name, \
                     the project and the region, and that the job has been applied."
                ))
                .at("name")
            }
            Self::InvalidPattern { pattern, reason } => with_detail(format!(
                "Cannot read {pattern:?}: {reason}. Write a name, an id or a pattern such as 'app-*'."
            )),
            Self::NoMatch { pattern, project, region } => with_detail(format!(
                "No job in the project {project} in {region} has a name that matches {pattern:?}. Check the pattern, the \
                 project and the region."
            )),
            Self::AmbiguousName { name, project, region, jobs } => with_detail(format!(
                "Several jobs in the project {project} in {region} are named {name:?}. Give the id of \
                 one:{}",
                bullets(jobs)
            ))
            .at("name"),
            Self::NameUnchecked { source } => source.explain(audience).and("The name will be checked at apply."),
            Self::StorageRefused { source } => source.explain(audience).and("Set a lower `storage`, such as 10000."),
            Self::ImageNotFound { source } => source
                .explain(audience)
                .and("Push the image before applying, and check that the key may read its registry.")
                .at("image"),
            Self::RunNeedsOldKey { run } => with_detail(format!(
                "After ten minutes, the run {run} is still queued or may yet be retried. The job keeps its key. \
                 Apply again when that run has ended. If the job is never idle, pause it for one apply."
            ))
            .at("identity"),
            Self::VariableTaken { source } => source.explain(audience).at("env"),
            Self::VariablesNotTaken { names } => with_detail(format!(
                "Scaleway accepted the job's variables, but these are not as they were sent: \
                 {names:?}. Change them in the console, or apply with -replace on the job."
            ))
            .at("env"),
            Self::ScheduleNotTaken => Message::new(
                self.to_string(),
                "Scaleway accepted the change of `schedule`, and the job does not show it. Scaleway \
                 has deprecated that field: use a scwjobs_job_trigger instead.",
            )
            .at("schedule"),
            Self::SwitchedOffSincePlan => with_detail(
                "Another apply has paused it, or has switched its schedule off and not finished. Nothing was \
                 changed. Wait a moment and plan again, with a refresh."
                    .to_owned(),
            ),
            Self::ScheduleLeftOff { schedule: Schedule { cron, timezone }, source } => source.explain(audience).and(format!(
                "The schedule ({cron}, {timezone}) is switched off, so that the job never runs \
                 without its secrets. A successful apply switches it on again."
            )),
        }
    }
}

impl Explain for Warning {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::NameTaken(error) => error.explain(audience),
            Self::Suspended { name } => Message::new(
                format!("The schedule of {name} is switched off"),
                "An apply switched it off, so that the job never runs without its secrets, and did not finish. \
                 It does not fire until an apply succeeds.",
            )
            .at("schedule"),
            Self::SharedName { name, job, other } => Message::new(
                "Two jobs have the same name",
                format!(
                    "The job {job} was renamed to {name:?}, which is also the name of {other}. A \
                     search by that name finds neither. Unless this apply renames or destroys the \
                     other job, rename one of them, or set `allow_duplicate_name = true`."
                ),
            )
            .at("name"),
            Self::Double { name, other } => Message::new(
                "The job may exist twice",
                format!(
                    "The job {other} is named {name:?} too, and was made just before this one, as by \
                     an apply that was killed. Both may be running on schedule. If nothing manages \
                     it, delete it and any secrets with the tag scwjobs.job.{}. Or else set \
                     `allow_duplicate_name = true`.",
                    other.uuid
                ),
            )
            .at("name"),
            Self::UnclaimedSecrets { name, secrets } => Message::new(
                "An earlier create left secrets behind",
                format!(
                    "These were made for a job named {name:?} by an apply that did not finish, and no \
                     job owns them. Delete them:{}",
                    bullets(secrets.iter().map(|secret| format!("{SECRET_FOLDER}/{secret}")))
                ),
            ),
            // The string itself may hold a password.
            Self::LegacyCommand { name } => Message::new(
                "Deprecated command string",
                format!(
                    "The job {name} still runs Scaleway's deprecated command string, which is left as \
                     it is until `command` is configured. Read it in the console, and split it at its \
                     spaces: `program --flag value` becomes\n\n  \
                     command = [\"program\", \"--flag\", \"value\"]\n\n\
                     Move any password in it to `secret_env`, and write `$(NAME)` in its place."
                ),
            ),
            Self::Store(warning) => warning.explain(audience),
            Self::Run(warning) => warning.explain(audience),
        }
    }
}
