output "jobs" {
  description = "Each job's id, name and whether it has a schedule, by its key in workload.yaml."
  value = {
    for key, job in scwjobs_job_definition.job : key => {
      id        = job.id
      name      = job.name
      recurring = job.recurring
    }
  }
}

output "job_runner" {
  description = "The key that can start the jobs. Null without a runner."
  sensitive   = true
  value = one([
    for runner in scwjobs_job_runner.runner : {
      application_id = runner.application_id
      project_id     = runner.project_id
      access_key     = runner.access_key
      secret_key     = runner.secret_key
    }
  ])
}
