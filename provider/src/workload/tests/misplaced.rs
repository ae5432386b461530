//! Jobs that are written where they would be ignored, and other tools' that only look like them.

use super::*;

/// A file with these entries under `workload`, and then these `top_level` lines. `JOBS` stands for a map
/// of jobs, and `JOB` for a scheduled job.
fn file(workload: &str, top_level: &str) -> String {
    format!("workload: {{name: w, {workload}}}\n{top_level}")
        .replace("JOBS", "{lost: JOB}")
        .replace("JOB", "{image: 'a:1', schedule: 0 3 * * *}")
}

/// Each slip is tried alone, and beside a job that is in its place, which `KEPT` stands for.
const KEPT: [&str; 2] = ["", "job: {kept: {image: 'a:1'}}, "];

#[test]
fn a_job_section_in_the_wrong_place_is_refused() {
    for (workload, top_level, path) in [
        (
            "scaleway: {KEPT bucket: {job: JOBS}}",
            "",
            "workload.scaleway.bucket.job",
        ),
        (
            "scaleway: {KEPT db: {a: {b: {jobs: JOBS}}}}",
            "",
            "workload.scaleway.db.a.b.jobs",
        ),
        (
            "scaleway: {KEPT db: [{job: JOBS}]}",
            "",
            "workload.scaleway.db[0].job",
        ),
        (
            "scaleway: {KEPT iam: {job: JOBS}}",
            "",
            "workload.scaleway.iam.job",
        ),
        (
            "scaleway: {KEPT iam: {apiKey: {job: JOBS}}}",
            "",
            "workload.scaleway.iam.apiKey.job",
        ),
        (
            "scaleway: {KEPT serverless_jobs: JOBS}",
            "",
            "workload.scaleway.serverless_jobs",
        ),
        (
            "scaleway: {KEPT cronjob: JOBS}",
            "",
            "workload.scaleway.cronjob",
        ),
        (
            "scaleway: {KEPT}, scw: {job: [JOB]}",
            "",
            "workload.scw.job",
        ),
        ("scaleway: {KEPT}, job: JOBS", "", "workload.job"),
        ("scaleway: {KEPT}, scw: {job: JOBS}", "", "workload.scw.job"),
        (
            "scaleway: {KEPT}, scaleway_jobs: JOBS",
            "",
            "workload.scaleway_jobs",
        ),
        (
            "scaleway: {KEPT}, scaleway_jobs: {job: JOBS}",
            "",
            "workload.scaleway_jobs.job",
        ),
        (
            "scaleway: {KEPT}, aws: {scaleway: {job: JOBS}}",
            "",
            "workload.aws.scaleway.job",
        ),
        (
            "scaleway: {KEPT}, deployments: {scaleway: {job: JOBS}}",
            "",
            "workload.deployments.scaleway.job",
        ),
        ("scaleway: {KEPT}", "job: JOBS", "job"),
        ("scaleway: {KEPT}", "Scaleway: {job: JOBS}", "Scaleway.job"),
        (
            "scaleway: {KEPT}",
            "team: {scaleway: {job: JOBS}}",
            "team.scaleway.job",
        ),
    ] {
        for kept in KEPT {
            let text = file(&workload.replace("KEPT", kept), top_level);
            assert_one_fault(&text, "line ", &format!(", {path}: Jobs are read from"));
        }
    }
    assert_one_fault(
        &file("Scaleway: {job: JOBS}", ""),
        "line 1",
        "mean \"scaleway\"?",
    );
}

#[test]
fn a_job_that_has_left_its_section_is_refused() {
    for (workload, top_level) in [
        ("scaleway: {lost: JOB}", ""),
        ("scaleway: {job: , bucket: {lost: {image: 'a:1'}}}", ""),
        (
            "scaleway: {job: , iam: {apiKey: {lost: {image: 'a:1'}}}}",
            "",
        ),
        (
            "scaleway: {lost: {image: 'a:1', env: {A: {secretRef: A}}}}",
            "",
        ),
        ("scaleway: {job: , database: {lost: JOB}}", ""),
        ("scaleway: {job: }, lost: JOB", ""),
        ("scaleway: {job: }", "lost: JOB"),
    ] {
        assert_one_fault(
            &file(workload, top_level),
            "line ",
            "lost: This looks like a job",
        );
    }
}

