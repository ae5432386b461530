//! The command `deploy`. The provider's own crate breaks each of its requests, and races several.

use scwjobs_emulator::{Attempt, Fault, Reading};
use serde_json::{Value, json};

use crate::harness::{registry::Registry, *};

/// `migrate`, `app-a` and `app-b` on the `old` image, and `app-cache` on another repository.
struct Fleet {
    lab: Lab,
    registry: Registry,
    old: String,
    new: String,
}

impl Fleet {
    fn new() -> Self {
        let lab = Lab::new();
        let registry = Registry::start(&lab);
        let [old, new] = ["1", "2"].map(|tag| registry.push(&format!("app:{tag}"), tag));
        for name in ["migrate", "app-a", "app-b"] {
            lab.foreign_job(name, json!({ "image_uri": old }));
        }
        lab.foreign_job("app-cache", json!({}));
        Self {
            lab,
            registry,
            old,
            new,
        }
    }

    fn start(&self, arguments: &str) -> Running {
        let image = self.registry.image("app:2");
        let words = ["deploy", "--image", &image]
            .into_iter()
            .chain(arguments.split(' '));
        self.lab.start_scwjobs(&words.collect::<Vec<_>>())
    }

    fn deploy(&self, arguments: &str) -> Outcome {
        self.start(arguments).wait()
    }

    /// Which of `migrate`, `app-a` and `app-b` have the new image.
    fn deployed(&self) -> [bool; 3] {
        ["migrate", "app-a", "app-b"].map(|name| self.lab.image_of(name) == self.new)
    }
}

const ALL: &str = "--first migrate --job app-*";

fn printed_json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap()
}

#[test]
fn every_job_is_found_before_anything_is_written() {
    let fleet = Fleet::new();
    fleet.lab.expect_no_write(|| {
        for (arguments, cause) in [
            (
                "--first migrate --job app-a --job app-c",
                "is named \"app-c\"",
            ),
            ("--first migrat --job app-a", "Did you mean \"migrate\""),
            (
                "--first migrate --job web-*",
                "has a name that matches \"web-*\"",
            ),
            (
                "--job app-c*",
                "run another: app-cache. To give one this image, name it",
            ),
            ("--first app-?", "matches app-a, app-b. Name one"),
            ("--job app-[", "Invalid pattern"),
            (
                "--job 11111111-2222-4333-8444-555555555555",
                "Cannot read the job",
            ),
        ] {
            fleet.deploy(arguments).fails().says(cause);
        }
        fleet.deploy("--dry-run").exits(2).says("--first");
        let deploy = |image: &str| {
            fleet
                .lab
                .scwjobs(&format!("deploy --job app-a --image {image}"))
        };
        deploy(&fleet.registry.image("app:3"))
            .fails()
            .says("has no such image");
        deploy("me:hunter2@127.0.0.1/app").exits(2).omits("hunter2");
    });
}

#[test]
fn a_dry_run_says_what_the_deploy_then_does() {
    let fleet = Fleet::new();
    let mut rehearsed = Value::Null;
    fleet.lab.expect_no_write(|| {
        let shown = fleet.deploy(&format!("{ALL} --dry-run")).ok();
        shown
            .says("A run of migrate would have to succeed first")
            .says("nothing has changed");
        rehearsed = printed_json(&fleet.deploy(&format!("{ALL} --dry-run --json")).ok());
    });
    let done = fleet.deploy(&format!("{ALL} --json --logs")).ok();
    let done = printed_json(&done.says("another repository: app-cache"));
    assert_eq!(fleet.deployed(), [true; 3]);
    assert_eq!(fleet.lab.image_of("app-cache"), "alpine:3");

    let run = format!("fr-par/{}", text(&newest_run(&fleet.lab)["id"]));
    assert_has(
        &done,
        json!({ "error": null, "image": fleet.new, "passed_over": ["app-cache"] }),
    );
    assert_has(
        &done["jobs"][2],
        json!({ "name": "app-b", "old_image": fleet.old, "new_image": fleet.new }),
    );
    assert_eq!(done["run"], json!({ "id": run, "skipped": false }));
    assert_has(
        &rehearsed,
        json!({ "dry_run": true, "run": null, "jobs": done["jobs"], "rollback": done["rollback"] }),
    );
    let again = printed_json(&fleet.deploy(&format!("{ALL} --dry-run --json")).ok());
    assert_eq!(again["run"], json!({ "id": run, "skipped": true }));
}

