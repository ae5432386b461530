//! The guides that a newcomer meets first, applied as they are written.

use serde_json::json;

use crate::harness::*;

fn guide(name: &str, language: &str) -> Vec<String> {
    code_blocks(&format!("docs/guides/{name}.md"), language)
}

#[test]
fn the_first_job_is_the_readmes_and_its_commands_work() {
    let config = guide("first-job", "terraform").remove(0);
    assert_eq!(config, code_blocks("README.md", "terraform")[0]);
    let lab = Lab::executing("terraform");
    std::fs::remove_file(lab.path("versions.tf")).unwrap();
    lab.write("main.tf", config);
    lab.use_mirror();
    let script = format!(
        "scwjobs() {{ terraform-provider-scwjobs \"$@\"; }}\n{}terraform plan -detailed-exitcode",
        guide("first-job", "shell").concat()
    );
    let ran = Running::start(lab.command("bash").args(["-ec", &script])).wait();
    ran.ok()
        .says("Report sent JOB")
        .says("The job is healthy")
        .omits("Doubtful");
}

on_both_clis! {
    fn a_crontab_line_and_a_cronjob_become_jobs(lab) {
        lab.write("terraform.tfvars", "token = \"one\"");
        lab.configure(&guide("from-cron", "terraform").concat()).apply().omits("Doubtful");
        assert_eq!(lab.job_named("purge")["cron_schedule"], json!({ "schedule": "0 3 * * *", "timezone": "Europe/Paris" }));
        let sync = lab.job_named("sync");
        assert_has(&sync, json!({ "cpu_limit": 500, "memory_limit": 512, "retry_policy": { "max_retries": 2 } }));
        assert_eq!(wired_in(&lab.emulator.snapshot(), &sync), map([("TOKEN", "one"), ("/etc/sync.ini", "a=1")]));
    }
}

#[test]
fn a_script_runs_with_no_image_of_its_own() {
    let lab = Lab::executing("terraform");
    lab.write("cleanup.sh", guide("scripts", "sh").concat());
    lab.configure(&guide("scripts", "terraform").concat())
        .apply()
        .omits("Doubtful");
    let command = guide("scripts", "shell").concat();
    let ran = lab.scwjobs(command.trim().trim_start_matches("scwjobs "));
    ran.ok().says("Removing what is older than 7 days");
}

#[test]
fn a_database_client_gets_its_password_or_its_identitys_key() {
    let lab = Lab::new();
    lab.write("terraform.tfvars", "db_password = \"one\"");
    lab.configure(&guide("database", "terraform").concat())
        .apply()
        .omits("Doubtful");
    let (snapshot, query) = (lab.emulator.snapshot(), lab.job_named("query"));
    assert_eq!(
        wired_in(&snapshot, &lab.job_named("vacuum")),
        map([("PGPASSWORD", "one")])
    );
    assert_eq!(
        query["environment_variables"]["PGUSER"],
        snapshot.applications[0]["id"]
    );
    assert!(wired_in(&snapshot, &query).contains_key("SCW_SECRET_KEY"));
}