#[test]
fn a_job_inside_another_is_refused_as_that() {
    for entries in [
        "lost: {image: 'b:1'}",
        "version: {lost: {image: 'b:1'}}",
        "env: {lost: {image: 'b:1'}}",
        "env: {A: 1, lost: , image: 'b:1', cpu: 500}",
    ] {
        assert_one_fault(&with_entry(entries), "line 4", "is inside another");
    }
    let variables = job_with("env: {GONE: , image: 'b:1'}").variables;
    assert_eq!(variables.env["image"], "b:1");
}

#[test]
fn what_belongs_to_another_tool_is_passed_over() {
    for (workload, top_level) in [
        (
            "scaleway: {KEPT}, aws: {job: JOBS}, gcp: {run: {jobs: JOBS}}",
            "",
        ),
        (
            "scaleway: {KEPT}, kubernetes: {job: JOBS, clusters: {scaleway: {job: JOBS}}}",
            "",
        ),
        (
            "scaleway: {KEPT}, deployments: {aws: {job: JOBS}}, ci: {job: JOBS}",
            "",
        ),
        (
            "scaleway: {KEPT container: {web: JOB}}, app: {image: 'a:1'}",
            "",
        ),
        (
            "scaleway: {KEPT cockpit: {job: {scrape: {interval: 1m}}, alert: {job: kept}}}",
            "",
        ),
        ("scaleway: {KEPT bucket: {assets: {image: logo.png}}}", ""),
        (
            "scaleway: {KEPT}",
            "x-defaults: {job: JOBS, scaleway: {job: JOBS}}",
        ),
        ("scaleway: {KEPT}", "defaults: &unused JOB"),
    ] {
        for kept in KEPT {
            let text = file(&workload.replace("KEPT", kept), top_level);
            let read = try_read(&text).unwrap_or_else(|faults| panic!("{text}\n{faults}"));
            assert_eq!(read.jobs.contains_key("kept"), !kept.is_empty());
        }
    }
}

#[test]
fn an_anchor_that_the_jobs_use_is_no_slip_and_another_user_of_it_is() {
    for scaleway in [
        "templates: {job: {base: &base JOB}}, job: {kept: {<<: *base, image: 'b:1'}}",
        "templates: {job: &all {kept: JOB}}, job: *all",
    ] {
        let text = file(&format!("scaleway: {{{scaleway}}}"), "");
        assert_eq!(try_read(&text).unwrap().jobs.len(), 1);
    }
    let slipped = "scaleway: {job: {kept: &base JOB}, bucket: {job: {lost: *base}}}";
    assert_one_fault(
        &file(slipped, ""),
        "line 1",
        "bucket.job: Jobs are read from",
    );
}

#[test]
fn each_kind_of_slip_says_where_the_job_belongs() {
    let text = "\
workload:
  name: reports
  scaleway:
    bucket:
      job:
        under-a-neighbour: {image: 'a:1'}
    job:
      kept:
        image: a:1
        inside-another: {image: 'a:1'}
    level-with-job: {image: 'a:1'}
  outdented: {image: 'a:1', schedule: 0 3 * * *}
";
    insta::assert_snapshot!("slips", try_read(text).unwrap_err());
}

#[test]
fn a_job_on_the_line_of_its_section_is_refused() {
    let text = file("scaleway: {'job:lost': {image: 'a:1'}}", "");
    assert_one_fault(&text, "line 1", "This looks like a job");
}

#[test]
fn a_secret_that_is_level_with_its_variable_is_refused() {
    for env in ["DB: , secretRef: A", "DB: , field: secret_key, apiKey: a"] {
        let text = with_entry(&format!("env: {{{env}}}"));
        assert_one_fault(&text, "line 4", "Indent it under the variable");
    }
    let variables = job_with("env: {A: 1, apiKey: public}").variables;
    assert_eq!(variables.env["apiKey"], "public");
}

#[test]
fn a_setting_that_is_level_with_job_gets_a_warning() {
    let text = file(
        "scaleway: {job: {kept: {image: 'a:1'}}, schedule: 0 3 * * *}",
        "",
    );
    let warnings = try_read(&text).unwrap().warnings;
    assert!(
        warnings[0].contains("scaleway.schedule: This is level"),
        "{warnings:?}"
    );
}
