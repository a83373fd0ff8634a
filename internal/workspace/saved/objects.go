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

	"github.com/belay/belay/internal/store"
)

// Folder is one session's, or one workspace's. It is safe for concurrent use.
type Folder struct {
	home  Home
	dir   string
	added atomic.Int64 // bytes that the budget has yet to hear of

	mu     sync.Mutex
	recent []string // the objects that were written since the last root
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

// put never trusts a file that is there already: one that is torn or damaged is written afresh.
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
		return os.Chtimes(path, now, now) // the budget goes by its last use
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
		_ = os.Remove(path) // one that stays is only waste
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
			entries, _ := os.ReadDir(f.dir + "/" + kind) // there may be none
			for _, e := range entries {
				hash, err := hex.DecodeString(e.Name())
				if err != nil || len(hash) != len(store.Object{}.Hash) {
					continue // it is a draft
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
