//! `scwjobs_job_batch`.

use scwjobs_emulator::Attempt;
use serde_json::{Value, json};

use crate::harness::*;

/// `scwjobs_job_batch.batch`, of [`job`], with more arguments.
fn batch(arguments: &str) -> String {
    format!(
        "{}resource \"scwjobs_job_batch\" \"batch\" {{\njob_definition_id = {JOB}.id\nname = \"backfill\"\n{arguments}\n}}\n",
        job("")
    )
}

const BATCH: &str = "scwjobs_job_batch.batch";

fn days(days: &str) -> String {
    batch(&format!(
        "tasks = {{ for day in split(\" \", {days:?}) : day => {{ args = [day] }} }}\nmax_concurrent = 2"
    ))
}

fn key_of(run: &Value) -> &str {
    text(&run["environment_variables"]["TASK_KEY"])
}

/// The keys of the runs in that state, sorted.
fn keys(lab: &Lab, state: &str) -> String {
    let runs = lab.runs();
    let mut keys: Vec<_> = runs
        .iter()
        .filter(|run| run["state"] == state)
        .map(key_of)
        .collect();
    keys.sort_unstable();
    keys.join(" ")
}

/// The task with this key goes like `attempt`, and the others succeed.
fn single_out(lab: &Lab, key: &'static str, attempt: Attempt) {
    lab.emulator.script_runs(move |run| {
        if key_of(run) == key {
            vec![attempt.clone()]
        } else {
            Vec::new()
        }
    });
}

fn expire_history(lab: &Lab) {
    for run in lab.runs() {
        lab.emulator.forget_run(text(&run["id"]));
    }
}