#[test]
fn each_old_image_has_its_own_command_to_roll_back() {
    let fleet = Fleet::new();
    let twin = fleet
        .lab
        .foreign_job("app-b", json!({ "image_uri": fleet.old }));
    let arguments = format!(
        "--job app-cache --job app-* --region nl-ams --project {}",
        fleet.lab.project()
    );
    fleet.deploy(&arguments).fails().says("in nl-ams");
    fleet
        .deploy(&arguments.replace("nl-ams", "fr-par"))
        .ok()
        .omits("Passing over")
        .says("unless that tag has been pushed again")
        .says("--region fr-par deploy --image alpine:3 --job app-cache")
        .says(&format!(
            "deploy --image {} --job app-a --job fr-par/",
            fleet.old
        ))
        .says(text(&twin["id"]));
}

#[test]
fn if_one_job_cannot_be_set_the_others_go_back_and_the_next_try_does_not_migrate_again() {
    let fleet = Fleet::new();
    let id = text(&fleet.lab.job_named("app-b")["id"]).to_owned();
    fleet
        .lab
        .break_once(move |call| is(call, "PATCH", &id), refusal());
    let failed = fleet.deploy(&format!("{ALL} --json")).fails();
    let failed = failed
        .says("Cannot set the image of app-b")
        .says("1 of 3 job(s) may have the new image");
    assert_eq!(fleet.deployed(), [true, false, false]);
    let printed = printed_json(&failed);
    assert!(text(&printed["error"]).starts_with("Cannot set the image of app-b"));
    assert_eq!(printed["jobs"][1]["new_image"], fleet.old);

    fleet.deploy(ALL).ok().says("is skipped");
    assert_eq!((fleet.deployed(), fleet.lab.runs().len()), ([true; 3], 1));
}

#[test]
fn a_job_that_does_not_keep_the_image_sends_back_only_those_that_this_command_has_set() {
    let fleet = Fleet::new();
    fleet.deploy("--first migrate").ok();
    let mut job = fleet.lab.job_named("app-b");
    job["image_uri"] = fleet.new.clone().into();
    let id = text(&job["id"]).to_owned();
    fleet.lab.break_once(
        move |call| is(call, "PATCH", &id),
        Fault::Refuse {
            status: 200,
            body: job,
        },
    );
    fleet
        .deploy("--job *")
        .fails()
        .says("The job app-b did not keep the image");
    assert_eq!(fleet.deployed(), [true, false, false]);
    fleet.deploy(ALL).ok().says("is skipped");
}

#[test]
fn an_image_that_was_released_around_an_unfinished_deploy_is_the_one_to_go_back_to() {
    let fleet = Fleet::new();
    fleet
        .lab
        .break_once(|call| call.method == "PATCH", Fault::HangAfter);
    let deploying = fleet.start(ALL);
    wait_until("the image is set", || fleet.deployed()[0]);
    deploying.kill();
    fleet.deploy("--job *").ok();
    fleet.lab.script([Attempt::exits(1)]);
    let third = fleet.registry.push("app:3", "3");
    let rehearsed = fleet
        .lab
        .scwjobs(&format!("deploy --image {third} --job * --dry-run"));
    rehearsed.ok().omits(&fleet.old);
    fleet
        .lab
        .scwjobs(&format!("deploy --image {third} {ALL}"))
        .fails();
    assert_eq!(fleet.deployed(), [true; 3]);
}

#[test]
fn the_way_back_is_the_same_after_the_first_job_has_left_the_image_that_it_shared() {
    let fleet = Fleet::new();
    fleet
        .lab
        .break_once(|call| call.method == "PATCH", Fault::HangAfter);
    let deploying = fleet.start(ALL);
    wait_until("the image is set", || fleet.deployed()[0]);
    deploying.kill();
    fleet.deploy("--job *").ok();
    let third = fleet.registry.push("app:3", "3");
    let command = format!("deploy --image {third} --first app-a --job migrate --json");
    let done = printed_json(&fleet.lab.scwjobs(&command).ok());
    assert_eq!(done["jobs"][1]["old_image"], fleet.new);
}

