//! Every message, for both audiences.

use std::time::Duration;

use scaleway::{GoDuration, Halt};

use super::*;
use crate::run::{
    Refusal, Warning,
    error::{Abandoned, Cause, Ending, FailedRun, Failure, Fate, Log, Purpose},
};

fn id() -> Id {
    "fr-par/11111111-2222-4333-8444-555555555555"
        .parse()
        .unwrap()
}

fn job() -> String {
    "report".to_owned()
}

fn status(state: &str) -> RunStatus {
    RunStatus {
        id: id(),
        state: state.to_owned(),
    }
}

fn request_failure() -> scaleway::Error {
    scaleway::Error::NeverListed(Duration::from_secs(1))
}

fn output() -> Output {
    Output(vec!["one".to_owned(), "two".to_owned()])
}

fn wait_error(halt: Option<Halt>) -> Box<WaitError> {
    Box::new(WaitError {
        awaited: vec![status("running")],
        halt,
        source: halt.map_or_else(request_failure, scaleway::Error::from),
        failed_poll: None,
        refused_stop: None,
    })
}

fn failed_run(replica: usize) -> FailedRun {
    FailedRun {
        replica,
        status: status("failed"),
        ending: Some(Ending {
            reason: Some("some_reason".to_owned()),
            exit_code: Some(3),
            attempts: Some(3),
            explanation: None,
        }),
    }
}

fn failure(cause: Cause, log: Log) -> Failure {
    Failure {
        job: job(),
        replicas: 1,
        not_started: 0,
        first: failed_run(1),
        others: Vec::new(),
        cause,
        may_be_retried: false,
        log,
    }
}

fn failures() -> Vec<Failure> {
    let causes = [
        Cause::OutOfMemory { limit_mib: 256 },
        Cause::OutOfStorage { limit_mib: 1024 },
        Cause::OutOfTime {
            limit: GoDuration(Duration::from_secs(60)),
        },
        Cause::ImageNotFound {
            image: "app:1".to_owned(),
        },
        Cause::InvalidImage,
        Cause::ProgramNotStarted,
        Cause::SecretNotFound,
        Cause::SecretDisabled,
        Cause::QuotaExceeded,
        Cause::InvalidRequest,
        Cause::TechnicalError,
        Cause::Cancelled,
        Cause::Interrupted,
        Cause::ProgramFailed,
        Cause::CommandNotRun,
        Cause::Killed { limit_mib: 256 },
        Cause::Signalled { signal: 11 },
        Cause::ExitCodeNotAccepted,
    ];
    let logs = [
        Log::NotRequested,
        Log::Tail(output()),
        Log::Kept(output()),
        Log::Empty,
        Log::Unreadable {
            cause: Box::new(Error::LogNewestFirst { page: 5000 }),
            kept: output(),
        },
    ];
    let mut vanished = failure(Cause::Vanished, Log::Streamed);
    vanished.first.status = status("running");
    vanished.first.ending = None;

    let mut of_replicas = failure(Cause::Unknown, Log::Streamed);
    of_replicas.replicas = 3;
    of_replicas.may_be_retried = true;
    of_replicas.others = vec![FailedRun {
        ending: Some(Ending {
            reason: None,
            exit_code: None,
            attempts: Some(1),
            explanation: Some("no room".to_owned()),
        }),
        ..failed_run(3)
    }];

    let mut all = vec![vanished, of_replicas];
    all.extend(causes.map(|cause| failure(cause, Log::Streamed)));
    all.extend(logs.map(|log| failure(Cause::Unknown, log)));
    all
}

fn abandoned_waits() -> Vec<Abandoned> {
    let interrupted = || wait_error(Some(Halt::Cancelled));
    let mut in_an_outage = wait_error(Some(Halt::TimedOut(Duration::from_secs(60))));
    in_an_outage.failed_poll = Some(request_failure());
    let mut refused = interrupted();
    refused.refused_stop = Some(request_failure());

    let cases = [
        (interrupted(), Fate::Stopped),
        (interrupted(), Fate::Stopping(interrupted())),
        (interrupted(), Fate::NotStopped(refused)),
        (in_an_outage, Fate::LeftGoing),
        (wait_error(None), Fate::LeftGoing),
    ];
    let abandoned = cases.into_iter().map(|(source, fate)| Abandoned {
        job: job(),
        source,
        fate,
        succeeded: 0,
        not_started: 0,
        next_try: NextTry::PicksUpUnfinished,
        kept: Output::default(),
    });
    abandoned.collect()
}

