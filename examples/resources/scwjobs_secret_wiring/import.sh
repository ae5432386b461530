# The id of the job's secret reference, not that of the secret.
terraform import 'scwjobs_secret_wiring.db_url' fr-par/11111111-2222-4333-8444-555555555555
