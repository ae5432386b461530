//! What plans and applies tell somebody who changes a few jobs by hand.

use scwjobs_emulator::Attempt;
use serde_json::json;

use crate::harness::*;

fn trigger(lifecycle: &str) -> String {
    format!(
        "resource \"scwjobs_job_trigger\" \"t\" {{\njob_definition_id = {JOB}.id\nname = \"t\"\n\
         schedule = \"0 3 * * *\"\nlifecycle {{ {lifecycle} }}\n}}\n"
    )
}

on_both_clis! {
    fn a_batch_that_is_replaced_says_what_runs_or_how_to_make_it(lab) {
        let config = job("") + &batch("shards = 2");
        lab.configure(&config).apply();
        let replace = "apply -auto-approve -replace=scwjobs_job_batch.batch";
        lab.run(replace).ok().says("No task was run").says("`triggers`");
        lab.configure(&config.replace("\"b\"", "\"c\"")).run("plan").ok().says("This plan runs 2 tasks");
        lab.apply().omits("No task was run");
    }

    fn a_finished_batch_that_another_change_replaces_says_that_nothing_ran(lab) {
        for (name, is_made_first) in [("b", false), ("c", true)] {
            let lifecycle = format!("lifecycle {{\nreplace_triggered_by = [{JOB}.description]\ncreate_before_destroy = {is_made_first}\n}}");
            let batch = batch(&format!("shards = 1\n{lifecycle}")).replace("\"b\"", &format!("{name:?}"));
            lab.configure(&(job("") + &batch)).apply().omits("No task was run");
            lab.configure(&(job("description = \"new\"") + &batch)).apply().says("No task was run").says("`triggers`");
            lab.destroy();
        }
    }

    fn a_plan_names_the_secrets_that_change_and_its_apply_does_not_repeat_it(lab) {
        let config = |secrets: &str| {
            job(&format!("secret_env = {{ KEPT = \"hunter1\", {secrets} }}"))
                + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"))
        };
        lab.configure(&config("DB = \"hunter2\", OLD = \"hunter3\"")).apply();
        let applied = lab.configure(&config("DB = \"hunter4\", NEW = \"hunter5\"")).apply();
        let applied = applied.says("Changed: DB. New: NEW. Removed: OLD.").omits("hunter");
        for warning in ["This plan runs a job", "This plan changes secrets"] {
            assert_eq!(applied.text().matches(warning).count(), 1, "{warning}");
        }
    }

    fn a_trigger_is_replaced_under_create_before_destroy(lab) {
        lab.configure(&(job("") + &trigger("create_before_destroy = true"))).apply();
        let before = lab.emulator.snapshot().triggers;
        lab.run("apply -auto-approve -replace=scwjobs_job_trigger.t").ok();
        let after = lab.emulator.snapshot().triggers;
        assert!(after.len() == 1 && after[0]["id"] != before[0]["id"]);
        lab.run("plan -refresh=false -replace=scwjobs_job_trigger.t").ok();
        lab.expect_empty_plan();
        lab.write("copy.tf", trigger("").replacen("\"t\"", "\"copy\"", 1));
        lab.run("plan").fails().says("Two triggers have one name");
    }

    fn a_test_sees_the_problems_and_the_results_that_it_gives(lab) {
        let status = format!("data \"scwjobs_job_status\" \"s\" {{ job_definition_id = {JOB}.id }}\n");
        lab.write("tests/all.tftest.hcl", r#"
            override_data {
              target = data.scwjobs_job_status.s
              values = { problems = [{ job_name = "etl", kind = "failed", trigger = null, run_id = null }] }
            }
            override_resource {
              target = scwjobs_job_batch.batch
              values = { results = { a = { id = "fr-par/1", state = "succeeded", exit_code = 7 } } }
            }
            run "apply" {
              assert {
                condition     = data.scwjobs_job_status.s.problems[0].job_name == "etl" && scwjobs_job_batch.batch.results.a.exit_code == 7
                error_message = "The values are lost."
              }
            }"#);
        lab.configure(&(job("") + &batch("shards = 1") + &status)).run("test").ok().says("1 passed");
    }
}

#[test]
fn each_failed_task_shows_its_log() {
    let lab = Lab::new();
    lab.emulator.script_runs(|run| {
        let key = text(&run["environment_variables"]["TASK_KEY"]);
        vec![Attempt::exits(1).logging([format!("reason {key}")])]
    });
    lab.configure(&(job("") + &batch("shards = 3\nlog_lines = 1")));
    let failed = lab.try_apply().fails();
    failed.says("reason 0").says("reason 1").says("reason 2");
    let listed = lab.scwjobs("runs").ok().says("TASK");
    let json = lab.scwjobs("runs --json").ok().stdout;
    assert!(
        (0..3).all(|key| json.contains(&format!("\"task\": \"{key}\""))),
        "{json}"
    );
    assert_eq!(listed.stdout.lines().count(), 4);
}

#[test]
fn a_job_is_imported_by_its_name_and_the_plan_names_a_trigger_with_its_schedule() {
    let lab = Lab::new();
    let cron = json!({ "schedule": "0 3 * * *", "timezone": "UTC" });
    let made = lab.foreign_job("report", json!({}));
    let trigger =
        json!({ "job_definition_id": made["id"], "name": "nightly", "cron_config": cron });
    lab.api("POST", &format!("{JOBS}/triggers"), trigger);
    let import = |id| format!("import {{\nto = {JOB}\nid = \"{id}\"\n}}\n");
    let plan = |schedule, id| lab.configure(&(job(schedule) + &import(id))).run("plan");
    plan("", "repot").fails().says("Did you mean");
    plan("schedule = \"0 4 * * *\"", text(&made["id"]))
        .ok()
        .omits("nightly");
    plan("schedule = \"0 3 * * *\"", text(&made["id"]))
        .ok()
        .says("trigger nightly");
    plan(
        "schedule = \"0 3 * * *\"\ntimezone = \"Asia/Tokyo\"",
        "report",
    )
    .ok()
    .omits("nightly");
    plan("", "report").ok().says("1 to import");
}

#[test]
fn what_is_pasted_from_elsewhere_gets_its_remedy() {
    let lab = Lab::new();
    for (pasted, remedy) in [
        (r#"command = ["sh", "-c", "echo $$ > pid"]"#, "Write $$$$"),
        (r#"args = ["DO $$ BEGIN END $$;"]"#, "Write $$$$"),
        (
            r#"schedule = "CRON_TZ=Europe/Paris 0 3 * * *""#,
            r#"schedule = "0 3 * * *" and timezone = "Europe/Paris""#,
        ),
        (r#"schedule = "0 3 * * * /bin/backup""#, "goes in `command`"),
    ] {
        lab.configure(&job(pasted)).run("validate").says(remedy);
    }
    let escaped = job(r#"args = ["$$$$", "$$(NAME)", "$$HOME"]"#);
    lab.configure(&escaped)
        .run("validate")
        .ok()
        .omits("Doubtful");
}
