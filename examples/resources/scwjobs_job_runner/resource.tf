resource "scwjobs_job_runner" "ci" {
  name = "ci-job-runner"

  # Needed to start jobs that have secrets.
  extra_permission_sets = ["SecretManagerSecretAccess"]

  # After a leak, raise this and apply: a new key is made, and the old one deleted.
  key_version = 1
}

output "ci_key" {
  sensitive = true
  value = {
    SCW_ACCESS_KEY = scwjobs_job_runner.ci.access_key
    SCW_SECRET_KEY = scwjobs_job_runner.ci.secret_key
  }
}
