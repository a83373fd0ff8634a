package checkpoint

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// An ignored folder that is larger than this is left out, whatever its name.
const (
	MaxIgnoredEntries = 1000
	MaxIgnoredBytes   = 64 << 20
)

// IsGenerated reports whether a name is among the [Generated].
func IsGenerated(name string) bool { return slices.Contains(Generated(), name) }

// Generated lists the names that tools give to folders that they can make again.
func Generated() []string {
	return []string{
		"node_modules", "bower_components", "vendor", "Pods", "deps", ".venv", "venv", ".tox", ".nox", ".gradle", ".terraform",
		"build", "_build", ".build", "dist", "out", "target", "obj", "coverage", ".next", ".nuxt", ".svelte-kit", ".turbo", "zig-out",
		"__pycache__", ".cache", ".parcel-cache", ".zig-cache", ".mypy_cache", ".pytest_cache", ".ruff_cache",
	}
}

// fitsIn reports whether all that a folder holds fits in what is left of some limits, and takes its size from them.
func fitsIn(dir int, left *Limits) bool {
	fd, err := unix.Openat(dir, ".", folderFlags, 0)
	if err != nil {
		return true
	}
	f := os.NewFile(uintptr(fd), "")
	defer f.Close()
	names, _ := f.Readdirnames(int(left.Entries) + 1)
	left.Entries -= int64(len(names))
	for _, name := range names {
		var st unix.Stat_t
		if left.Entries < 0 || left.Bytes < 0 {
			break
		} else if name == ".git" || IsGenerated(name) || unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			left.Bytes -= st.Size
		} else if sub, err := unix.Openat(fd, name, folderFlags, 0); err == nil {
			fitsIn(sub, left)
			_ = unix.Close(sub)
		}
	}
	return left.Entries >= 0 && left.Bytes >= 0
}
