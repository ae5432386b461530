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
    let mut lab = with_action("log_lines = 1");
    lab.use_tls();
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

#[test]
fn a_value_that_was_unknown_at_plan_is_checked_before_anything_starts() {
    let lab = Lab::new();
    let id = &lab.foreign_job("report", json!({}))["id"];
    lab.configure(&format!(
        r#"
        resource "terraform_data" "late" {{
          input = 0
        }}
        resource "terraform_data" "after" {{
          input = terraform_data.late.output
          lifecycle {{
            action_trigger {{
              events  = [after_create]
              actions = [action.scwjobs_job_run.now]
            }}
          }}
        }}
        action "scwjobs_job_run" "now" {{
          config {{
            job_definition_id = {id}
            replicas          = terraform_data.late.output
          }}
        }}"#
    ));
    lab.run("plan").ok();
    lab.expect_no_write(|| lab.try_apply().fails().says("Invalid replicas"));
}
