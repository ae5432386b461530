//! A key with rights on one project, which may list nothing wider.

use scwjobs_emulator::Attempt;

use crate::harness::*;

#[test]
fn every_list_of_runs_names_the_project_of_its_job_although_the_default_is_another() {
    let mut lab = Lab::new();
    let project = lab.project().to_owned();
    lab.restrict_key(
        &["ServerlessJobsFullAccess", "SecretManagerFullAccess"],
        &[],
    );
    lab.set_env(
        "SCW_DEFAULT_PROJECT_ID",
        "11111111-2222-4333-8444-555555555555",
    );
    let batch = batch("shards = 2");
    let job = job(&format!("project_id = {project:?}"));
    lab.configure(&(job + &run("idempotency_key = \"once\"") + &batch))
        .apply();
    assert_eq!(lab.run_states(), ["succeeded"; 3]);

    let job = lab.definition();
    let id = text(&job["id"]);
    lab.scwjobs(&format!("status --project {project}")).ok();
    lab.scwjobs(&format!("run --job {id} --idempotency-key once"))
        .ok();
    assert_eq!(lab.runs().len(), 3);
    lab.script([Attempt::endless()]);
    lab.foreign_run(&job);
    lab.scwjobs(&format!("stop --job {id}")).ok();
    assert!(lab.run_states().contains(&"interrupted".to_owned()));
    lab.foreign_run(&job);
    lab.run("destroy -auto-approve").ok();
    assert_eq!(lab.emulator.snapshot().definitions.len(), 0);

    let calls = lab.emulator.calls();
    let mut lists = calls
        .iter()
        .filter(|call| is(call, "GET", "/job-runs"))
        .peekable();
    assert!(lists.peek().is_some());
    assert!(lists.all(|call| call.query.contains(&format!("project_id={project}"))));
}
