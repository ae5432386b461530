import {
  to = scwjobs_secret_wiring.db_url
  identity = {
    job_definition_id = "11111111-2222-4333-8444-555555555555"
    target            = "DB_URL"
    region            = "fr-par"
  }
}
