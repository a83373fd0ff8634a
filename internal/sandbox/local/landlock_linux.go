package local

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// These are the first Landlock ABIs that have each feature. The calls are made
// directly, as go-landlock restricts every thread and a view is only one.
const (
	landlockRenames  = 2 // Before this ABI, no file could move between folders.
	landlockTruncate = 3
	landlockSockets  = 9
)

const (
	readRights   = unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileRights   = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	folderRights = fileRights | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
)

func landlockABI() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch {
	case errno == unix.EOPNOTSUPP:
		return 0, fmt.Errorf("the kernel has Landlock turned off (%w); add landlock to its lsm= boot parameter", errno)
	case errno != 0:
		return 0, fmt.Errorf("no Landlock (%w); it takes Linux 5.19 or later, and in a container a seccomp profile that allows it", errno)
	case abi < landlockRenames:
		return 0, fmt.Errorf("the kernel's Landlock is too old (ABI %d); use Linux 5.19 or later", abi)
	}
	return int(abi), nil
}

// ruleset is a Landlock domain that is being built. What it handles is refused, except where a rule allows it.
type ruleset struct {
	fd      uintptr
	handled uint64
}

// newRuleset handles all writes that the ABI knows, and any further rights.
func newRuleset(abi int, further uint64) (ruleset, error) {
	handled := further | folderRights | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	if abi < landlockTruncate {
		handled &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= landlockSockets {
		handled |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handled}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return ruleset{}, errno
	}
	return ruleset{fd, handled}, nil
}

// allow gives rights on a real path and all below it.
func (r ruleset) allow(path string, rights uint64) error {
	fd, err := openPlace(path)
	if err != nil {
		return pathError("allow", path, err)
	}
	defer closeFD(fd)
	if !isFolderFD(fd) {
		rights &= fileRights | readRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return pathError("allow", path, errno)
	}
	return nil
}

// enforce restricts this thread.
func (r ruleset) enforce() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (r ruleset) close() { closeFD(int(r.fd)) }

// restrictPaths stops on this thread what a read-only mount lets through:
// writing to a named pipe, and connecting to a socket that was bound outside.
func restrictPaths(mounts []mount, abi int) error {
	r, err := newRuleset(abi, 0)
	if err != nil {
		return err
	}
	defer r.close()

	rules := map[string]uint64{"/dev": fileRights}
	for _, m := range mounts {
		if m.Kind == writable || m.Kind == temporary {
			rules[m.Path] = folderRights
		}
		// Where none of the host shows, any socket is the session's, if from another view.
		under := func(o mount) bool { return o != m && sandbox.Holds(m.Path, o.Path) }
		if m.Kind == temporary && !slices.ContainsFunc(mounts, under) {
			rules[m.Path] |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		}
	}
	for path, rights := range rules {
		if err := r.allow(path, rights); err != nil {
			return err
		}
	}
	return r.enforce()
}
