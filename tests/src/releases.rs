//! Both ways of the guide to releases, from the first push to going forward after a rollback.

use std::sync::{Arc, Mutex};

use scwjobs_emulator::Attempt;

use crate::harness::{registry::Registry, *};

const GUIDE: &str = "docs/guides/releases.md";

fn guide(language: &str, number: usize, registry: &Registry) -> String {
    code_blocks(GUIDE, language)[number].replace("rg.fr-par.scw.cloud", &registry.host)
}

/// Has each run fail if it has the `broken` image. Gives the image of each run so far.
fn record_migrations(lab: &Lab, broken: &str) -> impl Fn() -> Vec<String> + use<> {
    let images = Arc::new(Mutex::new(Vec::new()));
    let (recorded, emulator, broken) = (images.clone(), lab.emulator.clone(), broken.to_owned());
    lab.emulator.script_runs(move |run| {
        let mut jobs = emulator.snapshot().definitions.into_iter();
        let job = jobs
            .find(|job| job["id"] == run["job_definition_id"])
            .unwrap();
        recorded
            .lock()
            .unwrap()
            .push(text(&job["image_uri"]).to_owned());
        vec![Attempt::exits(i32::from(job["image_uri"] == broken))]
    });
    move || images.lock().unwrap().clone()
}

on_both_clis! {
    fn with_the_image_in_terraform(lab) {
        let registry = Registry::start(&lab);
        let migrations = record_migrations(&lab, &registry.push("acme/app:spare", "broken"));
        lab.write("terraform.tfvars", "db_url = \"one\"");
        lab.configure(&guide("terraform", 0, &registry));
        lab.try_apply().fails().says("has no such image");

        let first = registry.push("acme/app:main", "1");
        lab.apply();
        assert_eq!(lab.image_of("app-report"), first);
        lab.write("terraform.tfvars", "db_url = \"rotated\"");
        lab.apply();

        let broken = registry.push("acme/app:main", "broken");
        lab.try_apply().fails().says(&format!("\"{first}\" -> \"{broken}\"")).says("This plan runs a job").says("Run of migrate failed");
        assert_eq!(lab.image_of("app-report"), first);
        let second = registry.push("acme/app:main", "2");
        lab.apply();
        assert_eq!(lab.image_of("app-report"), second);

        lab.run(&format!("apply -auto-approve -var image={first}")).ok();
        lab.run(&format!("plan -detailed-exitcode -var image={first}")).ok();
        assert_eq!(lab.image_of("app-report"), first);
        lab.apply();
        assert_eq!(lab.image_of("app-report"), second);
        assert_eq!(migrations(), [&first, &broken, &second, &first, &second].map(String::clone));

        drop(registry);
        lab.run("destroy -auto-approve -refresh=false").ok();
    }

    fn with_the_image_from_ci(lab) {
        let registry = Registry::start(&lab);
        let [first, broken, second] = ["1", "broken", "2"].map(|tag| registry.push(&format!("acme/app:{tag}"), tag));
        let migrations = record_migrations(&lab, &broken);
        lab.write("terraform.tfvars", "db_url = \"one\"");
        lab.configure(&guide("terraform", 1, &registry)).apply();

        let shell = |command: &str, tag: &str| {
            let script = format!("scwjobs() {{ exec -a scwjobs terraform-provider-scwjobs \"$@\"; }}; {command}");
            let mut bash = lab.command("bash");
            bash.args(["-c", &script]).env("IMAGE", registry.image(&format!("acme/app:{tag}")));
            let outcome = Running::start(&mut bash).wait();
            lab.expect_empty_plan();
            outcome
        };
        let workflow = guide("yaml", 0, &registry);
        let command = workflow.lines().find_map(|line| line.strip_prefix("  - run: ")).unwrap();
        let expect_all_on = |image: &str| {
            assert_eq!([lab.image_of("migrate"), lab.image_of("app-report")], [image; 2]);
        };

        shell(command, "1").ok().says("whose old tag names this image: migrate, app-report");
        shell(command, "broken").fails().says("Run of migrate failed").says("No job has the new digest");
        expect_all_on(&first);

        let released = shell(command, "2").ok().says("The run of migrate has succeeded");
        expect_all_on(&second);
        let rollback = released.stdout.lines().last().unwrap();
        assert_eq!(rollback, format!("  scwjobs deploy --image {first} --first migrate --job app-report"));
        lab.write("terraform.tfvars", "db_url = \"rotated\"");
        lab.apply();
        lab.expect_no_write(|| shell(command, "2").ok().says("is skipped").says(rollback.trim()));

        shell(rollback, "").ok();
        expect_all_on(&first);
        shell(command, "2").ok();
        shell(&rollback.replace("--first", "--job"), "").ok();
        expect_all_on(&first);
        shell(command, "2").ok();
        expect_all_on(&second);
        assert_eq!(migrations(), [&first, &broken, &second, &first, &second, &second].map(String::clone));
        lab.scwjobs("status").ok();
        lab.destroy();
    }
}
