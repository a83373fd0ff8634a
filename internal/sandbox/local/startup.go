package local

import (
	"errors"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

// guardedStartup lists the home's start-up files that a command could write, and has not been approved for.
func (b *bounds) guardedStartup(approved []string) []string {
	if b.home == "" || !sandbox.Holds(b.workspace, b.home) && !withinAny(b.home, approved) {
		return nil
	}
	return slices.DeleteFunc(sandbox.StartupFiles(b.home), func(file string) bool {
		real, _ := follow(file)
		return slices.ContainsFunc(approved, func(path string) bool { return sandbox.Holds(file, path) || real != "" && sandbox.Holds(real, path) })
	})
}

// guardStartup makes those that exist read-only. The guard keeps commands from making the others.
func (s *survey) guardStartup() (err error) {
	for _, file := range s.guardedStartup(s.approved) {
		err = errors.Join(err, s.protect(file, nil))
	}
	return err
}
