terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

resource "scwjobs_job_runner" "runner" {
  name = "reports-job-runner"

  # Starting a job that has secrets needs this.
  extra_permission_sets = ["SecretManagerSecretAccess"]
}

# The same shape as the workload module's output, which the reusable workflow reads.
output "job_runner" {
  sensitive = true
  value = {
    application_id = scwjobs_job_runner.runner.application_id
    project_id     = scwjobs_job_runner.runner.project_id
    access_key     = scwjobs_job_runner.runner.access_key
    secret_key     = scwjobs_job_runner.runner.secret_key
  }
}
