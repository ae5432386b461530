terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

variable "fleet" {
  description = "The workers, and how many copies of each should run."
  type        = map(object({ replicas = number, cpu = optional(number), memory = optional(number) }))
  default = {
    ingest = { replicas = 3 }
    render = { replicas = 2, cpu = 2000, memory = 4096 }
  }
}

variable "other_running" {
  description = "How many runs the project has going beside the fleet."
  type        = number
  default     = 0
}

resource "scwjobs_job_definition" "worker" {
  for_each = var.fleet

  name    = "fleet-${each.key}"
  image   = "docker.io/library/alpine:3.22"
  command = ["sh", "-c", "echo \"Serving $QUEUE\" && exec sleep 86400"]
  cpu     = each.value.cpu
  memory  = each.value.memory
  env     = { QUEUE = each.key }
}

resource "scwjobs_job_run" "worker" {
  for_each = var.fleet

  job_definition_id = scwjobs_job_definition.worker[each.key].id
  replicas          = each.value.replicas
  wait_until        = "running"
  log_lines         = 20

  triggers = {
    worker = each.key
    job    = scwjobs_job_definition.worker[each.key].fingerprint
  }
}

data "scwjobs_job_runs" "project" {
  # Only the counts are needed.
  limit      = 0
  depends_on = [scwjobs_job_run.worker]
}

locals {
  expected = sum(concat([var.other_running], values(var.fleet)[*].replicas))
  running  = data.scwjobs_job_runs.project.counts["running"]
}

check "fleet_is_running" {
  assert {
    condition     = local.running == local.expected
    error_message = "The project has ${local.running} running runs, and ${local.expected} were expected."
  }
}
