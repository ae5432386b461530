//! What is sent again, and what is made of odd answers.

use std::{collections::BTreeMap, time::Duration};

use scwjobs_emulator::{Emulator, Fault};
use serde_json::{Value as Json, json};
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    Client, Error, Kind, Optional, Secret, chain,
    jobs::{CronConfig, DefinitionFields, Target, TriggerFields},
    runs::Overrides,
    secrets::NewSecret,
    testing::{JOBS, answer, break_first, credentials, emulator, inject, seed_job},
};

fn setup() -> (Emulator, Client, Uuid) {
    let emulator = emulator();
    let client = crate::testing::client(&emulator);
    let job = seed_job(&emulator, json!({}));
    (emulator, client, job)
}

fn denied() -> Fault {
    answer(
        403,
        json!({ "type": "permissions_denied", "message": "insufficient permissions", "details": [] }),
    )
}

#[tokio::test(start_paused = true)]
async fn a_safe_request_outlasts_passing_faults() {
    for fault in [
        answer(429, Json::Null),
        answer(502, json!("<html>")),
        Fault::DropAfter,
        Fault::HangBefore,
        answer(200, json!([])),
        denied(),
    ] {
        let (emulator, client, job) = setup();
        let _fault = break_first(&emulator, 3, |_| true, fault);
        assert_eq!(client.definition(job).await.unwrap().id, job);
        assert_eq!(emulator.calls().len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_is_sent_again_only_when_it_surely_had_no_effect() {
    for (fault, sends) in [
        (answer(429, Json::Null), 2),
        (denied(), 2),
        (answer(503, Json::Null), 1),
        (Fault::DropAfter, 1),
        (Fault::HangAfter, 1),
    ] {
        let (emulator, client, _) = setup();
        let _fault = break_first(&emulator, 1, |_| true, fault);
        client
            .create_definition(&DefinitionFields::default())
            .await
            .unwrap_err();
        assert_eq!(emulator.calls().len(), sends);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lasting_403_ends_in_bounded_time_once_and_names_the_permission_set() {
    let (emulator, client, job) = setup();
    let _fault = inject(&emulator, |_| Some(denied()));
    let began = Instant::now();
    let write = client.delete_definition(job).await.unwrap_err();
    assert_eq!(write.refusal().unwrap().needs, "ServerlessJobsFullAccess");
    let read = client.secret(job).await.unwrap_err();
    assert_eq!(read.refusal().unwrap().needs, "SecretManagerReadOnly");
    assert_eq!(began.elapsed().as_secs(), 120);
}

#[tokio::test(start_paused = true)]
async fn the_403s_for_unfinished_runs_and_quotas_are_not_tried_again() {
    let (emulator, client, job) = setup();
    emulator.call(
        "POST",
        &format!("{JOBS}/job-definitions/{job}/start"),
        json!({}),
    );
    assert!(
        client
            .delete_definition(job)
            .await
            .unwrap_err()
            .is(Kind::RunsUnfinished)
    );
    emulator.set_secret_quota(0);
    let project_id = credentials(&emulator).project.unwrap();
    let secret = NewSecret {
        project_id,
        name: "a",
        path: "/",
        description: "",
        tags: &[],
    };
    assert!(
        client
            .create_secret(&secret)
            .await
            .unwrap_err()
            .is(Kind::Quota)
    );
    assert_eq!(emulator.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_404_is_tried_again_only_for_a_fresh_object() {
    let (emulator, client, job) = setup();
    let _fault = break_first(
        &emulator,
        3,
        |_| true,
        answer(404, json!({ "message": "not found" })),
    );
    assert!(client.definition(job).await.optional().unwrap().is_none());
    assert_eq!(
        client
            .retrying_not_found()
            .definition(job)
            .await
            .unwrap()
            .id,
        job
    );
    let began = Instant::now();
    assert!(
        client
            .retrying_not_found()
            .definition(Uuid::nil())
            .await
            .unwrap_err()
            .is(Kind::NotFound)
    );
    assert_eq!(began.elapsed(), Duration::from_secs(30));
}

#[tokio::test(start_paused = true)]
async fn a_404_that_is_not_the_apis_does_not_mean_gone() {
    let (emulator, client, job) = setup();
    let _fault = inject(&emulator, |_| {
        Some(answer(404, json!("<html>Not Found</html>")))
    });
    let error = client.definition(job).await.optional().unwrap_err();
    assert!(error.is(Kind::Other));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_keeps_its_details_and_request_id() {
    let (_, client, job) = setup();
    let fields = DefinitionFields {
        name: Some("!".to_owned()),
        ..Default::default()
    };
    let error = client.update_definition(job, &fields).await.unwrap_err();
    let refusal = error.refusal().unwrap();
    assert_eq!(refusal.details[0].argument.as_deref(), Some("name"));
    assert!(
        error
            .to_string()
            .contains(refusal.request_id.as_deref().unwrap())
    );
}

#[tokio::test(start_paused = true)]
async fn lists_are_read_to_their_end_however_short_the_pages() {
    let (emulator, client, _) = setup();
    let project_id = credentials(&emulator).project.unwrap();
    for n in 0..95 {
        let secret = NewSecret {
            project_id,
            name: &format!("s{n}"),
            path: "/",
            description: "",
            tags: &["a&b=c #".to_owned()],
        };
        client.create_secret(&secret).await.unwrap();
    }
    assert_eq!(
        client
            .secrets(project_id, "tags", "a&b=c #")
            .await
            .unwrap()
            .len(),
        95
    );
}

#[tokio::test(start_paused = true)]
async fn no_spelling_of_a_secret_comes_back_in_an_error() {
    let (emulator, client, job) = setup();
    let key = emulator.account().secret_key.clone();
    let _fault = inject(&emulator, move |call| {
        Some(answer(
            400,
            json!({ "message": format!("pw1 {} {key}", call.body["data"]) }),
        ))
    });
    let error = client
        .add_version(job, &Secret::new("pw1"), "")
        .await
        .unwrap_err();
    assert_eq!(
        error.refusal().unwrap().message,
        "[redacted] \"[redacted]\" [redacted]"
    );
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_comes_back_as_a_number_is_masked() {
    let (emulator, client, id) = setup();
    let _fault = inject(&emulator, |_| Some(answer(400, json!({ "value": 4711 }))));
    let error = client
        .add_version(id, &Secret::new("4711"), "")
        .await
        .unwrap_err();
    assert_eq!(
        error.refusal().unwrap().details[0].text,
        "value: [redacted]"
    );
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_cannot_be_read_names_the_field_and_never_its_value() {
    let (emulator, client, job) = setup();
    let says = |body: Json| inject(&emulator, move |_| Some(answer(200, body.clone())));
    let mut messages = Vec::new();

    let mut definition = emulator.snapshot().definitions.remove(0);
    definition["args"] = json!(["a", { "hunter2": 1 }]);
    for body in [definition, json!({ "id": job }), json!("hunter2")] {
        let _fault = says(body);
        messages.push(chain(&client.definition(job).await.unwrap_err()));
    }
    let _fault = says(
        json!({ "id": job, "job_definition_id": job, "name": "t", "cron_config": { "schedule": ["hunter2"] } }),
    );
    messages.push(chain(&client.trigger(job).await.unwrap_err()));
    for version in [json!(["hunter2"]), json!("1")] {
        let _fault = says(
            json!({ "secret_id": job, "job_definition_id": job, "secret_manager_id": job, "secret_manager_version": version }),
        );
        messages.push(chain(&client.reference(job).await.unwrap_err()));
    }

    let expected = [
        "`args[1]` has an unexpected type or form",
        "`project_id` is missing",
        "the body is not JSON",
        "`cron_config.schedule` has an unexpected",
        "`secret_manager_version` has an unexpected",
        "`env_var` is missing",
    ];
    for (message, expected) in messages.iter().zip(expected) {
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_check_fails_too_gives_both_causes() {
    let (emulator, client, id) = setup();
    let _fault = inject(&emulator, |call| {
        Some(answer(
            400,
            json!({ "message": format!("no {}", call.method) }),
        ))
    });
    for deleted in [
        client.delete_secret(id).await,
        client.delete_version(id, 1).await,
    ] {
        let message = chain(&deleted.unwrap_err());
        assert!(
            message.contains("no DELETE") && message.contains("no GET"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let target = emulator();
    let mut credentials = credentials(&emulator());
    let elsewhere = target.serve(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    credentials.api_url = format!("http://{}", listener.local_addr().unwrap())
        .parse()
        .unwrap();
    let client = Client::connect(&credentials).unwrap();
    let (result, _socket) = tokio::join!(client.definition(Uuid::nil()), async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        let redirect = format!(
            "HTTP/1.1 307 Moved\r\nlocation: {}/\r\ncontent-length: 0\r\n\r\n",
            elsewhere.url()
        );
        socket.write_all(redirect.as_bytes()).await.unwrap();
        socket
    });
    assert!(matches!(result, Err(Error::Refused(refusal)) if refusal.status == 307));
    assert_eq!(target.calls().len(), 0);
}

/// The fields of each request that has a command, with `hunter2` in each place that may hold a secret.
struct Inputs {
    definition: DefinitionFields,
    trigger: TriggerFields,
    overrides: Overrides,
}

fn inputs() -> Inputs {
    let command = vec!["sh".to_owned(), "echo hunter2-command".to_owned()];
    let args = vec!["hunter2".to_owned(), "--environment".to_owned()];
    let variables = BTreeMap::from([("URL".to_owned(), "db://hunter2@host".to_owned())]);
    Inputs {
        definition: DefinitionFields {
            command: Some("legacy hunter2".to_owned()),
            startup_command: Some(command.clone()),
            args: Some(args.clone()),
            environment_variables: Some(variables.clone()),
            ..DefinitionFields::default()
        },
        trigger: TriggerFields {
            name: "nightly".to_owned(),
            cron_config: CronConfig {
                schedule: "0 1 * * *".to_owned(),
                timezone: "UTC".to_owned(),
                startup_command: command.clone(),
                args: args.clone(),
            },
        },
        overrides: Overrides {
            command: String::new(),
            startup_command: command,
            args,
            environment_variables: variables,
            replicas: 1,
        },
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_echoes_no_command_or_variable_and_still_names_its_field() {
    let (emulator, client, id) = setup();
    let Inputs {
        definition,
        trigger,
        overrides,
    } = inputs();
    let _fault = inject(&emulator, |call| {
        let echo = format!("should be shorter: {}", call.body);
        let detail = json!({ "argument_name": "environment_variables[URL]", "help_message": echo });
        Some(answer(
            400,
            json!({ "message": echo, "details": [detail], "value": "hunter2" }),
        ))
    });
    let errors = [
        client.start(id, &overrides).await.unwrap_err(),
        client.create_definition(&definition).await.unwrap_err(),
        client.update_definition(id, &definition).await.unwrap_err(),
        client.create_trigger(id, &trigger).await.unwrap_err(),
        client.update_trigger(id, &trigger).await.unwrap_err(),
    ];
    for error in &errors {
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains("should be shorter") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
    assert!(errors[0].mentions("environment_variables[URL]"));
}

#[tokio::test(start_paused = true)]
async fn debug_shows_no_command_or_variable() {
    let (_, client, id) = setup();
    let Inputs {
        definition,
        trigger,
        overrides,
    } = inputs();
    let stored_definition = client.update_definition(id, &definition).await.unwrap();
    let stored_trigger = client.create_trigger(id, &trigger).await.unwrap();
    let shown = format!(
        "{definition:?} {stored_definition:?} {trigger:?} {stored_trigger:?} {overrides:?}"
    );
    assert!(
        shown.contains("nightly") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn a_target_displays_its_control_characters_escaped() {
    let target = Target::from("/é\u{1b}[2J\n\u{9b}".to_owned());
    assert_eq!(target.to_string(), "file /é\\u{1b}[2J\\n\\u{9b}");
}
