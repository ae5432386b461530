//! `data.scwjobs_job_definition` and `data.scwjobs_job_runs`.

use scwjobs_emulator::Attempt;
use serde_json::json;

use crate::harness::*;

fn lookup(argument: &str) -> String {
    format!("data \"scwjobs_job_definition\" \"found\" {{\n{argument}\n}}\n")
}

on_both_clis! {
    fn a_job_is_found_by_id_or_by_a_name_that_is_not_ambiguous(lab) {
        let first = lab.foreign_job("report", json!({ "cron_schedule": { "schedule": "0 1 * * *", "timezone": "UTC" } }));
        let id = format!("fr-par/{}", text(&first["id"]));
        lab.configure(&lookup("name = \"report\"")).apply();
        let expected = json!({ "id": id, "image": "alpine:3", "recurring": true, "timeout": "24h", "args": [], "env": {} });
        assert_has(&lab.state("data.scwjobs_job_definition.found"), expected);

        let second = lab.foreign_job("report", json!({}));
        lab.run("plan").fails().says("Ambiguous job name").says(&id).says(text(&second["id"]));
        lab.configure(&lookup(&format!("id = {}", second["id"]))).apply();
        assert_has(&lab.state("data.scwjobs_job_definition.found"), json!({ "name": "report", "recurring": false }));
        lab.configure(&lookup("")).run("plan").fails().says("exactly one of `id`, `name`");
    }
}

#[test]
fn runs_are_filtered_and_limited_but_counted_whole() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({}));
    let other = lab.foreign_job("other", json!({}));
    lab.emulator.seed_history(text(&job["id"]), 2100);
    lab.script([Attempt::endless()]);
    let newest = [&job, &other].map(|job| lab.foreign_run(job));
    wait_until("they run", || {
        lab.run_states()
            .ends_with(&["running".to_owned(), "running".to_owned()])
    });
    lab.configure(&format!(
        r#"
        data "scwjobs_job_runs" "job" {{
          job_definition_id = {}
          limit             = 3
        }}
        data "scwjobs_job_runs" "project" {{
          states = ["running"]
        }}"#,
        job["id"]
    ))
    .apply();

    let of_job = lab.state("data.scwjobs_job_runs.job");
    let of_project = lab.state("data.scwjobs_job_runs.project");
    assert_has(
        &of_job["counts"],
        json!({ "succeeded": 2100, "running": 1, "failed": 0 }),
    );
    assert_eq!(of_job["runs"].as_array().unwrap().len(), 3);
    assert_eq!(uuid(&of_job["runs"][0]["id"]), newest[0]["id"]);
    assert_eq!(
        of_job["last_succeeded_at"],
        of_job["runs"][1]["terminated_at"]
    );
    assert_has(
        &of_project["counts"],
        json!({ "succeeded": 2100, "running": 2 }),
    );
    assert_eq!(of_project["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn the_example_check_warns_of_a_failure_that_follows_a_success() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    let example = repository("examples/data-sources/scwjobs_job_status/data-source.tf");
    lab.copy(&example, "main.tf");
    lab.scwjobs("run --job report").ok();
    lab.run("plan").ok().omits("report: failed");
    lab.script([scwjobs_emulator::Attempt::exits(1)]);
    lab.scwjobs("run --job report").fails();
    lab.run("plan").ok().says("report: failed");
}
