import {
  to = scwjobs_secret_wiring.db_url
  id = "fr-par/11111111-2222-4333-8444-555555555555"
}
