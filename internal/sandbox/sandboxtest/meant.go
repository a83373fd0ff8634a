package sandboxtest

import (
	"os"
	"testing"
)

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
