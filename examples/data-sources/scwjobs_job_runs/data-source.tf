# For a health check, use scwjobs_job_status: one success can hide any number of failures here.
data "scwjobs_job_runs" "failed" {
  states = ["failed"]
  since  = "24h"
}

output "failed_today" {
  value = [for run in data.scwjobs_job_runs.failed.runs : "${run.job_name} at ${run.created_at}: ${run.id}"]
}
