# The region of its jobs, and the application's id.
terraform import 'scwjobs_job_identity.backup' fr-par/11111111-2222-4333-8444-555555555555
