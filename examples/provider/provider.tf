terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

# Credentials come from the SCW_* variables or from Scaleway's config.yaml.
provider "scwjobs" {
  region = "fr-par"
}
