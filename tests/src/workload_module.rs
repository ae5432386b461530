//! `modules/workload`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::*;

const TWO_JOBS: &str = "
workload:
  name: reports
  deployments: {scaleway: {project: {prefix: acme, suffix: data}}}
  scaleway:
    iam: {apiKey: {reader: {}}}
    job:
      nightly:
        image: alpine:3
        schedule: 17 6 * * *
        env:
          WORKERS: 4
          DATABASE: {secretRef: DB_URL}
          S3_KEY: {apiKey: reader, field: secret_key}
      backfill:
        name: refill
        image: alpine:3
        command: [report]
        args: [--all]
        cpu: 250
        memory: 512
        storage: 2000
        timeout: 90m
        retries: 2
        env:
          DB_URL: {secretRef: DB_URL}
";

const ONE_JOB: &str = "
workload:
  name: reports
  scaleway:
    bucket:
      exports: {}
    job:
        nightly: {image: 'alpine:3'}
";

fn configure(lab: &Lab, arguments: &str) {
    lab.configure(&format!(
        r#"module "workload" {{
            source        = "./workload"
            workload_yaml = file("workload.yaml")
            {arguments}
        }}
        output "jobs" {{ value = module.workload.jobs }}
        output "runner" {{
            value     = {{ key = module.workload.job_runner }}
            sensitive = true
        }}"#
    ));
}

fn set_up(lab: &Lab, yaml: &str, arguments: &str) {
    lab.use_mirror();
    lab.copy(&repository("modules/workload"), "workload");
    lab.write("workload.yaml", yaml);
    configure(lab, arguments);
    lab.run("init").ok();
}

#[track_caller]
fn named(lab: &Lab, name: &str) -> Value {
    let mut all = lab.emulator.snapshot().definitions.into_iter();
    all.find(|job| job["name"] == name).unwrap()
}

