package workspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a folder from every other, and stays the same when it is renamed. It is empty if there is no folder.
func Identity(dir string) string {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &st)
	switch {
	case err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR:
		return ""
	case st.Mask&unix.STATX_BTIME == 0:
		return fmt.Sprintf("%d@%d:%d", st.Ino, st.Dev_major, st.Dev_minor)
	}
	// An inode's number is used again, and a device's may change when the machine restarts.
	return fmt.Sprintf("%d@%d.%09d", st.Ino, st.Btime.Sec, st.Btime.Nsec)
}
