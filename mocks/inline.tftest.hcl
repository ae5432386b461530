# Begin a test file with this block. It works in both CLIs, where OpenTofu cannot load scwjobs.tfmock.hcl.
# It mocks no argument, since OpenTofu refuses that for one that the configuration sets.

mock_provider "scwjobs" {
  mock_resource "scwjobs_job_definition" {
    defaults = {
      id = "fr-par/11111111-1111-4111-8111-111111111111"
    }
  }

  mock_resource "scwjobs_job_trigger" {
    defaults = {
      id = "fr-par/22222222-2222-4222-8222-222222222222"
    }
  }

  mock_resource "scwjobs_job_run" {
    defaults = {
      id        = "fr-par/33333333-3333-4333-8333-333333333333"
      state     = "succeeded"
      exit_code = 0
    }
  }

  mock_resource "scwjobs_secret" {
    defaults = {
      id        = "fr-par/44444444-4444-4444-8444-444444444444"
      secret_id = "fr-par/44444444-4444-4444-8444-444444444444"
      revision  = 1
    }
  }

  mock_resource "scwjobs_secret_wiring" {
    defaults = {
      id       = "fr-par/55555555-5555-4555-8555-555555555555"
      revision = 1
    }
  }

  mock_resource "scwjobs_job_runner" {
    defaults = {
      id             = "66666666-6666-4666-8666-666666666666"
      application_id = "66666666-6666-4666-8666-666666666666"
      policy_id      = "77777777-7777-4777-8777-777777777777"
      access_key     = "SCWXXXXXXXXXXXXXXXXX"
      secret_key     = "00000000-0000-4000-8000-000000000000"
    }
  }

  mock_resource "scwjobs_job_identity" {
    defaults = {
      id             = "fr-par/aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa"
      application_id = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa"
      access_key     = "SCWXXXXXXXXXXXXXXXXX"
      credentials = {
        SCW_ACCESS_KEY              = "SCWXXXXXXXXXXXXXXXXX"
        SCW_SECRET_KEY              = "fr-par/44444444-4444-4444-8444-444444444444/1"
        SCW_DEFAULT_PROJECT_ID      = "99999999-9999-4999-8999-999999999999"
        SCW_DEFAULT_ORGANIZATION_ID = "88888888-8888-4888-8888-888888888888"
        SCW_DEFAULT_REGION          = "fr-par"
        valid                       = "indefinitely"
      }
    }
  }

  mock_data "scwjobs_image" {
    defaults = {
      digest = "sha256:0000000000000000000000000000000000000000000000000000000000000000"
      pinned = "example/job@sha256:0000000000000000000000000000000000000000000000000000000000000000"
    }
  }

  mock_data "scwjobs_job_definition" {
    defaults = {
      id       = "fr-par/11111111-1111-4111-8111-111111111111"
      image    = "example/job:1"
      schedule = "0 3 * * *"
    }
  }

  mock_data "scwjobs_job_runs" {
    defaults = {
      last_succeeded_at = "2030-01-01T00:00:00Z"
    }
  }

  mock_data "scwjobs_job_status" {
    defaults = {
      healthy = true
    }
  }
}
