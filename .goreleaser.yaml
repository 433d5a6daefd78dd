version: 2
project_name: migrate

before:
  hooks:
    - make release-files VERSION={{ .Version }}

builds:
  - main: ./cmd/migrate
    binary: migrate
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

# Each archive is also a Helm plugin.
archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - docs
      - src: bin/release/plugin.yaml
        strip_parent: true
      - src: bin/release/completions/*
        dst: completions
        strip_parent: true

checksum:
  name_template: checksums.txt

release:
  draft: true
