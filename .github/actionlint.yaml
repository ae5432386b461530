paths:
  .github/workflows/scaleway-job-run.yml:
    ignore:
      # GitHub has these, and actionlint does not know them yet: https://github.com/rhysd/actionlint/issues/705
      - 'property "workflow_(repository|sha)" is not defined'
