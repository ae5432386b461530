# Inside the check block, this would make every plan show a pending read.
data "scwjobs_job_status" "project" {}

check "jobs_are_healthy" {
  assert {
    condition = data.scwjobs_job_status.project.healthy
    error_message = join("\n", [
      for problem in data.scwjobs_job_status.project.problems :
      "${join(", trigger ", compact([problem.job_name, problem.trigger]))}: ${problem.kind}"
    ])
  }
}
