include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "${get_terragrunt_dir()}/../../../modules/workload"
}

dependency "reader_key" {
  config_path = "../reader-key"

  # So that the stack can be planned before the key exists. An apply never uses these.
  mock_outputs_allowed_terraform_commands = ["init", "validate", "plan", "output"]
  mock_outputs = {
    api_key = {
      access_key = "SCW00000000000000000"
      secret_key = "00000000-0000-4000-8000-000000000000"
    }
  }
}

locals {
  # For an encrypted file, write sops_decrypt_file in place of file.
  secrets = yamldecode(file("${get_terragrunt_dir()}/secrets.workload.yaml")).workload.env

  # yamldecode turns an unquoted 01234 into 1234. As null, such a value fails the plan instead.
  secret_texts = { for name, value in local.secrets : name => value == tostring(value) ? value : null }
}

inputs = {
  workload_yaml = file("${get_terragrunt_dir()}/workload.yaml")
  api_keys      = { reader = dependency.reader_key.outputs.api_key }

  # Terraform reads this input as HCL, where a $ or % in a password could begin a template.
  secrets = replace(replace(jsonencode(local.secret_texts), "$", "\\u0024"), "%", "\\u0025")

  # The runner is in ../runner, so whoever applies this unit needs no IAM rights.
  create_runner = false
}
