# The trigger's id.
terraform import 'scwjobs_job_trigger.report["daily"]' fr-par/11111111-2222-4333-8444-555555555555
