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
      rules: # the layers of docs/architecture.md: each rule keeps some folders from importing those above them
        below-cli:
          files: ["**/internal/**", "**/config/*.go", "**/hooks/*.go", "**/render/**", "!$test"]
          deny:
            - { pkg: "furrow/cli", desc: imports point down }
        below-stack:
          files: ["$all", "!**/cli/*.go", "!**/internal/stack/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/stack", desc: imports point down }
        below-unit:
          files: ["**/hooks/*.go", "**/internal/unit/workdir/*.go", "!$test"]
          deny:
            - { pkg: "furrow/internal/unit$", desc: imports point down }
        below-workdir:
          files: ["**/config/*.go", "**/render/**", "**/internal/{source,tf,lang,sys,graph}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/unit", desc: imports point down }
            - { pkg: "furrow/hooks", desc: imports point down }
        below-languages:
          files: ["**/internal/{source,tf,lang,sys,graph}/**", "!$test"]
          deny:
            - { pkg: "furrow/config", desc: imports point down }
            - { pkg: "furrow/render", desc: imports point down }
        below-source:
          files: ["**/internal/{tf,lang,sys,graph}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/source", desc: imports point down }
        below-tf:
          files: ["**/internal/{lang,sys,graph}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/tf", desc: imports point down }
        below-lang:
          files: ["**/internal/{sys,graph}/**", "!$test"]
          deny:
            - { pkg: "furrow/internal/lang", desc: imports point down }
    forbidigo:
      forbid:
        - pattern: ^os\.(Chdir|Setenv|Unsetenv|Getenv|LookupEnv)$
          msg: units run side by side, so hand down a directory and a proc.Env
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go$|internal/(dev/cloudtest|dev/seeded|sys/gctune)/
        linters: [forbidigo]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
