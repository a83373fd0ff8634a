package test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

const (
	dummyKey = "dummy-key-for-tests"

	// patience bounds every wait. Only a failing test uses it up.
	patience = time.Minute
)

// world is a user of belay: a fresh home, a workspace and a model server.
type world struct {
	*testing.T
	root  string // root is HOME, and holds the next two folders.
	home  string // home is BELAY_HOME.
	dir   string // dir is the workspace, where commands start.
	env   map[string]string
	wrap  []string // wrap is a command that runs belay, if any.
	model *modeltest.Server
}

// newWorld makes the test parallel. Its model gives the replies in order.
func newWorld(t *testing.T, replies ...reply) *world {
	return scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N >= len(replies) {
			t.Errorf("the model was asked once too often, after: %s", r.Messages[len(r.Messages)-1].Raw)
			return reply{Status: 400}
		}
		return replies[r.N]
	})
}

// scriptedWorld makes the test parallel. Its model answers each request with what the script returns.
func scriptedWorld(t *testing.T, script func(modeltest.Request) reply) *world {
	t.Parallel()
	return worldIn(t, t.TempDir(), script)
}

// worldIn makes a world in an empty folder. When the test ends, it checks that no process is left and that none had a race.
func worldIn(t *testing.T, folder string, script func(modeltest.Request) reply) *world {
	root, err := filepath.EvalSymlinks(folder)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, root: root, home: filepath.Join(root, "home"), dir: filepath.Join(root, "work"), model: modeltest.New(t, script)}
	w.must(os.Mkdir(w.dir, 0o700))
	w.env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": root, "TMPDIR": root, "BELAY_HOME": w.home, "USER": "tester",
		"OPENAI_API_KEY": dummyKey, "OPENAI_BASE_URL": w.model.URL,
		// A request that a bug aims at a vendor ends at the mock, and fails the test.
		"HTTPS_PROXY": strings.TrimSuffix(w.model.URL, "/v1"),
		"GORACE":      `atexit_sleep_ms=0 log_path="` + filepath.Join(root, "race") + `"`, // A subtest's name may put a comma in the path.
	}
	t.Cleanup(func() {
		w.awaitNoProcesses()
		reports, _ := filepath.Glob(filepath.Join(root, "race.*"))
		for _, report := range reports {
			t.Error(w.read(report))
		}
	})
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// path resolves a relative name in the workspace.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

func (w *world) write(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o600))
}

// read returns "" for a file that does not exist.
func (w *world) read(name string) string {
	w.Helper()
	data, err := os.ReadFile(w.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		w.must(err)
	}
	return string(data)
}

func (w *world) configure(toml string) { w.write(filepath.Join(w.home, "config.toml"), toml) }

// eventually reports whether the condition comes true in time. It checks less often the longer it has waited.
func eventually(condition func() bool) bool {
	for began := time.Now(); !condition(); {
		waited := time.Since(began)
		if waited > patience {
			return false
		}
		time.Sleep(min(time.Millisecond+waited/10, 50*time.Millisecond))
	}
	return true
}

func (w *world) await(what string, condition func() bool) {
	w.Helper()
	if !eventually(condition) {
		w.Fatalf("gave up waiting for %s", what)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// has checks that text holds the parts, in their order.
func (w *world) has(text string, parts ...string) {
	w.Helper()
	rest, found := text, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			w.Errorf("%q is missing, or out of order, in:\n%.4000s", part, text)
			return
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q should not be in:\n%.4000q", part, text)
		}
	}
}

// seeds returns how many seeds a random test runs: BELAY_TEST_SEEDS, or else fewer under -short than usual.
func seeds(t *testing.T, short, usual uint64) uint64 {
	if asked := os.Getenv("BELAY_TEST_SEEDS"); asked != "" {
		n, err := strconv.ParseUint(asked, 10, 64)
		if err != nil {
			t.Fatal("BELAY_TEST_SEEDS: ", err)
		}
		return n
	}
	if testing.Short() {
		return short
	}
	return usual
}
