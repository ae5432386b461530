variable "image" {
  description = "The image of scwjobs, which `make image` builds."
  type        = string
  nullable    = false
}

variable "webhook_url" {
  description = "Gets a message whenever there is news, such as an incoming webhook of Slack or Mattermost."
  type        = string
  sensitive   = true
  nullable    = false

  validation {
    condition     = can(regex("^(https://[[:alnum:].-]+|http://(127\\.0\\.0\\.1|localhost))(:([0-9]{1,4}|[1-5][0-9]{4}|6[0-5][0-9]{3}))?([/?]|$)", var.webhook_url))
    error_message = "Give the webhook's https URL, with no user or password before its host."
  }
}

variable "heartbeat_url" {
  description = "Gets a GET after each pass that has delivered, so that a service can notice a dead monitor."
  type        = string
  sensitive   = true
  default     = null

  validation {
    condition     = var.heartbeat_url == null || can(regex("^(https://[[:alnum:].-]+|http://(127\\.0\\.0\\.1|localhost))(:([0-9]{1,4}|[1-5][0-9]{4}|6[0-5][0-9]{3}))?([/?]|$)", var.heartbeat_url))
    error_message = "Give the heartbeat's https URL, with no user or password before its host, or null."
  }
}

variable "schedule" {
  description = "Five cron fields, in UTC."
  type        = string
  default     = "*/10 * * * *"
  nullable    = false
}

variable "jobs" {
  description = "The jobs to watch, by names, ids or patterns such as \"app-*\". All of the project and region if left out."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "max_pause" {
  description = "How long a job may be paused before that is a problem. For ever if left out."
  type        = string
  default     = null

  validation {
    condition     = var.max_pause == null || can(regex("^[1-9][0-9]{0,3}[mhd]$", var.max_pause))
    error_message = "Give a number of minutes, hours or days, such as \"90m\", \"12h\" or \"7d\"."
  }
}

variable "name" {
  description = "The name of the monitor's job and of its identity."
  type        = string
  default     = "monitor"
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
