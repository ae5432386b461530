//! The command line, as people type it from habit.

use scwjobs_emulator::Attempt;
use serde_json::json;

use crate::harness::*;

fn shell(lab: &Lab, script: &str) -> Outcome {
    Running::start(lab.command("bash").args(["-c", script])).wait()
}

/// On a terminal that reports no size.
#[cfg(target_os = "linux")]
fn on_a_terminal(lab: &Lab, arguments: &str) -> String {
    let command = format!("stty cols 0; terraform-provider-scwjobs {arguments}");
    let script = ["-qec", &command, "/dev/null"];
    Running::start(lab.command("script").args(script))
        .wait()
        .stdout
}

#[test]
fn the_usual_spellings_work() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let stopped = text(&lab.foreign_run(&job)["id"]).to_owned();
    lab.scwjobs(&format!("stop {}", &stopped[..8])).ok();
    lab.script([Attempt::exits(0).logging(["one"])]);
    lab.scwjobs("run --job report -- again").ok();
    let done = text(&newest_run(&lab)["id"]).to_owned();

    assert_eq!(lab.scwjobs("logs -f --job report").ok().stdout, "one\n");
    for flags in ["--tail 0", "--tail 0 -f"] {
        let printed = lab.scwjobs(&format!("logs {done} {flags}")).ok();
        assert_eq!(printed.omits("Warning").stdout, "");
    }
    lab.scwjobs("runs --state cancelled")
        .ok()
        .says(&stopped)
        .omits(&done);
    lab.scwjobs(&format!("wait {done} fr-par/{}", &done[..8]))
        .ok();
    lab.scwjobs(&format!("wait {stopped} {done}"))
        .exits(1)
        .says(&stopped);
    lab.scwjobs("show --job report").ok().says(&done);
    lab.scwjobs("show 0123abcd")
        .exits(1)
        .says("begins with 0123abcd");
    lab.scwjobs("show 0123").exits(2);
    lab.scwjobs("rerun --job report")
        .ok()
        .says("not those that the job has now");
    assert_eq!(
        (lab.runs().len(), &newest_run(&lab)["args"]),
        (3, &json!(["again"]))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn following_a_quiet_run_ends_when_the_reader_has_left() {
    let lab = Lab::new();
    lab.script([Attempt::endless().logging(["one"])]);
    lab.foreign_run(&lab.foreign_job("report", json!({})));
    let script = "set -o pipefail; terraform-provider-scwjobs logs --follow --job report | head -1";
    assert_eq!(shell(&lab, script).ok().omits("Error").stdout, "one\n");
    assert!(lab.emulator.snapshot().tokens.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_line_goes_into_a_pipe_as_it_was_written_and_is_harmless_on_a_terminal() {
    const LINE: &str = "copied 1\r20 left\t\u{1b}[31mdone";

    let lab = Lab::new();
    lab.script([Attempt::exits(0).logging([LINE])]);
    lab.await_end(&lab.foreign_run(&lab.foreign_job("report", json!({}))));
    assert_eq!(
        lab.scwjobs("logs --job report").ok().stdout,
        format!("{LINE}\n")
    );
    let shown = on_a_terminal(&lab, "logs --job report");
    assert!(shown.contains("copied 1 20 left done"), "{shown:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_with_no_size_has_80_columns() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    let shown = on_a_terminal(&lab, "status");
    assert!(
        shown.contains("report") && shown.contains("vCPU-s"),
        "{shown}"
    );
}

#[test]
fn bash_completes_under_the_name_of_the_plugin() {
    let script = r#"name=terraform-provider-scwjobs; eval "$($name completions bash)"
        COMP_WORDS=($name logs --fo) COMP_CWORD=2
        $(complete -p $name | sed 's/.*-F \([^ ]*\).*/\1/') $name --fo logs; echo "${COMPREPLY[*]}""#;
    assert_eq!(shell(&Lab::new(), script).stdout, "--follow\n");
}

#[test]
fn status_has_problems_first_and_its_command_can_be_pasted() {
    const ARGUMENT: &str = "a\tb\\t 'é\u{9b}\n";

    let lab = Lab::new();
    lab.foreign_job("alpha", json!({}));
    let job = lab.foreign_job("omega", json!({}));
    let cron = json!({ "schedule": "0 3 * * *", "timezone": "UTC", "args": [ARGUMENT] });
    let trigger = json!({ "job_definition_id": job["id"], "name": "t", "cron_config": cron });
    lab.api("POST", &format!("{JOBS}/triggers"), trigger);
    for _ in 0..2 {
        lab.emulator.skip_to_next_firing();
    }
    for run in lab.runs() {
        lab.emulator.forget_run(text(&run["id"]));
    }

    let status = lab.scwjobs("status").exits(1).stdout;
    let command = status.lines().find(|line| line.contains(" run --job "));
    shell(&lab, command.expect(&status)).ok();
    assert_eq!(newest_run(&lab)["args"], json!([ARGUMENT]));
    assert!(status.find("omega") < status.find("alpha"), "{status}");
}

#[test]
fn a_config_file_that_does_not_parse_gets_the_reason_and_shows_no_value() {
    let mut lab = Lab::new();
    lab.set_env("SCW_CONFIG_PATH", "config.yaml");
    for (text, reason) in [
        (
            "```yaml\nsecret_key: hunter2\n```\n",
            "line 1, column 1: unexpected character: ``'",
        ),
        (
            "secret_key: hunter2\nsecret_key: hunter3\n",
            "line 2, column 1: a key is repeated",
        ),
        ("secret_key: [hunter2]\n", "line 1"),
        ("secret_key: *hunter2\n", "line 1"),
    ] {
        lab.write("config.yaml", text);
        lab.scwjobs("jobs").fails().says(reason).omits("hunter");
    }
}
