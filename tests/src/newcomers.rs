//! A newcomer's mistakes are met with what was meant.

use crate::harness::*;

#[test]
fn what_is_doubtful_is_warned_of() {
    let lab = Lab::new();
    for (config, phrase) in [
        (job("cpu = 1"), "for 1 vCPU, write 1000"),
        (job("storage = 10"), "for 10 GiB, write 10240"),
        (
            job(r#"command = ["pg_dump", "$DB_URL", "|", "gzip"]"#),
            "There is no shell",
        ),
        (
            job("") + &run("command = [\"psql\"]\nargs = [\"$DB_URL\"]"),
            "Write $(DB_URL)",
        ),
        (job(r#"env = { DB_PASSWORD = "x" }"#), "secret_env"),
        (
            job("") + &run(r#"env = { DB = "postgres://app:x@db/app" }"#),
            "This URL has a password",
        ),
    ] {
        lab.configure(&config).run("validate").ok().says(phrase);
    }
    let sound = job(
        "cpu = 140\nstorage = 1000\ncommand = [\"sh\", \"-c\", \"pg_dump $DB_URL | gzip\"]\nenv = { TOKEN_TTL = 1, SORT_KEY = \"a\" }",
    );
    lab.configure(&sound).run("validate").ok().omits("Doubtful");
}

#[test]
fn a_refusal_offers_what_was_meant() {
    let lab = Lab::new();
    for (config, phrase) in [
        (job("cpu = 0.5"), "write 500."),
        (job("memory = 0.5"), "write 512."),
        (job("schedule = \"@daily\""), "Write \"0 0 * * *\"."),
        (job("schedule = \"\""), "use null"),
        (job("timezone = \"\""), "use null"),
        (job("timeout = \"\""), "use null"),
        (job("project_id = \"\""), "use null"),
        (job("") + &run("idempotency_key = \"\""), "null"),
    ] {
        lab.configure(&config).run("validate").fails().says(phrase);
    }
    for (setting, phrase) in [
        ("cpu: 500m", "write 500."),
        ("memory: 2Gi", "write 2048."),
        ("schedule: '@daily'", "0 0 * * *"),
        ("timeout: ''", "use null"),
        ("paused: no", "Expected true or false"),
    ] {
        let yaml = format!(
            "workload: {{name: a, scaleway: {{job: {{one: {{image: 'a:1', {setting}}}}}}}}}"
        );
        let output =
            format!("output \"jobs\" {{ value = provider::scwjobs::workload({yaml:?}, []) }}");
        lab.configure(&output).run("plan").fails().says(phrase);
    }
}

#[test]
fn two_jobs_of_one_name_are_told_to_rename_one() {
    let lab = Lab::new();
    lab.configure(&job("count = 2"));
    lab.run("plan").ok().says("Rename one").omits("import");
    lab.try_apply().fails().says("Rename one").omits("import");
    lab.try_apply().fails().says("ename one");
    assert_eq!(lab.emulator.snapshot().definitions.len(), 1);
}

#[test]
fn a_read_only_key_is_told_of_the_cockpit_token_which_then_does() {
    let mut lab = Lab::new();
    lab.script([scwjobs_emulator::Attempt::exits(0).logging(["done"])]);
    lab.foreign_job("report", serde_json::json!({}));
    lab.scwjobs("run --job report").ok();
    lab.restrict_key(
        &[
            "ServerlessJobsReadOnly",
            "ObservabilityReadOnly",
            "SecretManagerReadOnly",
        ],
        &[],
    );
    let refused = lab
        .scwjobs("logs --job report")
        .fails()
        .says("SCW_COCKPIT_TOKEN")
        .omits("provider block");
    assert_eq!(
        refused.stderr.matches("ObservabilityFullAccess").count(),
        1,
        "{}",
        refused.stderr
    );

    let body = serde_json::json!({ "project_id": lab.project(), "name": "reader", "token_scopes": ["read_only_logs"] });
    let token = lab.api("POST", "/cockpit/v1/regions/fr-par/tokens", body);
    lab.set_env("SCW_COCKPIT_TOKEN", text(&token["secret_key"]));
    assert_eq!(lab.scwjobs("logs --job report").ok().stdout, "done\n");
}
