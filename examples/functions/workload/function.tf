locals {
  # Usually file("${path.module}/workload.yaml").
  workload_yaml = <<-YAML
    workload:
      name: reports
      scaleway:
        job:
          nightly:
            image: ghcr.io/example/tool:1.4.2
            schedule: "17 6 * * *"
            env:
              WORKERS: 4
              DB_URL: {secretRef: DB_URL}
  YAML

  workload = provider::scwjobs::workload(local.workload_yaml, ["DB_URL"])
}

check "workload_yaml" {
  assert {
    condition     = length(local.workload.warnings) == 0
    error_message = join("\n- ", concat(["Part of the workload has no effect:"], local.workload.warnings))
  }
}

# { nightly = "reports-nightly" }
output "job_names" {
  value = { for key, job in local.workload.jobs : key => job.name }
}
