version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - intrange
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      # Only where a case must exist for every operator: those switches carry //exhaustive:enforce.
      explicit-exhaustive-switch: true
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, os.Remove and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
