locals {
  workload   = provider::scwjobs::workload(var.workload_yaml, nonsensitive(keys(var.secrets)))
  suffix     = var.name_suffix == "" ? "" : "-${trimprefix(var.name_suffix, "-")}"
  has_runner = var.create_runner && length(local.workload.jobs) > 0

  # For each job, its secret variables and the instance of scwjobs_secret.shared behind each.
  references = {
    for key, job in local.workload.jobs : key => merge(
      { for variable, name in job.secret_refs : variable => "secretRef/${name}" },
      { for variable, half in job.api_keys : variable => "apiKey/${half.key}/${half.field}" },
    )
  }
  secrets_in_use = toset(flatten([for references in local.references : values(references)]))

  secret_values = merge(
    { for name, value in var.secrets : "secretRef/${name}" => value },
    { for name, key in var.api_keys : "apiKey/${name}/access_key" => key.access_key },
    { for name, key in var.api_keys : "apiKey/${name}/secret_key" => key.secret_key },
  )
}

resource "scwjobs_secret" "shared" {
  for_each = local.secrets_in_use

  name       = "${local.workload.name}-${replace(each.key, "/", "-")}${local.suffix}"
  project_id = var.project_id
  value      = local.secret_values[each.key]

  lifecycle {
    # Otherwise a secret that falls out of use is destroyed before its jobs let go of it.
    create_before_destroy = true

    precondition {
      condition = try(length(local.secret_values[each.key]) > 0, false)
      error_message = (startswith(each.key, "apiKey/")
        ? "A job uses ${each.key}, and `api_keys` has no value for it. Pass the key from the unit or module that makes it."
        : "A job uses ${each.key}, which is null or empty in `secrets`. Give it a value, in quotes if it comes from YAML."
      )
    }
  }
}

resource "scwjobs_job_definition" "job" {
  for_each = local.workload.jobs

  name       = "${each.value.name}${local.suffix}"
  project_id = var.project_id
  image      = each.value.image
  command    = each.value.command
  args       = each.value.args
  cpu        = each.value.cpu
  memory     = each.value.memory
  storage    = each.value.storage
  timeout    = each.value.timeout
  retries    = each.value.retries
  schedule   = each.value.schedule
  timezone   = coalesce(each.value.timezone, var.default_timezone)
  paused     = var.paused || each.value.paused
  env        = each.value.env

  dynamic "secret_reference" {
    for_each = local.references[each.key]

    content {
      environment    = secret_reference.key
      secret_id      = scwjobs_secret.shared[secret_reference.value].secret_id
      secret_version = scwjobs_secret.shared[secret_reference.value].revision
    }
  }
}

resource "scwjobs_job_runner" "runner" {
  count = local.has_runner ? 1 : 0

  name                  = "${local.workload.runner_name}${local.suffix}"
  project_id            = var.project_id
  extra_permission_sets = var.runner_extra_permission_sets
  registry_project_id   = var.registry_project_id
  expires_at            = var.runner_expires_at
  key_version           = var.runner_key_version
}

check "runner_can_start_the_jobs" {
  assert {
    condition = !local.has_runner || length(local.secrets_in_use) == 0 || length(setintersection(
      var.runner_extra_permission_sets,
      ["SecretManagerSecretAccess", "SecretManagerFullAccess", "AllProductsFullAccess"],
    )) > 0
    error_message = "The runner cannot start the jobs that have secrets. Add \"SecretManagerSecretAccess\" to `runner_extra_permission_sets`; it lets the runner read every secret of the project."
  }
}

check "workload_yaml" {
  assert {
    condition     = length(local.workload.warnings) == 0
    error_message = join("\n- ", concat(["Part of the workload has no effect:"], local.workload.warnings))
  }
}
