# A made-up value, in clear so that the example runs without a key. Encrypt a real file with sops.
workload:
  env:
    DB_URL: "postgres://reports:not-a-real-password@db.example/reports"
