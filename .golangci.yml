version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # These never fail, and are there to be deferred.
      exclude-functions:
        - (*github.com/sluice/sluice/netstack.Endpoint).Close
        - (*github.com/sluice/sluice/netstack.ResultPartition).Close
        - (*github.com/sluice/sluice/netstack.InputGate).Close
    errorlint:
      errorf: false
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
