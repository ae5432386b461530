terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

variable "image" {
  description = "The release to migrate to and then deploy."
  type        = string
  default     = "docker.io/library/alpine:3.22"
}

variable "migrate_command" {
  description = "The image's migration tool. The default only pretends."
  type        = list(string)
  default     = ["sh", "-c", "test -n \"$DB_PASSWORD\" && echo \"Migrated to $SCW_SLS_IMAGE\""]
}

variable "db_password" {
  type      = string
  sensitive = true
}

data "scwjobs_image" "app" {
  image = var.image
}

resource "scwjobs_job_definition" "migrate" {
  name       = "migrate"
  image      = data.scwjobs_image.app.pinned
  command    = var.migrate_command
  timeout    = "30m"
  secret_env = { DB_PASSWORD = var.db_password }
}

resource "scwjobs_job_run" "migrate" {
  job_definition_id = scwjobs_job_definition.migrate.id

  # The image and not the fingerprint, which would also migrate when the password is rotated.
  triggers = { image = scwjobs_job_definition.migrate.image }

  # Takes turns with other applies, and with a migration that was started by hand.
  exclusive = true

  # If it fails, the error ends with the last lines of its log.
  log_lines = 20
}

# Stands in for what serves the release, such as a scaleway_container.
resource "terraform_data" "deployment" {
  input      = data.scwjobs_image.app.pinned
  depends_on = [scwjobs_job_run.migrate]
}
