package sandbox

import (
	"slices"
	"strings"
)

// Below gives a path relative to a folder that holds it, and "" for the folder
// itself. It goes by the text alone, so both must be clean, and real if links matter.
func Below(dir, path string) (rel string, inside bool) {
	if path == dir {
		return "", true
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	if !ok || !strings.HasPrefix(rest, "/") {
		return "", false
	}
	return rest[1:], true
}

// Holds reports whether a path is a folder or is [Below] it.
func Holds(dir, path string) bool {
	_, inside := Below(dir, path)
	return inside
}

// Within reports whether any of some folders [Holds] a path.
func Within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Holds(dir, path) })
}

// From joins a relative path to a folder. It leaves ".." in place, so that ".." applies after any link.
func From(dir, path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return dir + "/" + path
}
