//! The worked examples, with an emulator that really runs their commands.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{registry::Registry, *};

fn example(cli: &'static str, name: &str) -> Lab {
    let lab = Lab::executing(cli);
    fs::remove_file(lab.path("versions.tf")).unwrap();
    lab.copy(&repository("examples").join(name), ".");
    lab
}

fn set_variables(lab: &Lab, variables: Value) {
    lab.write("terraform.tfvars.json", variables.to_string());
}

/// What each run printed, oldest first.
fn logs(lab: &Lab) -> Vec<String> {
    let mut runs = lab.runs();
    runs.sort_by_key(|run| text(&run["created_at"]).parse::<jiff::Timestamp>().unwrap());
    let log = |run: &Value| lab.emulator.run_log(text(&run["id"])).join("\n");
    runs.iter().map(log).collect()
}

#[test]
fn a_release_is_deployed_only_after_its_one_migration() {
    let lab = example("terraform", "migrate-then-deploy");
    let registry = Registry::start(&lab);
    let deployed = || lab.state("terraform_data.deployment")["output"]["value"].clone();
    let (image, first) = (registry.image("app:main"), registry.push("app:main", "1"));
    set_variables(&lab, json!({ "image": image, "db_password": "one" }));
    lab.apply().omits("Doubtful");
    assert_eq!(deployed(), first);

    set_variables(&lab, json!({ "image": image, "db_password": "two" }));
    lab.apply();
    assert_eq!(lab.wired(), map([("DB_PASSWORD", "two")]));
    assert_eq!(logs(&lab), [format!("Migrated to {first}")]);

    let second = registry.push("app:main", "2");
    let broken = json!({ "image": image, "db_password": "two", "migrate_command": ["false"] });
    set_variables(&lab, broken);
    lab.try_apply().fails();
    assert_eq!(deployed(), first);

    set_variables(&lab, json!({ "image": image, "db_password": "two" }));
    lab.apply();
    assert_eq!(deployed(), second);
    assert_eq!(
        logs(&lab)[1..],
        [String::new(), format!("Migrated to {second}")]
    );
    lab.destroy();
}

fn converge(cli: &'static str) {
    let lab = example(cli, "converge-from-document");
    let first = lab.read("teams.yaml");
    lab.apply().omits("Doubtful");
    lab.expect_no_write(|| lab.try_apply().ok());

    let second = first.replace("access: read", "access: admin");
    lab.write("teams.yaml", &second);
    lab.apply().says("- access: read + access: admin");
    let printed = [first, second].map(|yaml| format!("Converging to:\n{}", yaml.trim_end()));
    assert_eq!(logs(&lab), printed);
    lab.destroy();
}

#[test]
fn a_changed_document_shows_its_diff_and_runs_once() {
    converge("terraform");
}

#[test]
fn a_changed_document_runs_once_with_opentofu() {
    converge("tofu");
}

#[test]
fn a_fleet_is_counted_beside_the_runs_that_were_there() {
    let lab = example("terraform", "fleet");
    let other = lab.foreign_job("other", json!({ "startup_command": ["sleep", "3600"] }));
    let earlier = lab.foreign_run(&other);
    let running = || {
        let runs = lab.runs().into_iter();
        let running = runs.filter(|run| run["state"] == "running");
        running.map(|run| run["id"].clone()).collect::<Vec<_>>()
    };
    wait_until("the earlier run is running", || running().len() == 1);

    set_variables(&lab, json!({ "other_running": 1 }));
    lab.apply().omits("Doubtful").omits("were expected");
    let before = running();
    assert_eq!(before.len(), 6);
    let miscounted = lab.run("plan -var other_running=0").ok();
    miscounted.says("has 6 running runs, and 5 were expected");

    let fleet = json!({ "ingest": { "replicas": 1 }, "render": { "replicas": 2, "cpu": 2000, "memory": 4096 } });
    set_variables(&lab, json!({ "other_running": 1, "fleet": fleet }));
    lab.apply().omits("were expected");
    let after = running();
    let kept = after.iter().filter(|id| before.contains(id)).count();
    assert_eq!((after.len(), kept), (4, 3));

    lab.run("destroy -auto-approve").ok();
    assert_eq!(running(), [earlier["id"].clone()]);
}

