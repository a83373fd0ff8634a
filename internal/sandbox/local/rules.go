package local

import (
	"runtime"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

// Obey holds confined commands to rules on paths. It must come before the first command.
func (s *Sandbox) Obey(rules sandbox.Rules) {
	s.rules = rules
	s.supervision.obey(rules)
}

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
