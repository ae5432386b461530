# ["2030-01-01T03:15:00+01:00", "2030-01-02T03:15:00+01:00"]
output "next_runs" {
  value = provider::scwjobs::next_runs("15 3 * * *", "Europe/Paris", "2030-01-01T00:00:00Z", 2)
}