#[test]
fn the_plan_job_plans_the_ref_and_directory_of_each_run() {
    let lab = example("terraform", "plan-job");
    let commit = |tag: &str| {
        for directory in ["network", "my apps"] {
            let output = format!("output \"from\" {{ value = \"{directory} at {tag}\" }}");
            lab.write(&format!("../infra/{directory}/main.tf"), output);
        }
        let steps = "git init -q && git add . && git -c user.name=test \
                     -c user.email=test@example.test commit -qm \"$0\" && git tag \"$0\"";
        let mut git = lab.command("sh");
        git.args(["-c", steps, tag])
            .current_dir(lab.path("../infra"));
        Running::start(&mut git).wait().ok();
    };
    commit("v1");
    commit("v2");
    // A job gets the emulator's PATH, which need not have the tools that the tests use.
    let found = Running::start(lab.command("sh").args(["-c", "command -v tofu"]));
    set_variables(
        &lab,
        json!({
            "git_url": format!("file://{}", lab.path("../infra").display()),
            "git_password": "hunter2",
            "cli": found.wait().ok().stdout.trim(),
            "plans": { "review": { "git_ref": "v1", "directory": "network" } },
        }),
    );
    lab.apply().omits("Doubtful").omits("hunter2");
    let job = lab.definition();
    assert_eq!(job["job_timeout"], "3600s");
    assert!(!job.to_string().contains("hunter2"));
    assert_eq!(lab.wired()["GIT_PASSWORD"], "hunter2");

    let run = |env: Value| {
        lab.start_scwjobs(&["run", "--job", "plan", "--env", &env.to_string()])
            .wait()
    };
    run(json!({ "GIT_REF": "v2", "DIRECTORY": "my apps" })).ok();
    run(json!({ "DIRECTORY": "network" })).fails();
    let logs = logs(&lab);
    let expected = ["network at v1", "my apps at v2", "give each run a branch"];
    assert_eq!(logs.len(), expected.len());
    for (log, phrase) in logs.iter().zip(expected) {
        assert_eq!(log.matches(phrase).count(), 1, "{log}");
    }
    lab.destroy();
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

#[test]
fn a_backfill_loads_each_day_once() {
    let lab = example("terraform", "backfill");
    set_variables(&lab, json!({ "first_day": "2027-02-27", "days": 2 }));
    lab.apply().omits("Doubtful");
    set_variables(&lab, json!({ "first_day": "2027-02-27", "days": 3 }));
    lab.apply().says("This plan runs 1 task");
    let days = ["2027-02-27", "2027-02-28", "2027-03-01"];
    assert_eq!(
        sorted(logs(&lab)),
        days.map(|day| format!("Loading --day {day}"))
    );
    lab.destroy();
}

#[test]
fn a_release_is_deployed_only_after_every_tenant_is_migrated() {
    let lab = example("tofu", "migrate-tenants");
    let registry = Registry::start(&lab);
    let [first, second] = ["1", "2"].map(|tag| registry.push(&format!("app:{tag}"), tag));
    let deployed = || lab.state("terraform_data.deployment")["output"]["value"].clone();
    set_variables(&lab, json!({ "image": first, "db_password": "one" }));
    lab.apply().omits("Doubtful");

    let broken = [
        "sh",
        "-c",
        "test $TASK_KEY != initech && echo Migrated $TASK_KEY to $SCW_SLS_IMAGE",
    ];
    set_variables(
        &lab,
        json!({ "image": second, "db_password": "one", "migrate_command": broken }),
    );
    lab.try_apply().fails().says("2 succeeded, 1 failed");
    assert_eq!(deployed(), first);

    set_variables(&lab, json!({ "image": second, "db_password": "one" }));
    lab.apply();
    assert_eq!(deployed(), second);
    for image in [&first, &second] {
        set_variables(&lab, json!({ "image": image, "db_password": "one" }));
        lab.apply();
    }
    let mut expected = vec![String::new()];
    for tenant in ["acme", "globex", "initech"] {
        expected.extend(
            [&first, &second, &first, &second].map(|image| format!("Migrated {tenant} to {image}")),
        );
    }
    assert_eq!(sorted(logs(&lab)), sorted(expected));
    lab.destroy();
}

#[test]
fn the_guide_to_batches_quotes_its_examples_and_its_chain_runs_in_order() {
    let blocks = code_blocks("docs/guides/batches.md", "terraform");
    for (block, name) in blocks.iter().zip(["backfill", "migrate-tenants"]) {
        let source = fs::read_to_string(repository("examples").join(name).join("main.tf"));
        assert!(source.unwrap().contains(block), "{name}");
    }

    let lab = example("terraform", "backfill");
    lab.write(
        "chain.tf",
        format!("variable \"export_id\" {{}}\n{}", blocks[2]),
    );
    set_variables(&lab, json!({ "days": 0, "export_id": "1" }));
    lab.apply().omits("Doubtful");
    assert_eq!(
        logs(&lab),
        [
            "Loading prepare",
            "Loading",
            "Loading",
            "Loading",
            "Loading merge"
        ]
    );
}
