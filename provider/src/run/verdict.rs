//! Why a run did not succeed. No I/O.

use engine::Verdict;
use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};

use super::{
    error::{Cause, Ending, FailedRun, Failure, Log, RunStatus},
    retry::may_be_retried,
};
use crate::platform::Platform;

/// What went wrong with the replicas of one start, and the first run that it went wrong for. `None` if
/// each has succeeded or may yet. The failure holds nothing of the log.
pub fn failure<'a>(
    platform: &Platform,
    job: &Definition,
    replicas: &[(&'a Run, Verdict)],
) -> Option<(Failure, &'a Run)> {
    let mut failed = Vec::new();
    for (index, &(run, verdict)) in replicas.iter().enumerate() {
        let ending = match verdict {
            Verdict::Vanished => None,
            Verdict::Failed => Some(ending(platform, run)),
            Verdict::Succeeded | Verdict::Pending => continue,
        };
        failed.push(FailedRun {
            replica: index + 1,
            status: RunStatus::of(platform, run),
            ending,
        });
    }

    let (first, others) = failed.split_first()?;
    let (run, verdict) = replicas[first.replica - 1];
    let cause = if verdict == Verdict::Vanished {
        Cause::Vanished
    } else {
        cause(run, job)
    };
    let failure = Failure {
        job: job.name.clone(),
        replicas: replicas.len(),
        not_started: 0,
        first: first.clone(),
        others: others.to_vec(),
        cause,
        may_be_retried: may_be_retried(run, job.retries()),
        log: Log::NotRequested,
    };
    Some((failure, run))
}

fn ending(platform: &Platform, run: &Run) -> Ending {
    let clean = |text| platform.client.clean(text);
    let reason = run.reason.as_deref().filter(|reason| !reason.is_empty());
    Ending {
        reason: reason.map(clean),
        exit_code: run.exit_code,
        attempts: run.attempts,
        explanation: run.explanation().map(clean),
    }
}

fn cause(run: &Run, job: &Definition) -> Cause {
    match run.reason.as_deref().unwrap_or_default() {
        "memory_usage_exceeded" => Cause::OutOfMemory {
            limit_mib: run.memory_limit.unwrap_or(job.memory_limit),
        },
        "storage_usage_exceeded" => Cause::OutOfStorage {
            limit_mib: run
                .local_storage_capacity
                .unwrap_or(job.local_storage_capacity),
        },
        "timeout" => Cause::OutOfTime {
            limit: job.timeout(),
        },
        "image_not_found" => Cause::ImageNotFound {
            image: job.image_uri.clone(),
        },
        "invalid_image" => Cause::InvalidImage,
        "application_not_started" => Cause::ProgramNotStarted,
        "secret_not_found" => Cause::SecretNotFound,
        "secret_disabled" => Cause::SecretDisabled,
        "quota_exceeded" => Cause::QuotaExceeded,
        "invalid_request" => Cause::InvalidRequest,
        "technical_error" => Cause::TechnicalError,
        "cancellation" => Cause::Cancelled,
        _ if run.state == state::INTERRUPTED => Cause::Interrupted,
        reason => match run.exit_code {
            Some(0) => Cause::ExitCodeNotAccepted,
            Some(126 | 127) => Cause::CommandNotRun,
            Some(137) => Cause::Killed {
                limit_mib: run.memory_limit.unwrap_or(job.memory_limit),
            },
            Some(code @ 129..=159) => Cause::Signalled { signal: code - 128 },
            Some(_) => Cause::ProgramFailed,
            None if reason == "exited_with_error" => Cause::ProgramFailed,
            None => Cause::Unknown,
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{emulator, platform, seed_job};

    fn run(state: &str, reason: &str, exit_code: Option<i64>) -> Run {
        Run {
            state: state.to_owned(),
            reason: Some(reason.to_owned()),
            exit_code,
            ..Run::default()
        }
    }

    /// A job with 256 MiB of memory.
    async fn job() -> (Platform, Definition) {
        let emulator = emulator();
        let platform = platform(&emulator);
        let job = platform.job(seed_job(&emulator, json!({}))).await.unwrap();
        (platform, job)
    }

    #[tokio::test]
    async fn a_known_reason_comes_before_the_state_and_the_exit_code() {
        let (_, job) = job().await;
        let out_of_memory = run("failed", "memory_usage_exceeded", Some(137));
        let before_a_resize = Run {
            memory_limit: Some(128),
            ..out_of_memory.clone()
        };
        let cases = [
            (out_of_memory, Cause::OutOfMemory { limit_mib: 256 }),
            (before_a_resize, Cause::OutOfMemory { limit_mib: 128 }),
            (run("interrupted", "cancellation", None), Cause::Cancelled),
            (
                run("interrupted", "exited_with_error", Some(1)),
                Cause::Interrupted,
            ),
            (
                run("failed", "exited_with_error", Some(1)),
                Cause::ProgramFailed,
            ),
            (
                run("failed", "exited_with_error", Some(137)),
                Cause::Killed { limit_mib: 256 },
            ),
            (
                run("failed", "", Some(139)),
                Cause::Signalled { signal: 11 },
            ),
            (
                run("failed", "exited_with_error", Some(127)),
                Cause::CommandNotRun,
            ),
            (run("succeeded", "", Some(0)), Cause::ExitCodeNotAccepted),
            (run("failed", "a_reason_of_tomorrow", None), Cause::Unknown),
        ];
        for (run, expected) in cases {
            assert_eq!(cause(&run, &job), expected, "{run:?}");
        }
    }

    #[tokio::test]
    async fn a_failure_names_the_replicas_that_ended_badly_or_vanished() {
        let (platform, job) = job().await;
        let good = run("succeeded", "", Some(0));
        let bad = run("failed", "exited_with_error", Some(1));
        let going = run("running", "", None);
        let replicas = [
            (&good, Verdict::Succeeded),
            (&going, Verdict::Pending),
            (&bad, Verdict::Pending),
            (&going, Verdict::Vanished),
            (&bad, Verdict::Failed),
        ];
        assert!(failure(&platform, &job, &replicas[..3]).is_none());

        let (failure, first) = failure(&platform, &job, &replicas).unwrap();
        assert_eq!(first.state, "running");
        assert_eq!(failure.cause, Cause::Vanished);
        assert_eq!(failure.first.replica, 4);
        let others: Vec<_> = failure.others.iter().map(|run| run.replica).collect();
        assert_eq!(others, [5]);
    }
}
