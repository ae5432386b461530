//! The action `scwjobs_job_run`.

use scwjobs_emulator::Attempt;
use serde_json::json;

use crate::harness::*;

const INVOKE: &str = "apply -auto-approve -invoke=action.scwjobs_job_run.now";

fn with_action(arguments: &str) -> Lab {
    let lab = Lab::new();
    let action = format!(
        "action \"scwjobs_job_run\" \"now\" {{\nconfig {{\njob_definition_id = {JOB}.id\n{arguments}\n}}\n}}"
    );
    lab.configure(&(job("") + &action)).apply();
    assert_eq!(lab.runs().len(), 0);
    lab
}

#[test]
fn each_invocation_runs_the_job_and_a_failed_run_exits_1() {
    let lab = with_action("args = [\"now\"]");
    lab.script([Attempt::exits(0).logging(["private output"])]);
    lab.run(INVOKE)
        .ok()
        .says(": succeeded")
        .omits("private output");
    lab.script([Attempt::exits(4)]);
    lab.run(INVOKE).fails().says("exit code 4");
    assert_eq!(
        lab.runs()
            .iter()
            .map(|run| run["args"].clone())
            .collect::<Vec<_>>(),
        [json!(["now"]), json!(["now"])]
    );
    lab.expect_empty_plan();
}

#[test]
fn progress_and_log_lines_show_while_the_run_goes_and_ctrl_c_stops_it() {
    let lab = with_action("log_lines = 1");
    lab.script([Attempt::endless().logging(["working on it"])]);
    let running = lab.start(INVOKE);
    wait_until("progress shows", || {
        [": running", "working on it"]
            .iter()
            .all(|line| running.printed().contains(line))
    });
    running.interrupt().exits(1);
    assert_eq!(lab.run_states(), ["interrupted"]);
    assert_eq!(lab.emulator.snapshot().tokens.len(), 0);
}
