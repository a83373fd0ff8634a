package checkpoint

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// stamp stands for a file's content, or the names in a folder, while it stays the same.
type stamp struct {
	inode             uint64
	modified, changed int64
}

// stampOf gives no stamp for what changed a moment ago: it could change again
// within the same tick of the file system's clock, and keep its times.
func stampOf(st *unix.Stat_t, now time.Time) stamp {
	tick := 50 * time.Millisecond
	if st.Ctim.Nsec == 0 {
		tick = 2100 * time.Millisecond // as on FAT
	}
	if st.Ctim.Nano() > now.Add(-tick).UnixNano() {
		return stamp{}
	}
	return stamp{st.Ino, st.Mtim.Nano(), st.Ctim.Nano()}
}

func (s stamp) vouches(old stamp) bool { return s == old && s != stamp{} }

func modeOf(st *unix.Stat_t) fs.FileMode {
	mode := fs.FileMode(st.Mode) & fs.ModePerm
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if st.Mode&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}
