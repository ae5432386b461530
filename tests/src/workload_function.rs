//! The provider's functions, through the real CLIs.

use serde_json::json;

use crate::harness::*;

const READ: &str = r#"output "read" {
    value = provider::scwjobs::workload(file("workload.yaml"), ["DB_URL", null])
}"#;

const FAULTY: &str = "\
workload:
  name: My_Reports
  scaleway:
    iam:
      application: {job-runner: {}}
      apiKey: {reader: {}}
    job:
      Nightly:
        image: alpine
        project_id: 11111111-2222-4333-8444-555555555555
        shedule: 17 6 * * *
        cpu: 500
        cpu: 600
        retries: 9
        env:
          LIST: [hunter2]
          URL: {secretRef: DB_URI}
          KEY: {apiKey: writer, field: token}
";

on_both_clis! {
    fn a_file_saved_on_windows_keeps_its_values_as_typed(lab) {
        let yaml = "\u{feff}---\n# Shared by all\nx-base: &base {image: 'alpine:3', cpu: 250}\n\
            workload:\n  name: reports\n  scaleway:\n    iam: {apiKey: {reader: {}}}\n    job:\n\
            \x20     nightly:\n        <<: *base\n        args: [01234]\n        schedule: null\n\
            \x20       env: {A: 1.10, B: NO, C: {secretRef: DB_URL}, D: {apiKey: reader, field: access_key}}\n";
        lab.write("workload.yaml", yaml.replace('\n', "\r\n"));
        lab.configure(READ).apply();
        assert_eq!(lab.output("read"), json!({
            "name": "reports", "runner_name": "reports-job-runner", "warnings": [],
            "jobs": { "nightly": {
                "name": "reports-nightly", "image": "alpine:3", "command": null, "args": ["01234"],
                "cpu": 250, "memory": 2048, "storage": 10240, "timeout": "1h", "retries": 0,
                "schedule": null, "timezone": null, "paused": false, "env": { "A": "1.10", "B": "NO" },
                "secret_refs": { "C": "DB_URL" },
                "api_keys": { "D": { "key": "reader", "field": "access_key" } },
            }},
        }));
    }

    fn every_fault_is_reported_at_once_with_its_line_and_path(lab) {
        lab.write("workload.yaml", FAULTY);
        let mut refused = lab.configure(READ).run("plan").fails().says("has 12 faults").omits("hunter2");
        for fault in [
            "line 2, workload.name: \"My_Reports\" is not kebab-case",
            "line 5, workload.scaleway.iam.application.job-runner: The name job-runner is reserved",
            "line 8, JOB: \"Nightly\" is not kebab-case",
            "line 9, JOB.image: The image \"alpine\" is not pinned",
            "line 10, JOB.project_id: A job cannot choose its project",
            "line 11, JOB.shedule: Unknown key. Did you mean \"schedule\"?",
            "line 13, JOB.cpu: This key is already on line 12",
            "line 14, JOB.retries: Expected a whole number from 0 to 5",
            "line 16, JOB.env.LIST: Expected a plain value",
            "line 17, JOB.env.URL.secretRef: \"DB_URI\" is not among the secrets",
            "line 18, JOB.env.KEY.apiKey: \"writer\" is not a declared API key",
            "line 18, JOB.env.KEY.field: Expected access_key or secret_key",
        ] {
            refused = refused.says(&fault.replace("JOB", "workload.scaleway.job.Nightly"));
        }
    }
}

#[test]
fn the_documented_example_gives_what_its_comment_says() {
    let lab = Lab::new();
    let example = repository("examples/functions/workload/function.tf");
    lab.copy(&example, "main.tf");
    lab.apply();
    assert_eq!(
        lab.output("job_names"),
        json!({ "nightly": "reports-nightly" })
    );
}

#[test]
fn next_runs_follows_the_offset_of_its_zone_through_a_clock_change() {
    let lab = Lab::new();
    lab.configure(
        r#"output "times" { value = {
            spring = provider::scwjobs::next_runs("0 6 * * *", "Europe/Paris", "2030-03-30T00:00:00Z", 2)
            gap    = provider::scwjobs::next_runs("30 2 * * *", "Europe/Paris", "2030-03-30T12:00:00Z", 2)
            fold   = provider::scwjobs::next_runs("30 2 * * *", "Europe/Paris", "2030-10-26T12:00:00Z", 2)
            india  = provider::scwjobs::next_runs("0 9 * * MON", "Asia/Kolkata", "2030-01-06T22:30:00-05:00", 1)
            none   = provider::scwjobs::next_runs("* * * * *", "UTC", "2030-01-01T00:00:00Z", 0)
            never  = provider::scwjobs::next_runs("0 0 30 2 *", "UTC", "2030-01-01T00:00:00Z", 3)
        } }"#,
    );
    lab.apply();
    assert_eq!(
        lab.output("times"),
        json!({
            "spring": ["2030-03-30T06:00:00+01:00", "2030-03-31T06:00:00+02:00"],
            "gap": ["2030-03-31T03:00:00+02:00", "2030-04-01T02:30:00+02:00"],
            "fold": ["2030-10-27T02:30:00+02:00", "2030-10-28T02:30:00+01:00"],
            // `after` is 09:00 on Monday the 7th in India, which is not later than itself.
            "india": ["2030-01-14T09:00:00+05:30"],
            "none": [],
            "never": [],
        })
    );
}

#[test]
fn next_runs_names_the_argument_that_it_refuses() {
    let cases = [
        (
            r#""@daily", "UTC", local.after, 1"#,
            "\"schedule\" parameter: Scaleway takes five cron fields",
        ),
        (
            r#""0 6 * * *", "Paris", local.after, 1"#,
            "Did you mean \"Europe/Paris\"?",
        ),
        (
            r#""0 6 * * *", "UTC", "2030-01-01", 1"#,
            "\"after\" parameter: Expected an RFC 3339 time",
        ),
        (
            r#""0 6 * * *", "UTC", local.after, 1.5"#,
            "\"count\" parameter: Expected a whole number.",
        ),
        (
            r#""0 6 * * *", "UTC", local.after, -1"#,
            "from 0 to 1000, got -1",
        ),
        (
            r#""0 6 * * *", "UTC", local.after, 1001"#,
            "from 0 to 1000, got 1001",
        ),
    ];
    let mut config = "locals { after = \"2030-01-01T00:00:00Z\" }\n".to_owned();
    for (n, (arguments, _)) in cases.iter().enumerate() {
        config +=
            &format!("output \"o{n}\" {{ value = provider::scwjobs::next_runs({arguments}) }}\n");
    }
    let lab = Lab::new();
    lab.configure(&config);
    let mut refused = lab.run("plan").fails();
    for (_, reason) in cases {
        refused = refused.says(reason);
    }
}
