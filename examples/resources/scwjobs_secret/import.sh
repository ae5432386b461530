# The id of a secret that a scwjobs_secret made. Its value has to be filled in.
terraform import 'scwjobs_secret.db_url' fr-par/11111111-2222-4333-8444-555555555555
