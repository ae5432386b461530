variable "db_url" {
  type      = string
  sensitive = true
}

data "scwjobs_job_definition" "report" {
  name = "nightly-report"
}

resource "scwjobs_secret_wiring" "db_url" {
  job_definition_id = data.scwjobs_job_definition.report.id
  environment       = "DB_URL"
  value             = var.db_url
}

# A wiring never touches the job's own schedule. This one cannot fire before the secret is there.
resource "scwjobs_job_trigger" "nightly" {
  job_definition_id = data.scwjobs_job_definition.report.id
  name              = "nightly"
  schedule          = "15 3 * * *"
  depends_on        = [scwjobs_secret_wiring.db_url]
}