#[test]
fn an_apply_keeps_what_a_deploy_has_recorded_while_it_was_busy_with_secrets() {
    for (secret, method, path_end) in [(2, "POST", "/versions"), (1, "GET", "/secrets")] {
        let lab = Lab::new();
        let registry = Registry::start(&lab);
        let config = |variable: u8, secret: u8| {
            job(&format!(
                "env = {{ A = {variable} }}\nsecret_env = {{ B = {secret} }}\nlifecycle {{ ignore_changes = [image] }}"
            ))
        };
        let command = format!(
            "deploy --first report --image {}",
            registry.push("app:2", "2")
        );
        let image_and_variables = || {
            let job = lab.definition();
            json!({ "image_uri": job["image_uri"], "environment_variables": job["environment_variables"] })
        };
        lab.configure(&config(1, 1)).apply();
        let before = image_and_variables();
        lab.scwjobs(&command).ok();
        let mut deployed = Some(image_and_variables());
        lab.patch_job(before);

        lab.configure(&config(2, secret))
            .run("plan -out=saved")
            .ok();
        let (emulator, path) = (
            lab.emulator.clone(),
            format!("{JOBS}/job-definitions/{}", text(&lab.definition()["id"])),
        );
        let mut has_read_job = false;
        lab.emulator.intercept(move |call| {
            has_read_job |= call.path == path;
            if let Some(fields) = deployed.take_if(|_| has_read_job && is(call, method, path_end)) {
                emulator.call("PATCH", &path, fields);
            }
            None
        });
        lab.run("apply saved").ok();
        lab.scwjobs(&command).ok().says("is skipped");
    }
}

#[test]
fn an_apply_that_sets_an_image_keeps_a_variable_that_was_set_while_it_stored_a_secret() {
    let lab = Lab::new();
    let config = |n: u8| {
        job(&format!(
            "env = {{ A = {n} }}\nsecret_env = {{ B = {n} }}\nlifecycle {{ ignore_changes = [env[\"FROM_CI\"]] }}"
        ))
        .replace("alpine:3", &format!("alpine:{n}"))
    };
    lab.configure(&config(1)).apply();
    let mut variables = lab.definition()["environment_variables"].clone();
    variables["FROM_CI"] = json!("yes");
    let emulator = lab.emulator.clone();
    let path = format!("{JOBS}/job-definitions/{}", text(&lab.definition()["id"]));
    lab.emulator.intercept(move |call| {
        if is(call, "POST", "/versions") {
            emulator.call(
                "PATCH",
                &path,
                json!({ "environment_variables": variables }),
            );
        }
        None
    });
    lab.configure(&config(2)).apply();
    assert_eq!(lab.definition()["environment_variables"]["FROM_CI"], "yes");
}

#[test]
fn a_start_that_is_refused_gives_the_first_job_its_old_image_back() {
    let fleet = Fleet::new();
    fleet
        .lab
        .break_once(|call| is(call, "POST", "/start"), refusal());
    fleet.deploy(ALL).fails().says("No job has the new digest");
    assert_eq!(fleet.lab.image_of("migrate"), fleet.old);
}

#[test]
fn ctrl_c_stops_the_migration_and_gives_its_job_the_old_image_back() {
    let fleet = Fleet::new();
    fleet.lab.script([Attempt::endless()]);
    let deploying = fleet.start(ALL);
    fleet.lab.await_running(1);
    deploying
        .interrupt()
        .fails()
        .says("No job has the new digest");
    assert_eq!(fleet.lab.run_states(), ["interrupted"]);
    assert_eq!(fleet.lab.image_of("migrate"), fleet.old);
}

#[test]
fn a_migration_that_fails_after_a_kill_still_gives_its_job_the_old_image_back() {
    let fleet = Fleet::new();
    fleet
        .lab
        .break_once(|call| call.method == "PATCH", Fault::HangAfter);
    let deploying = fleet.start(ALL);
    wait_until("the image is set", || fleet.deployed()[0]);
    deploying.kill();
    fleet.lab.script([Attempt::exits(1)]);
    fleet.deploy(ALL).fails().says("Run of migrate failed");
    assert_eq!(fleet.lab.image_of("migrate"), fleet.old);

    fleet.lab.scwjobs("status").exits(1);
    fleet.lab.script([]);
    fleet.deploy(ALL).ok();
    fleet.lab.scwjobs("status").ok();
}

#[test]
fn the_migration_of_a_killed_deploy_is_picked_up() {
    let fleet = Fleet::new();
    fleet.lab.script([Attempt::endless()]);
    let deploying = fleet.start(ALL);
    fleet.lab.await_running(1);
    deploying.kill();
    let deploying = fleet.start(ALL);
    wait_until("it has found the run", || {
        deploying.printed().contains("Picking up")
    });
    assert_eq!(fleet.deployed(), [true, false, false]);
    fleet.lab.finish_runs();
    deploying.wait().ok().omits("key").says(&fleet.old);
    assert_eq!((fleet.deployed(), fleet.lab.runs().len()), ([true; 3], 1));
}

