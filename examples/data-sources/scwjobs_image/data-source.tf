data "scwjobs_image" "app" {
  image = "rg.fr-par.scw.cloud/acme/app:main"
}

resource "scwjobs_job_definition" "report" {
  name     = "nightly-report"
  image    = data.scwjobs_image.app.pinned
  schedule = "15 3 * * *"
}
