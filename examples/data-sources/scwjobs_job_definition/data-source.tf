data "scwjobs_job_definition" "report" {
  name = "nightly-report"
}

output "deployed_image" {
  value = data.scwjobs_job_definition.report.image
}
