output "job_definition_id" {
  description = "The id of the monitor's own job."
  value       = scwjobs_job_definition.this.id
}
