resource "scwjobs_job_identity" "this" {
  name            = var.name
  project_id      = var.project_id
  permission_sets = var.permission_sets
  expires_after   = var.key_expires_after
}

resource "scwjobs_job_definition" "this" {
  name       = var.name
  project_id = var.project_id
  image      = var.image
  identity   = scwjobs_job_identity.this.credentials
  command    = ["scwjobs"]
  args       = concat(["pipeline", "--overlap", var.overlap], var.steps)
  schedule   = var.schedule
  timezone   = var.timezone
  paused     = var.paused
  timeout    = var.timeout
  retries    = var.retries

  # The least of each that Scaleway has been seen to accept.
  cpu     = 120
  memory  = 128
  storage = 1000
}
