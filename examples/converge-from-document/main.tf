terraform {
  required_providers {
    scwjobs = {
      source = "scwjobs/scwjobs"
    }
  }
}

resource "scwjobs_job_definition" "converge" {
  name  = "converge-teams"
  image = "docker.io/library/alpine:3.22"

  # Stands in for a tool that makes some system match the document.
  command = ["sh", "-c", "echo 'Converging to:' && cat \"$1\"", "converge"]
  args    = ["/etc/converge/teams.yaml"]
  timeout = "10m"

  files = { "/etc/converge/teams.yaml" = file("${path.module}/teams.yaml") }
}

resource "scwjobs_job_run" "converge" {
  job_definition_id = scwjobs_job_definition.converge.id
  log_lines         = 20

  # The fingerprint covers the document, the image and the command.
  triggers = { job = scwjobs_job_definition.converge.fingerprint }
}
