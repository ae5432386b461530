terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

variable "first_day" {
  type    = string
  default = "2027-01-01"
}

variable "days" {
  description = "How many days to load."
  type        = number
  default     = 30
}

locals {
  days = [
    for n in range(var.days) :
    formatdate("YYYY-MM-DD", timeadd("${var.first_day}T00:00:00Z", "${n * 24}h"))
  ]
}

resource "scwjobs_job_definition" "etl" {
  name    = "etl"
  image   = "docker.io/library/alpine:3.22"
  command = ["echo", "Loading"]
}

resource "scwjobs_job_batch" "backfill" {
  job_definition_id = scwjobs_job_definition.etl.id
  name              = "backfill"
  tasks             = { for day in local.days : day => { args = ["--day", day] } }
  max_concurrent    = 4
  log_lines         = 20
}
