// Package version says which belay this is.
package version

import "runtime/debug"

// release is set by the linker, in .goreleaser.yaml.
var release string

// String returns a release's version, or else the one that the go command recorded:
// the module's after `go install`, and the commit's in a clone.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