#[test]
fn a_run_that_is_going_keeps_its_image_until_it_ends() {
    let fleet = Fleet::new();
    fleet.lab.script([Attempt::endless()]);
    fleet.lab.foreign_run(&fleet.lab.job_named("migrate"));
    fleet.lab.script([]);
    let deploying = fleet.start(ALL);
    fleet.lab.await_running(1);
    wait_until("it waits", || {
        deploying.printed().contains("Waiting for 1 other run")
    });
    assert_eq!(fleet.deployed(), [false; 3]);
    fleet.lab.finish_runs();
    deploying.wait().ok();
    assert_eq!(fleet.lab.run_states(), ["succeeded"; 2]);
}

#[test]
fn a_finished_deploy_is_skipped_after_its_run_has_left_the_history() {
    let fleet = Fleet::new();
    fleet.deploy(ALL).ok();
    fleet
        .lab
        .emulator
        .forget_run(text(&newest_run(&fleet.lab)["id"]));
    fleet
        .lab
        .expect_no_write(|| fleet.deploy(ALL).ok().says("is skipped"));
}

#[test]
fn where_runs_show_no_markers_the_first_job_is_refused_rather_than_doubled() {
    let fleet = Fleet::new();
    fleet.lab.emulator.set_readings([Reading::HiddenVariables]);
    for _ in 0..2 {
        fleet
            .deploy(ALL)
            .fails()
            .says("deploy with --job alone")
            .omits("idempotency");
    }
    assert_eq!(
        (fleet.deployed(), fleet.lab.runs().len()),
        ([true, false, false], 1)
    );
}

#[test]
fn the_image_of_an_unfinished_deploy_is_never_the_one_to_go_back_to() {
    let fleet = Fleet::new();
    let abandoned = fleet.registry.push("app:abandoned", "abandoned");
    let abandon = || {
        fleet
            .lab
            .break_once(|call| call.method == "PATCH", Fault::HangAfter);
        let deploying = fleet
            .lab
            .start_scwjobs(&["deploy", "--image", &abandoned, "--first", "migrate"]);
        wait_until("the image is set", || {
            fleet.lab.image_of("migrate") == abandoned
        });
        deploying.kill();
    };
    abandon();
    fleet.lab.script([Attempt::exits(1)]);
    fleet.deploy(ALL).fails();
    assert_eq!(fleet.lab.image_of("migrate"), fleet.old);

    abandon();
    fleet.lab.script([]);
    let command = format!(
        "deploy --image {} --first migrate --job app-a --job app-b",
        fleet.old
    );
    fleet.deploy(ALL).ok().says(&command).omits(&abandoned);
}

#[test]
fn a_job_is_never_rolled_back_to_the_image_of_a_new_one() {
    let fleet = Fleet::new();
    fleet
        .deploy("--job migrate --job app-a")
        .ok()
        .says("Not selected, and on another image of this repository: app-b.");
    let printed = fleet
        .deploy(ALL)
        .ok()
        .says("had this image already: migrate, app-a.");
    assert!(
        printed
            .stdout
            .ends_with(&format!(" deploy --image {} --job app-b\n", fleet.old))
    );
}

#[test]
fn an_image_that_comes_back_without_its_run_is_run_by_the_next_deploy() {
    let fleet = Fleet::new();
    fleet.deploy(ALL).ok();
    fleet
        .lab
        .scwjobs(&format!("deploy --image {} --job *", fleet.old))
        .ok();
    fleet.deploy("--job migrate").ok();
    fleet.deploy(ALL).ok().omits("is skipped");
    assert_eq!(fleet.lab.run_states(), ["succeeded"; 2]);
}

