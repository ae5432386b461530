variable "workload_yaml" {
  description = "The text of workload.yaml."
  type        = string
  nullable    = false
}

variable "secrets" {
  description = "The values that a secretRef may name. Only those in use are stored."
  type        = map(string)
  default     = {}
  nullable    = false
  sensitive   = true
}

variable "api_keys" {
  description = "The API keys that the workload declares under iam.apiKey, by name."
  type        = map(object({ access_key = string, secret_key = string }))
  default     = {}
  nullable    = false
  sensitive   = true
}

variable "project_id" {
  description = "The project of the jobs, their secrets and the runner. The provider's if left out."
  type        = string
  default     = null
}

variable "name_suffix" {
  description = "Added to every name after a hyphen, for environments that share a project."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^(-?[a-z0-9]+(-[a-z0-9]+)*)?$", var.name_suffix))
    error_message = "Use lower-case letters and digits, with single hyphens between words, as in \"staging\"."
  }
}

variable "default_timezone" {
  description = "The IANA time zone of the schedules that name none."
  type        = string
  default     = "UTC"
  nullable    = false
}

variable "paused" {
  description = "Keeps the schedule of every job from firing, whatever the file says. Triggers that do not set `paused` follow."
  type        = bool
  default     = false
  nullable    = false
}

variable "create_runner" {
  description = "Whether a workload with jobs gets a runner. Making one needs IAM rights."
  type        = bool
  default     = true
  nullable    = false
}

variable "runner_extra_permission_sets" {
  description = "More permission sets for the runner. Starting a job that has secrets needs SecretManagerSecretAccess."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "registry_project_id" {
  description = "The project whose Container Registry the runner may read, for jobs whose image is there."
  type        = string
  default     = null
}

variable "runner_expires_at" {
  description = "When the runner's key expires, in RFC 3339. Some organizations demand it. A change makes a new key."
  type        = string
  default     = null
}

variable "runner_key_version" {
  description = "Any whole number. A change gives the runner a new key and deletes the old one, as after a leak."
  type        = number
  default     = null
}
