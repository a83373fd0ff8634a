package sandbox_test

import (
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestBelow(t *testing.T) {
	for _, c := range []struct {
		dir, path, rel string
		inside         bool
	}{
		{"/a", "/a", "", true},
		{"/a", "/a/b/c", "b/c", true},
		{"/", "/", "", true},
		{"/", "/a", "a", true},
		{"/a", "/ab", "", false},
		{"/a/b", "/a", "", false},
		{"/", "a", "", false},
	} {
		if rel, inside := sandbox.Below(c.dir, c.path); rel != c.rel || inside != c.inside {
			t.Errorf("Below(%q, %q) = %q, %v", c.dir, c.path, rel, inside)
		}
	}
}

func TestWithinGoesByWholeNames(t *testing.T) {
	for path, want := range map[string]bool{"/a": true, "/b/c/d": true, "/ab": false, "/b": false} {
		if got := sandbox.Within(path, []string{"/a", "/b/c"}); got != want {
			t.Errorf("Within(%q) = %v, want %v", path, got, want)
		}
	}
}
