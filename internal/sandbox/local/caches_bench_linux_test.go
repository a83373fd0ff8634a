package local_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

// BenchmarkCaches times a build cold and warm outside the sandbox, and then in two sessions of a project
// that has no caches yet. It uses the caller's modules and npm registry, and build caches of its own.
func BenchmarkCaches(b *testing.B) {
	checkout, err := filepath.Abs("../../..")
	must(b, err)
	for _, c := range []struct{ name, setup, reset, script string }{
		{"nothing", "true", "true", "true"},
		{"go", "cp -R $CHECKOUT/go.* $CHECKOUT/internal $CHECKOUT/session w", "true", "go build ./internal/sandbox/toolconf"},
		{"npm", "cp $CHECKOUT/clients/typescript/package*.json w", "rm -rf w/node_modules", "npm ci --prefer-offline --ignore-scripts --no-audit"},
	} {
		b.Run(c.name, func(b *testing.B) {
			own := []string{"CHECKOUT=" + checkout, "GOFLAGS=", "GOCACHE=$R/go", "npm_config_cache=$R/npm", "XDG_DATA_HOME=$R/data"}
			times := map[string][]time.Duration{}
			for b.Loop() {
				s := site{setup: c.setup, env: slices.Concat(os.Environ(), own)}.open(b, true)
				for _, run := range []string{"cold", "warm", "first", "second"} {
					s.host(c.reset)
					start := time.Now()
					if run == "cold" || run == "warm" {
						s.host("cd w; " + c.script)
						times[run] = append(times[run], time.Since(start))
						continue
					}
					session := s.session("w")
					session.expect(true, sandbox.Access{}, c.script)
					times[run] = append(times[run], time.Since(start))
					must(b, session.Close())
				}
			}
			for run, all := range times {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, run+"-ms")
			}
		})
	}
}
