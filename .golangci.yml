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

    # Imports run one way, and each rule below keeps one layer from importing those above it:
    #
    #   front, belay > service > schedule > assemble > owner > turn > the parts > view > state > session > model
    #
    # Tests are exempt, because they wire the layers together. An entry is a prefix, and "$" makes it exact.
    depguard:
      rules:
        front:
          list-mode: lax
          files: ["${config-path}/*.go", "${config-path}/cmd/**", "${config-path}/internal/front/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/schedule, desc: &front "front ends and the library go through internal/service"}
            - {pkg: github.com/belay/belay/internal/assemble, desc: *front}
            - {pkg: github.com/belay/belay/internal/owner, desc: *front}
            - {pkg: github.com/belay/belay/internal/turn, desc: *front}
            - {pkg: github.com/belay/belay/internal/engine, desc: *front}
            - {pkg: github.com/belay/belay/internal/provider, desc: *front}
            - {pkg: github.com/belay/belay/internal/sandbox, desc: *front}
            - {pkg: github.com/belay/belay/internal/store, desc: *front}
            - {pkg: github.com/belay/belay/internal/workspace, desc: *front}

        below-front:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/front/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay$, desc: &below-front "only cmd imports a front end, and nothing imports package belay"}
            - {pkg: github.com/belay/belay/internal/front, desc: *below-front}

        below-service:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/{front,service}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/service, desc: "only front ends import service"}

        below-schedule:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/{front,service,schedule}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/schedule, desc: "only service imports schedule"}

        below-assemble:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/{front,service,assemble}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/assemble, desc: "only service imports assemble; the others are handed the function that makes parts"}

        below-owner:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/{front,service,schedule,assemble,owner}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/owner, desc: "owner drives turns, never the reverse"}

        below-turn:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/{front,service,schedule,assemble,owner,turn,testkit}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/turn, desc: "turn calls the parts, never the reverse"}

        adapters:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/{internal/assemble,internal/testkit,test}/**", "!${config-path}/internal/provider/llamacpp/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/engine/, desc: &adapters "only assemble imports an adapter; use the interface above it"}
            - {pkg: github.com/belay/belay/internal/provider/anthropic, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/provider/gemini, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/provider/llamacpp, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/provider/openai, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/sandbox/daytona, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/sandbox/local, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/sandbox/remote, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/store/postgres, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/store/sqlite, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/custom, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/delegate, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/files, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/mcp$, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/plan, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/shell, desc: *adapters}
            - {pkg: github.com/belay/belay/internal/tool/web, desc: *adapters}

        engines:
          list-mode: lax
          files: ["${config-path}/internal/engine/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/store, desc: "an engine gets a turn handle, never the store"}

        testkit:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/internal/testkit/**", "!${config-path}/internal/**/*test/**", "!${config-path}/{test,bench}/**", "!$test"]
          deny:
            - {pkg: github.com/belay/belay/internal/testkit, desc: "testkit is for tests"}

        # These rules deny the whole module but for what they allow.
        view:
          list-mode: lax
          files: ["${config-path}/internal/view/*.go", "!$test"]
          allow:
            - github.com/belay/belay/internal/state$
            - github.com/belay/belay/internal/platform/patch$
            - github.com/belay/belay/session$
            - github.com/belay/belay/model$
          deny:
            - {pkg: github.com/belay/belay, desc: "view is a fold of the log alone"}

        state:
          list-mode: lax
          files: ["${config-path}/internal/state/**", "!$test"]
          allow:
            - github.com/belay/belay/session$
            - github.com/belay/belay/model$
          deny:
            - {pkg: github.com/belay/belay, desc: "state imports only session and model"}

        public:
          list-mode: lax
          files: ["${config-path}/{session,model,belaytest}/**", "!$test"]
          allow:
            - github.com/belay/belay/model$
          deny:
            - {pkg: github.com/belay/belay, desc: "the public types import nothing internal"}

        platform:
          list-mode: lax
          files: ["${config-path}/internal/platform/**", "!$test"]
          allow:
            - github.com/belay/belay/internal/platform/
          deny:
            - {pkg: github.com/belay/belay, desc: "platform knows nothing of sessions"}

        pure:
          list-mode: lax
          files: ["${config-path}/session/**", "${config-path}/internal/state/**", "${config-path}/internal/view/*.go", "!$test"]
          deny:
            - {pkg: os, desc: &pure "this package is pure: no I/O, randomness or goroutines"}
            - {pkg: net, desc: *pure}
            - {pkg: io/fs, desc: *pure}
            - {pkg: syscall, desc: *pure}
            - {pkg: database, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: sync, desc: *pure}
            - {pkg: context, desc: *pure}
            - {pkg: crypto/rand, desc: *pure}
            - {pkg: math/rand, desc: *pure}
            - {pkg: golang.org/x/sys, desc: *pure}
            - {pkg: golang.org/x/sync, desc: *pure}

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
