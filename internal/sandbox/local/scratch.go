package local

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Scratch implements [sandbox.Scratch].
func (s *Sandbox) Scratch(real string) bool {
	if s.bounds == nil || sandbox.Holds(s.dir, real) {
		return false
	}
	for _, dir := range temporaryFolders() {
		if rel, inside := sandbox.Below(dir, real); inside {
			name, _, _ := strings.Cut(rel, "/")
			return name == "" || !s.bounds().keepsInSight(dir+"/"+name)
		}
	}
	return false
}

// keepsInSight reports whether every command sees the host's folder of this name in /tmp.
func (b *bounds) keepsInSight(top string) bool {
	inTop := func(path string) bool { return sandbox.Holds(top, path) }
	return slices.ContainsFunc(slices.Concat(b.named, b.private, []string{b.workspace}), inTop) && exists(top)
}
