package turn

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// editPatience bounds the wait for another belay, which may have been stopped in the middle of an edit.
const editPatience = 10 * time.Second

// lockEdit keeps other edits of some files, from this session or any other, from coming between an edit's
// reading and its writing. The locks are on the nearest folders, since the files themselves are replaced.
func (c *changes) lockEdit(ctx context.Context, paths []string) (unlock func(), _ error) {
	c.editing.Lock()
	var held []*os.File
	unlock = func() {
		for _, dir := range held {
			_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) // Closing is not enough, since a child between fork and exec shares the descriptor.
			_ = dir.Close()
		}
		c.editing.Unlock()
	}
	for _, folder := range nearestFolders(paths) {
		dir, err := os.Open(folder)
		if err != nil {
			continue // The edit reports what is wrong with its path.
		}
		held = append(held, dir)
		isTaken := func() bool { return errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) }
		for began := time.Now(); isTaken(); time.Sleep(time.Millisecond) {
			if ctx.Err() != nil || time.Since(began) > editPatience {
				unlock()
				return nil, errors.New("nothing was written, because another session is editing a file in that folder; try again")
			}
		}
	}
	return unlock, nil
}

// nearestFolders gives the nearest folder that exists above each path. The folders are sorted, so that all sessions lock them in one order.
func nearestFolders(paths []string) (folders []string) {
	for _, path := range paths {
		folder := filepath.Dir(path)
		for _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist); _, err = os.Stat(folder) {
			folder = filepath.Dir(folder)
		}
		folders = append(folders, folder)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
