//! Under every reading of the emulator, the product works or fails with the cause.
//!
//! The readings that show only when a request or a run goes wrong also have tests in the provider's
//! own crate, on a paused clock.

use std::fs;

use scwjobs_emulator::{Attempt, Fault, Reading};
use serde_json::{Value, json};

use crate::harness::*;

/// Declares a test for each group of readings. A reading that is left out does not compile.
macro_rules! under_each {
    ($($name:ident: $($reading:ident)+;)+) => {
        mod the_demo_the_readme_and_a_workload_live_through {
            use super::*;

            const _: fn(Reading) = |reading| match reading {
                $($(Reading::$reading)|+ => {})+
            };

            $(#[test]
            fn $name() {
                let readings = [$(Reading::$reading),+];
                demo(&readings);
                life(&readings);
            })+
        }
    };
}

// Those of a group are about different parts of the API, so that none hides another.
under_each! {
    hidden_variables: HiddenVariables LaggingLists IgnoredEmptyVariables DuplicateReferences ReorderedPermissionSets;
    variables_hidden_in_lists: VariablesHiddenInLists ShiftingLists ShortVariables AtomicBatches OtherLogLabels;
    output_in_every_error: OutputInEveryError SmallPages ReservedVariables ShadowedVariables RunIdAsLabel;
    attempts_from_zero: AttemptsFromZero ShortPages ExtendedCron StricterReferenceRights BackwardLogs;
    failed_before_retry: FailedBeforeRetry ExactFilters OrphansAfterDelete StrictTags LateLogs;
    retry_as_new_run: RetryAsNewRun IgnoredStateFilter DeniedAfterDelete DuplicateSecretNames UnlistedPermissionSets;
    timeout_interrupts: TimeoutInterrupts JobFilterSuffices ScheduleAmongTriggers LargerSecrets SecretsReadOnce;
    long_queue: LongQueue KilledAtOnce SharedRateLimit DuplicateTriggerNames ForgivingQuotas;
    single_replica: SingleReplica UntypedQuotas SingleTrigger RepeatableDelete;
    args_drop_command: ArgsDropCommand SlowGrants EmptyTriggerCommand ReferencedSecretsStay;
    ignored_stop: IgnoredStop SlowSecrets MoreReferences AnyIamTag;
    refused_runs_start: RefusedRunsStart CheckedImages FewerReferences UniqueIamNames;
    quota_refuses_start: QuotaRefusesStart SmallerDisks UnstatedLimit KeyExpiryRequired;
    unlisted_run_quota: UnlistedRunQuota MergedVariables NoLatestEnabled KeyExpiryImposed;
    dropped_schedule: DroppedSchedule;
}

#[test]
#[ignore = "takes minutes: `make soak` runs it"]
fn soak_each_reading_alone() {
    for &reading in Reading::all() {
        println!("{reading}");
        demo(&[reading]);
        life(&[reading]);
    }
}

#[test]
fn the_readme_and_a_workload_live_through_the_default() {
    life(&[]);
}

#[test]
fn the_readme_and_a_workload_live_through_most_readings_at_once() {
    // Without a schedule, there would be less to get wrong.
    let mut readings = Reading::all().to_vec();
    readings.retain(|each| *each != Reading::DroppedSchedule);
    life(&readings);
}

const DROPPED_SCHEDULE: &str = "Scaleway has deprecated that field: use a scwjobs_job_trigger";

fn demo(readings: &[Reading]) {
    let lab = Lab::new();
    let mut command = lab.command(repository("scripts/demo.sh"));
    let flags = readings.iter().map(|each| format!("--reading={each}"));
    command.arg(binaries()).args(flags);
    let outcome = Running::start(&mut command).wait();
    if readings.contains(&Reading::DroppedSchedule) {
        outcome.fails().says(DROPPED_SCHEDULE);
    } else {
        outcome
            .ok()
            .says("succeeded with exit code 0")
            .says("Destroy complete! Resources: 2 destroyed");
    }
}

