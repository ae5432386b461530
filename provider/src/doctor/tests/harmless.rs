//! The doctor touches nothing but its own, and leaves none of that.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use regex_lite::Regex;
use scwjobs_emulator::{Call, Fault, Latency, Reading};
use tokio::{sync::Notify, time::Instant};

use super::*;
use crate::{
    doctor::Progress,
    testing::{answer, break_first, inject},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Break {
    Refused,
    Unavailable,
    AnswerLost,
    /// The request takes effect, and from then on nothing gets through.
    Outage,
    /// Ctrl-C, while the request has taken effect and gets no answer.
    Interrupted,
    KilledBefore,
    KilledAfter,
}

const BREAKS: [Break; 7] = [
    Break::Refused,
    Break::Unavailable,
    Break::AnswerLost,
    Break::Outage,
    Break::Interrupted,
    Break::KilledBefore,
    Break::KilledAfter,
];

/// The readings under which a removal could go wrong.
const AWKWARD: [Reading; 8] = [
    Reading::LaggingLists,
    Reading::ExactFilters,
    Reading::SlowSecrets,
    Reading::OrphansAfterDelete,
    Reading::DeniedAfterDelete,
    Reading::DuplicateSecretNames,
    Reading::ReferencedSecretsStay,
    Reading::RetryAsNewRun,
];

async fn furnished(is_awkward: bool) -> Emulator {
    let emulator = executing(7);
    furnish(&emulator).await;
    if is_awkward {
        emulator.set_readings(AWKWARD);
        emulator.set_latency(Latency::Uneven);
    }
    emulator
}

/// A request's method, path and the names in its body, which are the same from one doctor to the next.
fn kind_of(call: &Call, ids: &Regex) -> String {
    let fields = call
        .body
        .as_object()
        .into_iter()
        .flat_map(|body| body.keys());
    let fields: Vec<_> = fields.collect();
    let name = call.body["name"].as_str().unwrap_or_default();
    let kind = format!("{} {} {name} {fields:?}", call.method, call.path);
    ids.replace_all(&kind, "*").into_owned()
}

/// Breaks the first request of this `kind`, and then has the account checked. False if there is none.
async fn break_one(is_awkward: bool, kind: &str, how: Break, ids: &Regex) -> bool {
    let emulator = furnished(is_awkward).await;
    let before = contents(&emulator);
    let doctor = Doctor::new(&emulator);
    let kill = Arc::new(Notify::new());
    let has_fired = Arc::new(Mutex::new(false));
    emulator.intercept({
        let (kind, ids) = (kind.to_owned(), ids.clone());
        let (kill, interrupt, has_fired) =
            (kill.clone(), doctor.interrupt.clone(), has_fired.clone());
        move |call| {
            let mut has_fired = has_fired.lock().unwrap();
            if *has_fired {
                return (how == Break::Outage).then_some(Fault::DropBefore);
            }
            if !kind.starts_with(&call.method) || kind_of(call, &ids) != kind {
                return None;
            }
            *has_fired = true;
            match how {
                Break::KilledBefore | Break::KilledAfter => kill.notify_one(),
                Break::Interrupted => interrupt.cancel(),
                _ => {}
            }
            Some(match how {
                Break::Refused => answer(400, json!({ "message": "refused" })),
                Break::Unavailable => answer(503, Json::Null),
                Break::AnswerLost | Break::Outage => Fault::DropAfter,
                Break::KilledBefore => Fault::HangBefore,
                Break::KilledAfter | Break::Interrupted => Fault::HangAfter,
            })
        }
    });
    let checks = tokio::select! {
        biased;
        () = kill.notified() => None,
        checks = doctor.try_all() => Some(checks),
    };
    emulator.intercept(|_| None);
    if !*has_fired.lock().unwrap() {
        return false;
    }

    let case = format!("{how:?} at {kind}, awkward: {is_awkward}");
    if let Some(checks) = &checks {
        let is_clean = match named("clean-up", checks).result {
            Outcome::Holds => true,
            // Ctrl-C may cut short the look for other doctors' objects. Its own must be gone all the same.
            Outcome::NotChecked => how == Break::Interrupted,
            Outcome::Differs => false,
        };
        let is_passing = matches!(
            how,
            Break::Unavailable | Break::AnswerLost | Break::Interrupted
        );
        assert!(
            is_clean || !is_passing,
            "{case}: {:?}",
            named("clean-up", checks)
        );
        if !is_awkward && how != Break::Refused {
            let mut differing = having(Outcome::Differs, checks);
            differing.retain(|name| *name != "clean-up");
            assert_eq!(
                differing, [""; 0],
                "{case}: a fault passed for a difference"
            );
        }
        if is_clean {
            assert_eq!(
                contents(&emulator),
                before,
                "{case}: {:?}",
                named("clean-up", checks)
            );
            return true;
        }
    }
    let next = Doctor::new(&emulator).try_all().await;
    assert_eq!(
        named("clean-up", &next).result,
        Outcome::Holds,
        "{case}: {:?}",
        named("clean-up", &next)
    );
    assert_eq!(contents(&emulator), before, "{case}, after the next doctor");
    true
}

/// Breaks each kind of request. Of all pairs of a kind and a break, one in `every` is tried.
async fn sweep(is_awkward: bool, every: usize) {
    let ids = Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16}|SCW[A-Z0-9]{17}").unwrap();
    let emulator = furnished(is_awkward).await;
    Doctor::new(&emulator).try_all().await;
    let kinds: BTreeSet<String> = emulator
        .calls()
        .iter()
        .map(|call| kind_of(call, &ids))
        .collect();

    let mut swept = 0;
    for (number, kind) in kinds.iter().enumerate() {
        for (offset, how) in BREAKS.into_iter().enumerate() {
            if (number * BREAKS.len() + offset).is_multiple_of(every) {
                swept += usize::from(break_one(is_awkward, kind, how, &ids).await);
            }
        }
    }
    let planned = kinds.len() * BREAKS.len() / every;
    assert!(
        kinds.len() > 60 && swept * 10 > planned * 9,
        "{swept} of {planned}"
    );
    println!("{swept} breaks at {} kinds of request", kinds.len());
}

