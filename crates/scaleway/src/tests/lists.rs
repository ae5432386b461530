//! A list is read whole, or is an error.

use scwjobs_emulator::{Emulator, Options, Reading};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Client, chain,
    runs::Scope,
    testing::{JOBS, answer, credentials, emulator, inject, seed_job},
};

fn seed_jobs(emulator: &Emulator, count: usize) -> Vec<Uuid> {
    (0..count).map(|_| seed_job(emulator, json!({}))).collect()
}

async fn listed(client: &Client, emulator: &Emulator) -> Vec<Uuid> {
    let jobs = client
        .definitions(credentials(emulator).project.unwrap())
        .await;
    jobs.unwrap().iter().map(|job| job.id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_refused_page_size_is_lowered_once_for_the_whole_process() {
    let emulator = emulator();
    emulator.set_readings([Reading::SmallPages]);
    let jobs = seed_jobs(&emulator, 150);
    let client = crate::testing::client(&emulator);
    for _ in 0..2 {
        assert_eq!(listed(&client, &emulator).await, jobs);
    }
    let statuses: Vec<_> = emulator
        .calls()
        .iter()
        .filter_map(|call| call.status)
        .collect();
    assert_eq!(statuses, [400, 200, 200, 200, 200]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_smaller_pages_do_not_end_is_reported() {
    let emulator = emulator();
    let _fault = inject(&emulator, |_| {
        Some(answer(400, json!({ "message": "no such project" })))
    });
    let error = crate::testing::client(&emulator)
        .definitions(Uuid::nil())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("no such project"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn pages_that_shift_give_each_entry_once_and_in_order() {
    for seed in 0..20 {
        let emulator = Emulator::new(Options {
            seed,
            ..Options::default()
        });
        emulator.set_readings([Reading::ShiftingLists, Reading::ShortPages]);
        let jobs = seed_jobs(&emulator, 9);
        assert_eq!(
            listed(&crate::testing::client(&emulator), &emulator).await,
            jobs,
            "seed {seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_others_delete_and_create_between_pages_hides_no_other_entry() {
    for (deleted, created) in [
        (0..3, 0),
        (7..10, 0),
        (0..1, 1),
        (9..10, 1),
        (7..10, 2),
        (0..0, 3),
    ] {
        let emulator = emulator();
        emulator.set_readings([Reading::ShortPages]);
        let mut jobs = seed_jobs(&emulator, 10);
        let console = emulator.clone();
        let mut doomed = Some(jobs.drain(deleted.clone()).collect::<Vec<_>>());
        emulator.intercept(move |call| {
            if !call.query.contains("page=3") {
                return None;
            }
            for id in doomed.take()? {
                console.call(
                    "DELETE",
                    &format!("{JOBS}/job-definitions/{id}"),
                    json!(null),
                );
            }
            seed_jobs(&console, created);
            None
        });
        let mut found = listed(&crate::testing::client(&emulator), &emulator).await;
        found.retain(|id| jobs.contains(id));
        assert_eq!(found, jobs, "{deleted:?} deleted and {created} created");
        assert_eq!(emulator.snapshot().definitions.len(), jobs.len() + created);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_not_a_whole_list_is_an_error_that_names_the_field() {
    let run = json!({ "id": Uuid::nil(), "job_definition_id": Uuid::nil(), "state": "queued" });
    for (body, expected) in [
        (json!({ "total_count": 1 }), "`job_runs` is missing"),
        (
            json!({ "total_count": 1, "job_runs": null }),
            "`job_runs` is missing",
        ),
        (json!({}), "`job_runs` is missing"),
        (
            json!({ "total_count": 1, "job_runs": [] }),
            "`job_runs` ends before `total_count`",
        ),
        (
            json!({ "total_count": 2, "job_runs": [run] }),
            "`job_runs` is the same on every page",
        ),
        (
            json!({ "total_count": "hunter2", "job_runs": [] }),
            "`total_count` has an unexpected",
        ),
        (
            json!({ "job_runs": [run, { "id": "hunter2" }] }),
            "`job_runs[1].id` has an unexpected",
        ),
    ] {
        let emulator = emulator();
        let _fault = inject(&emulator, move |_| Some(answer(200, body.clone())));
        let client = crate::testing::client(&emulator);
        let read_on = |_| std::ops::ControlFlow::Continue(());
        let runs = client
            .scan_runs(Scope::Project(Uuid::nil()), &[], 100, read_on)
            .await;
        let message = chain(&runs.unwrap_err());
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_count_of_zero_is_an_empty_list_and_references_are_held_to_their_count() {
    let emulator = emulator();
    let client = crate::testing::client(&emulator);
    let _fault = inject(&emulator, |_| {
        Some(answer(200, json!({ "total_count": 0 })))
    });
    assert!(client.triggers(Uuid::nil()).await.unwrap().is_empty());
    assert!(client.references(Uuid::nil()).await.unwrap().is_empty());

    for secrets in [json!(null), json!([])] {
        let _fault = inject(&emulator, move |_| {
            Some(answer(200, json!({ "total_count": 1, "secrets": secrets })))
        });
        let message = chain(&client.references(Uuid::nil()).await.unwrap_err());
        assert!(message.contains("`secrets`"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_ignores_its_job_gives_nothing_of_another_job() {
    let emulator = emulator();
    let (ours, theirs) = (Uuid::from_u128(1), Uuid::from_u128(2));
    let entries = [ours, theirs].map(|job| {
        json!({
            "id": job, "secret_id": job, "job_definition_id": job, "name": "nightly", "state": "queued",
            "secret_manager_id": job, "secret_manager_version": "1", "env_var": { "name": "A" },
        })
    });
    let list =
        json!({ "triggers": entries, "secrets": entries, "job_runs": entries, "total_count": 2 });
    let job = json!({ "id": ours, "project_id": ours, "name": "a", "image_uri": "a", "cpu_limit": 1, "memory_limit": 1 });
    let _fault = inject(&emulator, move |call| {
        let is_of_job = call.path.contains("/job-definitions/");
        Some(answer(200, if is_of_job { &job } else { &list }.clone()))
    });

    let client = Client::over(emulator.clone(), &credentials(&emulator));
    let runs = client.newest_runs(Scope::Job(ours), &[], 10).await;
    assert_eq!(runs.unwrap().len(), 1);
    assert_eq!(client.triggers(ours).await.unwrap().len(), 1);
    assert_eq!(client.references(ours).await.unwrap().len(), 1);
}
