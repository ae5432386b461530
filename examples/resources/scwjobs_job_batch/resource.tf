resource "scwjobs_job_definition" "etl" {
  name  = "etl"
  image = "ghcr.io/example/etl:3.1.0"
}

# One run for each day, four at a time. Adding a day runs that day alone.
resource "scwjobs_job_batch" "backfill" {
  job_definition_id = scwjobs_job_definition.etl.id
  name              = "backfill-2027"
  tasks             = { for day in ["2027-01-01", "2027-01-02"] : day => { args = ["--day", day] } }
  max_concurrent    = 4
  log_lines         = 20
}

# Eight runs, which tell themselves apart by TASK_INDEX. A new image runs them all again.
resource "scwjobs_job_batch" "reindex" {
  job_definition_id = scwjobs_job_definition.etl.id
  name              = "reindex"
  shards            = 8
  triggers          = { image = scwjobs_job_definition.etl.image }
  log_lines         = 20
}
