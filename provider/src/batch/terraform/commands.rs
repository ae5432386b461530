//! What is doubtful about a task's command once it is put together with its job's.

use plugin::{Declared, Diagnostic, Object, warning};

use super::schema::{ARGS, COMMAND, TASKS};
use crate::{platform::Platform, rules, terraform::JOB_DEFINITION_ID};

/// The warning for the first task that sets only one of `command` and `args`, and whose script will not see the
/// arguments. Validation has warned of one that sets both. If the job cannot be read, the apply says so.
pub async fn unseen_arguments(platform: &Platform, planned: &Object) -> Option<Diagnostic> {
    let tasks = planned.entries(&TASKS).ok()?.into_iter();
    let mut partial = tasks
        .filter_map(|(key, task)| Some((key, task.peek(&COMMAND)?, task.peek(&ARGS)?)))
        .filter(|(_, command, args)| command.is_empty() != args.is_empty())
        .peekable();
    partial.peek()?;
    let id = planned.peek(&JOB_DEFINITION_ID)?.uuid;
    let of_job = platform.failing_fast().job_words(id).await.ok()??;
    partial.find_map(|(key, command, args)| {
        let advice = rules::unseen_arguments_over(&command, &args, &of_job);
        let detail = format!(
            "tasks[{key:?}], with what it takes from its job: {}",
            advice?
        );
        Some(warning("Doubtful command", detail, TASKS.path().key(key)))
    })
}