const WORKLOAD: &str = "
workload:
  name: billing
  scaleway:
    job:
      invoices:
        image: alpine:3
        retries: 1
        schedule: 17 6 * * *
        env: {WORKERS: 4, TOKEN: {secretRef: TOKEN}}
";

/// The module, and the two resources that neither it nor the README's example has.
const MORE: &str = r#"
module "workload" {
  source                       = "./workload"
  workload_yaml                = file("workload.yaml")
  secrets                      = { TOKEN = "token-${var.db_url}" }
  runner_extra_permission_sets = ["SecretManagerSecretAccess"]
  runner_expires_at            = null
}
resource "scwjobs_secret_wiring" "more" {
  job_definition_id = scwjobs_job_definition.report.id
  file              = "/more"
  value             = "file-${var.db_url}"
}
resource "scwjobs_job_trigger" "hourly" {
  job_definition_id = scwjobs_job_definition.report.id
  name              = "hourly"
  schedule          = "0 * * * *"
}
"#;

const RUNNER: &str = "module.workload.scwjobs_job_runner.runner[0]";

fn readme_example() -> String {
    code_blocks("README.md", "terraform").remove(0)
}

fn edit(lab: &Lab, file: &str, from: &str, to: &str) {
    lab.write(file, lab.read(file).replace(from, to));
}

/// Each resource that can be imported, by its address, with its attributes.
fn importable(lab: &Lab) -> Vec<(String, Value)> {
    let state: Value = serde_json::from_str(&lab.read("terraform.tfstate")).unwrap();
    let resources = state["resources"].as_array().unwrap().iter();
    let importable = resources
        .filter(|each| each["type"] != "scwjobs_job_run")
        .map(|each| {
            let instance = &each["instances"][0];
            let module = each["module"].as_str().map(|module| format!("{module}."));
            let index = instance.get("index_key").map(|key| format!("[{key}]"));
            let address = format!(
                "{}{}.{}{}",
                module.unwrap_or_default(),
                text(&each["type"]),
                text(&each["name"]),
                index.unwrap_or_default()
            );
            (address, instance["attributes"].clone())
        });
    importable.collect()
}

/// Expects one of everything, with the secrets made from `value`.
#[track_caller]
fn expect_as_declared(lab: &Lab, value: &str) {
    let cloud = lab.emulator.snapshot();
    let mut wired: Vec<_> = cloud
        .definitions
        .iter()
        .map(|job| wired_in(&cloud, job))
        .collect();
    wired.sort();
    let (file, token) = (format!("file-{value}"), format!("token-{value}"));
    assert_eq!(
        wired,
        [
            map([("/more", &file), ("DB_URL", value)]),
            map([("TOKEN", &token)])
        ]
    );
    let counts = [
        &cloud.triggers,
        &cloud.applications,
        &cloud.policies,
        &cloud.api_keys,
    ]
    .map(Vec::len);
    assert_eq!(
        (counts, cloud.references.len(), lab.live_secrets().len()),
        ([1; 4], 3, 3)
    );
}

/// Where a reading rules the configuration out, expects the cause and follows the remedy.
fn meet_refusals(lab: &Lab, readings: &[Reading]) {
    let mut causes = Vec::new();
    let mut remedies = Vec::new();
    for reading in readings {
        match reading {
            Reading::SmallerDisks => {
                causes.push("Set a lower `storage`, such as 10000");
                remedies.push((
                    "workload.yaml",
                    "retries: 1",
                    "retries: 1\n        storage: 10000".to_owned(),
                ));
            }
            Reading::KeyExpiryRequired => {
                let soon = jiff::Timestamp::now()
                    .checked_add(jiff::SignedDuration::from_hours(48))
                    .unwrap();
                causes.push("`runner_expires_at`");
                remedies.push(("more.tf", "null", format!("\"{soon:.0}\"")));
            }
            Reading::DroppedSchedule => {
                causes.push(DROPPED_SCHEDULE);
                remedies.extend(
                    ["main.tf", "workload.yaml"].map(|file| (file, "schedule", "#".to_owned())),
                );
            }
            _ => {}
        }
    }
    if !causes.is_empty() {
        causes
            .into_iter()
            .fold(lab.try_apply().fails(), Outcome::says);
    }
    for (file, from, to) in remedies {
        edit(lab, file, from, &to);
    }
}

