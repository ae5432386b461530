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
        description: A JSON object of plain variables for this run. They show in the workflow's log and in the run, so it is not for secrets.
        type: string
        default: ""
      wait:
        description: Whether to wait for the run, and fail if it fails. Cancelling the workflow then stops the run, and GitHub does that to a hosted job after 6 hours.
        type: boolean
        default: true
      environment:
        description: An environment of the calling repository, whose reviewers must then approve the run. Its secrets win over those that are passed.
        type: string
        default: ""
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
        description: The release of the provider that starts the job, with no v.
        type: string
        default: 0.1.0
    secrets:
      state_access_key:
        description: The access key of the S3 bucket that holds the state, as AWS_ACCESS_KEY_ID.
        required: false
      state_secret_key:
        description: Its secret key.
        required: false
      sops_age_key:
        description: The age key that decrypts secrets.workload.yaml, which Terragrunt does even to read outputs.
        required: false

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    environment: ${{ inputs.environment }}
    steps:
      - name: Check out the caller's units
        uses: actions/checkout@v7
        with:
          persist-credentials: false

      # With empty values, the next step would take the script from the caller's repository.
      - name: Check that GitHub names this workflow's commit
        if: job.workflow_repository == '' || job.workflow_sha == ''
        run: |
          echo "This GitHub has no job.workflow_sha. Call scripts/job-run.sh from a workflow of your own." >&2
          exit 1

      - name: Check out the Action and the script, at the commit that the caller has pinned
        uses: actions/checkout@v7
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .scwjobs
          sparse-checkout: scripts
          persist-credentials: false

      # Their wrappers would copy the units' outputs, keys included, into the step's own.
      - if: inputs.cli == 'terraform'
        uses: hashicorp/setup-terraform@v4
        with:
          terraform_version: ${{ inputs.cli_version }}
          terraform_wrapper: false
      - if: inputs.cli == 'tofu'
        uses: opentofu/setup-opentofu@v2
        with:
          tofu_version: ${{ inputs.cli_version }}
          tofu_wrapper: false

      - name: Install scwjobs
        id: scwjobs
        uses: ./.scwjobs
        with:
          version: ${{ inputs.provider_version }}

      - name: Install Terragrunt, and mirror the provider
        env:
          TOOLS_DIR: ${{ runner.temp }}/scwjobs
          PROVIDER_ARCHIVE: ${{ steps.scwjobs.outputs.archive }}
          TERRAGRUNT_VERSION: ${{ inputs.terragrunt_version }}
        run: |
          .scwjobs/scripts/job-run.sh install
          echo "$TOOLS_DIR" >>"$GITHUB_PATH"
          echo "TF_CLI_CONFIG_FILE=$TOOLS_DIR/cli.tfrc" >>"$GITHUB_ENV"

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
