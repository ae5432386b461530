import {
  to = scwjobs_job_identity.backup
  identity = {
    id     = "11111111-2222-4333-8444-555555555555"
    region = "fr-par"
  }
}
