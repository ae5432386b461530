name: Install scwjobs
description: Installs a released scwjobs, the command line for Scaleway Serverless Jobs, checks its checksum and puts it on PATH.

inputs:
  version:
    description: The release to install, such as 0.1.0.
    required: true

outputs:
  archive:
    description: The path of the checked zip, which a filesystem mirror of providers takes as it is.
    value: ${{ steps.install.outputs.archive }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
