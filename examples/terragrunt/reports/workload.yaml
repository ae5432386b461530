workload:
  name: reports
  scaleway:
    iam:
      apiKey:
        reader: {}
    job:
      nightly:
        image: docker.io/library/alpine:3.22
        command:
          - sh
          - -c
          - ': "${DB_URL:?}" "${S3_ACCESS_KEY:?}" "${S3_SECRET_KEY:?}"; echo "Reporting with $WORKERS workers: $*"'
          - report
        args: [--since, 1d]
        schedule: "17 6 * * *"
        timezone: Europe/Paris
        env:
          WORKERS: 4
          DB_URL: {secretRef: DB_URL}
          S3_ACCESS_KEY: {apiKey: reader, field: access_key}
          S3_SECRET_KEY: {apiKey: reader, field: secret_key}
