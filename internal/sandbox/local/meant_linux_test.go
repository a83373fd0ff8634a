package local_test

import (
	"os"
	"testing"

	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/sandbox/sandboxtest"
)

func TestTheConfinementIsTheOneMeant(t *testing.T) {
	sandboxtest.WantMeantConfinement(t, local.Available(), local.HasNamespaces())
}

func TestTheCgroupIsUsedWhereOneIsDelegated(t *testing.T) {
	if os.Getenv("BELAY_TEST_CGROUP") == "" {
		t.Skip("test/setups delegates one in its guests")
	}
	eachLimited(t, limit.Set{Memory: 64 * mebibyte}, func(t *testing.T, s limited) {
		if !s.hasCgroup() {
			t.Fatal("the session has none")
		}
		s.start(`[ "$(cat "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max")" = 67108864 ]`).wantUnharmed()
	})
}