on_both_clis! {
    fn a_failed_task_holds_back_what_depends_on_it_and_alone_runs_again(lab) {
        lab.write("deploy.tf", format!("resource \"terraform_data\" \"deploy\" {{ depends_on = [{BATCH}] }}"));
        single_out(&lab, "b", Attempt::exits(3));
        lab.configure(&days("a b c")).try_apply().fails()
            .says("Of 3 tasks: 2 succeeded, 1 failed.")
            .says("exit code 3");
        assert_eq!(lab.state("terraform_data.deploy"), Value::Null);

        lab.script([]);
        lab.run("plan").ok().says("This plan runs 1 task").says("To run: \"b\".");
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "a b c");
        assert_has(&lab.state(BATCH)["results"]["b"], json!({ "state": "succeeded", "exit_code": 0 }));
        lab.destroy();
    }

    fn neither_a_lost_state_nor_an_expired_history_repeats_a_task(lab) {
        lab.configure(&days("a b")).apply();
        let results = lab.state(BATCH)["results"].clone();
        lab.run(&format!("state rm {BATCH}")).ok();
        lab.expect_no_write(|| lab.apply().says("This plan runs no task"));
        expire_history(&lab);
        lab.expect_no_write(|| lab.run(&format!("apply -auto-approve -replace={BATCH}")).ok());
        assert_eq!(lab.state(BATCH)["results"], results);

        single_out(&lab, "d", Attempt::exits(1));
        lab.configure(&days("b c d")).try_apply().fails().says("To run: \"c\", \"d\".");
        expire_history(&lab);
        lab.script([]);
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "d");
    }

    fn a_tainted_batch_keeps_its_results_when_the_history_expires(lab) {
        single_out(&lab, "b", Attempt::exits(1));
        lab.configure(&days("a b")).try_apply().fails();
        expire_history(&lab);
        lab.script([]);
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "b");
    }

    fn untainting_a_failed_batch_skips_no_task(lab) {
        single_out(&lab, "b", Attempt::exits(1));
        lab.configure(&days("a b")).try_apply().fails();
        lab.run(&format!("untaint {BATCH}")).ok();
        lab.script([]);
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "a b");
    }

    fn an_interrupted_replacement_keeps_the_results_that_have_left_the_history(lab) {
        let lasting = |keys| days(keys).replace("max_concurrent = 2", "stop_on_cancel = false");
        lab.configure(&lasting("a")).apply();
        expire_history(&lab);
        lab.script([Attempt::endless()]);
        let running = lab.configure(&lasting("a b")).start(&format!("apply -auto-approve -replace={BATCH}"));
        lab.await_running(1);
        running.interrupt().fails();
        lab.finish_runs();
        lab.script([]);
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "b");
    }

    fn destroying_a_tainted_batch_stops_what_its_create_left_going(lab) {
        let lasting = |keys| days(keys).replace("max_concurrent = 2", "stop_on_cancel = false");
        lab.configure(&lasting("a")).apply();
        lab.script([Attempt::endless()]);
        let running = lab.configure(&lasting("a b")).start(&format!("apply -auto-approve -replace={BATCH}"));
        lab.await_running(1);
        running.interrupt().fails();
        assert_eq!(lab.instance(BATCH)["status"], "tainted");
        lab.run(&format!("destroy -auto-approve -target={BATCH}")).ok();
        assert_eq!(keys(&lab, "interrupted"), "b");
    }

    fn a_killed_apply_is_resumed(lab) {
        single_out(&lab, "b", Attempt::endless());
        lab.configure(&job("")).apply();
        let running = lab.configure(&days("a b c")).start("apply -auto-approve");
        wait_until("only one is going", || keys(&lab, "succeeded") == "a c" && keys(&lab, "running") == "b");
        running.kill();

        lab.emulator.clear_calls();
        let running = lab.start("apply -auto-approve -lock=false");
        wait_until("the apply has begun", || running.printed().contains("Creating..."));
        lab.await_running(1);
        lab.finish_runs();
        running.wait().ok().says("Going already, and picked up: 1 task.");
        assert_eq!(lab.run_states(), ["succeeded"; 3]);
        lab.expect_empty_plan();
    }

    fn ctrl_c_stops_the_tasks_that_are_going(lab) {
        single_out(&lab, "b", Attempt::endless());
        let running = lab.configure(&days("a b")).start("apply -auto-approve");
        wait_until("one is done", || keys(&lab, "succeeded") == "a");
        lab.await_running(1);
        running.interrupt().fails().says("Of 2 tasks: 1 succeeded, 1 stopped.");
        assert_eq!(keys(&lab, "interrupted"), "b");
        lab.script([]);
        lab.apply();
        assert_eq!(keys(&lab, "succeeded"), "a b");
    }

    fn removing_the_batch_stops_what_a_killed_update_left_going(lab) {
        lab.configure(&days("a")).apply();
        lab.script([Attempt::endless()]);
        let running = lab.configure(&days("a b")).start("apply -auto-approve");
        lab.await_running(1);
        running.kill();
        lab.configure(&job("")).apply().says("Unfinished runs will be stopped").says("The batch backfill").says("Unfinished runs were stopped");
        assert_eq!(lab.run_states(), ["succeeded", "interrupted"]);
    }

    fn two_batches_of_one_name_are_warned_of(lab) {
        const WARNING: &str = "Two batches have the same name";
        lab.configure(&batch("shards = 1\ncount = 1")).apply().omits(WARNING);
        lab.run(&format!("apply -auto-approve -replace={BATCH}[0]")).ok().omits(WARNING);
        lab.configure(&batch("shards = 1\ncount = 3")).apply().says(WARNING);
        lab.run("plan").ok().says(WARNING);
    }

    fn a_replacement_that_has_failed_is_no_second_batch_of_its_name(lab) {
        let config = |more: &str| batch(&format!("tasks = {{ a = {{}}, {more} }}\nlifecycle {{ create_before_destroy = true }}"));
        lab.configure(&config("")).apply();
        lab.script([Attempt::exits(1)]);
        lab.configure(&config("b = {}")).run(&format!("apply -auto-approve -replace={BATCH}")).fails();
        lab.script([Attempt::exits(0)]);
        lab.apply().says("deposed").omits("Two batches have the same name");
    }

    fn tasks_that_are_unknown_at_plan_work(lab) {
        let source = |version| format!("resource \"terraform_data\" \"source\" {{\ninput = \"x y\"\ntriggers_replace = {version}\n}}\n");
        let whole = batch("tasks = { for key in split(\" \", terraform_data.source.output) : key => {} }");
        lab.configure(&(source(1) + &whole)).apply().says("This plan may run tasks");
        lab.expect_no_write(|| lab.configure(&(source(2) + &whole)).apply());

        let in_part = batch("tasks = { x = {}, y = { args = [terraform_data.source.output] } }");
        lab.configure(&(source(3) + &in_part)).apply().says("This plan runs up to 1 task");
        assert_eq!(keys(&lab, "succeeded"), "x y y");
    }

    fn mistakes_fail_the_plan_at_the_tasks_key(lab) {
        for (arguments, phrase) in [
            ("tasks = { a = {}, b = { env = { TASK_KEY = \"x\" } } }", "tasks[\"b\"].env[\"TASK_KEY\"]"),
            ("tasks = { a = { env = { \"A=B\" = \"x\" } } }", "tasks[\"a\"].env[\"A=B\"]"),
            ("tasks = { a = { args = [null] } }", "tasks[\"a\"].args"),
            ("tasks = {}\nshards = 2", "Give exactly one of `tasks`, `shards`."),
            ("shards = 10001", "10000"),
        ] {
            lab.configure(&batch(arguments)).run("plan").fails().says(phrase);
        }
    }
}

