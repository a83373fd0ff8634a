package saved

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/store"
)

// Folder holds what is saved for one session, or for one workspace. It is safe for concurrent use.
type Folder struct {
	dir   string
	added atomic.Int64 // The budget has yet to count these bytes.

	mu     sync.Mutex
	recent []string // These objects were written since the last root.
}

var _ store.Objects = (*Folder)(nil)

func (f *Folder) object(kind string, hash [32]byte) string {
	return f.dir + "/" + kind + "/" + hex.EncodeToString(hash[:])
}

// PutObjects implements [store.Objects]. It does not sync.
func (f *Folder) PutObjects(_ context.Context, _ string, objects []store.Object, roots [][32]byte) error {
	for _, o := range objects {
		kind := objectsDir
		if slices.Contains(roots, o.Hash) {
			kind = listsDir
		}
		if err := f.put(f.object(kind, o.Hash), o.Data); err != nil {
			return err
		}
	}
	if len(roots) > 0 {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.recent = nil
	}
	return nil
}

// put writes an object. It never trusts a file that is there already, and writes a torn or damaged file afresh.
func (f *Folder) put(path string, data []byte) error {
	err := writeNew(path, data)
	if err == nil {
		f.added.Add(int64(len(data)))
		f.mu.Lock()
		defer f.mu.Unlock()
		f.recent = append(f.recent, path)
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		now := time.Now()
		return os.Chtimes(path, now, now) // The budget goes by an object's last use.
	}
	draft := path + "." + rand.Text()
	if err := writeNew(draft, data); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// RollBack removes the objects that were put since the last root, to give back the room that a failed scan took.
func (f *Folder) RollBack() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, path := range f.recent {
		_ = os.Remove(path) // An object that stays only wastes room.
	}
	f.recent = nil
}

// Object implements [store.Objects].
func (f *Folder) Object(_ context.Context, hash [32]byte) ([]byte, error) {
	for _, kind := range []string{objectsDir, listsDir} {
		if data, err := os.ReadFile(f.object(kind, hash)); !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	return nil, store.ErrMissing
}

// All yields every object.
func (f *Folder) All() iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for _, kind := range []string{objectsDir, listsDir} {
			entries, _ := os.ReadDir(f.dir + "/" + kind) // There may be none.
			for _, e := range entries {
				hash, err := hex.DecodeString(e.Name())
				if err != nil || len(hash) != len(store.Object{}.Hash) {
					continue // The file is a draft.
				}
				o := store.Object{Hash: [32]byte(hash)}
				o.Data, err = os.ReadFile(f.object(kind, o.Hash))
				if !yield(o, err) {
					return
				}
			}
		}
	}
}

// Hold keeps [Folder.RemoveIfIdle] from a folder of scans until release is called.
func (f *Folder) Hold() (release func(), err error) {
	for {
		if err := os.MkdirAll(f.dir, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.Open(f.dir)
		if err != nil {
			return nil, err
		}
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_SH) // Where there are no locks, the folder is never removed either.
		held, heldErr := dir.Stat()
		named, namedErr := os.Stat(f.dir)
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return func() { _ = dir.Close() }, nil
		}
		_ = dir.Close() // The folder was removed just then.
	}
}

// RemoveIfIdle removes a folder of scans that nobody holds, and reports whether it did.
func (f *Folder) RemoveIfIdle() bool {
	dir, err := os.Open(f.dir)
	if err != nil {
		return false
	}
	// The folder goes in one step, since its stamps promise that its objects exist.
	aside := f.dir + "." + rand.Text()
	idle := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && os.Rename(f.dir, aside) == nil
	_ = dir.Close()
	return idle && os.RemoveAll(aside) == nil
}
