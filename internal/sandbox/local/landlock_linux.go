package local

import (
	"fmt"
	"os"
	"path/filepath"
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

// fence stands in for mounts where there are no namespaces. It has Landlock allow
// writes where the plan does, and reads everywhere but in what the plan hides.
//
// A Landlock rule covers all that is below its folder. So a folder is hidden by
// allowing its siblings at each level above it, and nothing can be hidden or made
// read-only inside a writable folder. The [guard] refuses those as they happen.
type fence struct {
	// stamps has each folder whose entries were allowed one by one, and each path that
	// the plan allows. If one of them changes, a rule may be missing.
	stamps map[string]stamp
}

type stamp struct {
	inode    uint64
	modified unix.Timespec // modified is set only for a folder whose entries were listed.
}

// harmlessDevices names the only devices that commands can open.
func harmlessDevices() []string { return []string{"null", "zero", "full", "random", "urandom", "tty"} }

// raiseFence restricts this thread.
func raiseFence(mounts []mount, abi int) (*fence, error) {
	r, err := newRuleset(abi, readRights)
	if err != nil {
		return nil, err
	}
	defer r.close()

	f := &fence{stamps: map[string]stamp{}}
	unreadable := []string{"/dev"}
	for _, m := range mounts {
		if m.Kind == hidden {
			unreadable = append(unreadable, m.Path)
		}
	}
	f.allowAround(r, "/", unreadable)
	for _, m := range mounts {
		switch m.Kind {
		case shown:
			f.allowAround(r, m.Path, unreadable)
		case writable, temporary:
			f.stamps[m.Path] = stampOf(m.Path, false)
			if err := r.allow(m.Path, readRights|folderRights); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range append(harmlessDevices(), "ptmx") {
		if real, err := follow("/dev/" + name); err == nil {
			_ = r.allow(real, readRights|fileRights) // A container may lack the device.
		}
	}
	return f, r.enforce()
}

// allowAround lets commands read all at a path but the unreadable paths below it.
// What it fails to allow stays unreadable, which is the safe side.
func (f *fence) allowAround(r ruleset, path string, unreadable []string) {
	var below []string
	ways := map[string]bool{} // ways has the entries that lead to the unreadable paths, even if the folder cannot be listed.
	for _, other := range unreadable {
		if rel, _ := sandbox.Below(path, other); rel != "" {
			below = append(below, other)
			ways[firstPart(rel)] = true
		}
	}
	if len(below) == 0 {
		_ = r.allow(path, readRights)
		return
	}
	f.stamps[path] = stampOf(path, true)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink { // Landlock goes by where a link leads.
			ways[entry.Name()] = true
		}
	}
	for name := range ways {
		child := filepath.Join(path, name)
		if !slices.Contains(below, child) && !slices.Contains(temporaryFolders(), child) {
			f.allowAround(r, child, below)
		}
	}
}

// holds reports whether the fence's rules are still those that its plan calls for.
func (f *fence) holds() bool {
	for path, was := range f.stamps {
		if listed := was.modified != (unix.Timespec{}); stampOf(path, listed) != was {
			return false
		}
	}
	return true
}

func stampOf(path string, listed bool) stamp {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st) // A missing path has the zero stamp.
	if listed {
		return stamp{st.Ino, st.Mtim}
	}
	return stamp{inode: st.Ino}
}

// fenced gives the part of a plan that a fence and its filter are made from.
func fenced(mounts []mount) []mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return m.Kind == pinned || m.Kind == readOnly })
}

// guardsReads reports whether a plan hides something that a fence cannot, so that every open must be trapped.
func guardsReads(mounts []mount) bool {
	return slices.ContainsFunc(mounts, func(m mount) bool {
		isWritableAbove := func(o mount) bool { return o.Kind.isWritable() && sandbox.Holds(o.Path, m.Path) }
		return m.Kind == hidden && (m.Source != "" || slices.ContainsFunc(mounts, isWritableAbove))
	})
}
