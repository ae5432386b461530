//! Outcomes, remedies and logs.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_failure_is_final_only_once_the_retries_are_spent() {
    let retried = json!({ "retry_policy": { "max_retries": 2 } });
    let bench = Bench::new(
        retried.clone(),
        vec![Attempt::exits(1), Attempt::exits(1), Attempt::exits(0)],
    );
    assert_eq!(bench.run().await.unwrap()[0].attempts, Some(3));
    let bench = Bench::new(
        retried,
        vec![Attempt::exits(1), Attempt::exits(2), Attempt::exits(7)],
    );
    assert!(bench.run().await.unwrap_err().contains("exit code 7"));
}

#[tokio::test(start_paused = true)]
async fn an_outage_and_a_passing_404_are_ridden_out() {
    for (times, fault) in [
        (30, answer(503, Json::Null)),
        (1, answer(404, json!({ "message": "not found" }))),
        (1, answer(404, Json::Null)),
        (2, answer(408, Json::Null)),
    ] {
        let bench = Bench::lasting(Duration::from_secs(20));
        let _fault = break_first(&bench.emulator, times, is_poll, fault);
        assert_eq!(bench.run().await.unwrap()[0].state, "succeeded");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_state_means_keep_waiting() {
    let bench = Bench::lasting(Duration::from_secs(1));
    let mut polls = 0;
    let _fault = inject(&bench.emulator, move |call| {
        if !is_poll(call) || polls == 50 {
            return None;
        }
        polls += 1;
        let id = call.path.rsplit('/').next();
        let run = json!({ "id": id, "job_definition_id": id, "state": "migrating", "new_key": 1 });
        Some(answer(200, run))
    });
    assert_eq!(bench.run().await.unwrap()[0].state, "succeeded");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_stays_missing_has_an_unknown_outcome() {
    let bench = Bench::lasting(60 * MINUTE);
    let (result, ()) = tokio::join!(bench.run(), async {
        sleep(MINUTE).await;
        bench.emulator.forget_run(&bench.run_id(0));
    });
    assert!(result.unwrap_err().contains("outcome unknown"));
}

#[tokio::test(start_paused = true)]
async fn each_reason_has_a_remedy() {
    for (reason, remedy) in [
        ("memory_usage_exceeded", "raise `memory`, now 256"),
        ("storage_usage_exceeded", "raise `storage`, now 1024"),
        ("timeout", "`timeout`, now 24h"),
        ("image_not_found", "alpine:3 was not found"),
        ("invalid_image", "linux/amd64"),
        ("application_not_started", "check `command`"),
        ("secret_not_found", "no longer exists"),
        ("secret_disabled", "enable it"),
        ("quota_exceeded", "ask Scaleway to raise it"),
        ("invalid_request", "check the job's sizes"),
        ("technical_error", "try again"),
        ("cancellation", "Somebody stopped it"),
        ("exited_with_error", "its log should say why"),
        ("a_reason_of_tomorrow", "look at its log"),
    ] {
        let message = Bench::new(json!({}), vec![Attempt::fails(reason)])
            .run()
            .await
            .unwrap_err();
        assert!(
            message.contains(&format!("reason {reason}")) && message.contains(remedy),
            "{message}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_accepted_exit_code_does_not_excuse_a_run_that_was_killed() {
    let killed = Outcome::Failure {
        reason: "memory_usage_exceeded".to_owned(),
        exit_code: Some(137),
    };
    for (outcome, passes) in [
        (Outcome::Exit(137), true),
        (Outcome::Exit(0), false),
        (killed, false),
    ] {
        let mut bench = Bench::new(
            json!({}),
            vec![Attempt {
                outcome,
                ..Attempt::exits(0)
            }],
        );
        bench.options.success_exit_codes = vec![137];
        assert_eq!(bench.run().await.is_ok(), passes);
    }
}

#[tokio::test(start_paused = true)]
async fn runs_of_a_start_that_came_short_are_recorded() {
    let mut bench = Bench::lasting(MINUTE);
    bench.start_by_hand();
    bench.inputs.replicas = 2;
    let _fault = break_first(
        &bench.emulator,
        1,
        is_start,
        answer(200, json!({ "job_runs": bench.emulator.snapshot().runs })),
    );
    let process = platform(&bench.emulator);
    let failed = bench.execute(&process, &|_| {}).await.unwrap_err();
    assert!(matches!(
        failed.error,
        Error::TooFewReplicas { wanted: 2, .. }
    ));
    assert_eq!(failed.reached.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_in_an_outage_says_why_the_polls_failed() {
    let mut bench = Bench::lasting(60 * MINUTE);
    bench.options.timeout = Some(Duration::from_secs(5));
    bench.options.stop_on_cancel = false;
    let refusal = answer(400, json!({ "message": "no polls today" }));
    let _fault = break_first(&bench.emulator, usize::MAX, is_poll, refusal);
    let message = bench.run().await.unwrap_err();
    let (first_paragraph, _) = message.split_once("\n\n").unwrap();
    assert!(first_paragraph.contains("Gave up after 5s"), "{message}");
    assert!(first_paragraph.contains("no polls today"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_gives_the_attempts_and_the_likely_cause_and_does_not_offer_to_accept_the_code() {
    for (code, cause) in [
        (1, "The program reported an error"),
        (137, "lack of memory: raise `memory`"),
    ] {
        let retried = json!({ "retry_policy": { "max_retries": 2 } });
        let message = Bench::new(retried, vec![Attempt::exits(code)])
            .run()
            .await
            .unwrap_err();
        for phrase in ["after 3 attempts", cause, "To see its log"] {
            assert!(message.contains(phrase), "{message}");
        }
        assert!(!message.contains("success_exit_codes"), "{message}");
    }
}
