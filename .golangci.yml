version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wrapcheck
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test reads better when it names its subject in each call.
      - {path: _test\.go, linters: [unparam], text: always receives}
      # A struct tag cannot be broken.
      - {linters: [lll], source: '`(json|query|path|yaml):"[^`]*`$'}
      # A failing test already names its line.
      - {path: _test\.go, linters: [wrapcheck]}
      # A reader, writer, listener or transport that wraps another passes its errors on: callers compare them with io.EOF
      # and net.ErrClosed, or ask whether they are timeouts.
      - linters: [wrapcheck]
        text: 'sig: func \((io\.Reader\)\.Read|net/http\.RoundTripper\)\.RoundTrip|net\.Listener\)\.Accept|net\.Conn\)\.Close)\('
      - linters: [wrapcheck]
        path: ^internal/(archive/read|worker/engine/room)\.go
        text: 'sig: func \(\*(bufio|.*/gzip)\.Reader\)'
      - linters: [wrapcheck]
        path: ^internal/worker/(plugin/process|runner/packing)\.go
        text: 'sig: func \((io\.Writer|\*bytes\.Buffer)\)\.Write\('
      # The engine must get a provider's gRPC status exactly as the provider gave it.
      - linters: [wrapcheck]
        path: ^internal/worker/(gateway/instance|plugin/process)\.go
        text: 'sig: func (\(\*?google\.golang\.org/grpc\.|google\.golang\.org/grpc/status\.)'
      # These errors name their file, and a WalkDir callback returns them to the walk.
      - linters: [wrapcheck]
        path: ^internal/(lfs/lfs|worker/providers/store)\.go
        text: 'sig: func (\(io/fs\.DirEntry\)\.Info|io/fs\.ReadFile)\('
      # The error of a policy is shown to its author in OPA's own words, which begin with the file and line.
      - {linters: [wrapcheck], path: ^internal/opa/evaluate\.go, text: 'topdown\.Query\)\.Run\(|storage\.Txn\('}
      - {path: '_test\.go|^internal/server/(lifecycle|store)/', linters: [forbidigo], text: only lifecycle}
      - {path-except: '^internal/server/(inputs|views)/', linters: [forbidigo], text: only read}
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^store\.Tx\.Save(Workspace|Run)$
          msg: only lifecycle writes workspaces and runs
        - pattern: ^store\.(Store\.Update|Value.*\.Put|Tx\.(Add|Append|Claim|Delete|Drop|Invalidate|Lock|Put|Queue|Save|Set|Use|Wake)([A-Z]\w*)?)$
          msg: inputs and views only read
    gocritic:
      disable-all: true
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard: {rules: "${base-path}/scripts/lint/rules.go", failOn: all}
    lll:
      line-length: 120
    wrapcheck:
      # Furrow's own errors have been wrapped where they entered it, or are messages for users.
      ignore-package-globs: [furrow/*]
      # These name their operation and its file or URL already, or say only that the caller gave up.
      ignore-sig-regexps:
        - ^func (os\.|\(\*os\.(File|Root)\)\.|\(\*os/exec\.Cmd\)\.Start\(|\(\*net/http\.(Client|Transport)\)\.)
        - ^func (context\.Cause|\(context\.Context\)\.Err)\(
        - ^func \(net\.Conn\)\.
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
        store:
          files: ["**/internal/server/store/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/seal
          deny:
            - {pkg: furrow/internal/server/, desc: store knows no use case}
        shared:
          files: ["**/internal/server/usecase/**", "**/internal/server/authz/**", "**/internal/server/blob/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/notifier
            - furrow/internal/server/store
            - furrow/internal/server/usecase
          deny:
            - {pkg: furrow/internal/server/, desc: every use case may import this package}
        trees:
          files: ["**/internal/server/trees/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/blob
            - furrow/internal/server/store
            - furrow/internal/server/usecase
          deny:
            - {pkg: furrow/internal/server/, desc: every use case may import this package}
        account:
          files: ["**/internal/server/account/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/authz
            - furrow/internal/server/password
            - furrow/internal/server/signed
            - furrow/internal/server/store
            - furrow/internal/server/usecase
          deny:
            - {pkg: furrow/internal/server/, desc: signing in cannot touch a run}
        readers:
          files: ["**/internal/server/inputs/**", "**/internal/server/twins/**", "**/internal/server/views/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/authz
            - furrow/internal/server/blob
            - furrow/internal/server/inputs
            - furrow/internal/server/store
            - furrow/internal/server/trees
            - furrow/internal/server/usecase
          deny:
            - {pkg: furrow/internal/server/, desc: this package only reads}
        lifecycle:
          files: ["**/internal/server/lifecycle/**", "!$test"]
          list-mode: lax
          allow:
            - furrow/internal/server/authz
            - furrow/internal/server/blob
            - furrow/internal/server/inputs
            - furrow/internal/server/outbox
            - furrow/internal/server/store
            - furrow/internal/server/trees
            - furrow/internal/server/usecase
          deny:
            - {pkg: furrow/internal/server/, desc: use cases call lifecycle and never the reverse}
        faces:
          files: ["**/internal/server/*api/**", "**/internal/server/web/**", "!$test"]
          deny:
            - {pkg: furrow/internal/server/store, desc: an HTTP face calls use cases}
            - {pkg: furrow/internal/server/services, desc: an HTTP face takes only the services that it uses}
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
