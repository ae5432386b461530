resource "scwjobs_job_identity" "backup" {
  name            = "backup"
  permission_sets = ["ObjectStorageObjectsWrite"]
  s3              = true
}

resource "scwjobs_job_definition" "backup" {
  name     = "backup"
  image    = "amazon/aws-cli:2.27.0"
  args     = ["s3", "cp", "/etc/os-release", "s3://acme-backups/"]
  identity = scwjobs_job_identity.backup.credentials
}
