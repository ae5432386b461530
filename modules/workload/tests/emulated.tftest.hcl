# Makes real objects, so run it as: scwjobs-emulator -- terraform test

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

run "the_file_pauses_one_job" {
  variables {
    paused = false
  }

  assert {
    condition     = [for key, job in scwjobs_job_definition.job : key if job.paused] == ["weekly"]
    error_message = "Only the weekly job should be paused."
  }
}

run "the_module_pauses_all_and_they_stay_recurring" {
  variables {
    paused = true
  }

  assert {
    condition     = alltrue([for job in scwjobs_job_definition.job : job.paused && job.recurring])
    error_message = "Every job should be paused, and keep its schedule."
  }
}

run "resuming_leaves_the_files_pause" {
  variables {
    paused = false
  }

  assert {
    condition     = [for key, job in scwjobs_job_definition.job : key if job.paused] == ["weekly"]
    error_message = "The weekly job should still be paused."
  }
}
