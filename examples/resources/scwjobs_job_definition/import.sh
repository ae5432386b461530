# The job's id, or its name. Its own secrets come with it, but their values have to be filled in.
terraform import 'scwjobs_job_definition.report' fr-par/11111111-2222-4333-8444-555555555555
