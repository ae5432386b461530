# Starts one job of a workload. Other repositories call it: see docs/guides/terragrunt.md.
name: Run a Scaleway job

on:
  workflow_call:
    inputs:
      unit_dir:
        description: The workload's Terragrunt unit, from the root of the calling repository.
        type: string
        required: true
      job:
        description: The job's key in workload.yaml.
        type: string
        required: true
      runner_unit_dir:
        description: The unit with the job_runner output, if it is not unit_dir.
        type: string
        default: ""
      args:
        description: A JSON array that replaces the job's arguments.
        type: string
        default: ""
      env:
        description: A JSON object of plain variables for this run. Not for secrets.
        type: string
        default: ""
      wait:
        description: Whether to wait for the run, and fail if it fails.
        type: boolean
        default: true
      cli:
        description: The program that the units are applied with, terraform or tofu.
        type: string
        default: terraform
      cli_version:
        description: The version of that program.
        type: string
        default: latest
      terragrunt_version:
        description: The version of Terragrunt, with no v.
        type: string
        default: 1.0.6
      provider_version:
        description: The release that the provider and the script come from, with no v.
        type: string
        default: 0.1.0
    secrets:
      state_access_key:
        description: The access key of the S3 bucket that holds the state.
        required: false
      state_secret_key:
        description: Its secret key.
        required: false
      sops_age_key:
        description: The age key that decrypts secrets.workload.yaml.
        required: false

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    steps:
      - name: Check out the caller's units
        uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check out the script
        uses: actions/checkout@v4
        with:
          repository: scwjobs/terraform-provider-scwjobs
          ref: v${{ inputs.provider_version }}
          path: .scwjobs
          sparse-checkout: scripts
          persist-credentials: false

      # Their wrappers would copy the units' outputs, keys included, into the step's own.
      - if: inputs.cli == 'terraform'
        uses: hashicorp/setup-terraform@v3
        with:
          terraform_version: ${{ inputs.cli_version }}
          terraform_wrapper: false
      - if: inputs.cli == 'tofu'
        uses: opentofu/setup-opentofu@v1
        with:
          tofu_version: ${{ inputs.cli_version }}
          tofu_wrapper: false

      - name: Install the provider and Terragrunt
        env:
          TOOLS_DIR: ${{ runner.temp }}/scwjobs
          PROVIDER_VERSION: ${{ inputs.provider_version }}
          TERRAGRUNT_VERSION: ${{ inputs.terragrunt_version }}
        run: |
          .scwjobs/scripts/job-run.sh install
          echo "$TOOLS_DIR" >>"$GITHUB_PATH"

      - name: Run the job
        env:
          UNIT_DIR: ${{ inputs.unit_dir }}
          JOB: ${{ inputs.job }}
          RUNNER_UNIT_DIR: ${{ inputs.runner_unit_dir }}
          JOB_ARGS: ${{ inputs.args }}
          JOB_ENV: ${{ inputs.env }}
          WAIT: ${{ inputs.wait }}
          TG_TF_PATH: ${{ inputs.cli }}
          AWS_ACCESS_KEY_ID: ${{ secrets.state_access_key }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.state_secret_key }}
          SOPS_AGE_KEY: ${{ secrets.sops_age_key }}
        run: exec .scwjobs/scripts/job-run.sh run
