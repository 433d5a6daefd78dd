# .github/workflows/migrate.yml. Replace OWNER with the owner of the repository that you take migrate from.
name: Flux v2 migration
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: migrate
        uses: OWNER/migrate@main
        with:
          no-new-legacy: true
          upload-sarif: true
          args: |
            --flux-version=2.3
      - if: ${{ !cancelled() && steps.migrate.outputs.reports != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: migration-report
          path: ${{ steps.migrate.outputs.reports }}/report.html
