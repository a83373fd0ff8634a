package local

import (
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
