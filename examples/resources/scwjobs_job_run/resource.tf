resource "scwjobs_job_definition" "migrate" {
  name  = "migrate"
  image = "ghcr.io/example/app:2.0.1"
  args  = ["migrate", "up"]
}

# Runs once for each image. Whatever depends on this resource waits for it to succeed.
resource "scwjobs_job_run" "migrate" {
  job_definition_id = scwjobs_job_definition.migrate.id
  triggers          = { image = scwjobs_job_definition.migrate.image }
  exclusive         = true
  timeouts          = { create = "30m" }
}
