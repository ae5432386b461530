terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

variable "db_url" {
  type      = string
  sensitive = true
}

# A nightly job. DB_URL becomes a Secret Manager secret, which the job gets by reference.
resource "scwjobs_job_definition" "report" {
  name       = "nightly-report"
  image      = "docker.io/library/alpine:3.22"
  command    = ["sh", "-c", "test -n \"$DB_URL\" && echo \"Reporting on the last $PERIOD of $${DB_URL##*@}\""]
  schedule   = "15 3 * * *"
  timezone   = "Europe/Paris"
  env        = { PERIOD = "day" }
  secret_env = { DB_URL = var.db_url }
}

# One run now, and another whenever the job changes. If it fails, so does the apply.
resource "scwjobs_job_run" "backfill" {
  job_definition_id = scwjobs_job_definition.report.id
  env               = { PERIOD = "year" }
  log_lines         = 20
  triggers          = { job = scwjobs_job_definition.report.fingerprint }
}

output "backfill" {
  value = "${scwjobs_job_run.backfill.state} with exit code ${scwjobs_job_run.backfill.exit_code}"
}
