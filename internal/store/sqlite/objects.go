package sqlite

import (
	"context"
	"encoding/binary"

	"github.com/belay/belay/internal/store"
)

// PutObjects implements [store.Objects]. It does not sync, because the start
// of the call that needs the objects is synced.
func (s *Store) PutObjects(_ context.Context, id string, objects []store.Object, roots [][32]byte) error {
	return s.commit(&write{run: func(t *tx) error {
		shelf := t.shelf(id)
		for _, o := range objects {
			if err := t.putObject(shelf, o); err != nil {
				return err
			}
		}
		for _, root := range roots {
			n := t.find(root)
			if n == 0 {
				return store.ErrMissing
			}
			t.execAll([]any{n, shelf}, "INSERT OR IGNORE INTO roots VALUES (?2, ?1)", refer+" AND changes() > 0")
		}
		return nil
	}})
}

func key(hash [32]byte) int64 { return int64(int32(binary.BigEndian.Uint32(hash[:]))) }

// find returns an object's ID, or 0 if it is not stored.
func (t *tx) find(hash [32]byte) int64 {
	return value[int64](t, "SELECT id FROM objects WHERE key = ? AND hash = ?", key(hash), hash[:])
}

const refer = "UPDATE objects SET refs = refs + 1, session = NULL WHERE id = ?"

func (t *tx) putObject(shelf string, o store.Object) error {
	if t.find(o.Hash) != 0 {
		return nil
	}
	children := make([]int64, len(o.Children))
	for i, child := range o.Children {
		children[i] = t.find(child)
		if children[i] == 0 {
			return store.ErrMissing
		}
		t.Exec(refer, children[i])
	}
	t.Exec("INSERT INTO objects VALUES (NULL, ?, ?, 0, ?)", key(o.Hash), o.Hash[:], shelf)
	t.Exec("INSERT INTO object_data VALUES (last_insert_rowid(), ?, ?)", jsonArray(children), o.Data)
	return nil
}

// Object implements [store.Objects].
func (s *Store) Object(ctx context.Context, hash [32]byte) ([]byte, error) {
	data, err := store.Value[[]byte](ctx, s, "SELECT data FROM objects JOIN object_data USING (id) WHERE key = ? AND hash = ?", key(hash), hash[:])
	if err == nil && data == nil {
		err = store.ErrMissing
	}
	return data, err
}
