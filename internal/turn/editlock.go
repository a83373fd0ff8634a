package turn

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// editPatience is for another belay that has been stopped in the middle of an edit.
const editPatience = 10 * time.Second

// lockEdit keeps other edits of a file, from this session or any other, from coming between an edit's
// reading and its writing. The lock is on the nearest folder, since the file itself is replaced.
func (t *turn) lockEdit(ctx context.Context, path string) (unlock func(), _ error) {
	top := t.top()
	top.editing.Lock()
	dir, err := os.Open(filepath.Dir(path))
	for ; errors.Is(err, os.ErrNotExist); dir, err = os.Open(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	if err != nil {
		return top.editing.Unlock, nil // the edit reports what is wrong with its path
	}
	unlock = func() {
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) // a child between fork and exec shares the descriptor
		_ = dir.Close()
		top.editing.Unlock()
	}
	for began := time.Now(); errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil || time.Since(began) > editPatience {
			unlock()
			return nil, errors.New("nothing was written, because another session is editing a file in that folder; try again")
		}
	}
	return unlock, nil
}
