variable "db_url" {
  type      = string
  sensitive = true
  ephemeral = true
}

resource "scwjobs_secret" "db_url" {
  name             = "db-url"
  value_wo         = var.db_url
  value_wo_version = 1

  # When this block is removed, the jobs let go of the secret before it is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "scwjobs_job_definition" "each" {
  for_each = toset(["report", "cleanup"])

  name  = each.key
  image = "ghcr.io/example/${each.key}:1.4.2"

  secret_reference {
    secret_id      = scwjobs_secret.db_url.secret_id
    secret_version = scwjobs_secret.db_url.revision
    environment    = "DB_URL"
  }
}
