version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test reads better when it names its subject in each call.
      - {path: _test\.go, linters: [unparam], text: always receives}
  settings:
    depguard:
      rules:
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: lax
          allow: [furrow/internal/core]
          deny:
            - {pkg: furrow/, desc: core imports no other layer}
            - {pkg: os, desc: core does no I/O}
            - {pkg: net/http, desc: core does no I/O}
            - {pkg: database/sql, desc: core does no I/O}
        server:
          files: ["**/internal/server/**"]
          deny:
            - {pkg: furrow/internal/worker, desc: only daemon wires server and worker}
            - {pkg: furrow/internal/cli$, desc: only daemon wires server and worker}
            - {pkg: furrow/internal/daemon, desc: only daemon wires server and worker}
            - {pkg: os/exec, desc: the server runs no programs}
        faces:
          files: ["**/internal/server/*api/**", "**/internal/server/web/**", "!$test"]
          deny:
            - {pkg: furrow/internal/server/store, desc: HTTP faces go through control}
        worker:
          files: ["**/internal/worker/**"]
          deny:
            - {pkg: furrow/internal/server, desc: a worker has only the worker protocol}
            - {pkg: furrow/internal/cli$, desc: only daemon wires server and worker}
            - {pkg: furrow/internal/daemon, desc: only daemon wires server and worker}
            - {pkg: database/sql, desc: a worker has no database access}
        replay:
          files: ["**/internal/worker/replay/**", "**/internal/worker/workdir/**"]
          deny:
            - {pkg: furrow/internal/worker/runner, desc: a replay has no runner; what both need belongs in workdir}
        client:
          files: ["**/internal/cli/**", "**/internal/console/**", "**/internal/demo/**"]
          deny:
            - {pkg: furrow/internal/server, desc: a client has only the API}
            - {pkg: furrow/internal/worker, desc: a client has only the API}
            - {pkg: furrow/internal/daemon, desc: a client has only the API}
        wire:
          files: ["**/internal/protocol/**", "**/internal/manifest/**"]
          deny:
            - {pkg: furrow/internal/server, desc: both sides share this package}
            - {pkg: furrow/internal/worker, desc: both sides share this package}
            - {pkg: furrow/internal/cli$, desc: both sides share this package}
            - {pkg: furrow/internal/daemon, desc: both sides share this package}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
