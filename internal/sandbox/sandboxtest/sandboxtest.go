// Package sandboxtest is the suite that every [sandbox.Sandbox] must pass. It
// knows a sandbox only through that interface.
package sandboxtest

import (
	"bytes"
	"os"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

// Run tests sandboxes that open makes, each with an empty workspace and a home.
func Run(t *testing.T, open func(*testing.T) sandbox.Sandbox) {
	for name, test := range map[string]func(box){
		"resolve": resolves, "read and write": readsAndWrites, "folders": listsFolders, "refusals": refusesFiles,
		"exit": exits, "environment": passesEnvironment, "streams": separatesStreams, "conversation": converses,
		"bulk": carriesBulk, "stop": stops, "lingering": lingers, "close": closes,
		"unlisted": unlists, "late output": deliversLateOutput,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			t.Cleanup(func() {
				if err := s.Close(); err != nil {
					t.Error(err)
				}
			})
			test(box{t, s})
		})
	}
}

type box struct {
	*testing.T
	s sandbox.Sandbox
}

func (b box) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b box) want(got, want any) {
	b.Helper()
	if got != want {
		b.Errorf("got %#.300v, want %#.300v", got, want)
	}
}

func (b box) start(cmd sandbox.Command) sandbox.Process {
	b.Helper()
	p, err := b.s.Start(b.Context(), cmd)
	b.must(err)
	return p
}

func (b box) wait(p sandbox.Process) sandbox.Exit {
	b.Helper()
	exit, err := p.Wait()
	b.must(err)
	return exit
}

// sh gives the output of a script that must succeed.
func (b box) sh(script string, env ...string) string {
	b.Helper()
	var out bytes.Buffer
	if exit := b.wait(b.start(sandbox.Command{Script: script, Env: env, Output: &out})); exit.Code != 0 {
		b.Fatalf("%.200s: %+v: %s", script, exit, &out)
	}
	return out.String()
}

// WantMeantConfinement fails a run that was set up for one kind of confinement, and has got the other or none.
// BELAY_TEST_CONFINEMENT names the kind, as "namespaces" or "landlock".
func WantMeantConfinement(t *testing.T, unavailable error, hasNamespaces bool) {
	t.Helper()
	meant, got := os.Getenv("BELAY_TEST_CONFINEMENT"), "landlock"
	if hasNamespaces {
		got = "namespaces"
	}
	switch {
	case meant == "":
		t.Skip("this run takes whatever the machine has")
	case unavailable != nil:
		t.Fatalf("there is no sandbox: %v", unavailable)
	case got != meant:
		t.Fatalf("commands are confined with %s, and this run is meant to test %s", got, meant)
	}
}
