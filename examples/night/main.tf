terraform {
  required_providers {
    scwjobs = { source = "scwjobs/scwjobs" }
  }
}

variable "scwjobs_image" {
  type = string
}

variable "webhook_url" {
  type      = string
  sensitive = true
}

variable "heartbeat_url" {
  type      = string
  sensitive = true
}

variable "is_mended" {
  default = false
}

resource "scwjobs_job_definition" "extract" {
  name       = "extract"
  image      = "alpine:3"
  command    = ["echo", "read 120 rows"]
  secret_env = { DB_URL = "postgres://demo:not-a-real-password@db.example/orders" }
}

resource "scwjobs_job_definition" "transform" {
  name    = "transform"
  image   = "alpine:3"
  command = ["sh", "-c", var.is_mended ? "echo summed 120 rows" : "echo no such column: totl; exit 1"]
}

resource "scwjobs_job_definition" "load" {
  name    = "load"
  image   = "alpine:3"
  command = ["echo", "wrote the report"]
}

module "nightly" {
  source = "../../modules/pipeline"

  name     = "nightly"
  image    = var.scwjobs_image
  schedule = "15 3 * * *"
  steps    = [scwjobs_job_definition.extract.id, scwjobs_job_definition.transform.id, scwjobs_job_definition.load.id]
}

module "monitor" {
  source = "../../modules/monitor"

  image         = var.scwjobs_image
  webhook_url   = var.webhook_url
  heartbeat_url = var.heartbeat_url
  # Twice a night, to keep the demo short. By default it is every 10 minutes.
  schedule = "0 4,5 * * *"
}
