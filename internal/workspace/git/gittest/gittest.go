// Package gittest runs the real git program for tests, in a clean environment.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Folder is a folder in which a test runs shell commands.
type Folder struct {
	T   testing.TB
	Dir string // This is a real path.
}

// New makes a folder, and runs a script in it.
func New(t testing.TB, script string) Folder {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := Folder{t, dir}
	f.Run(script)
	return f
}

// Env is an environment in which git reads no config but a repository's.
func Env() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
		"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
		"GIT_CONFIG_KEY_1=protocol.file.allow", "GIT_CONFIG_VALUE_1=always", "GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
	}
}

// prelude defines `commit NAME [TEXT]`, which writes one file and commits it under its name.
const prelude = `commit() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "$1" -- "$1"; }
`

// Run runs a bash script that must succeed, and gives its output without the last newline.
func (f Folder) Run(script string) string {
	f.T.Helper()
	var complaint strings.Builder
	cmd := exec.Command("bash", "-ec", prelude+script)
	cmd.Dir, cmd.Env, cmd.Stderr = f.Dir, Env(), &complaint
	out, err := cmd.Output()
	if err != nil {
		f.T.Fatalf("%s: %v\n%s%s", script, err, out, &complaint)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Want checks a script's output.
func (f Folder) Want(script, want string) {
	f.T.Helper()
	if got := f.Run(script); got != want {
		f.T.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

// In gives a folder below this one.
func (f Folder) In(name string) Folder { return Folder{f.T, filepath.Join(f.Dir, name)} }

// Read gives nil for a file that is absent.
func (f Folder) Read(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(f.Dir, name))
	return data
}

// Write removes the file if data is nil.
func (f Folder) Write(name string, data []byte) {
	f.T.Helper()
	name = filepath.Join(f.Dir, name)
	err := os.RemoveAll(name)
	if err == nil && data != nil {
		err = os.WriteFile(name, data, 0o644)
	}
	if err != nil {
		f.T.Fatal(err)
	}
}
