# terraform query -generate-config-out=jobs.tf
list "scwjobs_job_definition" "all" {
  provider = scwjobs
}
