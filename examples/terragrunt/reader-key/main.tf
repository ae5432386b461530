terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

# Stands in for the official provider's scaleway_iam_api_key, so that the stack needs one provider.
# Use that resource for a real key: a runner can also start, edit and delete the project's jobs.
resource "scwjobs_job_runner" "reader" {
  name                  = "reports-reader"
  extra_permission_sets = ["ObjectStorageReadOnly"]
}

output "api_key" {
  sensitive = true
  value = {
    access_key = scwjobs_job_runner.reader.access_key
    secret_key = scwjobs_job_runner.reader.secret_key
  }
}
