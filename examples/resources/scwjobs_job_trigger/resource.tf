resource "scwjobs_job_definition" "report" {
  name  = "report"
  image = "ghcr.io/example/report:1.4.2"
}

resource "scwjobs_job_trigger" "report" {
  for_each = { daily = "0 3 * * *", weekly = "0 4 * * MON" }

  job_definition_id = scwjobs_job_definition.report.id
  name              = each.key
  schedule          = each.value
  args              = ["--period", each.key]
}