#[tokio::test(start_paused = true)]
async fn whichever_request_breaks_the_account_ends_as_it_was() {
    sweep(false, 15).await;
}

#[tokio::test(start_paused = true)]
async fn whichever_request_breaks_under_awkward_readings_the_account_ends_as_it_was() {
    sweep(true, 16).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes: `make soak` runs it"]
async fn soak_with_every_break_at_every_request() {
    sweep(false, 1).await;
    sweep(true, 1).await;
}

#[tokio::test(start_paused = true)]
async fn it_makes_only_what_it_announces_and_writes_to_nothing_else() {
    let emulator = furnished(false).await;
    let before = contents(&emulator);
    let most = Arc::new(Mutex::new([0; 7]));
    emulator.watch({
        let most = most.clone();
        move |now| {
            let kinds = [
                &now.definitions,
                &now.runs,
                &now.secrets,
                &now.tokens,
                &now.applications,
                &now.policies,
                &now.api_keys,
            ];
            for (most, all) in most.lock().unwrap().iter_mut().zip(kinds) {
                *most = all.len().max(*most);
            }
        }
    });
    Doctor::new(&emulator).try_all().await;

    assert_eq!(contents(&emulator), before);
    // One more job and one more key are deleted early.
    assert_eq!(
        most.lock().unwrap().map(|count| count - 3),
        [23, 9, 2, 1, 2, 2, 1]
    );
    let theirs = format!("{before:?}");
    for call in emulator.calls().iter().filter(|call| call.method != "GET") {
        let mut ids = call.path.split('/').filter(|segment| segment.len() == 36);
        assert!(!ids.any(|id| theirs.contains(id)), "{call:?}");
        let name = call.body["name"].as_str();
        assert!(
            name.is_none_or(|name| name.starts_with("scwjobs-doctor-")),
            "{name:?}"
        );
    }
    assert!(
        !emulator
            .calls()
            .iter()
            .any(|call| call.path.ends_with("/access"))
    );
}

#[tokio::test(start_paused = true)]
async fn two_at_once_leave_each_other_alone() {
    for (head_start, is_lagging) in [
        (0, false),
        (1, false),
        (12, false),
        (0, true),
        (3, true),
        (12, true),
        (30, true),
    ] {
        let emulator = furnished(false).await;
        emulator.set_latency(Latency::Uneven);
        emulator.set_readings(is_lagging.then_some(Reading::LaggingLists));
        let before = contents(&emulator);
        let (first, second) = (Doctor::new(&emulator), Doctor::new(&emulator));
        let later = async {
            sleep(Duration::from_secs(head_start)).await;
            second.try_all().await
        };
        let both = tokio::join!(first.try_all(), later);
        for mut checks in [both.0, both.1] {
            checks.retain(|check| check.name != "prompt-lists");
            assert_eq!(
                not_holding(&checks),
                [] as [&Check; 0],
                "{head_start} s, lag: {is_lagging}"
            );
        }
        assert_eq!(contents(&emulator), before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_doctor_of_another_project_keeps_its_applications() {
    let emulator = executing(8);
    let first = Doctor::new(&emulator);
    let elsewhere = async {
        sleep(Duration::from_secs(2)).await;
        let second = Doctor::new(&emulator);
        let (platform, project) = (second.platform(), uuid::Uuid::from_u128(7));
        let name = DoctorName::new(project, platform.region());
        let listener = |step: Progress<'_>| assert!(!matches!(step, Progress::WatchingOthers(_)));
        try_assumptions(&platform, project, &name, &second.interrupt, &listener).await
    };
    let (checks, _) = tokio::join!(first.try_all(), Box::pin(elsewhere));
    assert_eq!(not_holding(&checks), [] as [&Check; 0]);
}

/// Collects the times of the requests that `matches` picks.
fn watch_times(emulator: &Emulator, matches: fn(&Call) -> bool) -> Arc<Mutex<Vec<Instant>>> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    emulator.intercept(move |call| {
        noted
            .lock()
            .unwrap()
            .extend(matches(call).then(Instant::now));
        None
    });
    times
}

#[tokio::test(start_paused = true)]
async fn it_updates_its_job_every_two_seconds_and_a_dead_ones_objects_go_after_fifteen() {
    let emulator = executing(9);
    let updates = watch_times(&emulator, |call| {
        call.method == "PATCH" && call.body == json!({})
    });
    let killed =
        tokio::time::timeout(Duration::from_secs(21), Doctor::new(&emulator).try_all()).await;
    assert!(killed.is_err());
    let updates = updates.lock().unwrap().clone();
    let gaps: Vec<_> = updates
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).as_secs())
        .collect();
    assert_eq!(gaps, [2; 9]);

    let began = Instant::now();
    let deletes = watch_times(&emulator, |call| call.method == "DELETE");
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!((deletes.lock().unwrap()[0] - began).as_secs(), 15);
    assert!(
        named("clean-up", &checks)
            .detail
            .contains("which had stopped")
    );
    assert_eq!(contents(&emulator), Snapshot::default());
}

#[tokio::test(start_paused = true)]
async fn a_doctor_that_cannot_show_itself_alive_stops() {
    let emulator = executing(10);
    let is_heartbeat = |call: &Call| call.method == "PATCH" && call.body == json!({});
    let _fault = inject(&emulator, move |call| {
        is_heartbeat(call).then_some(Fault::HangBefore)
    });
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!(
        named("triggers-inherit", &checks).result,
        Outcome::NotChecked
    );
    assert_eq!(having(Outcome::Differs, &checks), ["clean-up"]);
    assert!(
        named("clean-up", &checks)
            .detail
            .contains("could not be updated for 15 s")
    );
    assert_eq!(contents(&emulator), Snapshot::default());
}

#[tokio::test(start_paused = true)]
async fn a_read_only_key_gets_its_answer_without_a_wait() {
    let emulator = executing(11);
    let killed =
        tokio::time::timeout(Duration::from_secs(1), Doctor::new(&emulator).try_all()).await;
    assert!(killed.is_err());
    let doctor = Doctor::with_rights(&emulator, &["AllProductsReadOnly"]);
    emulator.clear_calls();

    let began = Instant::now();
    let checks = doctor.try_without_firings().await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(
        emulator
            .calls()
            .iter()
            .filter(|call| call.method != "GET")
            .count(),
        1
    );
    assert_eq!(having(Outcome::Holds, &checks), ["clean-up"]);
    assert_eq!(having(Outcome::NotChecked, &checks).len(), checks.len() - 1);
    assert_eq!(
        named("iam-tags", &checks).detail,
        "The key needs ServerlessJobsFullAccess. This probe also takes IAMManager on the organization."
    );
}

#[tokio::test(start_paused = true)]
async fn a_doctor_that_may_not_list_the_jobs_takes_nobody_for_dead() {
    let emulator = executing(12);
    let first = Doctor::new(&emulator);
    let second = Doctor::with_rights(&emulator, &["AllProductsFullAccess"]);
    let first_key = emulator.account().secret_key.clone();
    let _fault = inject(&emulator, move |call| {
        let is_list = call.method == "GET" && call.path.ends_with("/job-definitions");
        (is_list && call.headers["x-auth-token"] != first_key)
            .then(|| answer(403, json!({ "message": "not yet" })))
    });
    let later = async {
        sleep(Duration::from_secs(2)).await;
        second.try_all().await
    };
    let (first, second) = tokio::join!(first.try_all(), later);
    assert_eq!(not_holding(&first), [] as [&Check; 0]);
    assert_eq!(named("clean-up", &second).result, Outcome::NotChecked);
}

#[tokio::test(start_paused = true)]
async fn what_could_not_be_looked_for_is_not_called_clean() {
    let emulator = executing(13);
    let killed =
        tokio::time::timeout(Duration::from_secs(2), Doctor::new(&emulator).try_all()).await;
    assert!(killed.is_err());
    let checks = Doctor::with_rights(&emulator, &["ServerlessJobsFullAccess"])
        .try_all()
        .await;
    let clean_up = named("clean-up", &checks);
    assert_eq!(clean_up.result, Outcome::NotChecked);
    assert!(
        clean_up.detail.contains("The key needs IAMReadOnly."),
        "{clean_up:?}"
    );

    let emulator = executing(14);
    let is_list = |call: &Call| call.method == "GET" && call.path.ends_with("/policies");
    let _fault = inject(&emulator, move |call| {
        is_list(call).then(|| answer(400, json!({ "message": "no" })))
    });
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!(named("clean-up", &checks).result, Outcome::NotChecked);
}

#[tokio::test(start_paused = true)]
async fn it_leaves_the_last_of_a_quota_to_the_user() {
    let emulator = executing(15);
    let project = emulator.account().project_id.clone();
    for number in 0..98 {
        let secret = json!({ "name": format!("s{number}"), "project_id": project });
        post(&emulator, &format!("{SECRETS}/secrets"), secret);
    }
    let checks = Doctor::new(&emulator).try_all().await;
    assert!(
        named("secret-size", &checks)
            .detail
            .starts_with("The account has 98 of 100 secrets")
    );
    assert_eq!(named("timeout-fails", &checks).result, Outcome::Holds);
    assert_eq!(emulator.snapshot().secrets.len(), 98);

    for _ in 0..960 {
        seed_job(&emulator, json!({}));
    }
    emulator.clear_calls();
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!(having(Outcome::Holds, &checks), ["clean-up"]);
    assert!(emulator.calls().iter().all(|call| call.method == "GET"));
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_to_the_create_of_its_first_job_costs_no_probe() {
    let emulator = executing(16);
    let _fault = break_first(&emulator, 1, |call| call.method == "POST", Fault::DropAfter);
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!(not_holding(&checks), [] as [&Check; 0]);
    assert_eq!(contents(&emulator), Snapshot::default());
}