/// Creates, runs, rotates, imports and destroys the README's example and a workload.
fn life(readings: &[Reading]) {
    let mut lab = Lab::new();
    // Only a list of several pages can shift.
    let short_pages = readings
        .contains(&Reading::ShiftingLists)
        .then_some(Reading::ShortPages);
    lab.emulator
        .set_readings(readings.iter().copied().chain(short_pages));
    fs::remove_file(lab.path("versions.tf")).unwrap();
    lab.configure(&readme_example());
    lab.copy(&repository("modules/workload"), "workload");
    lab.write("workload.yaml", WORKLOAD);
    lab.write("more.tf", MORE);
    lab.run("get").ok();
    let succeeded = |lab: &Lab| {
        lab.run_states()
            .iter()
            .filter(|state| *state == "succeeded")
            .count()
    };

    lab.set_env("TF_VAR_db_url", "first");
    meet_refusals(&lab, readings);
    lab.apply();
    expect_as_declared(&lab, "first");
    assert_eq!(lab.run_states(), ["succeeded"]);

    lab.set_env("TF_VAR_db_url", "second");
    lab.apply();
    expect_as_declared(&lab, "second");
    assert_eq!(lab.run_states(), ["succeeded"; 2]);

    let resources = importable(&lab);
    let attributes = |address: &str| {
        &resources
            .iter()
            .find(|(each, _)| each == address)
            .unwrap()
            .1
    };
    let invoices =
        text(&attributes("module.workload.scwjobs_job_definition.job[\"invoices\"]")["id"]);
    lab.script([Attempt::exits(1), Attempt::exits(0)]);
    let mut as_runner = lab.command("terraform-provider-scwjobs");
    as_runner
        .args(["run", "--job", invoices])
        .env("SCW_SECRET_KEY", text(&attributes(RUNNER)["secret_key"]));
    let ran = Running::start(&mut as_runner).wait();
    if readings.contains(&Reading::RetryAsNewRun)
        && readings.contains(&Reading::VariablesHiddenInLists)
    {
        ran.fails().says("Scaleway may yet retry it");
        wait_until("the retry succeeds", || succeeded(&lab) == 3);
    } else {
        ran.ok();
    }
    assert_eq!(succeeded(&lab), 3);

    let addresses: Vec<_> = resources
        .iter()
        .map(|(address, _)| address.as_str())
        .collect();
    lab.run(&format!("state rm {}", addresses.join(" "))).ok();
    let imports = resources.iter().map(|(address, attributes)| {
        format!("import {{\nto = {address}\nid = {}\n}}\n", attributes["id"])
    });
    lab.write("imports.tf", imports.collect::<String>());
    let runs = lab.runs().len();
    lab.apply().says("6 imported, 0 added").says("0 destroyed");
    expect_as_declared(&lab, "second");
    assert_eq!(lab.runs().len(), runs);

    lab.destroy();
}

fn trigger(name: &str) -> String {
    format!(
        "resource \"scwjobs_job_trigger\" \"{name}\" {{\njob_definition_id = {JOB}.id\nname = \"{name}\"\nschedule = \"0 * * * *\"\n}}\n"
    )
}

