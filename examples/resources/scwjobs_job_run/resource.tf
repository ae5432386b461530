resource "scwjobs_job_definition" "migrate" {
  name  = "migrate"
  image = "ghcr.io/example/app:2.0.1"
}

# Runs once for each tenant and image. Whatever depends on this resource waits for all to succeed.
resource "scwjobs_job_run" "migrate" {
  for_each = toset(["acme", "globex"])

  job_definition_id = scwjobs_job_definition.migrate.id
  args              = ["migrate", "up", "--tenant", each.key]
  idempotency_key   = "${each.key}-${scwjobs_job_definition.migrate.image}"
  log_lines         = 20
  timeouts          = { create = "30m" }
}
