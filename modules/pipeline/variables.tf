variable "name" {
  description = "The name of the pipeline's job and of its identity."
  type        = string
  nullable    = false
}

variable "image" {
  description = "The image of scwjobs, which `make image` builds."
  type        = string
  nullable    = false
}

variable "schedule" {
  description = "Five cron fields. With null, it runs only when started."
  type        = string
}

variable "steps" {
  description = "The ids of the jobs to run, in order. They are in the pipeline's project."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.steps) > 0 && alltrue([for step in var.steps : can(regex("^([a-z-]+/)?[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$", step))])
    error_message = "Give one id or more, as in [scwjobs_job_definition.extract.id]."
  }

  validation {
    condition     = length(distinct([for step in var.steps : lower(basename(step))])) == length(var.steps)
    error_message = "A pipeline runs each job once. Name it once, or make a second job."
  }
}

variable "timezone" {
  description = "The schedule's IANA time zone."
  type        = string
  default     = "UTC"
  nullable    = false
}

variable "overlap" {
  description = "What a firing does while an earlier one, or any run of a step, is going: skip, wait or replace."
  type        = string
  default     = "skip"
  nullable    = false

  validation {
    condition     = contains(["skip", "wait", "replace"], var.overlap)
    error_message = "Write \"skip\", \"wait\" or \"replace\"."
  }
}

variable "timeout" {
  description = "How long one attempt may take, with all its steps and any wait."
  type        = string
  default     = "24h"
  nullable    = false
}

variable "retries" {
  description = "How often Scaleway retries a failed firing. A retry goes on from the step that is not done, unless that was stopped."
  type        = number
  default     = 0
  nullable    = false
}

variable "paused" {
  description = "Keeps the schedule from firing."
  type        = bool
  default     = false
  nullable    = false
}

variable "permission_sets" {
  description = "What starting the steps takes. The second is for steps with secrets, and the third for images in Scaleway's registry."
  type        = set(string)
  default     = ["ServerlessJobsFullAccess", "SecretManagerSecretAccess", "ContainerRegistryReadOnly"]
  nullable    = false
}

variable "project_id" {
  description = "The project of the job and its identity. The provider's if left out."
  type        = string
  default     = null
}

variable "key_expires_after" {
  description = "The life of the identity's key, for an organization that demands one. Applies renew it."
  type        = string
  default     = null
}
