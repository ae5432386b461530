//! Users' tests of their own modules: with a mocked provider, and against the emulator.

use std::fs;

use crate::harness::*;

/// Without the lab's own emulator, so that a test has only what its command gives it.
fn cut_off(mut lab: Lab) -> Lab {
    lab.use_mirror();
    lab.env.retain(|name, _| !name.starts_with("SCW_"));
    lab.set_env("SCW_API_URL", "http://127.0.0.1:1");
    lab.set_env("TF_CLI_ARGS", "-no-color");
    lab
}

fn shell(lab: &Lab, script: &str) -> Outcome {
    Running::start(lab.command("bash").args(["-euc", script])).wait()
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

on_both_clis! {
    fn the_workload_module_passes_its_own_tests(lab) {
        let lab = cut_off(lab);
        fs::remove_file(lab.path("versions.tf")).unwrap();
        lab.copy(&repository("modules/workload"), ".");
        lab.run("init").ok();
        lab.run("test -filter=tests/mocked.tftest.hcl").ok().says("2 passed");
        shell(&lab, &format!("scwjobs-emulator --quick -- {} test -filter=tests/emulated.tftest.hcl", lab.cli)).ok().says("3 passed");
    }

    fn the_mocks_serve_a_job_its_runs_and_its_status(lab) {
        let config = [
            job("region = \"fr-par\""),
            run(""),
            format!("resource \"scwjobs_job_batch\" \"b\" {{\njob_definition_id = {JOB}.id\nname = \"b\"\nshards = 2\n}}\n"),
            format!("data \"scwjobs_job_status\" \"s\" {{ job_definition_id = {JOB}.id }}\n"),
        ];
        test_with_mocks(lab, &[config.concat()]);
    }

    fn a_module_that_pins_an_image_is_tested_with_no_registry(lab) {
        let module = read("examples/data-sources/scwjobs_image/data-source.tf").replace("rg.fr-par.scw.cloud", "127.0.0.1:1");
        let overriding = code_blocks("docs/guides/testing.md", "hcl").concat();
        lab.write("tests/all.tftest.hcl", overriding + "run \"apply\" {}\n");
        lab.configure(&module).run("test").ok().says("1 passed");
        test_with_mocks(lab, &[module]);
    }

    fn the_mocks_serve_the_examples(lab) {
        let example = |name| read(&format!("examples/resources/scwjobs_{name}/resource.tf"));
        test_with_mocks(lab, &["job_trigger", "job_identity", "job_runner", "secret", "secret_wiring"].map(example));
    }
}

/// Applies each configuration under each form of the mock that the CLI has.
fn test_with_mocks(lab: Lab, configs: &[String]) {
    let lab = cut_off(lab);
    let mut forms = vec![read("mocks/inline.tftest.hcl")];
    if lab.cli == "terraform" {
        lab.copy(
            &repository("mocks/scwjobs.tfmock.hcl"),
            "mocks/scwjobs.tfmock.hcl",
        );
        forms.push("mock_provider \"scwjobs\" { source = \"./mocks\" }\n".to_owned());
    }
    lab.configure(&job("")).run("init").ok();
    for form in &forms {
        lab.write(
            "tests/all.tftest.hcl",
            format!("{form}run \"apply\" {{}}\n"),
        );
        for config in configs {
            let test = if config.contains("\"db_url\"") {
                "test -var db_url=x"
            } else {
                "test"
            };
            lab.configure(config).run(test).ok().says("1 passed");
        }
    }
}

#[test]
fn the_commands_of_the_guide_to_testing_work() {
    let lab = cut_off(Lab::new());
    let blocks = |language| code_blocks("docs/guides/testing.md", language);
    fs::remove_file(lab.path("versions.tf")).unwrap();
    lab.copy(
        &repository("mocks/scwjobs.tfmock.hcl"),
        "tests/mocks/scwjobs.tfmock.hcl",
    );
    for block in blocks("terraform") {
        let name = block.lines().next().unwrap().trim_start_matches("# ");
        lab.write(name, &block);
    }
    let commands: String = blocks("shell")
        .into_iter()
        .filter(|block| !block.contains("cargo"))
        .collect();
    let tested = shell(&lab, &commands).ok().says("[greeter] Hello, Ada");
    assert_eq!(tested.stdout.matches("1 passed").count(), 2);
}

#[test]
fn the_emulator_exits_as_its_command_did_and_hides_the_real_account() {
    let mut lab = cut_off(Lab::new());
    lab.set_env("SCW_PROFILE", "prod");
    let emulated = |command: &str| shell(&lab, &format!("exec scwjobs-emulator -- {command}"));
    let listed = emulated("terraform-provider-scwjobs jobs --json").ok();
    assert_eq!(listed.stdout, "[]\n");
    emulated("sh -c 'exit 7'").exits(7);
    emulated("").exits(2).says("give a command");
    emulated("sh -c 'kill -KILL $$'").exits(137);
    emulated("no-such-program")
        .exits(127)
        .says("cannot run no-such-program");

    let script = "trap 'terraform-provider-scwjobs jobs; exit 5' TERM; echo ready; while sleep 0.05; do :; done";
    let running = Running::start(
        lab.command("scwjobs-emulator")
            .args(["--", "sh", "-c", script]),
    );
    wait_until("the command runs", || running.printed().contains("ready"));
    running.send("TERM");
    running.wait().exits(5).says("There is no job");
}
