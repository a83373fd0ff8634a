package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolchain"
)

const (
	inert  = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	frozen = inert | unix.MOUNT_ATTR_RDONLY
)

// fromHost reports whether a mount brings something in. The other mounts are guards,
// which only restrict what is already there.
func (m mount) fromHost() bool { return m.Kind < pinned }

func (m mount) isCleaned() bool { return m.Kind == hidden && m.Source != "" }

// mountAll turns a copy of the host's mounts into what a command sees.
func mountAll(mounts []mount) error {
	// Copy first, while the host is still in sight and writable.
	trees := map[string]int{}
	defer func() {
		for _, fd := range trees {
			closeFD(fd)
		}
	}()
	for _, m := range mounts {
		if m.fromHost() {
			tree, err := copySource(m)
			if err != nil {
				return pathError("mount", m.Path, err)
			}
			trees[m.Path] = tree
		}
	}
	if err := freezeHost(); err != nil {
		return err
	}
	// A cleaned copy is mounted last, as another mount may be what brings it in sight.
	others := slices.DeleteFunc(slices.Clone(mounts), mount.isCleaned)
	cleaned := slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return !m.isCleaned() })
	for _, m := range slices.Concat(others, cleaned) {
		var err error
		if m.fromHost() {
			err = attach(trees[m.Path], m.Path, true)
		} else {
			err = mountGuard(m)
		}
		if err != nil && !isMaskedByOverlay(m, mounts, err) {
			return pathError("mount", m.Path, err)
		}
	}
	for _, m := range mounts {
		if m.Parent { // The folder has all of its mount points now.
			if err := setAttributes(m.Path, 0, &unix.MountAttr{Attr_set: frozen}); err != nil {
				return pathError("mount", m.Path, err)
			}
		}
	}
	return nil
}

// isMaskedByOverlay reports whether a guard failed only because a command once
// removed or replaced its path in an overlay, which leaves nothing to guard.
func isMaskedByOverlay(m mount, mounts []mount, err error) bool {
	isMissing := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
	var over mount
	for _, other := range mounts {
		if other.fromHost() && sandbox.Holds(other.Path, m.Path) {
			over = other
		}
	}
	return isMissing && !m.fromHost() && over.Source != ""
}

func copySource(m mount) (int, error) {
	switch {
	case m.Kind == shown:
		return copyTree(m.Path, frozen)
	case m.Kind == writable:
		return copyTree(cmp.Or(m.Source, m.Path), inert)
	case filepath.Base(m.Path) == "shm":
		return copyTree(stageDir+"/shm", inert)
	}
	return copyTree(stageDir+"/tmp", inert)
}

// freezeHost makes everything read-only, and replaces /dev.
func freezeHost() error {
	// A device can be written through a read-only mount, but not changed.
	dev, err := copyTree(stageDir+"/dev", unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID)
	if err != nil {
		return pathError("mount", "/dev", err)
	}
	defer closeFD(dev)
	if err := setAttributes("/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: frozen}); err != nil {
		return pathError("make read-only", "/", err)
	}
	return errors.Join(
		os.NewSyscallError("mount /dev", attach(dev, "/dev", false)),
		os.NewSyscallError("mount /dev/pts", setAttributes("/dev/pts", 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})),
		os.NewSyscallError("mount /proc", unix.Mount("/proc", "/proc", "", unix.MS_BIND, "")), // This copy of /proc leaves out the stage.
	)
}

func mountGuard(m mount) error {
	var tree int
	var err error
	switch {
	case m.Kind == pinned:
		tree, err = copyTree(m.Path, inert)
	case m.Kind == readOnly:
		tree, err = copyTree(m.Path, frozen)
	case m.isCleaned():
		tree, err = copyTree(m.Source, frozen)
	case !isFolder(m.Path):
		tree, err = copyTree(os.DevNull, frozen) // Nothing can open a device on such a mount.
	case m.Parent:
		tree, err = emptyFolder("111", inert)
	default:
		tree, err = emptyFolder("0", frozen)
	}
	if err != nil {
		return err
	}
	defer closeFD(tree)
	return attach(tree, m.Path, false)
}

// openPlace opens what a path names, even a link, but follows none: a running
// command may have planted one since the survey.
func openPlace(path string) (int, error) {
	return openNoLinks(path, unix.O_PATH|unix.O_NOFOLLOW)
}

// copyTree gives a detached copy of the mounts at and under a path.
func copyTree(path string, attributes uint64) (int, error) {
	place, err := openPlace(path)
	if err != nil {
		return -1, err
	}
	defer closeFD(place)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(place, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		closeFD(tree)
		return -1, err
	}
	return tree, nil
}

