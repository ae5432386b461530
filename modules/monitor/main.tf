resource "scwjobs_job_identity" "this" {
  name            = var.name
  project_id      = var.project_id
  permission_sets = ["ServerlessJobsReadOnly"]
  expires_after   = var.key_expires_after
}

resource "scwjobs_job_definition" "this" {
  name       = var.name
  project_id = var.project_id
  image      = var.image
  identity   = scwjobs_job_identity.this.credentials
  command    = ["scwjobs"]
  args       = concat(["monitor"], [for job in var.jobs : "--job=${job}"], var.max_pause == null ? [] : ["--max-pause=${var.max_pause}"])
  schedule   = var.schedule
  timeout    = "9m"

  secret_env = {
    SCWJOBS_WEBHOOK_URL   = var.webhook_url
    SCWJOBS_HEARTBEAT_URL = var.heartbeat_url
  }

  # The least of each that Scaleway has been seen to accept.
  cpu     = 120
  memory  = 128
  storage = 1000
}
