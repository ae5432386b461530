//! Whether a run succeeded and, if not, why and what to do about it.

use scaleway::{
    self, GoDuration, Halt,
    jobs::Definition,
    runs::{Run, state},
};

use super::watch::{Standing, Watch, may_be_retried};
use crate::{job::Settings, legacy::Error, platform::Platform};

/// An exit code counts only if the program chose it: not when the platform ended the run.
pub fn succeeded(run: &Run, success_exit_codes: &[i64]) -> bool {
    let exited = matches!(
        run.reason.as_deref(),
        None | Some("" | "exited_with_error" | "unknown_reason")
    );
    match (run.state.as_str(), run.exit_code) {
        (state::SUCCEEDED, code) => code.is_none_or(|code| success_exit_codes.contains(&code)),
        (state::FAILED, Some(code)) => exited && code != 0 && success_exit_codes.contains(&code),
        _ => false,
    }
}

fn remedy(run: &Run, job: &Definition) -> String {
    let text = match run.reason.as_deref().unwrap_or_default() {
        "memory_usage_exceeded" => {
            let now = run.memory_limit.unwrap_or(job.memory_limit);
            return format!("It ran out of memory: raise `memory`, now {now} MiB.");
        }
        "storage_usage_exceeded" => {
            let now = run
                .local_storage_capacity
                .unwrap_or(job.local_storage_capacity);
            return format!("It ran out of disk: raise `storage`, now {now} MiB.");
        }
        "timeout" => {
            let now = job.timeout();
            return format!("It ran out of time: raise the job's `timeout`, now {now}.");
        }
        "image_not_found" => {
            let image = &job.image_uri;
            return format!(
                "The image {image} was not found: check `image`, and that it has been pushed. \
                 Outside Scaleway's registry it must be public."
            );
        }
        "invalid_image" => "The image cannot be run: build it for linux/amd64.",
        "application_not_started" => {
            "The program did not start: check `command`, `args` and the image's entrypoint."
        }
        "secret_not_found" => {
            "A secret of the job no longer exists: apply the job to repair its own secrets, and check its references."
        }
        "secret_disabled" => {
            "A secret version of the job is disabled: enable it, or apply the job to store the value again."
        }
        "quota_exceeded" => {
            "A quota was reached, such as that of parallel runs: wait for other runs to end, or ask Scaleway to raise it."
        }
        "invalid_request" => {
            "Scaleway found the run invalid: check the job's sizes, and this run's `command`, `args` and `env`."
        }
        "technical_error" => "The fault is on Scaleway's side: try again.",
        "cancellation" => "Somebody stopped it: run it again once that is settled.",
        _ if run.state == state::INTERRUPTED => "It was stopped or preempted: run it again.",
        "exited_with_error" => {
            "The program reported an error: its log should say why. If this exit code is fine, add it to `success_exit_codes`."
        }
        _ if run.exit_code.is_some() => {
            "Its exit code is not among `success_exit_codes`: its log should say why."
        }
        _ => "Scaleway gives no known cause: look at its log, then try again.",
    };
    text.to_owned()
}

fn account(platform: &Platform, run: &Run, standing: Standing) -> String {
    let id = platform.id(run.id);
    if standing == Standing::Vanished {
        return format!(
            "{id} vanished while {}: outcome unknown.",
            platform.client.clean(&run.state)
        );
    }
    let reason = run
        .reason
        .as_deref()
        .filter(|reason| !reason.is_empty())
        .unwrap_or("not given");
    let code = run.exit_code.map_or("no exit code".to_owned(), |code| {
        format!("exit code {code}")
    });
    let said = run
        .explanation()
        .map(|text| format!(" Scaleway says: {text}"))
        .unwrap_or_default();
    platform.client.clean(&format!(
        "{id} ended in state {}, reason {reason}, {code}.{said}",
        run.state
    ))
}

/// The error for runs of which any went wrong, and the first such run.
pub fn failure(
    platform: &Platform,
    job: &Definition,
    watch: &Watch<'_>,
    success_exit_codes: &[i64],
) -> Option<(Error, Run)> {
    let total = watch.standings().count();
    let bad: Vec<_> = ((1..).zip(watch.standings()))
        .filter(|(_, (run, now))| {
            *now == Standing::Vanished
                || (*now == Standing::Ended && !succeeded(run, success_exit_codes))
        })
        .collect();
    let &(_, (first, standing)) = bad.first()?;

    let mut lines: Vec<String> = (bad.iter().take(10))
        .map(|&(number, (run, now)): &(usize, _)| match total {
            1 => format!("Run {}", account(platform, run, now)),
            _ => format!(
                "  - Replica {number} of {total}: run {}",
                account(platform, run, now)
            ),
        })
        .collect();
    if total > 1 {
        lines.insert(
            0,
            format!("{} of {total} replicas did not succeed:", bad.len()),
        );
    }
    let (summary, remedy) = match standing {
        Standing::Vanished => (
            format!("Run of {}: outcome unknown", job.name),
            "The job may have been deleted meanwhile. Check whether the work was done before running it again.".to_owned(),
        ),
        _ => (format!("Run of {} failed", job.name), remedy(first, job)),
    };
    let mut error = Error::new(summary, lines.join("\n")).and(remedy);
    if may_be_retried(first, job.retries()) {
        error = error.and(
            "It may not have had all the retries that the job allows, so Scaleway may yet retry it. \
             Look at the job's runs before running it again.",
        );
    }
    Some((error, first.clone()))
}

/// The error for a wait that was given up.
pub fn abandoned(
    job: &Definition,
    watch: &Watch<'_>,
    halt: Option<Halt>,
    cause: scaleway::Error,
) -> Error {
    let (name, awaited) = (&job.name, watch.describe());
    match halt {
        Some(Halt::Cancelled) => Error::new(
            format!("Run of {name} interrupted"),
            format!("Interrupted while waiting for {awaited}."),
        ),
        Some(Halt::TimedOut(limit)) => Error::new(
            format!("Run of {name} timed out"),
            format!(
                "Gave up after {} of waiting for {awaited}. Raise `timeouts` if it needs longer.",
                GoDuration(limit)
            ),
        ),
        None => Error::new(
            format!("Run of {name}: outcome unknown"),
            format!("Lost sight of {awaited}. {cause}"),
        ),
    }
}

pub fn too_few(replicas: i64, runs: &[Run]) -> Error {
    let ids: Vec<_> = runs.iter().map(|run| run.id.to_string()).collect();
    let detail = format!(
        "{replicas} run(s) were asked for, and the API shows {}: [{}]. Check the job's runs and \
         the quota of parallel runs. The next apply stops these before it starts again.",
        runs.len(),
        ids.join(", ")
    );
    Error::new("Not every replica started", detail).at("replicas")
}
