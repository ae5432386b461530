# Credentials and the project come from the SCW_* variables or Scaleway's config.yaml.
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-HCL
    provider "scwjobs" {}
  HCL
}

# Local state is enough to try the stack. A team, or CI, needs a shared backend here.
generate "backend" {
  path      = "backend.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-HCL
    terraform {
      backend "local" {
        path = "${get_parent_terragrunt_dir()}/.state/${path_relative_to_include()}/terraform.tfstate"
      }
    }
  HCL
}
