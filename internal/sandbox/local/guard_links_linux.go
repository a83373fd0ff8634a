package local

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// unshare gives an installed package's file a content of its own before a command opens it for writing.
// pnpm, uv and Bun install by hard links, so the write would also change the person's cache, and every project that uses it.
func (g guard) unshare(w sandbox.Write) error {
	opens := w.Op == sandbox.Modify || w.Op == sandbox.ModifyOrCreate
	isInstalled := strings.Contains(w.Path, "/node_modules/") || strings.Contains(w.Path, "/site-packages/")
	if !opens || !isInstalled || !sandbox.Holds(g.link.cfg.Dir, w.Path) {
		return nil
	}
	var st unix.Stat_t
	if unix.Lstat(w.Path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink < 2 {
		return nil
	}
	dir, err := openNoLinks(filepath.Dir(w.Path), searchFlags)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return replaceWithCopy(dir, filepath.Base(w.Path), &st)
}

// replaceWithCopy keeps the file's mode and times.
func replaceWithCopy(dir int, name string, st *unix.Stat_t) error {
	fd, err := openAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	shared := os.NewFile(uintptr(fd), name)
	defer shared.Close()
	draft := draftName()
	if fd, err = openAt(dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); err != nil {
		return err
	}
	own := os.NewFile(uintptr(fd), draft)
	_, err = io.Copy(own, shared)
	times := []unix.Timespec{st.Atim, st.Mtim}
	err = errors.Join(err, unix.Fchmod(fd, st.Mode&0o777), own.Close(), unix.UtimesNanoAt(dir, draft, times, unix.AT_SYMLINK_NOFOLLOW))
	if err == nil {
		err = unix.Renameat(dir, draft, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, draft, 0)
	}
	return err
}
