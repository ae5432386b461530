resource "scwjobs_job_definition" "invoices" {
  name  = "send-invoices"
  image = "ghcr.io/example/app:2.0.1"
}

# Sends each tenant's invoices for the month once. Whatever depends on this resource waits for all to succeed.
resource "scwjobs_job_run" "invoices" {
  for_each = toset(["acme", "globex"])

  job_definition_id = scwjobs_job_definition.invoices.id
  args              = ["invoice", "--tenant", each.key, "--month", "2027-01"]
  idempotency_key   = "${each.key}-2027-01"
  log_lines         = 20
  timeouts          = { create = "30m" }
}