#[test]
fn no_message_quotes_a_value_of_a_task() {
    let lab = Lab::new();
    lab.script([Attempt::exits(1)]);
    let config = batch(
        "tasks = { a = { args = [sensitive(\"hunter2\")], env = { A = sensitive(\"hunter2\") } } }\ntriggers = { a = sensitive(\"hunter2\") }",
    );
    lab.configure(&config)
        .try_apply()
        .fails()
        .says("1 task failed")
        .omits("hunter2");
}

#[test]
fn a_task_may_not_set_a_variable_that_the_job_gets_as_a_secret() {
    let lab = Lab::new();
    let config = batch("tasks = { a = {}, b = { env = { DB_URL = \"x\" } } }")
        .replace("image =", "secret_env = { DB_URL = \"y\" }\nimage =");
    lab.configure(&config)
        .try_apply()
        .fails()
        .says("The task \"b\"")
        .says("DB_URL");
    assert_eq!(lab.runs(), Vec::<Value>::new());
}

#[test]
fn five_tasks_go_at_once_so_that_a_new_organization_has_room_for_its_schedules() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    let applying = lab
        .configure(&batch("shards = 12"))
        .start("apply -auto-approve");
    wait_until("tasks are running", || {
        keys(&lab, "running").split(' ').count() >= 5
    });
    lab.await_running(5);
    assert_eq!(lab.runs().len(), 5);
    lab.script([]);
    lab.finish_runs();
    applying.wait().ok();
    assert_eq!(lab.run_states(), ["succeeded"; 12]);
    lab.expect_empty_plan();
}

#[test]
fn a_task_that_the_quota_turned_away_is_started_again_although_its_run_shows_a_start() {
    let lab = Lab::new();
    lab.emulator
        .set_readings([scwjobs_emulator::Reading::RefusedRunsStart]);
    lab.emulator.set_run_quota(2);
    lab.script([Attempt::exits(0).lasting(std::time::Duration::from_millis(500))]);
    lab.configure(&batch("shards = 4")).apply();
    assert_eq!(keys(&lab, "succeeded"), "0 1 2 3");
    assert_ne!(keys(&lab, "failed"), "");
}

#[test]
fn a_plan_warns_of_arguments_that_a_shells_script_never_sees() {
    const UNSEEN: &str = "which does not read them";
    let lab = Lab::new();
    let deaf = r#"command = ["sh", "-ec", "purge --all"]"#;
    let with_job = |arguments: &str, task: &str| {
        batch(&format!("tasks = {{ a = {{ {task} }} }}")).replace(&job(""), &job(arguments))
    };
    let dry_run = r#"args = ["--dry-run"]"#;
    lab.configure(&job(&format!("{deaf}\n{dry_run}")))
        .run("plan")
        .ok()
        .says(UNSEEN);
    lab.configure(&with_job("", &format!("{deaf}, {dry_run}")))
        .run("plan")
        .ok()
        .says(UNSEEN);

    lab.configure(&job(deaf)).apply().omits(UNSEEN);
    lab.configure(&with_job(deaf, dry_run))
        .run("plan")
        .ok()
        .says("tasks[\"a\"]")
        .says(UNSEEN);
    let listening = r#"command = ["sh", "-ec", "purge \"$@\"", "sh"]"#;
    lab.configure(&job(listening)).apply();
    lab.configure(&with_job(listening, dry_run))
        .apply()
        .omits("Doubtful");
}
