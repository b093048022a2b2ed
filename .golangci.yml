version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        node-side:
          files: ["**/deviceplugin/**", "**/gpu/**", "**/isolation/**", "**/monitor/**", "**/cmd/gpushare-agent/**", "**/cmd/gpushare-guard/**"]
          deny:
            - pkg: gpushare.io/gpushare/scheduler
              desc: what both the node and the scheduler need belongs in api or fit
    errcheck:
      exclude-functions:
        # A failed write to a terminal has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [gpushare.io/gpushare/test/fixture]
  exclusions:
    rules:
      # The fixture is the vocabulary of the tests that use it.
      - linters: [revive]
        source: \. "gpushare.io/gpushare/test/fixture"
      # A deferred Close is for what was only read. Check Close where it completes a write.
      - linters: [errcheck]
        source: ^\s*defer [\w.]+\.Close\(\)

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [gpushare.io/gpushare]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