fn errors() -> Vec<Error> {
    let mut all = vec![
        Refusal::KeyNamesOtherImage {
            job: job(),
            image: "app:1".to_owned(),
        }
        .into(),
        Refusal::JobChanged { job: job() }.into(),
        Refusal::CannotEmpty {
            job: job(),
            part: Override::Args,
        }
        .into(),
        Refusal::MarkersHidden { begun: Some(id()) }.into(),
        Refusal::UnreadableMarker { run: id() }.into(),
        Error::VariableIsSecret {
            job: job(),
            name: "TOKEN".to_owned(),
        },
        Error::StartAmbiguous {
            candidates: vec![id()],
        },
        Error::ResendAmbiguous { candidate: id() },
        Error::KeyClash {
            run: status("succeeded"),
            differing: vec![Override::Args, Override::Env],
        },
        Error::RanTwice {
            job: job(),
            runs: vec![status("succeeded"), status("running")],
        },
        Error::StoppedTooLate {
            job: job(),
            other: id(),
        },
        Error::NoTurn {
            job: job(),
            rounds: 100,
        },
        Error::PartlyStarted {
            wanted: 2,
            started: vec![status("succeeded")],
            next_try: NextTry::PicksUpUnfinished,
            source: Box::new(Refusal::JobChanged { job: job() }.into()),
        },
        Error::TooFewReplicas {
            wanted: 2,
            started: vec![id()],
        },
        Error::LogToken {
            source: Box::new(request_failure()),
        },
    ];
    for next_try in [
        NextTry::Recognises,
        NextTry::PicksUpUnfinished,
        NextTry::RunsAgain,
    ] {
        all.push(Error::StartUnconfirmed {
            job: job(),
            next_try,
            source: Box::new(request_failure()),
        });
    }
    for source in [None, Some(wait_error(None))] {
        all.push(Error::StartedTwice {
            job: job(),
            first: id(),
            next_try: NextTry::Recognises,
            source,
        });
    }
    for purpose in [Purpose::Exclusive, Purpose::Watch] {
        all.push(wait_error(None).during(purpose));
    }
    let mut of_many = wait_error(None);
    of_many.awaited = vec![status("running"); 7];
    all.push(of_many.during(Purpose::Stop));
    all.extend(failures().into_iter().map(Box::new).map(Error::Failed));
    all.extend(
        abandoned_waits()
            .into_iter()
            .map(Box::new)
            .map(Error::Abandoned),
    );
    all
}

fn warnings() -> Vec<Warning> {
    let token_left = |cause| Warning::TokenLeft {
        name: "scwjobs-logs-1".to_owned(),
        cause,
    };
    vec![
        Warning::AlreadyDone {
            job: job(),
            run: id(),
            differing: vec![Override::Command],
        },
        Warning::PickedUp {
            job: job(),
            run: status("queued"),
            is_keyed: true,
            differing: Vec::new(),
        },
        Warning::WinnerCancelled { run: id() },
        Warning::NotResent { job: job() },
        Warning::AnothersRunLeft { run: id() },
        Warning::RecordsOtherWork {
            run: id(),
            differing: vec![Override::Args],
        },
        Warning::WillBeStopped {
            subject: format!("The job {}", job()),
            runs: vec![status("running")],
        },
        Warning::Stopped {
            job: job(),
            runs: vec![status("interrupted"); 7],
        },
        Warning::AttemptTaken {
            job: job(),
            run: status("succeeded"),
        },
        Warning::StartUnchecked {
            cause: request_failure(),
        },
        Warning::SecondRunStopped { first: id() },
        Warning::DuplicateListedLate {
            job: job(),
            run: id(),
        },
        Warning::DuplicateUnmarked {
            job: job(),
            run: id(),
        },
        Warning::NotAlone {
            job: job(),
            run: id(),
        },
        Warning::UnseenArguments("Put them in the script.".to_owned()),
        Warning::NoLog { job: job() },
        Warning::LogUnreadable(Error::LogNewestFirst { page: 5000 }),
        token_left(Some(request_failure())),
        token_left(None),
        Warning::JobGone { job: id() },
    ]
}

/// All the messages, with placeholders for the id and for the words that are not this folder's.
fn all_messages(audience: Audience) -> String {
    let mut messages: Vec<_> = errors()
        .iter()
        .map(|error| error.explain(audience))
        .collect();
    messages.extend(warnings().iter().map(|warning| warning.explain(audience)));

    let mut text = String::new();
    for message in messages {
        text += &format!("# {}", message.summary);
        if let (Audience::Terraform, Some(argument)) = (audience, message.argument) {
            text += &format!(" (at {argument})");
        }
        text += &format!("\n{}\n\n", message.detail);
    }
    text.replace(&id().to_string(), "<id>")
        .replace(&api::describe(&request_failure(), audience), "<failure>")
        .replace(&api::describe(&Halt::Cancelled.into(), audience), "<halt>")
}

#[test]
fn terraform_is_told_of_no_flag() {
    let text = all_messages(Audience::Terraform);
    assert!(!text.contains("--"), "{text}");
    insta::assert_snapshot!("terraform", text);
}

#[test]
fn the_command_line_is_told_of_nothing_that_only_terraform_has() {
    let text = all_messages(Audience::CommandLine);
    let terraform_only = [
        "success_exit_codes",
        "log_lines",
        "timeouts",
        "run_on",
        "idempotency_key",
        "apply",
        "provider block",
    ];
    for word in terraform_only {
        assert!(!text.contains(word), "{word} is in:\n{text}");
    }
    insta::assert_snapshot!("command_line", text);
}

#[test]
fn debug_shows_none_of_a_jobs_output() {
    let log = Log::Tail(Output(vec!["hunter2".to_owned()]));
    let shown = format!("{:?}", failure(Cause::Unknown, log));
    assert!(!shown.contains("hunter2"), "{shown}");
}
