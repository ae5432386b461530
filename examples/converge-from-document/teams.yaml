teams:
  analytics:
    databases: [reports]
    access: read
  billing:
    databases: [invoices]
    access: write
