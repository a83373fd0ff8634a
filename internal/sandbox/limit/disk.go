package limit

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// blockSize is the unit of stat's count of blocks, on every system.
const blockSize = 512

// DiskUsage adds up the room that some files and folders take, and counts their entries. It stops at maxEntries.
// A file with several names counts once, and the holes in a sparse one do not count.
func DiskUsage(paths []string, maxEntries int) (bytes int64, entries int) {
	type fileID struct{ device, inode uint64 }
	seen := map[fileID]bool{}
	visit := func(_ string, entry fs.DirEntry, err error) error {
		if entries >= maxEntries {
			return fs.SkipAll
		}
		if err != nil {
			return nil //nolint:nilerr // What has gone or cannot be read is left out.
		}
		entries++
		if info, err := entry.Info(); err == nil {
			st := info.Sys().(*syscall.Stat_t)
			if id := (fileID{uint64(st.Dev), st.Ino}); !seen[id] { //nolint:unconvert // Its type differs on macOS.
				seen[id] = true
				bytes += st.Blocks * blockSize
			}
		}
		return nil
	}
	for _, path := range paths {
		_ = filepath.WalkDir(path, visit)
	}
	return bytes, entries
}
