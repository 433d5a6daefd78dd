version: "2"

run:
  timeout: 20m
  build-tags: [corpus, peers, e2e, released]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        report-stands-alone:
          files: ["**/report/*.go", "!$test"]
          deny:
            - pkg: fluxmigrate/
              desc: writers know findings, never Flux
        the-proof-is-independent:
          files: ["**/internal/verify/*.go", "**/internal/fluxmodel/*.go", "**/internal/render/*.go", "!$test"]
          deny:
            - pkg: fluxmigrate/convert
              desc: the proof must not share the converter's mistakes
            - pkg: fluxmigrate/internal/plan
              desc: the proof must not share the converter's mistakes
            - pkg: fluxmigrate/internal/legacy
              desc: the proof reads legacy fields by its own rules
        stages-take-values:
          files: ["**/internal/plan/**/*.go", "!$test"]
          deny:
            - pkg: fluxmigrate/internal/fluxmodel
              desc: the converter reads facts from fluxapi, so that the model can catch its mistakes
            - pkg: net/http
              desc: a stage uses no network; convert hands in what was fetched
            - pkg: os$
              desc: a stage reads the inventory's snapshot, not the disk
        the-engine-runs-one-chart:
          files: ["**/internal/render/engine/*.go", "!$test"]
          deny:
            - pkg: fluxmigrate/internal/inventory
              desc: all that the engine needs is in its job
        the-base-imports-the-base:
          files:
            - "**/internal/{rules,manifest,tree,overlay,config,fluxapi,kubetypes,mute,parallel,subset}/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: fluxmigrate/
              desc: every package may import the base, so the base imports nothing else
          allow:
            - fluxmigrate/report
            - fluxmigrate/internal/fluxapi
            - fluxmigrate/internal/manifest
            - fluxmigrate/internal/mute
            - fluxmigrate/internal/parallel
            - fluxmigrate/internal/subset
            - fluxmigrate/internal/suggest
            - fluxmigrate/internal/tree
    gosec:
      excludes:
        - G304 # Reading the files that the user names is the program's job.
    nolintlint:
      allow-unused: true
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [fluxmigrate]
