# Needs no API: terraform test -filter=tests/mocked.tftest.hcl

mock_provider "scwjobs" {
  mock_resource "scwjobs_secret" {
    defaults = {
      secret_id = "fr-par/44444444-4444-4444-8444-444444444444"
      revision  = 1
    }
  }
}

variables {
  workload_yaml = <<-YAML
    workload:
      name: reports
      scaleway:
        job:
          nightly:
            image: alpine:3
            schedule: 17 6 * * *
            env:
              DATABASE: {secretRef: DB_URL}
          weekly:
            image: alpine:3
            schedule: 0 4 * * MON
            paused: true
  YAML

  secrets                      = { DB_URL = "postgres://example", UNUSED = "x" }
  runner_extra_permission_sets = ["SecretManagerSecretAccess"]
}

run "only_a_secret_in_use_is_stored_and_wired" {
  assert {
    condition     = keys(scwjobs_secret.shared) == ["secretRef/DB_URL"]
    error_message = "Only DB_URL is in use."
  }

  assert {
    condition     = one(scwjobs_job_definition.job["nightly"].secret_reference).environment == "DATABASE"
    error_message = "The nightly job should get it as DATABASE."
  }
}

run "the_suffix_ends_every_name" {
  variables {
    name_suffix = "staging"
  }

  assert {
    condition     = output.jobs.nightly.name == "reports-nightly-staging" && scwjobs_job_runner.runner[0].name == "reports-job-runner-staging"
    error_message = "A name lacks the suffix."
  }
}
