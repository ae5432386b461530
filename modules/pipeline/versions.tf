terraform {
  required_version = ">= 1.8"

  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}
