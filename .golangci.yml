version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules: # the table in docs/architecture.md: who may import each row
        cli:
          files: ["**/internal/**", "**/config/*.go", "**/hooks/*.go", "**/render/*.go", "!$test"]
          deny:
            - { pkg: "furrow/cli", desc: imports point down }
        temporal:
          files: ["$all", "!**/cli/*.go", "!**/internal/temporal/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/temporal", desc: imports point down }
        stack:
          files: ["$all", "!**/cli/*.go", "!**/internal/{temporal,stack}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/stack", desc: imports point down }
        unit:
          files: ["$all", "!**/cli/*.go", "!**/internal/{temporal,stack,expand,validate,remotestate,unit}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/unit", desc: imports point down }
            - { pkg: "furrow/hooks", desc: imports point down }
        config:
          files: ["$all", "!**/{cli,hooks}/*.go", "!**/internal/{temporal,stack,expand,validate,remotestate,catalog,scaffold,unit}/**", "!$test"]
          deny:
            - { pkg: "furrow/config", desc: imports point down }
    forbidigo:
      forbid:
        - pattern: ^os\.(Chdir|Setenv|Unsetenv|Getenv|LookupEnv)$
          msg: units run side by side, so hand down a directory and a proc.Env
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go$|internal/(cloudtest|gctune|seeded)/
        linters: [forbidigo]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
