data "scwjobs_job_definition" "report" {
  name = "nightly-report"
}

# terraform apply -invoke=action.scwjobs_job_run.backfill
action "scwjobs_job_run" "backfill" {
  config {
    job_definition_id = data.scwjobs_job_definition.report.id
    args              = ["--since", "30d"]
    log_lines         = 1
  }
}
