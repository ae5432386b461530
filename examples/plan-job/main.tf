terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

variable "git_url" {
  description = "The repository to plan, as an https URL with no password in it."
  type        = string
}

variable "git_username" {
  type    = string
  default = "git"
}

variable "git_password" {
  type      = string
  sensitive = true
}

variable "cli" {
  description = "The program in the image that makes the plan."
  type        = string
  default     = "tofu"
}

variable "plans" {
  description = "The plans to run. An entry runs when it is added or changed."
  type        = map(object({ git_ref = string, directory = string }))
  default     = {}
}

resource "scwjobs_job_definition" "plan" {
  name    = "plan"
  image   = "ghcr.io/opentofu/opentofu:1.11.5"
  command = ["sh", "/opt/plan.sh"]
  timeout = "1h"
  retries = 0

  files      = { "/opt/plan.sh" = file("${path.module}/plan.sh") }
  env        = { GIT_URL = var.git_url, GIT_USERNAME = var.git_username, CLI = var.cli }
  secret_env = { GIT_PASSWORD = var.git_password }
}

resource "scwjobs_job_run" "plan" {
  for_each = var.plans

  job_definition_id = scwjobs_job_definition.plan.id
  env               = { GIT_REF = each.value.git_ref, DIRECTORY = each.value.directory }
  triggers          = { plan = each.key }
  log_lines         = 20
}