on_both_clis! {
    fn a_workload_gets_its_jobs_secrets_and_runner(lab) {
        const PROJECT: &str = "11111111-2222-4333-8444-555555555555";
        lab.write("late.tf", r#"resource "terraform_data" "late" { input = "from-apply" }"#);
        set_up(&lab, TWO_JOBS, &format!(r#"
            secrets          = {{ DB_URL = "db-${{terraform_data.late.output}}", UNUSED = "x" }}
            api_keys         = {{ reader = {{ access_key = "a", secret_key = "key-${{terraform_data.late.output}}" }} }}
            project_id       = "{PROJECT}"
            name_suffix      = "staging"
            default_timezone = "Europe/Paris""#));
        lab.apply().says("Add \"SecretManagerSecretAccess\"").omits("db-from-apply");

        let cloud = lab.emulator.snapshot();
        let nightly = named(&lab, "acme-data-nightly-staging");
        let refill = named(&lab, "refill-staging");
        assert_eq!(without_note(nightly.clone())["environment_variables"], json!({ "WORKERS": "4" }));
        assert_eq!(nightly["cron_schedule"], json!({ "schedule": "17 6 * * *", "timezone": "Europe/Paris" }));
        let settings = |job: &Value| json!([
            job["startup_command"], job["args"], job["cpu_limit"], job["memory_limit"],
            job["local_storage_capacity"], job["job_timeout"], job["retry_policy"]["max_retries"], job["project_id"],
        ]);
        assert_eq!(settings(&nightly), json!([[], [], 1000, 2048, 10240, "3600s", null, PROJECT]));
        assert_eq!(settings(&refill), json!([["report"], ["--all"], 250, 512, 2000, "5400s", 2, PROJECT]));
        assert_eq!(wired_in(&cloud, &nightly), map([("DATABASE", "db-from-apply"), ("S3_KEY", "key-from-apply")]));
        assert_eq!(wired_in(&cloud, &refill), map([("DB_URL", "db-from-apply")]));
        assert_eq!(lab.live_secrets().len(), 2);

        let id = |job: &Value| format!("fr-par/{}", text(&job["id"]));
        assert_eq!(lab.output("jobs"), json!({
            "nightly": { "id": id(&nightly), "name": nightly["name"], "recurring": true },
            "backfill": { "id": id(&refill), "name": refill["name"], "recurring": false },
        }));
        let runner = &lab.output("runner")["key"];
        assert_eq!(cloud.applications[0]["name"], "acme-data-job-runner-staging");
        assert_eq!(runner["application_id"], cloud.applications[0]["id"]);
        assert_eq!(runner["project_id"], PROJECT);
        lab.destroy();
    }

    fn half_a_project_name_is_no_part_of_the_names_and_the_plan_says_so(lab) {
        let yaml = format!("{ONE_JOB}  deployments: {{scaleway: {{project: {{suffix: billing}}}}}}");
        set_up(&lab, &yaml, "");
        lab.run("plan").ok().says("Warning").says("project.suffix: Without a `prefix`, this is no part of the names");
        lab.apply();
        assert_eq!(lab.definition()["name"], "reports-nightly");
    }
}

#[test]
fn jobs_that_slip_out_of_their_section_fail_the_plan_instead_of_being_destroyed() {
    let lab = Lab::new();
    set_up(&lab, ONE_JOB, "");
    lab.apply();
    for slipped in [
        ONE_JOB.replace("    job:", "      job:"),
        ONE_JOB.replace("scaleway:", "scw:"),
    ] {
        lab.write("workload.yaml", slipped);
        lab.run("plan")
            .fails()
            .says("Jobs are read from workload.scaleway.job");
    }
}

#[test]
fn runner_key_version_gives_the_runner_a_new_key() {
    let lab = Lab::new();
    set_up(&lab, ONE_JOB, "");
    lab.apply();
    let before = lab.output("runner")["key"].clone();
    configure(&lab, "runner_key_version = 1");
    lab.apply().says("0 added, 1 changed, 0 destroyed");
    let after = lab.output("runner")["key"].clone();
    assert_eq!(after["application_id"], before["application_id"]);
    assert_ne!(after["secret_key"], before["secret_key"]);
}

#[test]
fn no_jobs_make_no_runner() {
    let lab = Lab::new();
    set_up(&lab, "workload: {name: idle, scaleway: {bucket: {}}}", "");
    lab.expect_no_write(|| lab.apply().omits("Warning"));
    assert_eq!(lab.output("runner"), json!({ "key": null }));
    assert_eq!(lab.output("jobs"), json!({}));
}

#[test]
fn a_missing_value_fails_the_plan_with_its_name() {
    let lab = Lab::new();
    set_up(&lab, TWO_JOBS, "secrets = { DB_URL = null }");
    (lab.run("plan").fails())
        .says("secretRef/DB_URL, which is null or empty in `secrets`")
        .says("apiKey/reader/secret_key, and `api_keys` has no value");
    configure(&lab, "");
    lab.run("plan").fails().says("is not among the secrets");
}

#[test]
fn forty_jobs_share_ten_secrets_which_stay_readable_through_every_change() {
    let yaml = |secrets: usize| {
        let reference = |n| format!("S{n}: {{secretRef: S{n}}}, ");
        let env: String = (0..secrets).map(reference).collect();
        let jobs: String = (0..40).map(|n| format!("j{n}: *job, ")).collect();
        format!(
            "x: &job {{image: 'alpine:3', schedule: '0 3 * * *', env: {{{env}}}}}\n\
             workload: {{name: many, scaleway: {{job: {{{jobs}}}}}}}"
        )
    };
    let arguments = |secrets: usize, first: &str| {
        format!(
            "secrets = {{ for n in range({secrets}) : \"S${{n}}\" => n == 0 ? \"{first}\" : \"same\" }}\n\
             runner_extra_permission_sets = [\"SecretManagerSecretAccess\"]"
        )
    };
    let lab = Lab::new();
    set_up(&lab, &yaml(10), &arguments(10, "old"));
    lab.apply().omits("Warning");
    assert_eq!(lab.live_secrets().len(), 10);
    assert_eq!(lab.emulator.snapshot().references.len(), 400);

    // Only a write to Secret Manager can take a value from under a reference.
    let broken = Arc::new(Mutex::new(Vec::new()));
    let seen = broken.clone();
    let mut before = Value::Null;
    lab.emulator.watch(move |cloud| {
        let now = json!([cloud.secrets, cloud.versions]);
        if now != before {
            before = now;
            let wired = cloud
                .definitions
                .iter()
                .flat_map(|job| wired_in(cloud, job));
            let unreadable = wired.filter(|(_, value)| value == "<unreadable>");
            seen.lock().unwrap().extend(unreadable);
        }
    });
    lab.write("workload.yaml", yaml(9));
    configure(&lab, &arguments(9, "new"));
    lab.apply();

    assert_eq!(*broken.lock().unwrap(), []);
    let cloud = lab.emulator.snapshot();
    assert_eq!((cloud.definitions.len(), lab.live_secrets().len()), (40, 9));
    for job in &cloud.definitions {
        let wired = wired_in(&cloud, job);
        assert_eq!(
            (wired.len(), &*wired["S0"], &*wired["S8"]),
            (9, "new", "same")
        );
    }
}

#[test]
fn a_trigger_follows_the_pause_of_a_workload() {
    let lab = Lab::new();
    lab.write(
        "trigger.tf",
        "resource \"scwjobs_job_trigger\" \"it\" {\njob_definition_id = module.workload.jobs.nightly.id\n\
         name = \"it\"\nschedule = \"0 4 * * *\"\n}\n",
    );
    set_up(&lab, ONE_JOB, "");
    for (paused, count) in [(false, 1), (true, 0), (false, 1)] {
        configure(&lab, &format!("paused = {paused}"));
        lab.apply();
        assert_eq!(lab.emulator.snapshot().triggers.len(), count);
    }
}