#[test]
fn an_old_tag_is_rolled_back_to_unless_it_names_the_new_image() {
    let fleet = Fleet::new();
    fleet.registry.crane(&["tag", &fleet.new, "main"]);
    for (name, tag) in [("moved", "app:main"), ("stayed", "app:1")] {
        fleet
            .lab
            .foreign_job(name, json!({ "image_uri": fleet.registry.image(tag) }));
    }
    let arguments = "--first migrate --job moved --job stayed --json";
    fleet.lab.script([Attempt::exits(1)]);
    fleet
        .deploy(arguments)
        .fails()
        .says("The old image of moved is a tag that names the new one");
    fleet.lab.script([]);
    let printed = printed_json(&fleet.deploy(arguments).ok());
    let commands = [
        format!(
            "terraform-provider-scwjobs deploy --image {} --first migrate",
            fleet.old
        ),
        format!(
            "terraform-provider-scwjobs deploy --image {} --job stayed",
            fleet.registry.image("app:1")
        ),
    ];
    assert_has(
        &printed,
        json!({ "rollback": commands, "no_way_back": ["moved"] }),
    );
}

#[test]
fn a_job_that_a_pattern_matches_and_the_list_shows_late_fails_the_deploy() {
    let fleet = Fleet::new();
    let early = json!({ "job_definitions": [fleet.lab.job_named("app-a")], "total_count": 1 });
    let lagging = Fault::Refuse {
        status: 200,
        body: early,
    };
    fleet
        .lab
        .break_once(|call| is(call, "GET", "/job-definitions"), lagging);
    fleet
        .deploy("--job app-*")
        .fails()
        .says("The job app-b has not got the image");
    fleet.deploy("--job app-*").ok();
    assert_eq!(fleet.deployed(), [false, true, true]);
}

#[test]
fn the_run_of_a_failed_deploy_is_not_repeated_on_the_old_image() {
    let fleet = Fleet::new();
    fleet.lab.script([Attempt::exits(1)]);
    fleet.deploy(ALL).fails();
    let rerun = format!("rerun {}", text(&newest_run(&fleet.lab)["id"]));
    fleet.lab.expect_no_write(|| {
        fleet
            .lab
            .scwjobs(&rerun)
            .fails()
            .says("Run that deploy again")
    });
}

#[test]
fn a_second_deploy_of_the_image_that_is_interrupted_undoes_nothing_of_the_first() {
    let fleet = Fleet::new();
    fleet
        .lab
        .break_once(|call| call.method == "PATCH", Fault::HangBefore);
    let interrupted = fleet.start(ALL);
    wait_until("it sets the image", || {
        fleet
            .lab
            .emulator
            .calls()
            .iter()
            .any(|call| call.method == "PATCH")
    });
    fleet.deploy(ALL).ok();
    interrupted
        .interrupt()
        .fails()
        .says("3 of 3 job(s) may have the new image");
    fleet.deploy(ALL).ok();
    assert_eq!((fleet.deployed(), fleet.lab.runs().len()), ([true; 3], 1));
}

on_both_clis! {
    fn a_deploy_changes_nothing_that_terraform_or_status_looks_at(lab) {
        let registry = Registry::start(&lab);
        let image = registry.push("app:2", "2");
        let config = |description: &str| {
            let arguments = "paused = true\nschedule = \"0 3 * * *\"\nenv = { A = 1 }\nsecret_env = { B = 2 }\n\
                             lifecycle { ignore_changes = [image] }";
            job(&format!("description = \"{description}\"\n{arguments}"))
                + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"))
                + &format!("data \"scwjobs_job_definition\" \"it\" {{ id = {JOB}.id }}\n")
        };
        lab.configure(&config("before")).apply();
        let but_for_the_image = |mut job: Value| {
            job.as_object_mut().unwrap().retain(|name, _| !["image_uri", "updated_at"].contains(&name.as_str()));
            job
        };
        let before = lab.definition();

        lab.scwjobs(&format!("deploy --image {image} --job report")).ok();
        assert_eq!(but_for_the_image(lab.definition()), but_for_the_image(before.clone()));
        lab.scwjobs(&format!("deploy --image {image} --first report")).ok();
        let after = lab.definition();
        let note = |job: &Value| text(&job["environment_variables"][NOTE]).to_owned();
        assert!(note(&after).ends_with(&note(&before)));
        assert_eq!(but_for_the_image(without_note(after)), but_for_the_image(without_note(before)));
        lab.expect_empty_plan();
        lab.scwjobs("status").ok().says("paused");

        lab.configure(&config("after")).apply();
        assert_eq!(lab.state("data.scwjobs_job_definition.it")["env"], json!({ "A": "1" }));
        lab.scwjobs(&format!("deploy --image {image} --first report")).ok().says("is skipped");
        assert_eq!((lab.image_of("report"), lab.runs().len()), (image, 2));
        lab.destroy();
    }
}
