package workspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a folder from every other, and stays the same when it is renamed. It is empty if there is no folder.
func Identity(dir string) string {
	var st unix.Stat_t
	if err := unix.Lstat(dir, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", st.Ino, st.Btim.Sec, st.Btim.Nsec)
}
