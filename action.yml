name: Flux v2 migration report
description: Checks what a change does to Helm releases of Flux v1 and v2, and reports it in the job summary, as annotations and as SARIF.
branding: {icon: git-pull-request, color: blue}

inputs:
  command:
    description: inspect, convert (a dry run) or verify
    default: convert
  path:
    description: The file or folder to report on
    default: .
  since:
    description: >-
      Judge only what changed since this revision, by its exclusions and acceptances; empty for all. Check out with fetch-depth 0.
    # The event's base commit would be the same on a second run, which must see a hand-over that was recorded since.
    default: ${{ github.base_ref && format('origin/{0}', github.base_ref) || '' }}
  fail-on:
    description: blocker, warning, note or never
    default: blocker
  no-new-legacy:
    description: Fail if the change adds a legacy release. It has no effect without since.
    default: "false"
  args:
    description: More arguments, one on each line
    default: ""
  upload-sarif:
    description: Send the findings to code scanning, which needs the permission security-events write
    default: "false"
  binary:
    description: The path of a migrate to run, in place of building one
    default: ""

outputs:
  exit-code:
    description: 0 if it passed, 1 if it found something, 2 if it could not run
    value: ${{ steps.report.outputs.exit-code }}
  reports:
    description: A folder with report.md, report.html, report.json and report.sarif
    value: ${{ steps.report.outputs.reports }}

runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    # Inputs reach the script as variables, so that no shell reads them as code.
    - id: report
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_NO_NEW_LEGACY: ${{ inputs.no-new-legacy }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary }}
    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.report.outputs.reports != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.report.outputs.reports }}/report.sarif
        category: migrate
