# The application's id. The secret key cannot be read back: set key_version to get a new key.
terraform import 'scwjobs_job_runner.ci' 11111111-2222-4333-8444-555555555555