#[test]
fn a_change_that_a_reading_rules_out_fails_with_the_cause() {
    let plain = job("env = { A = 1, B = 2 }");
    let secret = job("secret_env = { A = 1 }");
    let latest_enabled = "resource \"scwjobs_secret\" \"s\" {\nname = \"s\"\nvalue = 1\n}\n"
        .to_owned()
        + &job(
            "secret_reference {\nfile = \"/a\"\nsecret_id = scwjobs_secret.s.id\nsecret_version = \"latest_enabled\"\n}",
        );
    for (reading, before, after, cause) in [
        (
            Reading::MergedVariables,
            &plain,
            job("env = { A = 1 }"),
            "these are not as they were sent: [\"B\"]",
        ),
        (
            Reading::ReservedVariables,
            &plain,
            job("env = { SCW_SECRET_KEY = 1 }"),
            "names that start with SCW_ are reserved",
        ),
        (
            Reading::CheckedImages,
            &plain,
            plain.replace("alpine", "rg.fr-par.scw.cloud/a/b"),
            "Push the image before applying",
        ),
        (
            Reading::DroppedSchedule,
            &plain,
            job("schedule = \"0 3 * * *\""),
            DROPPED_SCHEDULE,
        ),
        (
            Reading::ExtendedCron,
            &plain,
            job("schedule = \"@daily\""),
            "five cron fields",
        ),
        (
            Reading::SingleTrigger,
            &secret,
            secret.clone() + &trigger("a") + &trigger("b"),
            "triggers_per_job_definition",
        ),
        (
            Reading::NoLatestEnabled,
            &plain,
            latest_enabled,
            "must be a number or latest",
        ),
        (
            Reading::SingleReplica,
            &plain,
            plain.clone() + &run("replicas = 2"),
            "Not every replica started",
        ),
        (
            Reading::ShadowedVariables,
            &secret,
            secret.clone() + &run("env = { A = 2 }"),
            "gets the variable A as a secret",
        ),
        (
            Reading::UniqueIamNames,
            &plain,
            two_runners(),
            "Choose a `name` that no application or policy",
        ),
    ] {
        let lab = Lab::new();
        lab.emulator.set_readings([reading]);
        lab.configure(before).apply();
        lab.configure(&after).try_apply().fails().says(cause);
        lab.configure(before).destroy();
    }
}

fn two_runners() -> String {
    "resource \"scwjobs_job_runner\" \"here\" {}\n\
     resource \"scwjobs_job_runner\" \"there\" { project_id = \"11111111-2222-4333-8444-555555555555\" }"
        .to_owned()
}

#[test]
fn a_quota_or_a_right_that_is_refused_in_another_form_is_still_named() {
    let mut lab = Lab::new();
    lab.emulator
        .set_readings([Reading::UntypedQuotas, Reading::StricterReferenceRights]);
    let secret = lab.foreign_secret("theirs", "x");
    lab.emulator.set_secret_quota(1);
    lab.configure(&job("secret_env = { A = 1 }"))
        .try_apply()
        .fails()
        .says("too many secrets: at most 1");

    lab.restrict_key(
        &[
            "ServerlessJobsFullAccess",
            "SecretManagerReadOnly",
            "SecretManagerSecretAccess",
        ],
        &[],
    );
    lab.set_env("SCWJOBS_CLOCK_SPEED", "500");
    lab.configure(&job(&format!(
        "secret_reference {{\nfile = \"/a\"\nsecret_id = \"{secret}\"\n}}"
    )));
    lab.try_apply()
        .fails()
        .says("action: write; resource: secret");
}

#[test]
fn a_job_that_was_deleted_elsewhere_is_made_again_however_that_shows() {
    for reading in [Reading::DeniedAfterDelete, Reading::OrphansAfterDelete] {
        let lab = Lab::new();
        lab.emulator.set_readings([reading]);
        lab.configure(&(job("secret_env = { A = \"a\" }") + &trigger("hourly")))
            .apply();
        lab.api_delete(&format!(
            "{JOBS}/job-definitions/{}",
            text(&lab.definition()["id"])
        ));
        lab.apply();
        let cloud = lab.emulator.snapshot();
        assert_eq!(
            (lab.wired(), cloud.references.len(), cloud.triggers.len()),
            (map([("A", "a")]), 1, 1)
        );
        lab.destroy();
    }
}

