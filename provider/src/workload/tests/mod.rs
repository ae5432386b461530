//! Files as people write them, and as nobody should.

mod limits;
mod misplaced;

use serde_json::json;

use super::*;

const SAMPLE: &str = "\
workload:
  name: reports
  scaleway:
    iam: {apiKey: {reader: {}}}
    job:
      nightly:
        image: ghcr.io/example/tool:1.4.2
        schedule: \"17 6 * * *\"
        args: [--since, 1d]
        env:
          WORKERS: 4
          DB_URL: {secretRef: DB_URL}
          S3_KEY: {apiKey: reader, field: secret_key}
";

fn try_read(text: &str) -> Result<Workload, String> {
    read(text, &["DB_URL".to_owned()].into()).map_err(|faults| faults.to_string())
}

/// A file whose one job is on line 4, and has an image and these entries.
fn with_entry(entries: &str) -> String {
    format!(
        "workload:\n  name: w\n  scaleway: {{iam: {{apiKey: {{reader: }}}}, job: {{\n   j: {{image: 'a:1', {entries}}}}}}}"
    )
}

fn job_with(entries: &str) -> Job {
    let mut workload = try_read(&with_entry(entries)).unwrap();
    workload.jobs.remove("j").unwrap()
}

#[track_caller]
fn assert_one_fault(text: &str, start: &str, phrase: &str) {
    let report = try_read(text).unwrap_err();
    let faults: Vec<_> = report.lines().skip(1).collect();
    assert!(
        matches!(faults[..], [fault] if fault[2..].starts_with(start) && fault.contains(phrase)),
        "expected {start:?} with {phrase:?}, got: {report}"
    );
}

#[test]
fn the_sample_gets_its_defaults_and_its_env_is_split() {
    assert_eq!(
        json!(try_read(SAMPLE).unwrap()),
        json!({ "name": "reports", "runner_name": "reports-job-runner", "warnings": [], "jobs": { "nightly": {
            "name": "reports-nightly", "image": "ghcr.io/example/tool:1.4.2", "command": null,
            "args": ["--since", "1d"], "cpu": 1000, "memory": 2048, "storage": 10240,
            "timeout": "1h", "retries": 0, "schedule": "17 6 * * *", "timezone": null, "paused": false,
            "env": { "WORKERS": "4" }, "secret_refs": { "DB_URL": "DB_URL" },
            "api_keys": { "S3_KEY": { "key": "reader", "field": "secret_key" } },
        }}})
    );
}

