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

variable "tenants" {
  type    = set(string)
  default = ["acme", "globex", "initech"]
}

variable "migrate_command" {
  description = "The image's migration tool, which finds its tenant in TASK_KEY. The default only pretends."
  type        = list(string)
  default     = ["sh", "-c", "test -n \"$DB_PASSWORD\" && echo \"Migrated $TASK_KEY to $SCW_SLS_IMAGE\""]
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
  secret_env = { DB_PASSWORD = var.db_password }
}

# Its id is new at each change of the image, even a change back to an earlier one.
resource "terraform_data" "release" {
  triggers_replace = scwjobs_job_definition.migrate.image
}

resource "scwjobs_job_batch" "migrate" {
  job_definition_id = scwjobs_job_definition.migrate.id
  name              = "tenants"
  tasks             = { for tenant in var.tenants : tenant => {} }
  triggers          = { release = terraform_data.release.id }
  max_concurrent    = 2
  max_failures      = 1
  log_lines         = 20
}

# Stands in for what serves the release.
resource "terraform_data" "deployment" {
  input      = data.scwjobs_image.app.pinned
  depends_on = [scwjobs_job_batch.migrate]
}
