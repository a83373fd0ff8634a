package local

import (
	"errors"
	"runtime"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

// guardedStartup lists the home's start-up files that a command could write, and has not been approved for.
func (b *bounds) guardedStartup(approved []string) []string {
	holdsHome := sandbox.Holds(b.workspace, b.home) // A workspace below the home, such as ~/.config, was chosen for its files.
	if b.home == "" || !holdsHome && len(approved) == 0 {
		return nil
	}
	return slices.DeleteFunc(sandbox.StartupFiles(b.home), func(file string) bool {
		isWritable := holdsHome || sandbox.Within(file, approved) && !sandbox.Holds(b.workspace, file)
		return !isWritable || isNamed(file, approved)
	})
}

// isNamed reports whether an approval is for a file itself, or for something in it.
func isNamed(file string, approved []string) bool {
	if len(approved) == 0 {
		return false
	}
	real, err := follow(file)
	return slices.ContainsFunc(approved, func(path string) bool { return sandbox.Holds(file, path) || err == nil && sandbox.Holds(real, path) })
}

// guardStartup makes the start-up files that exist read-only. The guard keeps commands from making the others.
func (s *survey) guardStartup() (err error) {
	for _, file := range s.guardedStartup(s.approved) {
		err = errors.Join(err, s.protect(file, nil))
	}
	return err
}

// Obey holds confined commands to rules on paths. It must come before the first command.
func (s *Sandbox) Obey(rules sandbox.Rules) { s.rules = rules }

// CanHide reports whether a file can be hidden from commands in a folder that they may write.
func CanHide() bool { return runtime.GOOS == "darwin" || HasNamespaces() }

// hideDenied hides what the rules keep from being read. Policy lets no call ask for such
// a path, so one that the access names is belay's own choice, as an agent's folder is.
func (s *survey) hideDenied(a sandbox.Access) {
	if s.rules == nil {
		return
	}
	for _, path := range s.rules.Unreadable() {
		isNeeded := slices.Contains(a.WritePaths, path) || slices.Contains(a.ReadPaths, path) || slices.Contains(s.temporary, path)
		if !isNeeded {
			s.add(hidden, path)
		}
	}
}
