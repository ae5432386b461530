variable "db_url" {
  type      = string
  sensitive = true
}

resource "scwjobs_job_definition" "report" {
  name       = "nightly-report"
  image      = "ghcr.io/example/report:1.4.2"
  args       = ["--config", "/etc/report.yaml"]
  schedule   = "15 3 * * *"
  timezone   = "Europe/Paris"
  env        = { WORKERS = 4 }
  secret_env = { DB_URL = var.db_url }
  files      = { "/etc/report.yaml" = yamlencode({ format = "pdf" }) }
}
