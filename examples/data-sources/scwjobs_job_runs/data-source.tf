data "scwjobs_job_definition" "report" {
  name = "nightly-report"
}

# Inside the check block, this would make every plan show a pending read.
data "scwjobs_job_runs" "report" {
  job_definition_id = data.scwjobs_job_definition.report.id
  limit             = 1
}

check "report_is_fresh" {
  assert {
    condition = timecmp(
      coalesce(data.scwjobs_job_runs.report.last_succeeded_at, "1970-01-01T00:00:00Z"),
      timeadd(plantimestamp(), "-24h"),
    ) > 0
    error_message = "nightly-report has not succeeded in the last 24 hours."
  }
}
