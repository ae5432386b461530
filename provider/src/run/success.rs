//! Whether a run has succeeded. No I/O.

use scaleway::runs::{Run, state};

use super::marker::{Facts, Marker};

/// Whether the run has ended well. An exit code counts only if the program chose it, and not when the
/// platform ended the run.
///
/// The run's marker says which codes count, so that all who look at it agree. `success_exit_codes` stand in where it
/// does not.
pub fn succeeded(run: &Run, success_exit_codes: &[i64]) -> bool {
    let is_accepted = |code| {
        let marked = Facts::on(run)
            .ok()
            .and_then(|facts| facts.success_exit_codes);
        marked
            .as_deref()
            .unwrap_or(success_exit_codes)
            .contains(&code)
    };
    let program_exited = platforms_reason(run).is_none();
    match (run.state.as_str(), run.exit_code) {
        (state::SUCCEEDED, None) => true,
        (state::SUCCEEDED, Some(code)) => is_accepted(code),
        (state::FAILED, Some(code)) => program_exited && code != 0 && is_accepted(code),
        _ => false,
    }
}

/// Whether the run has ended well, for one who has no exit codes of their own.
pub fn succeeded_as_marked(run: &Run) -> bool {
    succeeded(run, &[0])
}

/// Whether the run is a try at its work. One that repeats a success is not, since the work is done whatever comes of
/// it. But if the history has it as a success, it may be the only proof that is left.
pub fn is_try(run: &Run, success_exit_codes: &[i64], is_history: bool) -> bool {
    !Marker::says_again(run) || (is_history && succeeded(run, success_exit_codes))
}

/// Why a run that has ended did not succeed, in two or three words.
pub fn in_brief(run: &Run) -> String {
    match (platforms_reason(run), run.exit_code) {
        (Some(reason), _) => reason.replace('_', " "),
        (None, Some(code)) => format!("exit code {code}"),
        (None, None) => "no reason given".to_owned(),
    }
}

/// Why the platform ended the run, unless its program did.
fn platforms_reason(run: &Run) -> Option<&str> {
    let reason = run.reason.as_deref();
    reason.filter(|reason| !matches!(*reason, "" | "exited_with_error" | "unknown_reason"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(state: &str, reason: &str, exit_code: Option<i64>) -> Run {
        Run {
            state: state.to_owned(),
            reason: Some(reason.to_owned()),
            exit_code,
            ..Run::default()
        }
    }

    #[test]
    fn only_an_accepted_exit_code_that_the_program_chose_is_a_success() {
        let cases = [
            (run("succeeded", "", Some(0)), vec![0], true),
            (run("succeeded", "", None), vec![2], true),
            (run("succeeded", "", Some(0)), vec![2], false),
            (
                run("failed", "exited_with_error", Some(2)),
                vec![0, 2],
                true,
            ),
            (run("failed", "unknown_reason", Some(2)), vec![2], true),
            (run("failed", "exited_with_error", Some(3)), vec![2], false),
            (run("failed", "", Some(0)), vec![0], false),
            (run("failed", "", None), vec![0], false),
            (run("failed", "timeout", Some(2)), vec![2], false),
            (run("interrupted", "", Some(0)), vec![0], false),
            (run("running", "", Some(0)), vec![0], false),
        ];
        for (run, codes, expected) in cases {
            assert_eq!(succeeded(&run, &codes), expected, "{run:?} with {codes:?}");
        }
    }
}
