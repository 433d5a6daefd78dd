version: "2"

run:
  timeout: 20m
  build-tags: [corpus, peers, e2e]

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
        verify-is-independent:
          files: ["**/internal/verify/*.go", "!$test"]
          deny:
            - pkg: fluxmigrate/convert
              desc: the check must not share the converter's mistakes
            - pkg: fluxmigrate/internal/legacy
              desc: the check reads legacy fields by its own rules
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
