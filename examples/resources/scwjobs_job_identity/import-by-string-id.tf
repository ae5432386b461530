import {
  to = scwjobs_job_identity.backup
  id = "fr-par/11111111-2222-4333-8444-555555555555"
}