#[test]
fn files_as_people_save_them_read_alike() {
    let merged = SAMPLE
        .replace("image: ghcr.io/example/tool:1.4.2", "<<: [*first, *second]")
        .replace("WORKERS: 4", "WORKERS: *four");
    let anchors = "x-first: &first {image: 'ghcr.io/example/tool:1.4.2', args: [x], cpu: }\n\
                   x-second: &second {image: 'other:1', cpu: 5, version: &four 4}\n";
    let nulls = "          GONE: null\n        cpu: ~\n        project_id:\n      retired:\n";
    for text in [
        format!("\u{feff}{SAMPLE}"),
        format!("\u{feff}# Note\r\n---\r\n{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace('\n', "  # note\n\n"),
        format!("%YAML 1.2\n---\n{SAMPLE}...\n---\n"),
        SAMPLE.trim_end().to_owned(),
        SAMPLE.replace("reader: {}", "reader: null"),
        format!("{anchors}{merged}"),
        format!("{SAMPLE}{nulls}"),
        format!("{SAMPLE}    bucket: {{a: !include b}}\n    ipam: 1\n  owner: data\n"),
    ] {
        assert_eq!(try_read(&text), Ok(try_read(SAMPLE).unwrap()), "{text}");
    }
}

#[test]
fn a_plain_value_keeps_its_text() {
    for typed in ["1.10", "NO", "01234", "0x1F", "1e3", "True", "2030-01-31"] {
        let job = job_with(&format!("env: {{A: {typed}}}, args: [{typed}]"));
        assert_eq!(job.variables.env["A"], typed);
        assert_eq!(job.args.unwrap(), [typed]);
    }
    let env = job_with("env: {A: 'null', B: !!str ~, C: '', NULL: x}").variables;
    assert_eq!(
        json!(env.env),
        json!({ "A": "null", "B": "~", "C": "", "NULL": "x" })
    );
}

#[test]
fn a_project_with_both_parts_names_the_jobs_and_the_runner() {
    let names = |project: &str| {
        let text = format!("{SAMPLE}  deployments: {{scaleway: {{project: {project}}}}}");
        let workload = try_read(&text).unwrap();
        format!("{} {}", workload.jobs["nightly"].name, workload.runner_name)
    };
    assert_eq!(
        names("{prefix: acme, suffix: 01}"),
        "acme-01-nightly acme-01-job-runner"
    );
    for partial in ["{prefix: acme}", "acme"] {
        assert_eq!(names(partial), "reports-nightly reports-job-runner");
    }
    assert_eq!(job_with("name: own-name").name, "own-name");
}

#[test]
fn a_fault_in_an_entry_names_its_key_and_remedy() {
    for (entries, path, phrase) in [
        ("name: My_Job", "name", "not kebab-case"),
        ("name: ab", "name", "3 to 50"),
        ("project_id: x", "project_id", "on the module"),
        ("shedule: x", "shedule", "Did you mean \"schedule\"?"),
        ("replicas: 2", "replicas", "Use one of: name, image"),
        ("image: 'b:1'", "image", "already on line 4"),
        ("cpu: 0", "cpu", "from 1 to"),
        ("memory: 2Gi", "memory", "no unit"),
        ("storage: [1]", "storage", "got a list"),
        ("retries: 6", "retries", "from 0 to 5"),
        ("timeout: 3600", "timeout", "needs a unit"),
        ("timeout: 0s", "timeout", "at least"),
        ("schedule: '61 * * * *'", "schedule", "The minute"),
        ("timezone: Paris", "timezone", "\"Europe/Paris\"?"),
        ("command: sh -c x", "command", "Expected a list"),
        ("args: [a, ~]", "args[1]", "is null"),
        ("args: [\"\\0\"]", "args[0]", "NUL"),
        ("<<: text", "<<", "a map to merge"),
        ("env: [A=1]", "env", "Expected a map"),
        ("env: {A=B: x}", "env.\"A=B\"", "Rename it"),
        ("env: {TF_RUN_KEY: x}", "env.TF_RUN_KEY", "reserved"),
        ("env: {A: [x]}", "env.A", "got a list"),
        ("env: {A: !secret x}", "env.A", "got a YAML tag"),
        ("env: {A: {b: c}}", "env.A", "put it in quotes"),
        ("env: {A: {secretref: x}}", "env.A", "\"secretRef\"?"),
        ("env: {A: {secretRef: }}", "env.A", "secretRef is empty"),
    ] {
        let start = format!("line 4, workload.scaleway.job.j.{path}: ");
        assert_one_fault(&with_entry(entries), &start, phrase);
    }
    for (value, key, phrase) in [
        ("secretRef: DB_URI", "secretRef", "mean \"DB_URL\"?"),
        ("secretRef: DB_URL, apiKey: reader", "apiKey", "alone"),
        ("apiKey: writer, field: access_key", "apiKey", "declared"),
        ("apiKey: reader", "field", "required"),
        ("apiKey: reader, field: secretKey", "field", "secret_key\"?"),
    ] {
        let start = format!("line 4, workload.scaleway.job.j.env.A.{key}: ");
        let text = with_entry(&format!("env: {{A: {{{value}}}}}"));
        assert_one_fault(&text, &start, phrase);
    }
}

#[test]
fn a_slip_that_would_drop_a_job_or_a_secret_is_refused() {
    let start = "workload:\n  name: w\n  scaleway:\n";
    for (rest, phrase) in [
        ("    job:\n    j: {image: 'a:1'}", "Indent it further"),
        (
            "    iam:\n      job: {j: {image: 'a:1'}}",
            "Move these there",
        ),
        ("job: {j: {image: 'a:1'}}", "Move these there"),
        (
            "    job: {j: {image: 'a:1', env: {A: secretRef:DB_URL}}}",
            "Write a secret as",
        ),
    ] {
        let faults = try_read(&format!("{start}{rest}")).err().unwrap();
        assert!(faults.contains(phrase), "{faults}");
    }
}

#[test]
fn a_fault_around_the_jobs_names_its_line_and_remedy() {
    let long_key = format!("{}:", "n".repeat(43));
    let twin = "      twin: {image: 'a:1', name: reports-nightly}\n      nightly:";
    for (from, to, line, phrase) in [
        ("reports", "Reports", 2, "workload.name: \"Reports\" is not"),
        (
            "name: reports",
            "",
            1,
            "workload.name: This key is required",
        ),
        ("  scaleway:", "  scalway:", 3, "mean \"scaleway\"?"),
        ("job:", "jobs:", 5, "mean \"job\"?"),
        ("    job:", "  job:", 5, "Move these there"),
        ("  scaleway:", "scaleway:", 5, "Move these there"),
        ("  scaleway:", "\u{a0} scaleway:", 3, "no-break space"),
        ("name: ", "name:\u{a0}", 3, "Line 2 has a no-break space"),
        ("workload:", "```yaml\nworkload:", 1, "Markdown fence"),
        ("nightly:", "night_ly:", 6, "not kebab-case"),
        ("nightly:", &long_key, 6, "Shorten its key"),
        (
            "      nightly:",
            twin,
            7,
            "\"twin\" on line 6 is also named",
        ),
        (":1.4.2", ":latest", 7, "not pinned"),
        ("image: ghcr.io/example/tool:1.4.2", "", 6, "required"),
        ("{}}", "{}, Other: {}}", 4, "apiKey.Other: "),
        ("{}}", "{}, job-runner: {}}", 4, "Rename this apiKey"),
        ("{}}", "{}}, policy: {job-runner: {}}", 4, "this policy"),
        ("{}}", "{}}, application: {job-runner: }", 4, "reserved"),
        ("\"17 6 * * *\"", "*/5 * * * *", 8, "quote a value"),
        ("        args", "\targs", 9, "with a tab"),
        ("[--since, 1d]", "&a [*a]", 9, "its own anchor"),
        ("WORKERS", "\0WORKERS", 11, "NUL character"),
        (
            "secret_key}\n",
            "secret_key}\n---\na: 1",
            15,
            "second document",
        ),
    ] {
        assert_one_fault(&SAMPLE.replace(from, to), &format!("line {line}"), phrase);
    }
    assert_one_fault("", "line 1, workload: ", "required");
    assert_one_fault("workload.yaml", "line 1: ", "Expected a map");
}

#[test]
fn a_fault_in_an_anchor_is_listed_once_at_the_anchor() {
    let text = "x: &base\n  image: alpine\n\
                workload: {name: w, scaleway: {job: {a: *base, b: {<<: *base}}}}";
    let start = "line 2, workload.scaleway.job.a.image: ";
    assert_one_fault(text, start, "not pinned");
}

#[test]
fn no_fault_quotes_a_value_that_may_be_secret() {
    for entries in [
        "env: {A: [hunter2]}",
        "env: {A: {hunter2}}",
        "env: {A: !hunter2 x}",
        "env: {A: *hunter2}",
        "env: {A: \"hunter2\\0\"}",
        "env: {A: {secretRef: 'postgres://u:hunter2@db'}}",
        "env: {A: {apiKey: reader, field: hunter2}}",
        "env: {A: hunter2, A: hunter2}",
    ] {
        let report = try_read(&with_entry(entries)).unwrap_err();
        assert!(!report.contains("hunter2"), "{report}");
    }
}

#[test]
fn half_a_project_name_is_a_warning() {
    let warnings = |project: &str| {
        let text = format!("{SAMPLE}  deployments: {{scaleway: {{project: {project}}}}}");
        try_read(&text).unwrap().warnings
    };
    for (project, start) in [
        ("{suffix: billing}", "suffix: Without a `prefix`"),
        ("{prefix: acme, suffix: }", "prefix: Without a `suffix`"),
    ] {
        let start = format!("line 14, workload.deployments.scaleway.project.{start}");
        let warnings = warnings(project);
        assert!(
            matches!(&warnings[..], [only] if only.starts_with(&start)),
            "{warnings:?}"
        );
    }
    for whole in ["{prefix: acme, suffix: billing}", "acme", "{}"] {
        assert!(warnings(whole).is_empty(), "{whole}");
    }
}