func emptyFolder(mode string, attributes int) (int, error) {
	tmpfs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeFD(tmpfs)
	if err := errors.Join(unix.FsconfigSetString(tmpfs, "mode", mode), unix.FsconfigCreate(tmpfs)); err != nil {
		return -1, err
	}
	return unix.Fsmount(tmpfs, unix.FSMOUNT_CLOEXEC, attributes)
}

// attach mounts a tree. It can create the mount point, which is missing only
// in a temporary or a hidden folder.
func attach(tree int, path string, create bool) error {
	place, err := openPlace(path)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = createLike(tree, path); err == nil {
			place, err = openPlace(path)
		}
	}
	if err != nil {
		return err
	}
	defer closeFD(place)
	return unix.MoveMount(tree, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func createLike(tree int, path string) error {
	if isFolderFD(tree) {
		return createFolder(path, 0o755)
	}
	return createFile(path)
}

func isFolderFD(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

func setAttributes(path string, flags uint, attr *unix.MountAttr) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, flags|unix.AT_SYMLINK_NOFOLLOW, attr)
}

const (
	maxSlots = 64 // Further sessions of a project go without overlays.
	maxPeers = 8  // An overlay reads through so many other slots.
)

// overlays are a helper's mounts over the person's caches. They are made once, on the stage, and each view copies them.
//
// Two overlays must not write to one folder, so each running helper of a project locks a slot: a folder
// of upper layers. It reads through the other slots too, to find what the project's other sessions fetched.
// The map holds the mounts by the paths that they are for.
type overlays map[string]string

// mountOverlays leaves out each folder that the kernel refuses, as it does where the
// store is on NFS or is an overlay itself. Variables then send the tool elsewhere.
func mountOverlays(l layers) (o overlays) {
	if len(l.Folders) == 0 {
		return o
	}
	slot, err := takeSlot(l.Dir)
	if err != nil {
		return o
	}
	// Without these attributes an overlay mounts, and then fails when a folder is removed and made again.
	if unix.Setxattr(slot, "user.belay", nil, 0) != nil {
		return o
	}
	slots, _ := os.ReadDir(l.Dir)
	o = overlays{}
	for _, folder := range l.Folders {
		if sandbox.Within(folder.Path, slices.Collect(maps.Keys(o))) {
			continue
		}
		var peers []string
		for _, other := range slots {
			upper := filepath.Join(l.Dir, other.Name(), folder.Name)
			if filepath.Dir(upper) != slot && len(peers) < maxPeers && exists(upper) {
				peers = append(peers, upper)
			}
		}
		if source, err := mountOverlay(folder, slot, peers); err == nil {
			o[folder.Path] = source
		}
	}
	return o
}

// takeSlot locks the first free slot, and holds the lock until the helper ends.
func takeSlot(dir string) (string, error) {
	for n := range maxSlots {
		slot := fmt.Sprint(dir, "/", n)
		if err := os.Mkdir(slot, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		fd, err := unix.Open(slot, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return "", err
		}
		if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return slot, nil
		}
		closeFD(fd)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return "", err
		}
	}
	return "", unix.EBUSY
}

func mountOverlay(folder toolchain.Layer, slot string, peers []string) (source string, err error) {
	upper := filepath.Join(slot, folder.Name)
	work := upper + ".work"
	source = filepath.Join(stageDir, stagedLayers, folder.Name)
	if err := os.Mkdir(folder.Path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	for _, dir := range []string{upper, work, source} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
	}
	// Without "volatile", the end of a session would wait for a sync of the whole disk. It leaves this mark behind.
	if err := os.RemoveAll(work + "/work/incompat"); err != nil {
		return "", err
	}
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	var lowers []string
	for _, dir := range append(peers, folder.Path) {
		lowers = append(lowers, escape(dir))
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,index=off,xino=off,volatile",
		strings.Join(lowers, ":"), escape(upper), escape(work))
	if len(options) >= os.Getpagesize() { // The kernel would cut the options short.
		return "", unix.ENAMETOOLONG
	}
	err = unix.Mount("belay", source, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
	for _, made := range []string{"/work", "/work/incompat", "/work/incompat/volatile"} {
		_ = os.Chmod(work+made, 0o700) // The kernel gives these folders mode 0, which would stop the person's rm -r.
	}
	if err != nil {
		return "", err
	}
	return source, unix.Access(source, unix.W_OK) // If it cannot use its work folder, an overlay is read-only.
}

// forget makes the overlays read the person's folders afresh. An overlay
// remembers that a name was missing, and does not hear of changes below it.
func (o overlays) forget() {
	if len(o) == 0 {
		return
	}
	done := make(chan struct{})
	go func() { // The thread that spawns commands has no right to do this.
		defer close(done)
		for _, source := range o {
			if fd, err := unix.Fspick(unix.AT_FDCWD, source, unix.FSPICK_CLOEXEC); err == nil {
				_ = unix.FsconfigReconfigure(fd)
				closeFD(fd)
			}
		}
	}()
	<-done
}
