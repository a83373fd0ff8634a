version: "2"

run:
  build-tags: [real, hard]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments

    # Imports run one way: front, belay -> client -> turn and adapters -> session, model.
    # Tests are exempt, because they wire the parts together.
    #
    # A rule that denies the whole module lists its exceptions under allow, so a new package is
    # forbidden there until someone decides otherwise. An entry is a prefix; "$" makes it exact.
    depguard:
      rules:
        public-types:
          list-mode: lax
          files: ["${config-path}/model/**", "${config-path}/internal/books/**", "${config-path}/session/**", "!$test"]
          allow:
            - github.com/belay/belay/model$
            - github.com/belay/belay/internal/books$
          deny:
            - pkg: github.com/belay/belay
              desc: session and model import nothing of ours but model and books

        pure-session:
          list-mode: lax
          files: ["${config-path}/session/**", "!$test"]
          deny:
            - {pkg: os, desc: &pure "session is pure: no I/O, randomness or goroutines"}
            - {pkg: net, desc: *pure}
            - {pkg: io/fs, desc: *pure}
            - {pkg: io/ioutil, desc: *pure}
            - {pkg: path/filepath, desc: *pure}
            - {pkg: syscall, desc: *pure}
            - {pkg: database, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: sync, desc: *pure}
            - {pkg: context, desc: *pure}
            - {pkg: crypto/rand, desc: *pure}
            - {pkg: math/rand, desc: *pure}
            - {pkg: golang.org/x/sys, desc: *pure}
            - {pkg: golang.org/x/sync, desc: *pure}

        belaytest:
          list-mode: lax
          files: ["${config-path}/belaytest/**", "!$test"]
          allow:
            - github.com/belay/belay/model$
            - github.com/belay/belay/session$
          deny:
            - pkg: github.com/belay/belay
              desc: belaytest imports only model and session

        root:
          list-mode: lax
          files: ["${config-path}/*.go", "!$test"]
          allow:
            - github.com/belay/belay/internal/client$
            - github.com/belay/belay/internal/tool$
          deny:
            - pkg: github.com/belay/belay/internal
              desc: package belay goes through internal/client

        front:
          list-mode: lax
          files: ["${config-path}/internal/front/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/turn, desc: &front "front ends go through internal/client"}
            - {pkg: github.com/belay/belay/internal/engine, desc: *front}
            - {pkg: github.com/belay/belay/internal/provider, desc: *front}
            - {pkg: github.com/belay/belay/internal/sandbox, desc: *front}
            - {pkg: github.com/belay/belay/internal/store, desc: *front}
            - {pkg: github.com/belay/belay/internal/tool, desc: *front}

        client:
          list-mode: lax
          files: ["${config-path}/internal/client/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay$, desc: &up "imports run one way: front and belay, then client, then turn and adapters"}
            - {pkg: github.com/belay/belay/internal/front, desc: *up}

        below-client:
          list-mode: lax
          files:
            - "${config-path}/internal/{turn,workspace}/**"
            - "${config-path}/internal/{engine,provider,sandbox,store,tool}/**"
            - "!${config-path}/internal/provider/llamacpp/**"
            - "!$test"
          deny: &below-client
            - {pkg: github.com/belay/belay$, desc: *up}
            - {pkg: github.com/belay/belay/internal/front, desc: *up}
            - {pkg: github.com/belay/belay/internal/client, desc: *up}
            # The trailing slash matches the adapters and spares the interface package above them.
            - {pkg: github.com/belay/belay/internal/engine/, desc: &adapter "only internal/client imports adapters; use the interface package"}
            - {pkg: github.com/belay/belay/internal/provider/, desc: *adapter}
            - {pkg: github.com/belay/belay/internal/sandbox/, desc: *adapter}
            - {pkg: github.com/belay/belay/internal/store/, desc: *adapter}
            - {pkg: github.com/belay/belay/internal/tool/, desc: *adapter}

        llamacpp-wraps-openai:
          list-mode: lax
          files: ["${config-path}/internal/provider/llamacpp/**", "!$test"]
          allow:
            - github.com/belay/belay/internal/provider/openai$
          deny: *below-client

        adapters:
          list-mode: lax
          files: ["${config-path}/internal/{engine,provider,sandbox,store,tool}/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/turn
              desc: turn calls adapters, never the reverse

        engines:
          list-mode: lax
          files: ["${config-path}/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/store
              desc: an engine gets a turn handle, never the store

  exclusions:
    presets: [std-error-handling]
    rules:
      # It cannot see a helper close the body in t.Cleanup.
      - {path: _test\.go$, linters: [bodyclose]}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