#[test]
fn a_schedule_with_an_extension_is_left_to_the_server() {
    let lab = Lab::new();
    lab.configure(&job("schedule = \"0 0 L * *\""));
    lab.try_apply().fails().says("must be a cron expression");
    lab.emulator.set_readings([Reading::ExtendedCron]);
    lab.apply().says("Doubtful schedule");
}

#[test]
fn a_job_whose_image_has_left_the_registry_can_be_destroyed() {
    let lab = Lab::new();
    let config = job("schedule = \"0 3 * * *\"\nsecret_env = { A = 1 }");
    lab.configure(&config.replace("alpine", "rg.fr-par.scw.cloud/a/b"))
        .apply();
    lab.emulator.set_readings([Reading::CheckedImages]);
    lab.destroy();
}

#[test]
fn a_trigger_that_fires_without_the_jobs_command_is_called_out_by_the_next_plan() {
    const WARNING: &str = "A trigger may not run the job's command";
    let lab = Lab::new();
    lab.configure(&(job("") + &trigger("hourly"))).apply();
    let fire = || {
        lab.emulator
            .fire_trigger(text(&lab.emulator.snapshot().triggers[0]["id"]))
    };
    fire();
    lab.configure(&(job("command = [\"report\"]") + &trigger("hourly")))
        .apply();
    fire();
    lab.run("plan").ok().omits(WARNING);

    lab.emulator.set_readings([Reading::EmptyTriggerCommand]);
    fire();
    assert_eq!(lab.runs()[2]["startup_command"], json!([]));
    lab.run("plan")
        .ok()
        .says(WARNING)
        .says(text(&lab.runs()[2]["id"]));
}

#[test]
fn a_job_that_a_lagging_list_let_be_made_twice_is_called_out_by_the_next_plan() {
    let lab = Lab::new();
    let left_by_a_kill = lab.foreign_job("report", json!({}));
    let empty = json!({ "job_definitions": [], "total_count": 0 });
    lab.inject(move |call| {
        is(call, "GET", "/job-definitions").then(|| Fault::Refuse {
            status: 200,
            body: empty.clone(),
        })
    });
    lab.configure(&job("")).apply();
    lab.heal();
    lab.run("plan")
        .ok()
        .says("The job may exist twice")
        .says(text(&left_by_a_kill["id"]));
    lab.configure(&job("allow_duplicate_name = true")).apply();
    lab.run("plan").ok().omits("may exist twice");
}

/// Kills an apply at its POST to `killed_at`, and applies again while the list of `kind` shows
/// nothing of what the first one made.
fn apply_again_within_the_lag(lab: &Lab, killed_at: &'static str, kind: &'static str) {
    let running = lab.apply_until(move |call| is(call, "POST", killed_at), Fault::HangBefore);
    wait_until("something is made", || !lab.leftovers().is_empty());
    running.kill();
    lab.inject(move |call| {
        is(call, "GET", &format!("/{kind}")).then(|| Fault::Refuse {
            status: 200,
            body: json!({ kind: [], "total_count": 0 }),
        })
    });
    lab.try_apply().ok();
    lab.heal();
}

#[test]
fn a_runner_that_a_lagging_list_hid_is_called_out_by_the_next_plan() {
    const WARNING: &str = "The runner may exist twice";
    let lab = Lab::new();
    lab.configure("resource \"scwjobs_job_runner\" \"it\" {}\n");
    apply_again_within_the_lag(&lab, "/api-keys", "applications");

    let left = text(&lab.emulator.snapshot().applications[0]["id"]).to_owned();
    lab.run("plan").ok().says(WARNING).says(&left);
    lab.api_delete(&format!("{IAM}/applications/{left}"));
    lab.run("plan").ok().says("No changes").omits(WARNING);
}
