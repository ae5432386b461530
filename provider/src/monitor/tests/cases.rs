//! What a pass tells, case by case.

use scaleway::jobs::CronSchedule;
use tokio::time::Instant;

use super::*;
use crate::{
    pipeline::{self, Overlap, Step},
    platform::note::{self, Note},
};

#[tokio::test(start_paused = true)]
async fn a_failure_is_told_once_then_daily_and_then_as_resolved() {
    let stage = Stage::new();
    let job = stage.job("etl", Some("1 9 * * MON"));
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.run(job, 1).await;
    assert_eq!(stage.news().await, ["new: etl failed"]);
    sleep(22 * HOUR).await;
    assert_eq!(stage.news().await, NOTHING);
    sleep(HOUR).await;
    assert_eq!(stage.news().await, ["still: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
    stage.run(job, 0).await;
    assert_eq!(stage.news().await, ["resolved: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn the_first_pass_and_one_with_other_arguments_tell_of_all_that_stand() {
    let stage = Stage::new();
    let [cleared, standing] = ["cleared", "standing"].map(|name| stage.job(name, None));
    for (job, code) in [(cleared, 1), (cleared, 0), (standing, 1)] {
        stage.run(job, code).await;
    }
    assert_eq!(stage.news().await, ["new: standing failed"]);
    let other = stage.pass_with(json!({ "args": ["--job", "*"] })).await;
    assert_eq!(other.unwrap().arisen.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_grows_old_or_comes_again_is_not_resolved() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    for _ in 0..2 {
        stage.run(job, 1).await;
        assert_eq!(stage.news().await, ["new: etl failed"]);
    }
    sleep(25 * HOUR).await;
    assert_eq!(stage.news().await, ["still: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn each_kind_that_came_and_went_between_two_passes_is_told() {
    let stage = Stage::new();
    let [slow, absent] = ["slow", "absent"].map(|name| stage.job(name, Some("1,31 9 * * *")));
    let cron = json!({ "schedule": "1 9 * * *", "timezone": "UTC" });
    let nightly = json!({ "name": "nightly", "startup_command": ["scwjobs", "pipeline"], "cron_schedule": cron });
    let nightly = seed_job(&stage.emulator, nightly);
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.start(slow, json!({}), Attempt::exits(0).lasting(35 * MINUTE));
    for _ in 0..3 {
        let reason = "cancellation".to_owned();
        stage.start(
            nightly,
            json!({}),
            Attempt::ends(Outcome::Interrupted { reason }),
        );
    }
    sleep(30 * MINUTE).await;
    for job in [slow, absent, nightly] {
        stage.run(job, 0).await;
    }
    sleep(HOUR).await;
    let kinds = ["absent missed", "nightly skipped", "slow overlap"];
    let expected =
        ["new", "resolved"].map(|section| kinds.map(|kind| format!("{section}: {kind}")));
    assert_eq!(stage.news().await, expected.concat());
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_a_list_is_late_to_show_is_told() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.emulator.set_readings([Reading::LaggingLists]);
    let run = stage.start(job, json!({}), Attempt::endless());
    stage
        .emulator
        .finish_run(&run.to_string(), Outcome::Exit(1));
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    assert_eq!(stage.news().await, ["new: etl failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_weekly_steps_failure_stands_until_it_succeeds() {
    let stage = Stage::new();
    let platform = platform(&stage.emulator);
    let job = platform.job(stage.job("load", None)).await.unwrap();
    let steps = [Step { platform, job }];
    let fire = async |code| {
        stage
            .emulator
            .script_runs(move |_| vec![Attempt::exits(code)]);
        let ran = pipeline::run(&steps, Overlap::Skip, None, &drop).await;
        assert_eq!(ran.is_ok(), code == 0);
        sleep(MINUTE).await;
    };
    for _ in 0..2 {
        fire(1).await;
        assert_eq!(stage.news().await, ["new: load failed"]);
    }
    for _ in 0..2 {
        sleep(72 * HOUR).await;
        assert_eq!(stage.news().await, ["still: load failed"]);
    }
    fire(0).await;
    assert_eq!(stage.news().await, ["resolved: load failed"]);
    fire(1).await;
    stage.run(steps[0].job.id, 0).await;
    assert_eq!(
        stage.news().await,
        ["new: load failed", "resolved: load failed"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_apply_is_no_problem_until_it_has_stood_still_for_the_grace() {
    let stage = Stage::new();
    let note = Note {
        suspension: Some(note::Suspension {
            schedule: CronSchedule {
                schedule: Some("0 3 1 1 *".to_owned()),
                timezone: Some("UTC".to_owned()),
            },
            since: None,
        }),
        ..Note::default()
    };
    let variables = json!({ note::VARIABLE: note.text(&Default::default()) });
    seed_job(
        &stage.emulator,
        json!({ "name": "etl", "environment_variables": variables }),
    );
    for (minutes, news) in [(1, &[][..]), (10, &["new: etl unfinished"]), (10, &[])] {
        sleep(minutes * MINUTE).await;
        assert_eq!(stage.news().await, news);
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_that_come_back_replay_nothing_and_a_run_by_hand_loses_nothing() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    let other = json!({ "args": ["--job", "*"] });
    for is_applied in [true, false] {
        assert_eq!(stage.news().await, NOTHING);
        stage.run(job, 1).await;
        stage.run(job, 0).await;
        stage.pass_with(other.clone()).await.unwrap();
        if is_applied {
            let monitor = format!("{JOBS}/job-definitions/{}", stage.monitor);
            stage
                .emulator
                .call("PATCH", &monitor, json!({ "description": "as before" }));
        }
        assert_eq!(stage.news().await.len(), if is_applied { 0 } else { 2 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_whose_firings_pile_up_or_are_skipped_is_told_once() {
    let stage = Stage::new();
    let cron = json!({ "schedule": "* * * * *", "timezone": "UTC" });
    let nightly = json!({ "name": "nightly", "startup_command": ["scwjobs", "pipeline"], "cron_schedule": cron });
    let nightly = seed_job(&stage.emulator, nightly);
    let fire = async |attempt| {
        let second = stage.emulator.now().as_second() % 60;
        sleep(Duration::from_secs(61 - second as u64)).await;
        let run = stage.start(nightly, json!({}), attempt).to_string();
        sleep(MINUTE / 2).await;
        (run, stage.news().await.concat())
    };
    let mut going = Vec::new();
    for news in ["", "", "", "new: nightly overlap"] {
        let (run, told) = fire(Attempt::endless()).await;
        assert_eq!(told, news);
        going.push(run);
    }
    let stopped = Outcome::Interrupted {
        reason: "cancellation".to_owned(),
    };
    for run in &going[1..] {
        stage.emulator.finish_run(run, stopped.clone());
    }
    let (_, told) = fire(Attempt::ends(stopped.clone())).await;
    assert_eq!(told, "new: nightly skippedresolved: nightly overlap");
    stage.emulator.finish_run(&going[0], stopped.clone());
    assert_eq!(fire(Attempt::ends(stopped)).await.1, "");
}

#[tokio::test(start_paused = true)]
async fn healthy_runs_side_by_side_crowd_out_no_problem() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    stage.run(job, 1).await;
    for _ in 0..230 {
        stage.start(job, json!({}), Attempt::exits(0).lasting(2 * MINUTE));
        sleep(MINUTE).await;
    }
    assert_eq!(
        stage.news().await,
        ["new: etl failed", "resolved: etl failed"]
    );
}

#[tokio::test(start_paused = true)]
async fn what_there_is_no_room_for_is_counted() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    for _ in 0..230 {
        stage.run(job, 1).await;
    }
    stage.pass_with(json!({})).await.unwrap();
    let message = stage.chat.shown.lock().pop().unwrap();
    assert_eq!(message["problems"].as_array().unwrap().len(), 200);
    assert_eq!(message["left_out"], 30);
    assert!(
        message["text"]
            .as_str()
            .unwrap()
            .contains("Up to 30 earlier")
    );
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_hangs_redirects_or_is_busy_costs_under_a_minute_and_loses_nothing() {
    let stage = Stage::new();
    stage.run(stage.job("etl", None), 1).await;
    for mood in [
        Mood::Hangs,
        Mood::Answers(307),
        Mood::Answers(429),
        Mood::Answers(500),
    ] {
        *stage.chat.mood.lock() = mood;
        let began = Instant::now();
        let passed = stage.pass_with(json!({})).await;
        assert!(
            matches!(passed, Err(Error::Undelivered(_))) && began.elapsed() < MINUTE,
            "{mood:?}"
        );
    }
    *stage.chat.mood.lock() = Mood::Takes;
    assert_eq!(stage.news().await, ["new: etl failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_problems_with_any_names_make_one_short_message_that_mentions_nobody() {
    let stage = Stage::new();
    stage.run(stage.job("etl", None), 1).await;
    let mut news = stage.pass_with(json!({})).await.unwrap();
    let mut item = news.arisen.remove(0);
    item.problem.trigger = Some("@here\n[x](y)".to_owned());
    item.problem.ending = Some("<@U1> `".to_owned());
    let named = |n| Item {
        name: format!("<!channel> @all &{n}"),
        ..item.clone()
    };
    news.arisen = (0..1000).map(named).collect();
    (news.standing, news.resolved) = (news.arisen[..300].to_vec(), news.arisen.clone());

    let body = message::body(&news, stage.emulator.now());
    let text = body["text"].as_str().unwrap();
    assert!(
        text.len() < 4000 && !text.contains(['<', '@', '&', '[']),
        "{text}"
    );
    assert!(text.contains("＠all") && text.contains("And 99"), "{text}");
    assert_eq!(body["problems"][0]["job_name"], "<!channel> @all &0");
    assert_eq!(body["left_out"], 300);
}

#[tokio::test(start_paused = true)]
async fn what_an_apply_ends_is_resolved_once_whatever_applies_follow() {
    for kind in ENDED_BY_AN_APPLY {
        let stage = Stage::new();
        let mut job = Managed::new(&stage, "etl").await;
        let [new, resolved] = ["new", "resolved"].map(|it| format!("{it}: etl {}", kind.name()));
        assert_eq!(stage.news().await, NOTHING);
        job.get(kind).await;
        sleep(2 * HOUR).await;
        assert_eq!(stage.news().await, [new.as_str()]);
        job.mend().await;
        job.mend().await;
        sleep(MINUTE).await;
        assert_eq!(stage.news().await, [resolved.as_str()]);
        assert_eq!(stage.news().await, NOTHING);

        // Twice between two passes, and then too short to be a problem.
        for lasts in [2 * HOUR, 2 * HOUR, 5 * MINUTE] {
            job.get(kind).await;
            sleep(lasts).await;
            job.mend().await;
        }
        sleep(MINUTE).await;
        assert_eq!(stage.news().await, [new.as_str(), &new, &resolved]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_stops_halfway_again_resolves_nothing() {
    let stage = Stage::new();
    let mut job = Managed::new(&stage, "etl").await;
    for news in [&["new: etl unfinished"][..], &[]] {
        job.get(Kind::Unfinished).await;
        sleep(HOUR).await;
        assert_eq!(stage.news().await, news);
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_has_not_seen_the_schedule_go_off_is_refused_and_resolves_nothing() {
    for kind in [Kind::Unfinished, Kind::Paused] {
        let stage = Stage::new();
        let mut job = Managed::new(&stage, "etl").await;
        let stale = job.state.clone();
        job.get(kind).await;
        sleep(2 * HOUR).await;
        assert_eq!(stage.news().await.len(), 1);
        stage.emulator.intercept(|_| None);
        let (platform, warnings) = (platform(&stage.emulator), &mut Vec::new());
        let updated = job::update(&platform, &stale, &job.declared, warnings).await;
        assert!(updated.is_err_and(|it| matches!(it.error, job::Error::SwitchedOffSincePlan)));
        sleep(MINUTE).await;
        assert_eq!(stage.news().await, NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn a_firing_that_is_missed_around_an_unfinished_apply_is_told_once_and_resolved() {
    // It is due while the schedule is off, or just before, with no pass in between.
    for stops_after in [Duration::ZERO, HOUR + 5 * MINUTE, HOUR + 15 * MINUTE] {
        let stage = Stage::new();
        let mut job = Managed::new(&stage, "etl").await;
        job.declared.settings.schedule.as_mut().unwrap().cron = "0 10 * * *".to_owned();
        job.mend().await;
        sleep(stops_after).await;
        job.get(Kind::Unfinished).await;
        sleep(2 * HOUR).await;
        assert_eq!(
            stage.news().await,
            ["new: etl unfinished", "new: etl missed"]
        );
        stage.run(job.state.id, 0).await;
        assert_eq!(stage.news().await, ["resolved: etl missed"]);
        job.mend().await;
        sleep(MINUTE).await;
        assert_eq!(stage.news().await, ["resolved: etl unfinished"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_goes_on_when_it_is_applied_again_from_a_state_that_missed_it() {
    let stage = Stage::new();
    let mut job = Managed::new(&stage, "etl").await;
    let stale = job.state.clone();
    for news in [&["new: etl paused"][..], &[]] {
        job.state = stale.clone();
        job.get(Kind::Paused).await;
        sleep(2 * HOUR).await;
        assert_eq!(stage.news().await, news);
    }
}
